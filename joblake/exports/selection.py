"""What an export holds: a query for each chosen mart, all over one publication."""

import fnmatch
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import duckdb

from joblake.errors import JoblakeError
from joblake.exports.pseudonyms import Pseudonyms
from joblake.lake.layout import Lake
from joblake.lake.sql import identifier, quoted


@dataclass(frozen=True)
class Column:
    """`sql` gives its exported value."""

    name: str
    type: str
    description: str
    sql: str

    @property
    def is_nested(self) -> bool:
        return self.type.endswith("]") or self.type.startswith(("MAP", "STRUCT"))


@dataclass(frozen=True)
class Table:
    name: str
    description: str
    columns: list[Column]
    left_out: list[str]

    def query(self, values: Sequence[str] = ()) -> str:
        """`values` stand in for the columns' own."""
        values = values or [column.sql for column in self.columns]
        listed = (f"{v} as {identifier(c.name)}" for v, c in zip(values, self.columns, strict=True))
        return f"select {', '.join(listed)} from {identifier(self.name)} as mart"


@dataclass(frozen=True)
class Selection:
    connection: duckdb.DuckDBPyConnection
    scratch: Path
    tables: list[Table]
    published_at: datetime
    has_pseudonyms: bool
    is_synthetic: bool

    def write(self, query: str, path: Path, options: str) -> int:
        """The number of rows."""
        statement = f"copy ({query}) to {quoted(path)} ({options})"
        return int(self.connection.execute(statement).fetchall()[0][0])


def secret(variable: str, meaning: str) -> str:
    if not (value := os.environ.get(variable, "").strip()):
        raise JoblakeError(f"the variable {variable} is not set. Put {meaning} in it.")
    return value


@contextmanager
def selected(lake: Lake, patterns: Sequence[str] = ()) -> Iterator[Selection]:
    """A build may publish meanwhile: the file that was opened stays readable."""
    if not lake.published.exists():
        raise JoblakeError(f"nothing is published in {lake.root} yet. Run `joblake run` first.")
    settings = lake.config.export
    with (
        lake.scratch() as folder,
        lake.readers.joined(),
        duckdb.connect(config=_limits(lake, folder)) as connection,
    ):
        published_at = datetime.fromtimestamp(lake.published.stat().st_mtime, UTC)
        try:
            connection.execute(f"attach {quoted(lake.published)} as marts (read_only); use marts")
            connection.execute(f"set TimeZone = {quoted(lake.config.timezone)}")
            pseudonyms = None
            if settings.pseudonym_key_env:
                key = secret(settings.pseudonym_key_env, "the key of the pseudonyms")
                pseudonyms = Pseudonyms(connection, lake, key)
            tables = list(_tables(connection, patterns or settings.tables, pseudonyms))
            yield Selection(
                connection, folder, tables, published_at, bool(pseudonyms), lake.is_synthetic
            )
        except (duckdb.IOException, duckdb.OutOfMemoryException) as error:
            raise JoblakeError(
                f"the export failed, and the last one is as it was: {error}"
            ) from None


def _limits(lake: Lake, folder: Path) -> dict[str, Any]:
    return {
        "autoinstall_known_extensions": False,
        "temp_directory": str(folder / "spill"),
        "memory_limit": f"{lake.config.build.memory_limit_gib}GiB",
    }


def _tables(
    connection: duckdb.DuckDBPyConnection, patterns: Sequence[str], pseudonyms: Pseudonyms | None
) -> Iterator[Table]:
    own = "where database_name = 'marts' and schema_name = 'main'"
    known = dict(
        connection.execute(f"select table_name, comment from duckdb_tables() {own}").fetchall()
    )
    for pattern in patterns:
        if not fnmatch.filter(known, pattern):
            raise JoblakeError(
                f'no table is named "{pattern}". `joblake sql "show tables"` lists them.'
            )
    for name in sorted({name for pattern in patterns for name in fnmatch.filter(known, pattern)}):
        found = connection.execute(
            f"select column_name, data_type, coalesce(comment, '') from duckdb_columns() {own} "
            "and table_name = ? order by column_index",
            [name],
        ).fetchall()
        values = {
            column: pseudonyms.value_of(name, column, kind)
            if pseudonyms
            else f"mart.{identifier(column)}"
            for column, kind, _ in found
        }
        columns = [
            Column(own, kind, said, sql) for own, kind, said in found if (sql := values[own])
        ]
        if columns:
            yield Table(name, known[name] or "", columns, [c for c in values if not values[c]])
        elif name in patterns:
            raise JoblakeError(
                f"{name} is left out of exports with pseudonyms. List its columns under "
                "`pseudonymous` in its meta."
            )
