"""One rollup as a task: on the build's connection here, or on a worker's own."""

import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import duckdb

from joblake.rollups.session import Session

if TYPE_CHECKING:
    import pyarrow as pa

# What the queries read besides a task's inputs. The tables of samples only give their columns.
_STANDING_TABLES = """
    select schema_name || '.' || table_name from duckdb_tables()
    where database_name = 'build' and (
        schema_name = 'settings' and table_name in ('lake', 'hosts', 'limits')
        or schema_name = 'raw' and ends_with(table_name, '_samples')
    )
"""


class Work(Protocol):
    def __call__(self, session: Session, *, folder: Path) -> None: ...


@dataclass(frozen=True)
class RollupTask:
    """`inputs` are the tables that `work` reads, each as a query on the build's connection."""

    name: str
    session: Session
    inputs: Mapping[str, str]
    work: Work

    def run(self, folder: Path) -> None:
        for name, query in self.inputs.items():
            self.session.table(name, query)
        self.work(self.session, folder=folder)

    def packed(self, shared: Path) -> Callable[[Path], None]:
        connection = self.session.connection
        standing = {n: f"from {n}" for (n,) in connection.execute(_STANDING_TABLES).fetchall()}
        tables = [
            _Copy.of(connection, *named) for named in (*standing.items(), *self.inputs.items())
        ]
        return partial(_run_on_worker, self.session.queries, tables, self.work)


@dataclass(frozen=True)
class _Copy:
    """`columns` keeps DuckDB's types, some of which Arrow does not tell apart."""

    name: str
    columns: str
    rows: "pa.Table"

    @classmethod
    def of(cls, connection: duckdb.DuckDBPyConnection, name: str, query: str) -> "_Copy":
        described = connection.execute(f"describe {query}").fetchall()
        columns = ", ".join(f'"{column}" {kind}' for column, kind, *_ in described)
        return cls(name, columns, connection.sql(query).to_arrow_table())

    def create(self, connection: duckdb.DuckDBPyConnection) -> None:
        connection.execute(f"create table {self.name} ({self.columns})")
        connection.register("incoming", self.rows)
        connection.execute(f"insert into {self.name} from incoming")
        connection.unregister("incoming")


def _run_on_worker(
    queries: Mapping[str, str], tables: list[_Copy], work: Work, folder: Path
) -> None:
    from joblake.scale_out.attempt import cpu_count

    options = {"autoinstall_known_extensions": "false", "preserve_insertion_order": "false"}
    with (
        tempfile.TemporaryDirectory(dir=folder.parent) as spill,
        duckdb.connect(config={**options, "temp_directory": spill, "threads": cpu_count()}) as own,
    ):
        own.execute("attach ':memory:' as build; use build; set TimeZone = 'UTC'")
        own.execute("create schema settings; create schema raw")
        for table in tables:
            table.create(own)
        own.execute(
            "set variable limits = (select limits from settings.limits); "
            "set memory_limit = getvariable('limits').memory_limit; "
            "set max_temp_directory_size = getvariable('limits').temporary_disk_limit"
        )
        work(Session(own, queries), folder=folder)
