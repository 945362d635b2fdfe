"""The cells of sacct records, checked against their fields' shapes as they are asked for."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from joblake_collectors.core.reading import BadRecord
from joblake_collectors.slurm import arrays, hostlists
from joblake_collectors.slurm.sacct.cells import cell_values
from joblake_collectors.slurm.sacct.fields import TIME, TRES, UNSET, kind_of
from joblake_collectors.slurm.sacct.values import Column, Flags, Numbers, flags

# Without these a row's hours would be wrong. A slip in another field costs only that value.
_ESSENTIAL = (
    "JobID JobIDRaw Submit Start End Elapsed ElapsedRaw Suspended NNodes AllocNodes NCPUS "
    "AllocCPUS AllocTRES"
).split()


class Records:
    """The chosen rows of `cells`. A column is not touched until it is asked for."""

    def __init__(self, cells: pa.Table, chosen: Flags) -> None:
        self._cells = cells
        self._names = set(cells.column_names)
        self._rows = np.flatnonzero(chosen)
        self._columns: dict[str, Column] = {}
        self._problems: dict[int, str] = {}
        self.notes: list[str] = []

    def __getitem__(self, field: str) -> Column:
        if field not in self._columns:
            self._columns[field] = self._checked(field)
        return self._columns[field]

    def has(self, field: str) -> bool:
        return field in self._names

    def either(self, field: str, synonym: str) -> Column:
        return self[field if self.has(field) else synonym]

    def cell(self, name: str, absent_type: pa.DataType | None = None) -> pa.Array:
        """Exactly as written; empty stays empty."""
        if not self.has(name):
            return pa.nulls(len(self._rows), absent_type or pa.string())
        return cell_values(self._cells, name, self._rows)

    def times(self, field: str) -> tuple[Numbers, Flags]:
        seconds, is_local = self[field].times()
        if field in _ESSENTIAL:  # A held job can be eligible in any far year.
            self._report_values(field, seconds < 0, TIME.expected)
        return np.where(seconds < 0, np.nan, seconds), is_local

    def report(self, is_bad: Flags, reason: str) -> None:
        for row in np.flatnonzero(is_bad).tolist():
            self._problems.setdefault(row, reason)

    def set_aside(self, table: pa.Table) -> tuple[pa.Table, list[BadRecord]]:
        """`table`, which has a row for each record, without those that had a problem."""
        if not self._problems:
            return table, []
        rows = list(self._problems)
        lines, texts = (table[n].take(rows).to_pylist() for n in ("line_number", "record_text"))
        bad_records = list(map(BadRecord, lines, self._problems.values(), texts))
        return table.filter(~np.isin(np.arange(len(table)), rows)), bad_records

    def _checked(self, field: str) -> Column:
        if not self.has(field):
            return Column.absent(len(self._rows))
        column, kind = Column.of(self.cell(field)), kind_of(field)
        if not kind.expected:
            return column
        fits = pc.match_substring_regex(column.distinct, f"^(?:{kind.pattern.pattern})$")
        is_wrong = flags(pc.invert(fits))[column.positions]
        self._report_values(field, is_wrong, kind.expected)
        if kind is TRES:
            # A job that holds anything holds a CPU, so an empty list says nothing.
            fits = pc.and_(
                fits, pc.invert(pc.match_substring_regex(column.distinct, f"^(?:{UNSET}|)$"))
            )
        return column.with_texts(pc.if_else(fits, column.distinct, None))

    def _report_values(self, field: str, is_wrong: Flags, expected: str) -> None:
        wrong = np.flatnonzero(is_wrong).tolist()
        for row in wrong if field in _ESSENTIAL else wrong[:1]:
            value, line = (self._cells[n][self._rows[row]].as_py() for n in (field, "line_number"))
            problem = f'{field} is "{value[:80]}", expected {expected}'
            if field in _ESSENTIAL:
                self._problems.setdefault(row, problem)
            else:
                self.notes.append(
                    f"line {line}: {problem}. Such values are null ({len(wrong):,} here)"
                )


def check_expansions(records: Records) -> None:
    """The marts write out each node and each task. Few lists could be too long to do that."""
    for field, suspect, check in (
        ("JobID", r"\[", arrays.check_size),
        ("NodeList", hostlists.MAY_BE_TOO_LONG, hostlists.check_size),
    ):
        column = records[field]
        for at in np.flatnonzero(flags(pc.match_substring_regex(column.distinct, suspect))):
            try:
                check(column.distinct[at].as_py())
            except ValueError as error:
                records.report(column.positions == at, str(error))
