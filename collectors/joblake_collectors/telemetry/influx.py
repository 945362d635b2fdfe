"""InfluxDB's line protocol, with Telegraf's measurements. Lines are split in Arrow, and only each
distinct series is looked at in Python."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from joblake_collectors.core.reading import Chunk, Reader, ReadOptions
from joblake_collectors.core.streams import UNENDED_LINE, Source, split_lines
from joblake_collectors.core.text import decode
from joblake_collectors.telemetry import times
from joblake_collectors.telemetry.catalogue import Metric, normal, vocabulary
from joblake_collectors.telemetry.numbers import numbers, positions
from joblake_collectors.telemetry.points import NO_TIME_GIVEN, PASSED_OVER, Pivot

_KEY = r"(?:[^\s,=\\\"{#]|\\.)+"
_FIELD = rf'{_KEY}=(?:[-+\d.][\w.+-]*|"(?:[^"\\]|\\.)*"|[tTfF]\w*)'
_LINE = re.compile(rf"\s*{_KEY}(?:,{_KEY}=(?:[^\s,\\]|\\.)+)* +{_FIELD}(?:,{_FIELD})*(?: +\d+)?\s*")
_FIRST_LINES = 20
_CHUNK_BYTES = 64 * 2**20
_SHAPE = "expected MEASUREMENT,tag=text field=value TIME"
# Stand-ins for escaped characters, so that the others can be split at.
_ESCAPES = {"\\ ": "\x01", "\\,": "\x02", "\\=": "\x03"}
_UNESCAPED = str.maketrans({stand_in: escape[1] for escape, stand_in in _ESCAPES.items()})
_REFUSED = -2


def recognises(head: bytes, options: ReadOptions) -> bool:
    lines = (line for line in decode(head[:65_536]).split("\n") if line.strip()[:1] not in "#")
    first = [line for line, _ in zip(lines, range(_FIRST_LINES), strict=False)]
    matching = [line for line in first if _LINE.fullmatch(line)]
    return bool(matching) and 2 * len(matching) >= len(first)


def read(source: Source, options: ReadOptions) -> Iterator[Chunk]:
    series, gathered_bytes = _Series(options, source.bookmark), 0
    for line_number, data in source.passages():
        if not data.endswith(b"\n"):
            data += b"\n"
            # A cut line has lost its time, or so many digits of it that it is refused.
            if not re.search(rb" \d{19}\s*$", data):
                series.pivot.chunk.notes.append(UNENDED_LINE)
        lines = pc.utf8_trim_whitespace(split_lines(decode(data).encode()).cast(pa.string()))
        _Passage(series, lines).read(line_number)
        # Lines of one device and instant share a row only within a chunk.
        gathered_bytes += len(data)
        if gathered_bytes >= _CHUNK_BYTES:
            yield series.pivot.take()
            gathered_bytes = 0
    yield series.pivot.take()


class _Series:
    """What each measurement and set of tags means. It is the same in every passage."""

    def __init__(self, options: ReadOptions, bookmark: dict[str, Any]) -> None:
        self.pivot, self.options = Pivot(options), options
        self.clock = times.Clock(options, bookmark)
        self.metrics = vocabulary("telegraf", options.mapping).metrics
        self._places: dict[tuple[Any, ...], int | str] = {}

    def place(self, key: str, metric: Metric) -> int | str:
        """The number of its place, or what is wrong."""
        known = (key, metric.table, metric.kind)
        if known not in self._places:
            tags = (tag.partition("=") for tag in key.split(",")[1:])
            labels = {
                normal(name.translate(_UNESCAPED)): t.translate(_UNESCAPED) for name, _, t in tags
            }
            try:
                self._places[known] = self.pivot.place_number(metric, labels)
            except ValueError as error:
                self._places[known] = str(error)
        return self._places[known]


class _Passage:
    def __init__(self, series: _Series, lines: pa.Array) -> None:
        self._series, self._lines = series, lines
        self._faults: dict[int, str] = {}
        is_record = pc.and_(pc.not_equal(lines, ""), pc.invert(pc.starts_with(lines, "#")))
        self._record_count = is_record.true_count
        parts = pc.ascii_split_whitespace(_without_escapes(lines))
        lengths = pc.list_value_length(parts)
        is_shaped = pc.and_(pc.greater_equal(lengths, 2), pc.less_equal(lengths, 3))
        self._faults |= dict.fromkeys(positions(pc.and_not(is_record, is_shaped)), _SHAPE)
        # From here on, a row is a line that has this shape.
        self._rows = pc.indices_nonzero(pc.and_(is_record, is_shaped)).to_numpy()
        padded = pc.list_slice(parts.take(self._rows), 0, 3, return_fixed_size_list=True)
        keys, self._fields, self._stamps = (pc.list_element(padded, at) for at in range(3))
        coded = keys.dictionary_encode()
        self._keys, self._key_numbers = coded.dictionary.to_pylist(), coded.indices.to_numpy()

    def read(self, line_number: int) -> None:
        found = [self._points(*field) for field in self._catalogued_fields()]
        is_wanted = np.zeros(len(self._rows), bool)
        for _, rows, places, _ in found:
            is_wanted[rows[places != PASSED_OVER]] = True
        instants = self._instants(is_wanted)
        is_good = is_wanted & ~np.isin(self._rows, list(self._faults))
        pivot = self._series.pivot
        for metric, rows, places, values in found:
            is_kept = is_good[rows] & (places >= 0)
            pivot.add(metric, places[is_kept], instants[rows[is_kept]], values.filter(is_kept))
        for at, reason in self._faults.items():
            pivot.refuse(line_number + at, reason, self._lines[at].as_py())
        pivot.chunk.record_count += int(is_good.sum())
        pivot.chunk.passed_over_count += self._record_count - int(is_good.sum()) - len(self._faults)

    def _catalogued_fields(self) -> Iterator[tuple[Metric, NDArray[Any], pa.Array]]:
        """Each metric, with the rows that have it and its values there."""
        fields = pc.split_pattern(self._fields, ",")
        pairs = pc.split_pattern(fields.flatten(), "=")
        rows = pc.list_parent_indices(fields).to_numpy()
        is_pair = pc.list_value_length(pairs).to_numpy() == 2
        self._faults |= dict.fromkeys(self._rows[rows[~is_pair]].tolist(), _SHAPE)
        pairs, rows = pairs.filter(is_pair), rows[is_pair]
        names, texts = pc.list_element(pairs, 0).dictionary_encode(), pc.list_element(pairs, 1)
        measurements = pa.array([key.partition(",")[0] for key in self._keys], pa.string())
        measurements, width = measurements.dictionary_encode(), len(names.dictionary)
        codes = measurements.indices.to_numpy().astype(np.int64)[self._key_numbers[rows]] * width
        codes += names.indices.to_numpy()
        for code in pc.unique(pa.array(codes)).to_pylist():
            name = f"{measurements.dictionary[code // width]}.{names.dictionary[code % width]}"
            if metric := self._series.metrics.get(normal(name.translate(_UNESCAPED))):
                at = np.flatnonzero(codes == code)
                yield metric, rows[at], texts.take(at)

    def _points(
        self, metric: Metric, rows: NDArray[Any], texts: pa.Array
    ) -> tuple[Metric, NDArray[Any], NDArray[Any], pa.Array]:
        read = numbers(pc.ascii_rtrim(texts, "iu"), metric)
        self._series.pivot.chunk.blank_counts[metric.column] += read.blank_count
        by_key = np.full(len(self._keys), PASSED_OVER)
        reasons = {}
        for number in np.flatnonzero(np.bincount(self._key_numbers[rows])).tolist():
            place = self._series.place(self._keys[number], metric)
            by_key[number] = _REFUSED if isinstance(place, str) else place
            reasons[number] = str(place)
        places = by_key[self._key_numbers[rows]]
        for row in rows[places == _REFUSED]:
            self._faults.setdefault(int(self._rows[row]), reasons[self._key_numbers[row]])
        for at in (*read.unreadable, *positions(pc.equal(texts, ""))):
            self._faults.setdefault(int(self._rows[rows[at]]), f"{metric.name} is not a number")
        return metric, rows, places, read.values

    def _instants(self, is_wanted: NDArray[np.bool_]) -> times.Instants:
        is_bare = self._stamps.is_null().to_numpy(zero_copy_only=False)
        is_digits = pc.ascii_is_decimal(self._stamps).fill_null(False)
        instants = times.from_epoch(
            pc.if_else(is_digits, self._stamps, "0").cast("float64").to_numpy()
        )
        bare = np.flatnonzero(is_bare & is_wanted)
        if len(bare) and times.given_start(self._series.options) != times.NO_TIME:
            instants[bare] = self._series.clock.count(
                [self._identity(row) for row in bare.tolist()]
            )
        for row in np.flatnonzero(is_wanted & (instants == times.NO_TIME)).tolist():
            wrong = f'its time is "{self._stamps[row]}". Expected an epoch time from 2000 to 2099'
            at = int(self._rows[row])
            reasons = [self._faults.get(at), NO_TIME_GIVEN if is_bare[row] else wrong]
            self._faults[at] = ". Also, ".join(filter(None, reasons))
        return instants

    def _identity(self, row: int) -> str:
        """Lines of one instant may share their tags and differ in their fields."""
        first_field = self._fields[row].as_py().partition("=")[0]
        return f"{self._keys[self._key_numbers[row]]} {first_field}"


def _without_escapes(lines: pa.Array) -> pa.Array:
    """Also without the text of string fields, which no metric has."""
    if pc.any(pc.match_substring(lines, '="')).as_py():
        lines = pc.replace_substring_regex(lines, r'="(?:[^"\\]|\\.)*"', '="text"')
    if pc.any(pc.match_substring(lines, "\\")).as_py():
        for escape, stand_in in _ESCAPES.items():
            lines = pc.replace_substring(lines, escape, stand_in)
    return lines


READER = Reader("influx", recognises, read, gives_samples=True, may_grow=True)
