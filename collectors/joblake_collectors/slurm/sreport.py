"""`sreport cluster AccountUtilizationByUser`: Slurm's own totals, to check the lake's against."""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

from joblake_collectors.core.reading import Chunk, Reader, ReadOptions, UnreadableFileError
from joblake_collectors.core.streams import Source
from joblake_collectors.core.tables import from_rows
from joblake_collectors.slurm import listing, scalars

REPORT_COMMAND = (
    "SLURM_TIME_FORMAT=%s sreport --parsable2 -t seconds --tres=cpu,gres/gpu cluster "
    "AccountUtilizationByUser start=2025-01-01 end=2025-02-01"
)

_TITLE = re.compile(r"(?i)Cluster/(?:Account/User|User/Account) Utilization (\S+) - (\S+) ")
_UNIT = re.compile(r"(?i)(?:Usage|Time) reported in (?:(\w+) )?(Seconds|Minutes|Hours)\W*\n")
_UNIT_SECONDS = {"seconds": 1, "minutes": 60, "hours": 3600}
_NEEDS = ("account", "login", "used")


def recognises(head: bytes, options: ReadOptions) -> bool:
    start = head[:4096]
    return listing.has_header(start, _NEEDS) or bool(
        re.search(rb"(?im)^\W*(?:Usage|Time) reported in .*\n\W*-----", start)
    )


def read(source: Source, options: ReadOptions) -> Iterator[Chunk]:
    text = source.text()
    starts = [text.rfind("\n", 0, title.start()) + 1 for title in _TITLE.finditer(text)]
    if not starts:
        raise _refusal("it does not begin with the title of AccountUtilizationByUser")
    # A file that is appended to can report on a period twice. The later report counts.
    reported_at: dict[tuple[Any, ...], int] = {}
    for start, end in reversed(list(zip(starts, [*starts[1:], len(text)], strict=True))):
        yield from _report(text[start:end], text.count("\n", 0, start) + 1, options, reported_at)


def _period_of(report: str, timezone: str) -> tuple[datetime, datetime]:
    """sreport moves a period to whole hours, and prints its last second as its end."""
    title = _TITLE.search(report)
    try:
        first, last = (scalars.instant("its period", title and title[n], timezone) for n in (1, 2))
    except ValueError as error:
        raise _refusal(str(error).partition(". ")[0]) from None
    if first is None or last is None:
        raise _refusal("its title gives no period")
    return first, last + timedelta(seconds=1)


def _report(
    text: str, first_line_number: int, options: ReadOptions, reported_at: dict[tuple[Any, ...], int]
) -> Iterator[Chunk]:
    """`reported_at` has the line of the report that counts for each period, cluster and TRES."""
    unit = _UNIT.search(text)
    if unit is None:
        raise _refusal("its usage is not in seconds, minutes or hours")
    if not listing.has_header(text[:4096].encode(), _NEEDS):
        raise _refusal("it is not parsable, and sreport's table cuts long names")
    started_at, ended_at = _period_of(text, options.timezone)
    seconds = _UNIT_SECONDS[unit[2].lower()]
    period = {"period_started_at": started_at, "period_ended_at": ended_at}

    has_lines = False

    def usage(cells: listing.Cells) -> dict[str, Any] | None:
        nonlocal has_lines
        has_lines = True
        used = scalars.count("Used", cells["used"])
        if used is None or not cells["account"]:
            raise ValueError("the line has no Account or no Used")
        cluster, tres = (
            cells.get("cluster") or options.cluster,
            cells.get("tresname", "cpu").lower(),
        )
        subject = (started_at, ended_at, cluster, tres)
        if reported_at.setdefault(subject, first_line_number) != first_line_number:
            return None
        return period | {
            "cluster": cluster,
            "account": cells["account"],
            "user_name": cells["login"] or None,
            "tres": tres,
            "used_seconds": used * seconds,
            "resolution_seconds": seconds,
        }

    chunk = listing.read_listing(
        text, _NEEDS, "slurm_usage", usage, "propername", first_line_number
    )
    if chunk.bad_records:
        # Totals with a line missing would show as a fault of the lake.
        bad = chunk.bad_records[0]
        raise _refusal(f"line {bad.line_number}: {bad.reason}")
    yield chunk
    if not has_lines:
        place = {"record_number": first_line_number, "line_number": first_line_number}
        nothing = place | period | {"cluster": options.cluster, "tres": "cpu", "record_text": text}
        yield Chunk({"slurm_usage": from_rows("slurm_usage", [nothing])}, record_count=1)


def _refusal(cause: str) -> UnreadableFileError:
    return UnreadableFileError(f"{cause}. Export again with: {REPORT_COMMAND}")


READER = Reader("sreport", recognises, read, ends_lines=True)
