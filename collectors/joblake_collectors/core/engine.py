"""The in-memory DuckDB on which readers run SQL over Arrow tables."""

from functools import cache
from importlib.resources import files

import duckdb
import pyarrow as pa


@cache
def sql_file(name: str) -> str:
    return files("joblake_collectors").joinpath(name).read_text(encoding="utf-8")


@cache
def _database() -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(
        config={"autoinstall_known_extensions": False, "temp_directory": ""}
    )
    connection.execute("set global TimeZone = 'UTC'")
    return connection


def query(sql: str, parameters: dict[str, object] | None = None, **tables: pa.Table) -> pa.Table:
    """Runs `sql` over the given Arrow tables, each known by its keyword."""
    with _database().cursor() as cursor:
        for name, table in tables.items():
            cursor.register(name, table)
        return cursor.sql(sql, params=parameters).to_arrow_table()
