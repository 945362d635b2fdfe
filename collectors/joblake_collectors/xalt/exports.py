"""The rows of MySQL's exports: the client's batch output, CSV, and mysqldump's statements."""

import csv
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from joblake_collectors.core.reading import UnreadableFileError
from joblake_collectors.core.streams import Source

Names = tuple[str, ...]

_MOST_TITLE_LINES = 20
_NULLS = (b"NULL", b"\\N")
_ESCAPES = {b"0": b"\0", b"n": b"\n", b"r": b"\r", b"t": b"\t", b"b": b"\b", b"Z": b"\x1a"}
_ESCAPE = re.compile(rb"\\(.)", re.S)
_TAB_CELL = re.compile(rb"((?:[^\t\\]++|\\.)*+)\t", re.S)
_STRING = rb"'((?:[^'\\]++|\\.)*+)'"
_TUPLE = re.compile(rb"[\s,]*\(((?:[^()']++|" + _STRING + rb")*+)\)", re.S)
_VALUE = re.compile(rb"\s*(?:(?:_binary\s*)?" + _STRING + rb"|([^,']+))\s*,", re.S)
_CREATE = re.compile(rb"CREATE TABLE (?:IF NOT EXISTS )?`(\w+)`")
_COLUMN = re.compile(rb"(?:\s|\xc2\xa0)+`(\w+)`")
_INSERT = re.compile(rb"(?:INSERT|REPLACE)(?:\s+IGNORE)?\s+INTO `(\w+)` (?:\(([^)]*)\) )?VALUES")


class Exported(NamedTuple):
    """`cells` is None for a row that could not be split."""

    line_number: int
    names: Names
    cells: list[bytes | None] | None
    may_be_cut: bool = False


class Header(NamedTuple):
    line_count: int
    delimiter: str
    names: Names
    # As the mysql client writes it, with backslashes and no quotes.
    is_escaped: bool


def column_names(cells: list[str]) -> Names:
    return tuple(re.sub(r"[\s-]+", "_", cell.strip(' `"').lower()) for cell in cells)


def find_header(head: bytes, is_wanted: Callable[[Names], bool]) -> Header | None:
    lines = head[:16_384].decode("latin-1").split("\n")[:_MOST_TITLE_LINES]
    for line_count, line in enumerate(lines, 1):
        for delimiter in "\t,;|":
            if is_wanted(names := column_names(line.split(delimiter))):
                return Header(line_count, delimiter, names, delimiter == "\t" and '"' not in line)
    return None


def _lines(
    source: Source, on_unended_line: Callable[[bytes], None] | None = None
) -> Iterator[tuple[int, bytes]]:
    for first_line, passage in replace(source, bookmark={}).passages():
        if on_unended_line and not passage.endswith(b"\n"):
            on_unended_line(passage)
        yield from enumerate(passage.removesuffix(b"\n").split(b"\n"), first_line)


def _unescaped(cell: bytes) -> bytes:
    return _ESCAPE.sub(lambda found: _ESCAPES.get(found[1], found[1]), cell)


def table_rows(source: Source, header: Header) -> Iterator[Exported]:
    last_lines: list[bytes] = []
    lines = islice(_lines(source, last_lines.append), header.line_count, None)
    for number, cells in _tabbed(lines) if header.is_escaped else _quoted(lines, header):
        if cells is None:
            yield Exported(number, header.names, None)
            continue
        first = cells[0].decode("latin-1") if cells else ""
        is_header = column_names([first])[0] == header.names[0] != ""
        if any(cell.strip(b" +-") for cell in cells) and not is_header:
            values = [None if cell.strip() in _NULLS else cell for cell in cells]
            # A quote or a delimiter closes the last value. Else a cut run_id would be another's.
            may_be_cut = bool(last_lines and header.names[-1]) and (
                header.is_escaped or not last_lines[0].endswith(b'"')
            )
            yield Exported(number, header.names, values, may_be_cut)


def _tabbed(lines: Iterator[tuple[int, bytes]]) -> Iterator[tuple[int, list[bytes] | None]]:
    for number, line in lines:
        if b"\\" not in line:
            yield number, line.split(b"\t")
            continue
        # INTO OUTFILE keeps a value's line end, after a backslash.
        while (len(line) - len(line.rstrip(b"\\"))) % 2 and (more := next(lines, None)):
            line += b"\n" + more[1]
        cells = _TAB_CELL.findall(line + b"\t")
        yield number, [cell if cell in _NULLS else _unescaped(cell) for cell in cells]


def _quoted(
    lines: Iterator[tuple[int, bytes]], header: Header
) -> Iterator[tuple[int, list[bytes] | None]]:
    # Latin-1 carries every byte through the csv module unchanged. A blob may hold a bare return.
    texts = (line.decode("latin-1").replace("\r", "\u010d") + "\n" for _, line in lines)
    reader = csv.reader(texts, delimiter=header.delimiter, skipinitialspace=True, strict=True)
    while True:
        number = header.line_count + reader.line_num + 1
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error:
            yield number, None
        else:
            yield number, [cell.replace("\u010d", "\r").encode("latin-1") for cell in cells]


def dump_rows(source: Source, is_wanted: Callable[[str], bool]) -> Iterator[Exported]:
    """Of the wanted tables. mysqldump escapes line ends, so no row spans two lines."""
    columns: dict[bytes, list[bytes]] = {}
    created: list[bytes] | None = None
    names: Names | None = None
    for number, line in _lines(source):
        position = 0
        if found := _CREATE.match(line):
            created = columns[found[1]] = []
        elif created is not None and (found := _COLUMN.match(line)):
            created.append(found[1])
        elif found := _INSERT.match(line):
            table, listed = found[1].decode(), found[2].split(b",") if found[2] else None
            created, names, position = None, None, found.end()
            if is_wanted(table):
                names = _dumped_names(table, listed or columns.get(found[1]))
        if names is None:
            continue
        while found := _TUPLE.match(line, position):
            position = found.end()
            yield Exported(number, names, _values(found[1]))
        if (rest := line[position:].strip(b" ,")) == b";":
            names = None
        elif rest:
            yield Exported(number, names, None)


def _dumped_names(table: str, columns: list[bytes] | None) -> Names:
    if not columns:
        raise UnreadableFileError(
            f"it does not name the columns of {table}. Dump it again without --no-create-info, "
            "or with --complete-insert."
        )
    return column_names([column.decode("latin-1") for column in columns])


def _values(listed: bytes) -> list[bytes | None]:
    return [
        None if bare.strip() == b"NULL" else bare or _unescaped(quoted)
        for quoted, bare in _VALUE.findall(listed + b",")
    ]
