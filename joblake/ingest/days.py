"""Writes a batch's samples to one Parquet file for each table and UTC day."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from joblake_collectors.telemetry.tables import SAMPLE_TABLES

_DAY_MICROSECONDS = 86_400 * 10**6
_ROW_GROUP_ROWS = 500_000
_WAITING_BYTES = 256 * 2**20
_WAITING_TABLES = 200


@dataclass
class _Part:
    """A file's columns are fixed when it is begun, so rows with others begin another piece."""

    table_name: str
    path: Path
    file_rows: Counter[str] = field(default_factory=Counter)
    first_at: float = float("inf")
    last_at: float = float("-inf")
    waiting: list[pa.Table] = field(default_factory=list)
    waiting_rows: int = 0
    waiting_bytes: int = 0
    pieces: list[Path] = field(default_factory=list)
    writer: pq.ParquetWriter | None = None

    def add(self, rows: pa.Table, first: int, last: int, file_id: str) -> None:
        self.first_at, self.last_at = min(self.first_at, first / 1e6), max(self.last_at, last / 1e6)
        self.file_rows[file_id] += len(rows)
        self.waiting.append(rows)
        self.waiting_rows += len(rows)
        self.waiting_bytes += rows.get_total_buffer_size()
        if self.waiting_rows >= _ROW_GROUP_ROWS:
            self.flush()

    def flush(self) -> None:
        if not self.waiting:
            return
        begun = [self.writer.schema.empty_table()] if self.writer else []
        rows = pa.concat_tables([*begun, *self.waiting], promote_options="default")
        rows = rows.select(
            [n for n in SAMPLE_TABLES[self.table_name].names if n in rows.schema.names]
        )
        if len(self.waiting) > _WAITING_TABLES:
            rows = rows.combine_chunks()
        if self.writer is None or self.writer.schema != rows.schema:
            self.close()
            self.pieces.append(self.path.with_suffix(f".{len(self.pieces)}"))
            self.writer = _writer(self.pieces[-1], rows.schema)
        self.writer.write_table(rows, 2 * _ROW_GROUP_ROWS)
        self.waiting, self.waiting_rows, self.waiting_bytes = [], 0, 0

    def finish(self) -> None:
        self.flush()
        self.close()
        if len(self.pieces) == 1:
            self.pieces[0].rename(self.path)
            return
        widest = pq.read_schema(self.pieces[-1])
        with _writer(self.path, widest) as writer:
            for piece in self.pieces:
                with pq.ParquetFile(piece) as file:
                    for group in map(file.read_row_group, range(file.num_row_groups)):
                        both = [widest.empty_table(), group]
                        writer.write_table(pa.concat_tables(both, promote_options="default"))
                piece.unlink()

    def close(self) -> None:
        if self.writer:
            self.writer.close()


def _writer(path: Path, schema: pa.Schema) -> pq.ParquetWriter:
    labels = [f.name for f in schema if pa.types.is_string(f.type) or pa.types.is_int32(f.type)]
    return pq.ParquetWriter(
        path, schema, compression="zstd", use_dictionary=labels, write_statistics=["sampled_at"]
    )


class DayFiles:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._parts: dict[str, _Part] = {}

    def add(self, table_name: str, table: pa.Table, file_id: str) -> None:
        """One file's rows must all come before the next one's."""
        for name, rows, first, last in by_day(table_name, table):
            if name not in self._parts:
                self._folder.mkdir(exist_ok=True)
                self._parts[name] = _Part(
                    table_name, self._folder / f"{name.replace('/', '-')}.parquet"
                )
            self._parts[name].add(rows, first, last, file_id)
        while sum(part.waiting_bytes for part in self._parts.values()) > _WAITING_BYTES:
            max(self._parts.values(), key=lambda part: part.waiting_bytes).flush()

    def finish(self) -> dict[str, Path]:
        """Each file, by its name among a commit's parts: TABLE/YYYY-MM-DD."""
        for part in self._parts.values():
            part.finish()
        return {name: part.path for name, part in self._parts.items()}

    def facts(self) -> dict[str, dict[str, Any]]:
        return {
            name: {
                "row_count": part.file_rows.total(),
                "first_at": part.first_at,
                "last_at": part.last_at,
                "file_rows": dict(part.file_rows),
            }
            for name, part in self._parts.items()
        }

    def close(self) -> None:
        for part in self._parts.values():
            part.close()


def by_day(table_name: str, table: pa.Table) -> Iterator[tuple[str, pa.Table, int, int]]:
    """Each day's name among the parts, its rows in their order, and its first and last instant."""
    for rows, first, last in _split(table) if len(table) else ():
        day = datetime.fromtimestamp(first // 10**6, UTC).date()
        yield f"{table_name}/{day}", rows, first, last


def _split(table: pa.Table) -> Iterator[tuple[pa.Table, int, int]]:
    instants = table["sampled_at"].cast(pa.int64()).to_numpy()
    first, last = int(instants.min()), int(instants.max())
    if first // _DAY_MICROSECONDS == last // _DAY_MICROSECONDS:
        yield table, first, last
        return
    days = instants // _DAY_MICROSECONDS
    order = np.argsort(days, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(days[order])) + 1):
        yield table.take(rows), int(instants[rows].min()), int(instants[rows].max())
