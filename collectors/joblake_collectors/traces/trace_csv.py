"""Job traces in the CSV layouts of Lumos, Alibaba (2023) and Helios, which Acme shares."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc

from joblake_collectors.core import grids
from joblake_collectors.core.reading import Chunk, Reader, ReadOptions, UnreadableFileError
from joblake_collectors.core.streams import CUT_LINE, Source
from joblake_collectors.core.text import decode
from joblake_collectors.slurm import sacct_text
from joblake_collectors.traces.cells import split_cells
from joblake_collectors.traces.layouts import LAYOUTS
from joblake_collectors.traces.lines import numbered_lines, with_trace_name

_MOST_TITLE_LINES = 20
_HEAD_BYTES = 16_384
_OF_A_RECORD = re.compile(r"[|=]")
# A row without one, such as a total or a row of units, is no job.
_SUBMIT_COLUMNS = ("creation_time", "submit_time")
_ADVICE = "The line is cut short, or a value holds the delimiter without quotes"


@dataclass(frozen=True)
class _Header:
    layout: str
    line_number: int
    text: str
    delimiter: str
    names: list[str]


def recognises(head: bytes, options: ReadOptions) -> bool:
    header = None if options.mapping else _find_header(head)
    # Other tables of jobs have a submit time and a run time too.
    if header is None or not any("gpu" in n or n == "node_num" for n in header.names):
        return False
    above = head[:_HEAD_BYTES].split(b"\n")[: header.line_number - 1]
    is_record = any(map(_OF_A_RECORD.search, header.names))
    return not (is_record or opens_a_dump(b"\n".join(above), options))


def opens_a_dump(lines_above: bytes, options: ReadOptions) -> bool:
    """Then what looks like a trace below them is a user's text, such as a submit line."""
    return bool(lines_above.strip()) and sacct_text.recognises(
        lines_above, replace(options, fields=None)
    )


def read(source: Source, options: ReadOptions) -> Iterator[Chunk]:
    header = _checked(_find_header(source.head()))
    for lines, numbers, is_unended in numbered_lines(source):
        is_record = _is_record(lines, header) & (numbers > header.line_number)
        if is_record.any():
            records = lines.filter(is_record)
            fields = _fields(records, header.delimiter)
            cells = split_cells(header.names, fields, records, numbers[is_record], _ADVICE)
            # Semicolons are the mark of a spreadsheet in a language that writes 1.260 for 1260.
            cells.may_group_by_points = header.delimiter == ";"
            cells.require(next(name for name in _SUBMIT_COLUMNS if name in cells))
            columns = LAYOUTS[header.layout].columns(cells, options)
            is_open = is_unended and not records[0].as_py().endswith('"')
            if is_open and header.names[-1] in cells.read_names:
                cells.refuse(0, CUT_LINE)
            yield cells.chunk(columns | {"layout": header.layout}, options)


def _find_header(head: bytes) -> _Header | None:
    lines = decode(head[:_HEAD_BYTES]).split("\n")[:_MOST_TITLE_LINES]
    for number, line in enumerate(lines, 1):
        for delimiter in grids.DELIMITERS:
            cells = grids.cells_of(line, delimiter)
            names = [re.sub(r"[ -]", "_", grids.tidy(cell).lower()) for cell in cells]
            for name, layout in LAYOUTS.items():
                if layout.marks <= set(names):
                    return _Header(name, number, line, delimiter, names)
    return None


def _checked(header: _Header | None) -> _Header:
    if header is None:
        raise UnreadableFileError("no line has the headings of a Lumos, Alibaba or Helios trace.")
    place = f"line {header.line_number}: the {header.layout.title()} trace"
    for choices in LAYOUTS[header.layout].needs:
        if not set(choices) & set(header.names):
            raise UnreadableFileError(f"{place} has no column {' or '.join(choices)}. Add it.")
    if twice := [name for name in header.names if name and header.names.count(name) > 1]:
        raise UnreadableFileError(f"{place} has two columns {twice[0]}. Remove one.")
    return header


def _is_record(lines: pa.Array, header: _Header) -> pa.Array:
    """Not an empty row, a comment, or the header of a file that was appended."""
    is_empty = pc.match_substring_regex(lines, r'^([\s",;|\x1a]*$|\s*#)')
    is_header = pc.equal(pc.utf8_ltrim(lines, "\ufeff"), header.text)
    return pc.invert(pc.or_(is_empty, is_header)).to_numpy(zero_copy_only=False)


def _fields(lines: pa.Array, delimiter: str) -> pa.Array:
    if not pc.any(pc.match_substring(lines, '"')).as_py():
        return pc.split_pattern(lines, delimiter)
    rows = [grids.cells_of(line, delimiter) for line in lines.to_pylist()]
    return pa.array(rows, pa.list_(pa.string()))


READER = Reader("trace-csv", recognises, read, with_trace_name, ends_lines=True)
