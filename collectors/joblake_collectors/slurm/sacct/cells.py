"""Records split into text cells: what every sacct layout produces and typing consumes."""

from collections.abc import Mapping, Sequence
from typing import Protocol

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from joblake_collectors.core.reading import BadRecord
from joblake_collectors.slurm.sacct.fields import READ_FIELDS


class Layout(Protocol):
    """How the lines under one header are laid out."""

    @property
    def fields(self) -> tuple[str, ...]: ...

    def split(self, lines: pa.Array, first_line_number: int) -> tuple[pa.Table, list[BadRecord]]:
        """The cells of these binary lines, and the lines that are no record."""

    def is_whole_record(self, line: bytes) -> bool: ...


def read_positions(fields: Sequence[str]) -> dict[str, int]:
    """Where each field that is read stands. Of a repeated field the first counts."""
    return {field: fields.index(field) for field in READ_FIELDS if field in fields}


def picked(values: pa.Array, positions: NDArray[np.integer] | None = None) -> pa.Array:
    """Some or all of `values`, uncopied: most cells are needed for only jobs or only steps."""
    indices = np.arange(len(values)) if positions is None else positions
    return pa.DictionaryArray.from_arrays(pa.array(indices, pa.int32()), values, safe=False)


def cell_values(cells: pa.Table, name: str, rows: NDArray[np.int64]) -> pa.Array:
    """One column's values in the given rows, which ascend."""
    parts, start = [], 0
    for chunk in cells[name].chunks:
        first, last = np.searchsorted(rows, [start, start + len(chunk)])
        positions = rows[first:last] - start
        if pa.types.is_dictionary(chunk.type):
            parts.append(chunk.dictionary.take(chunk.indices.to_numpy()[positions]))
        else:
            parts.append(chunk.take(positions))
        start += len(chunk)
    filled = [part for part in parts if len(part)]
    return filled[0] if len(filled) == 1 else pa.concat_arrays(parts)


def cell_table(
    line_numbers: NDArray[np.int64], texts: pa.Array, columns: Mapping[str, pa.Array]
) -> pa.Table:
    numbers = pa.array(line_numbers, pa.int64())
    return pa.table(
        {"record_number": numbers, "line_number": numbers, "record_text": texts, **columns}
    )
