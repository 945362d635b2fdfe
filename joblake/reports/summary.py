"""What a run says of the marts. It reads every job, so it is worked out once for a publication."""

import json
from contextlib import suppress
from typing import NamedTuple

from joblake.build.publication import SUMMARY_NAME
from joblake.lake import durable
from joblake.lake.layout import Lake
from joblake.lake.query import open_marts
from joblake.reports.input_warnings import input_warnings
from joblake.reports.overview import overview


class Summary(NamedTuple):
    lines: list[str]
    warnings: list[str]


def summary(lake: Lake) -> Summary:
    path, publication = lake.work / SUMMARY_NAME, _publication(lake)
    with suppress(OSError, ValueError, TypeError):
        kept_for, lines, warnings = json.loads(path.read_bytes())
        if kept_for == publication:
            return Summary(lines, warnings)
    with open_marts(lake) as marts:
        made = Summary(overview(marts), [finding for finding, _ in input_warnings(marts)])
    # The marts may have been replaced or withdrawn meanwhile. A full disk only slows the next run.
    with suppress(OSError):
        if _publication(lake) == publication:
            durable.write_text(path, json.dumps([publication, *made]))
    return made


def _publication(lake: Lake) -> list[int] | None:
    with suppress(FileNotFoundError):
        status = lake.published.stat()
        return [status.st_ino, status.st_size, status.st_mtime_ns]
    return None
