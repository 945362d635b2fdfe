"""Splits `sacct -P` output, also after a spreadsheet has quoted it.

Arrow splits every line with the right number of cells. Python sees only the rest.
"""

import csv
import io
import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from joblake_collectors.core import limits
from joblake_collectors.core.reading import BadRecord
from joblake_collectors.core.streams import decode_array
from joblake_collectors.core.text import decode
from joblake_collectors.slurm.sacct.alignment import Aligner
from joblake_collectors.slurm.sacct.cells import cell_table, cell_values, picked, read_positions
from joblake_collectors.slurm.sacct.repair import Mender, Record

_NAMING_FIELDS = ("User", "Group", "Account", "Partition", "QOS", "Cluster")

csv.field_size_limit(limits.LINE.most)


@dataclass(frozen=True)
class DelimitedLayout:
    """`padding` is what a spreadsheet that did not know the delimiter put after each line.

    `is_spaced` is for a file laid out with spaces around its delimiters.
    """

    fields: tuple[str, ...]
    delimiter: str
    has_quoted_header: bool = False
    padding: str = ""
    is_spaced: bool = False

    def is_whole_record(self, line: bytes) -> bool:
        text = decode(line).rstrip(self.padding)
        aligner = Aligner(self.fields, self.delimiter)
        return bool(self.unquote(text) or aligner.align(text))

    def split(self, lines: pa.Array, first_line_number: int) -> tuple[pa.Table, list[BadRecord]]:
        texts = decode_array(lines)
        if self.padding:
            texts = pc.utf8_rtrim(texts, self.padding)
        if self.is_spaced:
            mark = "".join(f"\\x{{{ord(character):x}}}" for character in self.delimiter)
            texts = pc.replace_substring_regex(texts, f" *({mark}) *", r"\1")
        pieces = pc.split_pattern(texts, self.delimiter)
        is_plain, is_quoted = self._regular_lines(texts, np.diff(pieces.offsets))
        tables = [self._split_plain(texts, pieces, is_plain), self._split_quoted(texts, is_quoted)]
        cells = pa.concat_tables(table for table in tables if table is not None)
        bad_records: list[BadRecord] = []
        if not (is_plain | is_quoted).all():
            aligner = Aligner(self.fields, self.delimiter, _familiar_values(cells))
            mender = Mender(aligner, self.unquote, texts, is_plain)
            records, bad_records = mender.mend(np.flatnonzero(~(is_plain | is_quoted)).tolist())
            cells = self._with_mended(cells, records, len(texts))
        numbers = pc.add(cells["line_number"], first_line_number)
        cells = cells.set_column(0, "record_number", numbers).set_column(1, "line_number", numbers)
        return cells, [
            BadRecord(bad.line_number + first_line_number, bad.reason, bad.text)
            for bad in bad_records
        ]

    def unquote(self, text: str) -> list[str] | None:
        """The cells of a record written as CSV, if it is one."""
        if len(self.delimiter) > 1 or not re.search(self._quote_opening, text):
            return None
        try:
            rows = list(csv.reader(io.StringIO(text), delimiter=self.delimiter, strict=True))
        except csv.Error:
            return None
        width = len(self.fields)
        if len(rows) != 1 or len(rows[0]) < width or any(rows[0][width:]):
            return None
        return rows[0][:width]

    @property
    def _quote_opening(self) -> str:
        return f'(?:^|{re.escape(self.delimiter)})"'

    def _regular_lines(
        self, texts: pa.Array, piece_counts: NDArray[np.int32]
    ) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """Which lines are whole records without quoting, and which are whole CSV records."""
        gaps = len(self.fields) - 1
        is_plain = piece_counts == len(self.fields)
        is_plain &= np.asarray(pc.binary_length(texts)) > gaps * len(self.delimiter.encode())
        is_quoted = np.zeros(len(texts), bool)
        if len(self.delimiter.encode()) > 1:
            return is_plain, is_quoted
        opens_quote = np.asarray(pc.match_substring_regex(texts, self._quote_opening))
        if not (self.has_quoted_header or self.delimiter in ",;\t"):
            # Between pipes, "x" is a job's real name. Only CSV doubles quotes or quotes an id.
            needs_quotes = pc.match_substring_regex(texts, r'""|"\d[\d_]*"|^"|\|"[^"]*$')
            opens_quote = opens_quote & np.asarray(needs_quotes)
        if opens_quote.any():
            mark = f"\\x{ord(self.delimiter):02x}"
            cell = f'(?:"(?:[^"\\r]|"")*"|[^"\\r{mark}]*)'
            is_csv = pc.match_substring_regex(texts, f"^{cell}(?:{mark}{cell}){{{gaps}}}$")
            has_value = pc.match_substring_regex(texts, f'[^"{mark}]')
            is_quoted = opens_quote & np.asarray(pc.and_(is_csv, has_value))
        return is_plain & ~opens_quote, is_quoted

    def _split_plain(
        self, texts: pa.Array, pieces: pa.ListArray, chosen: NDArray[np.bool_]
    ) -> pa.Table:
        rows = np.flatnonzero(chosen)
        starts = np.asarray(pieces.offsets)[rows]
        positions = read_positions(self.fields)
        columns = {field: picked(pieces.values, starts + at) for field, at in positions.items()}
        return cell_table(rows, picked(texts, rows), columns)

    def _split_quoted(self, texts: pa.Array, chosen: NDArray[np.bool_]) -> pa.Table | None:
        if not chosen.any():
            return None
        texts = texts.filter(chosen)
        joined = pc.binary_join(pa.ListArray.from_arrays([0, len(texts)], texts), "\n")
        names = [str(position) for position in range(len(self.fields))]
        table = pyarrow.csv.read_csv(
            pa.BufferReader(joined[0].as_buffer()),
            pyarrow.csv.ReadOptions(column_names=names, block_size=limits.LINE.most + 1),
            pyarrow.csv.ParseOptions(delimiter=self.delimiter),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
        columns = {
            field: picked(table[at].combine_chunks())
            for field, at in read_positions(self.fields).items()
        }
        return cell_table(np.flatnonzero(chosen), picked(texts), columns)

    def _with_mended(self, cells: pa.Table, records: list[Record], line_count: int) -> pa.Table:
        is_replaced = np.zeros(line_count, bool)
        for record in records:
            is_replaced[record.first : record.last + 1] = True
        mended = cell_table(
            np.array([record.first for record in records], np.int64),
            picked(pa.array([record.text for record in records], pa.string())),
            {
                field: picked(pa.array([record.values[at] for record in records], pa.string()))
                for field, at in read_positions(self.fields).items()
            },
        )
        return pa.concat_tables(
            [cells.filter(~is_replaced[cells["line_number"].to_numpy()]), mended]
        )


def _familiar_values(cells: pa.Table) -> dict[str, set[str]]:
    present = [field for field in _NAMING_FIELDS if field in cells.column_names]
    rows = np.arange(len(cells))
    return {field: set(cell_values(cells, field, rows).unique().to_pylist()) for field in present}
