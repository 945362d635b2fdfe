"""Reads samples from a wide table: one with a column for each metric."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from joblake_collectors.core.reading import Chunk, ReadOptions, UnreadableFileError
from joblake_collectors.telemetry import times
from joblake_collectors.telemetry.catalogue import Metric, Vocabulary, normal
from joblake_collectors.telemetry.labels import NO_NODE, Place, is_left_out, named_device
from joblake_collectors.telemetry.numbers import numbers, parsed_type
from joblake_collectors.telemetry.places import LABEL_TYPE, PlaceFinder, RowPlaces
from joblake_collectors.telemetry.rows import place_columns, sample_rows

# By position in the header.
Columns = Mapping[int, pa.Array]
# Why rows cannot be read, by their positions.
Faults = dict[int, str]
# Gives a column's name as the catalogue has it, and the device that the column is about.
NameSplitter = Callable[[str], tuple[str, str | None]]


@dataclass
class _Group:
    """The columns that fill one row of one table. `device` is from their names."""

    table: str
    kind: str | None
    device: Place
    metrics: dict[str, tuple[int, Metric]] = field(default_factory=dict)


def _whole_name(name: str) -> tuple[str, None]:
    return normal(name), None


class Layout:
    """What a header's columns mean. `types` has those worth parsing, as a clean file has them."""

    def __init__(
        self,
        names: Sequence[str],
        vocabulary: Vocabulary,
        options: ReadOptions,
        bookmark: dict[str, Any],
        split_name: NameSplitter = _whole_name,
    ) -> None:
        self.names, self._options, self._vocabulary = list(names), options, vocabulary
        self._clock = times.Clock(options, bookmark)
        self._positions = {normal(name): at for at, name in reversed(list(enumerate(names)))}
        self._groups = _grouped(list(map(split_name, names)), vocabulary)
        self._time = self.position_of("time")
        self._finders: dict[tuple[str, str | None], PlaceFinder] = {}
        self.types: dict[int, pa.DataType] = {}
        for group in self._groups:
            self._plan(group)
        if self._groups:
            self._check_options()

    def position_of(self, label: str) -> int | None:
        names = (name for of, name in self._vocabulary.labels if of == label)
        return next((self._positions[name] for name in names if name in self._positions), None)

    def convert(self, columns: Columns, row_count: int) -> tuple[Chunk, Faults]:
        """The chunk lacks the faulty rows, and does not count them."""
        if not self._groups or not row_count:
            return Chunk(passed_over_count=row_count), {}
        chunk, faults = Chunk(), Faults()
        instants = self._instants(columns, row_count, faults)
        places = {key: finder.find(columns, row_count) for key, finder in self._finders.items()}
        parts = [
            (g.table, *self._rows(g, columns, instants, places[g.table, g.kind], chunk, faults))
            for g in self._groups
        ]
        is_good, is_stored = np.ones(row_count, bool), np.zeros(row_count, bool)
        is_good[list(faults)] = False
        tables = defaultdict(list)
        for table, rows, is_wanted in parts:
            if (is_kept := is_good & is_wanted).any():
                tables[table].append(rows if is_kept.all() else rows.filter(is_kept))
                is_stored |= is_kept
        chunk.samples = {table: _joined(pieces) for table, pieces in tables.items()}
        chunk.record_count = int(is_stored.sum())
        chunk.passed_over_count = row_count - chunk.record_count - len(faults)
        return chunk, faults

    def _plan(self, group: _Group) -> None:
        if (group.table, group.kind) not in self._finders:
            _, metric = next(iter(group.metrics.values()))
            finder = PlaceFinder(metric, self._positions, self._options)
            self._finders[group.table, group.kind] = finder
            self.types |= dict.fromkeys(finder.positions.values(), LABEL_TYPE)
        self.types |= {at: parsed_type(metric) for at, metric in group.metrics.values()}
        if self._time is not None:
            is_formatted = self._options.mapping and self._options.mapping.time_format
            self.types[self._time] = pa.string() if is_formatted else pa.float64()

    def _check_options(self) -> None:
        """Names everything that is missing at once."""
        needs = []
        if self.position_of("node") is None and not self._options.node:
            needs.append(NO_NODE)
        if self._time is None and times.given_start(self._options) == times.NO_TIME:
            needs.append(times.NO_TIMES)
        if needs:
            raise UnreadableFileError(". Also, ".join(needs) + ".")

    def _instants(self, columns: Columns, row_count: int, faults: Faults) -> times.Instants:
        if self._time is None:
            finder = next(iter(self._finders.values()))
            return self._clock.count(finder.devices(columns, row_count))
        instants = self._clock.read(columns[self._time])
        for row in np.flatnonzero(instants == times.NO_TIME).tolist():
            text = columns[self._time].slice(row, 1).cast(pa.string())[0].as_py() or ""
            faults[row] = (
                f'{self.names[self._time]} is "{text}". {times.EXPECTED}, or as time_format in '
                "a --mapping says"
            )
        return instants

    def _rows(
        self,
        group: _Group,
        columns: Columns,
        instants: times.Instants,
        places: RowPlaces,
        chunk: Chunk,
        faults: Faults,
    ) -> tuple[pa.Table, NDArray[np.bool_]]:
        """A row for each of the file's, and which of them hold a sample to store."""
        if is_left_out(group.table, {"kind": group.kind, **group.device}, self._options):
            chunk.left_out_devices.add(str(group.device["device"]))
            return pa.table({}), np.zeros(len(instants), bool)
        chunk.left_out_devices |= places.virtual_devices
        metrics = {}
        for column, (at, metric) in group.metrics.items():
            read = numbers(columns[at], metric)
            metrics[column] = read.values
            chunk.blank_counts[column] += read.blank_count
            for row in read.unreadable:
                text = columns[at][row].as_py().strip()
                faults.setdefault(row, f'{self.names[at]} is "{text}". Expected {_wanted(metric)}')
        is_wanted = _has_values(group.table, metrics) & ~places.is_virtual
        faults |= {row: why for row, why in places.faults.items() if is_wanted[row]}
        device = place_columns(group.table, [group.device], np.zeros(len(instants), np.int8))
        return sample_rows(group.table, instants, places.columns | device, metrics), is_wanted


