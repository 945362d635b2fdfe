"""Read-only access to the published marts."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import duckdb

from joblake.errors import JoblakeError
from joblake.lake.layout import Lake
from joblake.lake.sql import quoted

Row = dict[str, Any]

_READING_STATEMENTS = (
    duckdb.StatementType.SELECT,
    duckdb.StatementType.EXPLAIN,
    duckdb.StatementType.PRAGMA,
    duckdb.StatementType.CALL,
)


@contextmanager
def open_marts(lake: Lake) -> Iterator[duckdb.DuckDBPyConnection]:
    """A connection that can read the marts and nothing else, showing times in the lake's zone."""
    if not lake.published.exists():
        raise JoblakeError(f"nothing is published in {lake.root} yet. Run `joblake run` first.")
    # Connecting to the file itself would reuse an older publication that this process still holds.
    config: dict[str, Any] = {"autoinstall_known_extensions": False, "temp_directory": ""}
    with duckdb.connect(config=config) as connection:
        try:
            connection.execute(
                f"attach {quoted(lake.published)} as joblake (read_only); use joblake"
            )
        except duckdb.Error as error:
            raise JoblakeError(
                f"{lake.published} cannot be opened: {error}\nIf a client has it open for writing, "
                "open it read-only there. `joblake run --rebuild` publishes a new file in any case."
            ) from None
        connection.execute(f"set TimeZone = {quoted(lake.config.timezone)}")
        connection.execute("set enable_external_access = false; set lock_configuration = true")
        yield connection


def check_is_query(connection: duckdb.DuckDBPyConnection, text: str) -> None:
    statements = connection.extract_statements(text)
    # DuckDB turns PIVOT into a temporary type followed by the query.
    if not statements or statements[-1].type not in _READING_STATEMENTS:
        raise JoblakeError("the marts are read-only. Give a query, such as: select * from fct_jobs")


def fetch(connection: duckdb.DuckDBPyConnection, query: str, **parameters: Any) -> list[Row]:
    result = connection.execute(query, parameters)
    names = [column[0] for column in result.description]
    return [dict(zip(names, row, strict=True)) for row in result.fetchall()]
