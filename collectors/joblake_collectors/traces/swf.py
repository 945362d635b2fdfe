"""The Standard Workload Format of the Parallel Workloads Archive."""

import re
from collections.abc import Iterator
from contextlib import suppress
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import pyarrow.compute as pc

from joblake_collectors.core.reading import Chunk, Reader, ReadOptions
from joblake_collectors.core.streams import Source
from joblake_collectors.core.text import decode
from joblake_collectors.traces.cells import Cells, positive, split_cells
from joblake_collectors.traces.lines import numbered_lines, with_trace_name
from joblake_collectors.traces.tables import Columns
from joblake_collectors.traces.trace_csv import opens_a_dump

FIELDS = (
    "job number,submit time,wait time,run time,allocated processors,CPU time,used memory,"
    "requested processors,requested time,requested memory,status,user,group,executable,queue,"
    "partition,preceding job,think time"
).split(",")
STATUSES = {"1": "completed", "0": "failed", "5": "cancelled"}

_HEADER = re.compile(r"^[ \t]*;[ \t]*(\w+)[ \t]*:(.*)", re.MULTILINE)
_KNOWN_HEADERS = {"maxprocs", "maxnodes", "maxjobs", "maxrecords", "unixstarttime"}
_RECORD = re.compile(rb"^[ \t]*-?\d[\d.]*(?:[ \t]+-?\d[\d.]*){17}[ \t]*$", re.MULTILINE)
_OPENING = re.compile(rb"^(?:\xef\xbb\xbf)?[ \t]*;|" + _RECORD.pattern, re.MULTILINE)
_HEAD_BYTES = 32_768
_ADVICE = "SWF has them all on each line, with -1 for what is unknown"


def recognises(head: bytes, options: ReadOptions) -> bool:
    is_like_it = _KNOWN_HEADERS & {name for name, _ in _headers(head)} or _has_record(head, options)
    return bool(is_like_it) and not opens_a_dump(_OPENING.split(head, 1)[0], options)


def _has_record(head: bytes, options: ReadOptions) -> bool:
    lines = [line for line in head[:_HEAD_BYTES].split(b"\n") if line.strip() and b";" not in line]
    return not (options.fields or options.mapping) and any(map(_RECORD.match, lines[:3]))


def read(source: Source, options: ReadOptions) -> Iterator[Chunk]:
    headers = _headers(source.head())
    facts, kinds = _facts(headers), _kinds(headers)
    # The last field is not read, so a cut line that has every field has lost nothing.
    for lines, numbers, _ in numbered_lines(source):
        trimmed = pc.utf8_trim(lines, " \t\xa0\ufeff\x1a")
        is_record = pc.match_substring_regex(trimmed, "^[^;#]").to_numpy(zero_copy_only=False)
        if is_record.any():
            fields = pc.ascii_split_whitespace(trimmed.filter(is_record))
            records = lines.filter(is_record)
            cells = split_cells(FIELDS, fields, records, numbers[is_record], _ADVICE)
            kind = {"kind": cells.choice("queue", kinds)} if kinds else {}
            yield cells.chunk(facts | _columns(cells) | kind, options)


def _headers(head: bytes) -> list[tuple[str, str]]:
    found = _HEADER.findall(decode(head[:_HEAD_BYTES]))
    return [(name.lower(), value.strip()) for name, value in found]


def _facts(headers: list[tuple[str, str]]) -> Columns:
    first = dict(reversed(headers))
    numbers = {
        name: int(found[1])
        for name, value in first.items()
        if (found := re.match(r"(\d{1,11})(\s+\D|$)", value))
    }
    notes = " ".join(value.lower() for name, value in headers if name == "note")
    facts: Columns = {
        "layout": "swf",
        "unit": first["unit"] if first.get("unit") in ("nodes", "gpus") else "processors",
        "capacity": numbers.get("maxprocs") or numbers.get("maxnodes") or None,
        "clock_start_second": numbers.get("unixstarttime"),
        "is_synthetic": "synthetic" in notes,
        # The archive's logs are of supercomputers, but a synthetic trace may be a mix.
        "kind": None if "synthetic" in notes else "hpc",
    }
    with suppress(ZoneInfoNotFoundError, ValueError, OSError):
        facts["timezone"] = ZoneInfo(first.get("timezonestring", "")).key
    return facts


def _kinds(headers: list[tuple[str, str]]) -> dict[str, str]:
    """joblake writes a job's kind as its queue, and names the queues in the header."""
    queues = (value.lower().split() for name, value in headers if name == "queue")
    return {words[0]: words[1] for words in queues if words[1:] in (["hpc"], ["ml"])}


def _columns(cells: Cells) -> Columns:
    requested = positive(cells.number("requested processors"))
    return {
        "job_id": cells.label("job number"),
        "user_name": cells.label("user"),
        "job_name": cells.label("executable"),
        "outcome": cells.choice("status", STATUSES),
        "submit_second": cells.whole("submit time"),
        "wait_seconds": cells.whole("wait time"),
        "run_seconds": cells.whole("run time"),
        "requested_seconds": positive(cells.whole("requested time")),
        "size": pc.floor(pc.coalesce(requested, cells.number("allocated processors"))),
        "cpu_seconds_per_unit": cells.number("CPU time"),
    }


READER = Reader("swf", recognises, read, with_trace_name, ends_lines=True)
