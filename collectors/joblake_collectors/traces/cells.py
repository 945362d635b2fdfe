"""A trace's records as columns of text, and those as numbers and times."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from joblake_collectors.core.reading import BadRecord, Chunk, ReadOptions
from joblake_collectors.core.tables import with_record_text
from joblake_collectors.traces.tables import TRACE_JOBS, Columns

_BLANKS = pa.array(["", "-", "na", "n/a", "#n/a", "nan", "none", "null", "unknown"])
_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?$"
# Over 3,000 years. Epoch milliseconds lie beyond it, and sums of what lies within fit 64 bits.
_LARGEST = 10**11
_YEARS = range(1970, 3000)


class Cells:
    """Reading a value that cannot be read marks its record as bad."""

    def __init__(self, columns: Mapping[str, pa.Array], lines: pa.Array, numbers: Any) -> None:
        self._columns, self._lines, self._numbers = columns, lines, numbers
        self._reasons: dict[int, str] = {}
        self.may_group_by_points = False
        self.read_names = set[str]()

    def __contains__(self, name: str) -> bool:
        return name in self._columns

    def refuse(self, row: int, reason: str) -> None:
        self._reasons.setdefault(row, reason)

    def require(self, name: str) -> None:
        for row in pc.indices_nonzero(pc.equal(self._columns[name], "")).to_pylist():
            self.refuse(row, f"{name} is empty, so the row is no job")

    def text(self, name: str) -> pa.Array:
        """Null where it is blank, and throughout if there is no such column."""
        self.read_names.add(name)
        if name not in self._columns:
            return pa.nulls(len(self._lines), pa.string())
        values = pc.utf8_trim_whitespace(self._columns[name])
        return pc.if_else(pc.is_in(pc.ascii_lower(values), _BLANKS), None, values)

    def label(self, name: str) -> pa.Array:
        """A name or id, which a data frame may have written as 7.0, or as -1 if unknown."""
        values = self.text(name)
        if pc.any(pc.ends_with(values, ".0")).as_py():
            values = pc.replace_substring_regex(values, r"^(-?\d+)\.0$", r"\1")
        return pc.if_else(pc.equal(values, "-1"), None, values)

    def choice(self, name: str, meanings: Mapping[str, str]) -> pa.Array:
        places = pc.index_in(pc.ascii_lower(self.label(name)), pa.array(list(meanings)))
        return pa.array(list(meanings.values())).take(places)

    def number(self, name: str) -> pa.Array:
        """Null where it is blank or negative, which is how traces say unknown."""
        self.read_names.add(name)
        try:
            values = (self._columns[name] if name in self else self.text(name)).cast(pa.float64())
        except pa.ArrowInvalid:
            texts = self.text(name)
            is_number = pc.match_substring_regex(texts, _NUMBER)
            advice = "Write plain digits, with a point for decimals"
            self._refuse_where(pc.invert(is_number), name, f"not a number. {advice}")
            values = pc.if_else(is_number, texts, None).cast(pa.float64())
        if self.may_group_by_points:
            is_unclear = pc.match_substring_regex(self.text(name), r"^[1-9]\d{0,2}\.\d{3}$")
            self._refuse_where(is_unclear, name, "thousands or decimals. Save the file with commas")
        is_large = pc.greater(values, _LARGEST)
        self._refuse_where(is_large, name, "too large. Times must be in seconds")
        return pc.if_else(pc.and_(pc.greater_equal(values, 0), pc.invert(is_large)), values, None)

    def whole(self, name: str) -> pa.Array:
        return floored(self.number(name))

    def instant(self, name: str, zone: str) -> pa.Array:
        seconds: list[int | None] = []
        for row, text in enumerate(self.text(name).to_pylist()):
            try:
                seconds.append(epoch_second(name, text, zone))
            except ValueError as error:
                self.refuse(row, str(error))
                seconds.append(None)
        return pa.array(seconds, pa.int64())

    def chunk(self, columns: Columns, options: ReadOptions) -> Chunk:
        count, schema = len(self._lines), with_record_text(TRACE_JOBS)
        given: Columns = {
            "trace": options.trace,
            "timezone": options.timezone,
            "is_synthetic": False,
            "record_number": pa.array(self._numbers),
            "line_number": pa.array(self._numbers),
            "record_text": self._lines,
        } | columns
        table = pa.table([_column(given.get(f.name), f.type, count) for f in schema], schema)
        is_kept = np.ones(count, bool)
        is_kept[list(self._reasons)] = False
        bad = [
            BadRecord(int(self._numbers[row]), reason, self._lines[row].as_py())
            for row, reason in sorted(self._reasons.items())
        ]
        return Chunk({"trace_jobs": table.filter(is_kept)}, bad, count)

    def _refuse_where(self, is_bad: pa.Array, name: str, problem: str) -> None:
        for row in pc.indices_nonzero(is_bad).to_pylist():
            self.refuse(row, f'{name} is "{self._columns[name][row].as_py()}", which is {problem}')


def split_cells(
    names: Sequence[str], fields: pa.Array, lines: pa.Array, numbers: Any, advice: str
) -> Cells:
    """From each line's list of fields. Of two columns with one name the first counts."""
    counts = pc.list_value_length(fields).to_numpy()
    is_whole = counts == len(names)
    whole = fields if is_whole.all() else pc.if_else(is_whole, fields, None)
    columns = {name: pc.list_element(whole, names.index(name)) for name in set(names)}
    cells = Cells(columns, lines, numbers)
    for row in np.flatnonzero(~is_whole).tolist():
        cells.refuse(row, f"found {counts[row]} fields, expected {len(names)}. {advice}")
    return cells


def floored(values: pa.Array) -> pa.Array:
    return pc.floor(values).cast(pa.int64())


def positive(values: pa.Array) -> pa.Array:
    return pc.if_else(pc.greater(values, 0), values, None)


def epoch_second(name: str, text: object, zone: str) -> int | None:
    if text in (None, "", "None"):
        return None
    try:
        moment = datetime.fromisoformat(str(text))
        # A day alone is a time that a spreadsheet has cut.
        if len(str(text)) > len("2020-01-31") and moment.year in _YEARS:
            return int(moment.replace(tzinfo=moment.tzinfo or ZoneInfo(zone)).timestamp())
    except (ValueError, OverflowError):
        pass
    raise ValueError(f'{name} is "{text}", which is not a time. Write it as 2020-01-31 14:05:00')


def _column(value: object, kind: pa.DataType, count: int) -> pa.Array:
    if isinstance(value, pa.Array):
        return value.cast(kind)
    return pa.repeat(pa.scalar(value, kind), count)
