"""A CSV file or a workbook as rows of text, each with the number that its editor shows."""

import csv
import io
import re
import unicodedata
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any

from joblake_collectors.core import limits
from joblake_collectors.core.reading import UnreadableFileError
from joblake_collectors.core.streams import Source

DELIMITERS = ",;\t|"

# The library makes an object for each cell of these ranges.
_RANGE = re.compile(rb"""<(?:\w+:)?(?:mergeCell|hyperlink)\s[^<>]*?\bref\s*=\s*["']([^"'<>]*)""")
# It makes one for each cell, text and style, too. A row may be stored only for its height.
_ELEMENT = re.compile(rb"<(?:\w+:)?(c|si|xf)[\s/>]")
_INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\x00\xad\u200b\u200e\u200f\u2060\ufeff]")


@dataclass(frozen=True)
class Row:
    """`merged` has, by position, the row in which a cell that spans several rows begins."""

    number: int
    cells: list[str]
    text: str
    merged: dict[int, int] = field(default_factory=dict)
    struck: frozenset[int] = frozenset()


@dataclass(frozen=True)
class Grid:
    """One table. That of a workbook has a name, and that of a text file a delimiter."""

    rows: list[Row]
    name: str = ""
    delimiter: str = ""
    # The row of a text's last line, if that has no end.
    unended: Row | None = None


class Number(str):
    """A workbook's numeric cell, whose point is a decimal point whatever the language."""


def is_workbook(head: bytes) -> bool:
    return head.startswith(b"PK\x03\x04") and bool(re.search(rb"xl/(workbook|worksheets)", head))


def visible(text: str) -> str:
    """Names that look alike must be alike, or one project or field would count as two."""
    return _INVISIBLE.sub("", unicodedata.normalize("NFC", text))


def tidy(text: str) -> str:
    return re.sub(r"[^\S\n]+", " ", visible(text)).strip()


def cells_of(line: str, delimiter: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        return []


def text_lines(source: Source) -> list[str]:
    """Without the empty rows at the end, of which a spreadsheet can save a million."""
    blank = f"{DELIMITERS} \n"
    cell_count = 0
    for _, passage in replace(source, bookmark={}).passages():
        cell_count += _cell_count(passage.decode("latin-1").rstrip(blank))
        _check(limits.SHEET_CELLS, cell_count, "the sheet")
    text = source.text()
    end = text.find("\n", len(text.rstrip(blank)))
    text = text if end < 0 else text[: end + 1]
    # Empty rows in the middle count too.
    _check(limits.SHEET_CELLS, _cell_count(text), "the sheet")
    return text.split("\n")


def _cell_count(text: str) -> int:
    return max(map(text.count, DELIMITERS)) + text.count("\n")


def text_grid(lines: list[str], first_number: int, delimiter: str) -> Grid:
    """Strict, because a quote that is never closed would swallow the rows after it."""
    padding = re.compile(rf'(?<=[^"{delimiter}]") ++(?=[{delimiter}]|$)')
    reader = csv.reader(
        (padding.sub("", line) + "\n" for line in lines),
        delimiter=delimiter,
        skipinitialspace=True,
        strict=True,
    )
    rows, taken = [], 0
    try:
        for cells in reader:
            text = "\n".join(lines[taken : reader.line_num])
            rows.append(Row(first_number + taken, list(map(tidy, cells)), text))
            taken = reader.line_num
    except csv.Error as error:
        raise UnreadableFileError(
            f"line {first_number + taken}: its quotes do not pair up ({error}). Close the quote, "
            'and write one that is part of a text as "".'
        ) from None
    is_open = bool(rows) and bool(lines[-1].strip()) and not lines[-1].endswith('"')
    return Grid(rows, delimiter=delimiter, unended=rows[-1] if is_open else None)


def workbook_grids(source: Source) -> list[Grid]:
    """Its visible sheets. A formula gives the value that was saved with it."""
    import openpyxl  # Here, so that no other ingest waits for it.

    content = b"".join(replace(source, end=limits.WORKBOOK.most + 1).decompressed_blocks())
    try:
        _check_size(content)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # Of styles that it leaves out.
            values, formulas = (
                openpyxl.load_workbook(io.BytesIO(content), data_only=only)
                for only in (True, False)
            )
    except UnreadableFileError:
        raise
    except Exception as error:  # The library lets through whatever zip or XML parsing raises.
        raise UnreadableFileError(
            f"the workbook cannot be opened ({error}). Save it again as .xlsx, or as CSV."
        ) from None
    return [
        Grid(list(_sheet_rows(sheet, formulas[sheet.title])), sheet.title)
        for sheet in values.worksheets
        if sheet.sheet_state == "visible"
    ]


def _check_size(content: bytes) -> None:
    """Before the library holds it all in memory. No part is unpacked beyond its stated size."""
    from openpyxl.utils import range_boundaries

    _check(limits.WORKBOOK, len(content), "the workbook")
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        size = sum(part.file_size for part in archive.infolist())
        _check(limits.WORKBOOK, size, f"the workbook, which unpacks to {size:,} bytes,")
        spanned, counts = 0, Counter[bytes]()
        for part in archive.infolist():
            with archive.open(part) as file:
                xml = file.read(part.file_size)
            for element in _ELEMENT.finditer(xml):
                counts[element[1]] += 1
                _check(limits.SHEET_CELLS, counts[element[1]], "what the workbook stores")
            for span in map(bytes.decode, _RANGE.findall(xml)):
                left, top, right, bottom = range_boundaries(span)
                spanned += (abs(right - left) + 1) * (abs(bottom - top) + 1)
                _check(limits.SHEET_CELLS, spanned, f"what is merged or linked, with {span},")


def _check(limit: limits.Limit, found: int, what: str) -> None:
    if found > limit.most:
        raise UnreadableFileError(f"{limit.passed_by(what)}.")


def _sheet_rows(sheet: Any, formulas: Any) -> Iterator[Row]:
    # Not iter_rows: one formatted cell far down would make it create millions.
    texts = {
        place: text
        for place, cell in sheet._cells.items()
        if (text := _text(cell, formulas.cell(*place)))
    }
    struck = {place for place in texts if sheet.cell(*place).font.strike}
    tops: dict[int, dict[int, int]] = {}
    for merged in sheet.merged_cells.ranges:
        if first := texts.get((merged.min_row, merged.min_col)):
            texts |= dict.fromkeys(merged.left, first)
            for number in range(merged.min_row + 1, merged.max_row + 1):
                tops.setdefault(number, {})[merged.min_col - 1] = merged.min_row
    width = max((column for _, column in texts), default=0)
    numbers = sorted({number for number, _ in texts})
    what = f'sheet "{sheet.title}", with {len(numbers):,} rows of {width:,} columns,'
    _check(limits.SHEET_CELLS, len(numbers) * width, what)
    for number in numbers:
        cells = [texts.get((number, column), "") for column in range(1, width + 1)]
        crossed = frozenset(at for at in range(width) if (number, at + 1) in struck)
        yield Row(number, cells, "\t".join(cells), tops.get(number, {}), crossed)


def _text(cell: Any, as_typed: Any) -> str:
    value = cell.value
    if value is None:
        # A program that writes workbooks computes nothing, and that is no empty cell.
        is_uncomputed = as_typed.data_type == "f" and cell.data_type not in ("s", "str")
        return str(as_typed.value) if is_uncomputed else ""
    if isinstance(value, date):
        return value.isoformat()[:10]
    if isinstance(value, int | float) and not isinstance(value, bool):
        return Number(f"{value:.15g}")
    return tidy(str(value))
