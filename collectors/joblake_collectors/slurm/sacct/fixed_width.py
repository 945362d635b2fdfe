"""Splits the table that sacct prints without -P. Its widths count bytes, not characters."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from joblake_collectors.core.reading import BadRecord
from joblake_collectors.core.streams import decode_array
from joblake_collectors.core.text import decode
from joblake_collectors.slurm.sacct.cells import cell_table, read_positions
from joblake_collectors.slurm.sacct.fields import JOB_ID, TIME, kind_of

# Cut values whose beginning leaves no doubt.
_CUT_STATES = (("CANCELLED", "CANCELLED"), ("OUT_OF", "OUT_OF_MEMORY"))
_CUT_IDS = (
    (r"\.b[a-z]*\+$", ".batch"),
    (r"\.e[a-z]*\+$", ".extern"),
    (r"\.i[a-z]*\+$", ".interactive"),
    (r"_\[.*\+$", "_[...]"),
)


@dataclass(frozen=True)
class FixedWidthLayout:
    fields: tuple[str, ...]
    spans: tuple[tuple[int, int], ...]

    def is_whole_record(self, line: bytes) -> bool:
        return len(line) > self.spans[-1][0] and self._fits(line)

    def split(self, lines: pa.Array, first_line_number: int) -> tuple[pa.Table, list[BadRecord]]:
        lines = self._rejoined(lines)
        is_present = np.asarray(pc.fill_null(pc.match_substring_regex(lines, r"\S"), False))
        pattern = "".join(f"(?:{_any_bytes(end - start)} " for start, end in self.spans)
        padded = pc.binary_join_element_wise(lines, b" " * (self._width + 1), b"")
        fits = pc.match_substring_regex(padded, f"(?s)^{pattern}{')' * len(self.spans)} *$")
        is_record = is_present & np.asarray(pc.fill_null(fits, False))
        bad_records = [
            BadRecord(
                first_line_number + index,
                "the values do not stand under the headings. Export again with --parsable2",
                decode(lines[index].as_py()),
            )
            for index in np.flatnonzero(is_present & ~is_record).tolist()
        ]
        records = lines.filter(is_record)
        numbers = np.flatnonzero(is_record) + first_line_number
        return cell_table(numbers, decode_array(records), self._columns(records)), bad_records

    @property
    def _width(self) -> int:
        return self.spans[-1][1]

    def _fits(self, line: bytes) -> bool:
        gaps_are_blank = all(line[end : end + 1] in (b" ", b"") for _, end in self.spans)
        return gaps_are_blank and not line[self._width :].strip()

    def _rejoined(self, lines: pa.Array) -> pa.Array:
        """Mends rows with a newline in free text. A line that was used up becomes null."""
        lengths = np.asarray(pc.binary_length(lines))
        ends_in_text = np.zeros(len(lines), bool)
        for field, (start, end) in zip(self.fields, self.spans, strict=True):
            if kind_of(field).is_free_text:
                ends_in_text |= (lengths >= start) & (lengths < end)
        mended: dict[int, bytes | None] = {}
        for first in np.flatnonzero(ends_in_text).tolist():
            if first in mended:
                continue
            row = lines[first].as_py()
            for last in range(first + 1, len(lines)):
                row += b"\n" + lines[last].as_py()
                if len(row) > self._width + 1:
                    break
                if self.is_whole_record(row):
                    mended |= {first: row, **dict.fromkeys(range(first + 1, last + 1))}
                    break
        if not mended:
            return lines
        is_mended = np.isin(np.arange(len(lines)), list(mended))
        return pc.replace_with_mask(lines, is_mended, pa.array(mended.values(), lines.type))

    def _columns(self, records: pa.Array) -> dict[str, pa.Array]:
        columns, cuts = {}, {}
        for field, position in read_positions(self.fields).items():
            start, end = self.spans[position]
            cell = pc.binary_slice(records, start, end)
            is_full = pc.equal(pc.binary_length(cell), end - start)
            is_full = pc.and_(is_full, pc.invert(pc.starts_with(cell, " ")))
            cuts[field] = pc.and_(is_full, pc.ends_with(cell, "+"))
            columns[field] = pc.utf8_trim(decode_array(cell), " ")
        known = {field: _without_cuts(field, columns, cuts[field]) for field in columns}
        if "AllocTRES" in cuts:
            known["has_cut_allocation"] = cuts["AllocTRES"]
        return known


def _any_bytes(count: int) -> str:
    """Arrow's patterns repeat nothing over a thousand times, and SubmitLine%2000 is wider."""
    return ".{1000}" * (count // 1000) + f".{{{count % 1000}}}"


def _without_cuts(field: str, columns: dict[str, pa.Array], is_cut: pa.Array) -> pa.Array:
    values = columns[field]
    if kind_of(field) is TIME:
        return values  # Null would read as "not started", so typing must refuse the row.
    if field == "Cluster":
        return values  # Null would read as "the lake's own cluster".
    if field == "State":
        for start, state in _CUT_STATES:
            values = pc.if_else(pc.and_(is_cut, pc.starts_with(values, start)), state, values)
    if kind_of(field) is JOB_ID:
        for pattern, whole in _CUT_IDS:
            values = pc.replace_substring_regex(values, pattern, whole)
        for step in ("batch", "extern") if "JobName" in columns else ():
            named = pc.replace_substring_regex(values, r"\.\+$", f".{step}")
            values = pc.if_else(pc.equal(columns["JobName"], step), named, values)
    return pc.if_else(pc.and_(is_cut, pc.ends_with(values, "+")), None, values)
