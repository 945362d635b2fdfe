"""`nvidia-smi dmon`, in columns or as CSV. A recorder may have put a time or host before lines."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from joblake_collectors.core.reading import Chunk, Reader, ReadOptions, UnreadableFileError
from joblake_collectors.core.streams import Source
from joblake_collectors.core.text import decode
from joblake_collectors.telemetry import times
from joblake_collectors.telemetry.logs import Log, prefix_labels

# The first column of each group of -s, and of --gpm-metrics. pmon's header goes on with pid.
_FIRST_COLUMNS = "pwr|sm|mclk|pviol|fb|sbecc|rxpci|gi|gract|smutil"
_HEADER = re.compile(
    rf"(?im)(?:^ *|# ?|: )((?:Date,? +)?(?:Time,? +)?gpu,? +(?:{_FIRST_COLUMNS})(?:,? +\w+)*),? *$"
)
_UNITS_OR_COMMENT = re.compile(r"(?i)#|\bIdx\b")
_ROW = re.compile(r"[^#]*\d,? +[-\d]")
_CELL = re.compile(r"[^\s,]+")
_DATE = re.compile(r"(\d{4})(\d\d)(\d\d)")
_CLOCK = re.compile(r"(\d\d):\d\d:\d\d")
_NO_DATE = f"its times have no date, which -o DT would add. {times.NEEDS_START}."


def recognises(head: bytes, options: ReadOptions) -> bool:
    header = _HEADER.search(decode(head[:8192])) or _HEADER.search(_spaced(options.fields))
    # A mapping that names the GPU's column describes a table of the site's own.
    entries = options.mapping.columns if options.mapping else ()
    return bool(header) and not any(name.lower() == "gpu" for name, _ in entries)


def _spaced(fields: str | None) -> str:
    return " ".join(_CELL.findall(fields or ""))


def read(source: Source, options: ReadOptions) -> Iterator[Chunk]:
    log, has_header = Log(source, options, READER.name), _HEADER.search(decode(source.head()))
    if not log.fields and not has_header:
        raise UnreadableFileError(
            "it has no header. Name its columns with --fields, as nvidia-smi dmon does: "
            "Date,Time,gpu,pwr and so on."
        )
    for number, line in log.lines(_ROW):
        if header := _HEADER.search(line):
            log.use_header(header[1])
        elif _UNITS_OR_COMMENT.search(line):
            continue
        elif _ROW.match(line):
            _add_row(log, number, line, options, source.bookmark)
        elif line.strip():
            log.refuse(number, "expected a GPU's number and its values", line)
        yield from log.finished()
    yield from log.finished(is_at_end=True)


def _add_row(
    log: Log, number: int, line: str, options: ReadOptions, bookmark: dict[str, Any]
) -> None:
    cells = _CELL.findall(line)
    first = max(len(cells) - len(log.fields), 0)
    labels, values = prefix_labels(" ".join(cells[:first])), cells[first:]
    if re.fullmatch(r"[\d ]{1,8}|-", labels.get("time", "")):  # It is a value, not a recorder's.
        labels, values = {}, cells
    own = dict(zip(map(str.lower, log.fields[:2]), values, strict=False))
    if "time" in own and "date" in own:
        labels["time"] = _DATE.sub(r"\1-\2-\3", own["date"]) + f" {own['time']}"
    elif "time" in own and "time" not in labels:
        labels["time"] = _dated(own["time"], labels.get("node", ""), options, bookmark)
    log.add(number, line, labels, values)


def _dated(clock: str, node: str, options: ReadOptions, bookmark: dict[str, Any]) -> str:
    """With -o T alone, the days are counted from --start by the midnights that pass."""
    if not (parts := _CLOCK.fullmatch(clock)):
        return clock
    if (start := times.given_start(options)) == times.NO_TIME:
        raise UnreadableFileError(_NO_DATE)
    first = datetime.fromtimestamp(start // 10**6, UTC).astimezone(ZoneInfo(options.timezone))
    days = bookmark.get("days", {})
    day_count, last_hour = days.get(node, (0, first.hour))
    # It also goes back by one hour when summer time ends.
    day_count += int(parts[1]) < last_hour - 1
    if last_hour != int(parts[1]):
        bookmark["days"] = days | {node: [day_count, int(parts[1])]}
    return f"{first.date() + timedelta(days=day_count)} {clock}"


READER = Reader(
    "nvidia-smi-dmon", recognises, read, gives_samples=True, may_grow=True, ends_lines=True
)
