"""Dagster's SQLite event log, for a process that makes one run and ends. The files are the same.

Dagster's own makes an engine, compiles the statement, reads the schema and syncs the disk for each
of a run's thousands of queries. The upper bound on Dagster holds these private methods still.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import sqlalchemy
from dagster._core.storage.event_log import SqliteEventLogStorage
from dagster._core.storage.sqlite import SQLITE_BUSY_TIMEOUT_SECONDS


class KeptOpenEventLog(SqliteEventLogStorage):
    def __init__(self, base_dir: str, inst_data: Any = None) -> None:
        self._engines: dict[str, sqlalchemy.Engine] = {}
        # Only what is there is remembered, since a new database gets the rest later.
        self._present: set[tuple[str, str]] = set()
        super().__init__(base_dir, inst_data)

    @classmethod
    def from_config_value(cls, inst_data: Any, config_value: Any) -> "KeptOpenEventLog":
        return cls(inst_data=inst_data, **config_value)

    @contextmanager
    def _connect(self, shard: str) -> Iterator[sqlalchemy.Connection]:
        if shard not in self._engines:
            with super()._connect(shard):
                self._engines[shard] = self._engine(shard)
        with self._db_lock, self._engines[shard].begin() as connection:
            yield connection

    def _engine(self, shard: str) -> sqlalchemy.Engine:
        options = {"timeout": SQLITE_BUSY_TIMEOUT_SECONDS, "check_same_thread": False}
        engine = sqlalchemy.create_engine(
            self.conn_string_for_shard(shard), poolclass=sqlalchemy.StaticPool, connect_args=options
        )
        with engine.connect() as connection:
            # A power cut can then lose the last events, but does no harm to the file.
            connection.exec_driver_sql("pragma synchronous = normal")
        return engine

    def _has(self, kind: str, name: str, look: Any, *leading: Any) -> bool:
        if (kind, name) not in self._present and look(*leading, name):
            self._present.add((kind, name))
        return (kind, name) in self._present

    def has_table(self, table_name: str) -> bool:
        return self._has("table", table_name, super().has_table)

    def has_secondary_index(self, name: str) -> bool:
        return self._has("index", name, super().has_secondary_index)

    def _has_asset_key_col_on_connection(self, conn: Any, column_name: str) -> bool:
        return self._has("column", column_name, super()._has_asset_key_col_on_connection, conn)

    def dispose(self) -> None:
        for engine in self._engines.values():
            engine.dispose()
        self._engines.clear()
        super().dispose()
