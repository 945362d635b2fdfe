"""Runs the rollups' queries, each as a temporary table or view with its own name."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import duckdb

from joblake.lake.sql import parquet_scan, quoted
from joblake.rollups.queries import rollup_queries


class Session:
    def __init__(
        self, connection: duckdb.DuckDBPyConnection, queries: Mapping[str, str] | None = None
    ) -> None:
        """A worker passes the `queries` of the build that it works for."""
        self.connection, self.queries = connection, queries or rollup_queries()
        self._kinds: dict[str, str] = {}

    def set(self, **variables: object) -> None:
        for name, value in variables.items():
            cast = "::bigint" if type(value) is int else ""
            self.connection.execute(f"set variable {name} = ?{cast}", [value])

    def query(self, name: str) -> str:
        return self.queries[name]

    def table(self, name: str, query: str | None = None) -> None:
        self._create("table", name, query)

    def view(self, name: str, query: str | None = None) -> None:
        self._create("view", name, query)

    def view_of(self, name: str, paths: Iterable[Path]) -> None:
        self.view(name, f"from {parquet_scan(paths)}")

    def append(self, name: str) -> None:
        """To the table of that name, which the first call makes."""
        if name in self._kinds:
            self.connection.execute(f"insert into temp.{name} {self.queries[name]}")
        else:
            self.table(name)

    def rows(self, name: str) -> list[tuple[Any, ...]]:
        return self.connection.execute(self.queries[name]).fetchall()

    def write(self, query: str, path: Path) -> None:
        options = "format parquet, compression zstd, parquet_version v2"
        self.connection.execute(f"copy ({query}\n) to {quoted(path)} ({options})")

    def close(self) -> None:
        self.drop(*self._kinds)

    def _create(self, kind: str, name: str, query: str | None) -> None:
        self.drop(name)
        self.connection.execute(f"create temporary {kind} {name} as {query or self.queries[name]}")
        self._kinds[name] = kind

    def drop(self, *names: str) -> None:
        for name in names:
            if kind := self._kinds.pop(name, None):
                self.connection.execute(f"drop {kind} temp.{name}")