def _joined(pieces: list[pa.Table]) -> pa.Table:
    if len(pieces) == 1:
        return pieces[0]
    return pa.concat_tables(pieces, promote_options="default").combine_chunks()


def _wanted(metric: Metric) -> str:
    return f"a plain number, with all its digits{f', in {metric.unit}' if metric.unit else ''}"


def _grouped(names: list[tuple[str, str | None]], vocabulary: Vocabulary) -> list[_Group]:
    rank = {name: number for number, name in enumerate(vocabulary.metrics)}
    groups: dict[tuple[Any, ...], _Group] = {}
    for _, at in sorted((rank[name], at) for at, (name, _) in enumerate(names) if name in rank):
        metric, suffix = vocabulary.metrics[names[at][0]], names[at][1]
        if (device := named_device(metric, suffix)) is not None:
            key = (metric.table, metric.kind, suffix)
            group = groups.setdefault(key, _Group(metric.table, metric.kind, device))
            group.metrics.setdefault(metric.column, (at, metric))
    return list(groups.values())


def _has_values(table: str, metrics: dict[str, pa.Array]) -> NDArray[np.bool_]:
    if table == "cpu_samples" and "idle_milliseconds" in metrics and len(metrics) > 1:
        # LDMS leaves room for cores that the node lacks, and fills it with zeros.
        masks = [
            values.cast(pa.bool_()).fill_null(False)
            if pa.types.is_integer(values.type)
            else values.is_valid()
            for values in metrics.values()
        ]
    elif whole := [values for values in metrics.values() if not values.null_count]:
        return np.ones(len(whole[0]), bool)
    else:
        masks = [values.is_valid() for values in metrics.values()]
    return np.asarray(reduce(pc.or_, masks).to_numpy(zero_copy_only=False))
