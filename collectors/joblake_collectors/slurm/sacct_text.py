"""sacct's text output: parsable or a table, with one header, several, or none."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from joblake_collectors.core.prefetch import prefetched
from joblake_collectors.core.reading import (
    BadRecord,
    Chunk,
    Reader,
    ReadOptions,
    UnreadableFileError,
)
from joblake_collectors.core.streams import Source
from joblake_collectors.core.text import decode
from joblake_collectors.slurm.sacct.cells import Layout, cell_values
from joblake_collectors.slurm.sacct.conversion import typed_chunk
from joblake_collectors.slurm.sacct.fields import EXPORT_COMMAND, READ_FIELDS, refusal_for
from joblake_collectors.slurm.sacct.headers import (
    HAS_FIELD_NAME,
    MAYBE_HEADER,
    header_layout,
    headerless_layout,
)

_MOST_TITLE_LINES = 20
_BOUNDARY_SEARCH_LINES = 200
# A title has words and perhaps a date; three values side by side make a line a record.
_LOOKS_LIKE_RECORD = re.compile(
    rb"^\s*\d+\S*\s\s|(?:[^|;,\t\s\"][\"\s]*[|;,\t][^a-zA-Z0-9]*\w.*?){3}"
)

_OPEN_END = (
    "the last line has no line end. If the file was cut, so was its last value, and a whole "
    "dump of that job will replace it"
)

_KEY_FIELDS = ("JobID", "JobIDRaw", "Cluster", "Submit", "Start")
_WHOLE_ID = re.compile(r".+(?:\.batch|\.extern|\.interactive|\])")
_WHOLE_TIME = re.compile(r".+:\d\d:\d\d(?:Z|[+-]\d\d:?\d\d)?|\d{10}|Unknown|None")

Part = tuple[pa.Table, list[BadRecord]]  # cells, and the lines that are no record
Header = tuple[int, Layout, int]  # the index of its line, its layout, the lines that it takes


def recognises(head: bytes, options: ReadOptions) -> bool:
    lines = head.split(b"\n")
    if options.fields or _headers(pa.array(lines, pa.binary())):
        return True
    return headerless_layout(lines, None) is not None


def read(source: Source, options: ReadOptions) -> Iterator[Chunk]:
    with prefetched(_split(source, options), depth=2) as parts:
        for part in parts:
            yield part if isinstance(part, Chunk) else typed_chunk(*part, options)


def _split(source: Source, options: ReadOptions) -> Iterator[Part | Chunk]:
    dump = _Dump(options)
    unfinished: list[bytes] = []
    held = pa.array([], pa.binary())
    blocks = source.line_blocks(on_unfinished_line=unfinished.append)
    block = next(blocks, None)
    while block is not None:
        lines = pa.concat_arrays([held, block]) if len(held) else block
        block = next(blocks, None)
        headers = _headers(lines)
        end = len(lines) if block is None else dump.safe_end(lines, headers)
        parts = list(dump.read(lines.slice(0, end), headers if end else []))
        if block is None and unfinished and (field := dump.last_read_field()) and parts:
            if not isinstance(last := parts[-1], Chunk):
                parts[-1] = last = _with_last_record_marked(*last)
                # Padding or a closing quote follows a value that is whole.
                if field in _KEY_FIELDS and not unfinished[0].endswith((b" ", b'"', b"\r")):
                    parts[-1] = _without_cut_key(*last, field, options)
            parts.append(Chunk(notes=[_OPEN_END]))
        yield from parts
        held = lines.slice(end)
    dump.finish()


def _with_last_record_marked(cells: pa.Table, bad_records: list[BadRecord]) -> Part:
    if not len(cells):
        return cells, bad_records
    numbers = cells["line_number"].to_numpy()
    last = max([numbers.max(), *(bad.line_number for bad in bad_records)])
    return cells.append_column("may_be_cut", pa.array(numbers == last)), bad_records


def _without_cut_key(
    cells: pa.Table, bad_records: list[BadRecord], field: str, options: ReadOptions
) -> Part:
    """With a part of its key missing, the last record would be a job of its own."""
    if not len(cells) or not (is_last := cells["may_be_cut"].to_numpy()).any():
        return cells, bad_records
    last, others = np.flatnonzero(is_last), np.flatnonzero(~is_last)
    record = {name: cell_values(cells, name, last)[0].as_py() for name in cells.column_names}
    seen = cell_values(cells, field, others).unique().to_pylist() if len(others) else []
    if _is_whole(record, field, {*seen, options.cluster or ""} if field == "Cluster" else {*seen}):
        return cells, bad_records
    reason = (
        f'the last line has no line end, so its {field} "{record[field]}" may be cut. If it is '
        "whole, end the line and ingest the file again"
    )
    bad = BadRecord(record["line_number"], reason, record["record_text"])
    return cells.filter(~is_last), [*bad_records, bad]


def _is_whole(record: dict[str, str], field: str, others: set[str]) -> bool:
    value = record[field]
    if field == "Cluster":
        return [other for other in others if other.startswith(value)] == [value]
    if field in ("Submit", "Start"):
        # Where other times go on after their seconds, this one has lost its offset.
        is_short = ":" in value and any(len(other) > len(value) for other in others)
        return bool(_WHOLE_TIME.fullmatch(value)) and not is_short
    return bool(_WHOLE_ID.fullmatch(value)) or record.get("JobID") == record.get("JobIDRaw")


def _headers(lines: pa.Array) -> list[Header]:
    found = []
    is_candidate = np.asarray(pc.match_substring_regex(lines, MAYBE_HEADER)).copy()
    is_candidate[:_MOST_TITLE_LINES] = True
    candidates = np.flatnonzero(is_candidate)
    is_named = np.asarray(pc.match_substring_regex(lines.take(candidates), HAS_FIELD_NAME))
    for index in candidates[is_named].tolist():
        following = lines[index + 1].as_py() if index + 1 < len(lines) else b""
        if header := header_layout(lines[index].as_py(), following):
            found.append((index, *header))
    return found


class _Dump:
    """Follows the layout through a file that may be several dumps joined together."""

    def __init__(self, options: ReadOptions) -> None:
        self._options = options
        self._layout: Layout | None = None
        self._line_number = 1
        self._refusal: str | None = None
        self._has_usable_layout = False

    def safe_end(self, lines: pa.Array, headers: list[Header]) -> int:
        """Where to stop so that no record or header is torn from its other lines."""
        layout = headers[-1][1] if headers else self._layout or self._guess_layout(lines)
        floor = headers[-1][0] + headers[-1][2] if headers else 0
        if layout is not None:
            for end in range(len(lines) - 1, max(floor, len(lines) - _BOUNDARY_SEARCH_LINES), -1):
                if all(layout.is_whole_record(lines[at].as_py()) for at in (end, end - 1)):
                    return end
        return len(lines) if len(lines) - floor > _BOUNDARY_SEARCH_LINES else 0

    def read(self, lines: pa.Array, headers: list[Header]) -> Iterator[Part | Chunk]:
        start = 0
        # Daily dumps joined into one file repeat one header; those parts are typed together.
        parts: list[Part] = []
        for index, layout, header_lines in [*headers, (len(lines), None, 0)]:
            end = index if layout is None else self._start_of_title(lines, start, index)
            if end > start:
                parts.append(self._split(lines.slice(start, end - start), start))
            if any(line.strip(b' ,;|\t"') for line in lines[end:index].to_pylist()):
                number = self._line_number + end
                yield Chunk(notes=[f"skipped the title above the header, from line {number}"])
            if layout != self._layout and parts:
                cells = pa.concat_tables([cells for cells, _ in parts])
                yield cells, [record for _, bad_records in parts for record in bad_records]
                parts = []
            if layout is not None:
                self._adopt(layout)
            start = index + header_lines
        yield from parts  # Only lines that stand above any header are left.
        self._line_number += len(lines)

    def last_read_field(self) -> str | None:
        """The last column, if it is read, since a cut there leaves a record that looks whole."""
        last = self._layout.fields[-1] if self._layout else None
        return last if last in READ_FIELDS else None

    def finish(self) -> None:
        if not self._has_usable_layout:
            raise UnreadableFileError(
                self._refusal
                or "no sacct header was found. Name the fields with --fields, or export again "
                f"with: {EXPORT_COMMAND}"
            )

    def _adopt(self, layout: Layout) -> None:
        self._layout = layout
        self._refusal = refusal_for(layout.fields)
        self._has_usable_layout |= self._refusal is None

    def _guess_layout(self, lines: pa.Array) -> Layout | None:
        return headerless_layout(lines[:200].to_pylist(), self._options.fields)

    def _start_of_title(self, lines: pa.Array, floor: int, header: int) -> int:
        start = header
        while start > max(floor, header - _MOST_TITLE_LINES):
            line = lines[start - 1].as_py()
            is_command = b"sacct " in line[:200] and not line[:1].isdigit()
            if self._layout and self._layout.is_whole_record(line):
                break
            if _LOOKS_LIKE_RECORD.search(line[:400]) and not is_command:
                break
            start -= 1
        return start

    def _split(self, lines: pa.Array, offset: int) -> Part:
        first = self._line_number + offset
        if self._layout is None and (layout := self._guess_layout(lines)):
            self._adopt(layout)
        if self._layout is not None and self._refusal is None:
            return self._layout.split(lines, first)
        reason = self._refusal or "the line stands above any header. Name its fields with --fields"
        numbered = enumerate(lines.to_pylist(), first)
        return pa.table({}), [BadRecord(n, reason, decode(t)) for n, t in numbered if t.strip()]


READER = Reader("sacct", recognises, read)
