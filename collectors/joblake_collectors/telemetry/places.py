"""The place of each row of a wide table. Only each distinct set of labels is looked at."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from joblake_collectors.core.reading import ReadOptions
from joblake_collectors.telemetry.catalogue import Metric
from joblake_collectors.telemetry.labels import Place, is_left_out, place_of
from joblake_collectors.telemetry.rows import place_columns

LABEL_TYPE = pa.dictionary(pa.int32(), pa.string())


@dataclass(frozen=True)
class RowPlaces:
    """`faults` says why rows have no place, by their positions."""

    columns: dict[str, pa.Array]
    is_virtual: NDArray[np.bool_]
    virtual_devices: set[str]
    faults: dict[int, str]


class PlaceFinder:
    """For the metrics that are labelled as `metric` is. It remembers what it has worked out."""

    def __init__(self, metric: Metric, positions: Mapping[str, int], options: ReadOptions) -> None:
        self._metric, self._options = metric, options
        self.positions = {name: positions[name] for _, name in metric.labels if name in positions}
        self._known: dict[tuple[str, ...], tuple[Place, str | None]] = {}

    def find(self, columns: Mapping[int, pa.Array], row_count: int) -> RowPlaces:
        table = self._metric.table
        texts, numbers = combinations([columns[at] for at in self.positions.values()], row_count)
        places, reasons = zip(*map(self._place, texts), strict=True)
        is_virtual = np.array([is_left_out(table, place, self._options) for place in places])
        lost = np.flatnonzero(np.array(list(map(bool, reasons)))[numbers]).tolist()
        return RowPlaces(
            place_columns(table, places, numbers),
            is_virtual[numbers],
            {str(places[at]["device"]) for at in np.flatnonzero(is_virtual)},
            {row: str(reasons[numbers[row]]) for row in lost},
        )

    def devices(self, columns: Mapping[int, pa.Array], row_count: int) -> list[str]:
        """A name for each row's device, which stays the same when its job changes."""
        jobs = {name for label, name in self._metric.labels if label == "job_id"}
        labels = [columns[at] for name, at in self.positions.items() if name not in jobs]
        texts, numbers = combinations(labels, row_count)
        names = ["\t".join(map(str.strip, own)) for own in texts]
        return [names[number] for number in numbers]

    def _place(self, texts: tuple[str, ...]) -> tuple[Place, str | None]:
        if texts not in self._known:
            labels = dict(zip(self.positions, texts, strict=True))
            try:
                self._known[texts] = place_of(self._metric, labels, self._options), None
            except ValueError as error:
                self._known[texts] = {}, str(error)
        return self._known[texts]


def combinations(
    columns: list[pa.Array], row_count: int
) -> tuple[list[tuple[str, ...]], NDArray[Any]]:
    """The distinct rows of the columns, and which of them each row is."""
    texts: list[tuple[str, ...]] = [()]
    found = np.zeros(row_count, np.int64)
    for column in columns:
        if column.type != LABEL_TYPE or column.null_count:
            column = column.cast(pa.string()).fill_null("").dictionary_encode()
        values = column.dictionary.to_pylist()
        if len(values) == 1:
            texts = [(*before, values[0]) for before in texts]
            continue
        coded = pa.array(found * len(values) + column.indices.to_numpy()).dictionary_encode()
        pairs = (divmod(code, len(values)) for code in coded.dictionary.to_pylist())
        texts = [(*texts[before], values[own]) for before, own in pairs]
        found = coded.indices.to_numpy().astype(np.int64)
    return texts, found
