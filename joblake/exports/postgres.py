"""The marts in a schema of PostgreSQL, replaced in one transaction.

Rows are deleted and not truncated, so readers see the last export until the commit and never wait,
and grants, indexes and views on the tables stay.
"""

from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from joblake.config.exports import ExportSettings
from joblake.errors import JoblakeError
from joblake.exports.selection import Column, Selection, Table, secret
from joblake.lake.sql import identifier

if TYPE_CHECKING:
    from psycopg import Cursor

MANIFEST_TABLE = "joblake_export"

# Any other type, which only a site's own table can have, becomes text.
_TYPES = {
    **{name: name.lower() for name in "BIGINT INTEGER SMALLINT BOOLEAN DATE UUID".split()},
    **dict.fromkeys("HUGEINT UHUGEINT UBIGINT UINTEGER USMALLINT DECIMAL".split(), "numeric"),
    **dict.fromkeys(["TINYINT", "UTINYINT"], "smallint"),
    "TIMESTAMP WITH TIME ZONE": "timestamp with time zone",
    "TIMESTAMP": "timestamp without time zone",
    "DOUBLE": "double precision",
    "FLOAT": "real",
}
_EXAMPLE = "postgresql://user:password@host/db"
_BLOCK_BYTES = 2**20


def export_to_postgres(settings: ExportSettings, selection: Selection) -> int:
    """Gives the number of rows."""
    try:
        import psycopg
    except ImportError:
        raise JoblakeError("exporting to PostgreSQL needs: pip install 'psycopg[binary]'") from None
    if not settings.postgres_env:
        raise JoblakeError(
            "set postgres_env under [export] to the variable that holds PostgreSQL's address."
        )
    address = secret(settings.postgres_env, f"an address such as {_EXAMPLE}")
    try:
        options: dict[str, Any] = {"connect_timeout": 30} | psycopg.conninfo.conninfo_to_dict(
            address
        )
    except psycopg.Error:
        # Its message would quote the password.
        raise JoblakeError(
            f"${settings.postgres_env} is not an address such as {_EXAMPLE}. "
            "In a password, write @ as %40 and % as %25."
        ) from None
    try:
        with psycopg.connect(**options | {"client_encoding": "utf8"}) as connection:
            return _Load(connection.cursor(), settings.postgres_schema, selection).run()
    except psycopg.Error as error:
        said = " ".join(str(error.diag.message_primary or error).split())
        raise JoblakeError(
            f"PostgreSQL at ${settings.postgres_env} failed, and its last export stands: {said}"
        ) from None


class _Load:
    def __init__(self, cursor: "Cursor[Any]", schema: str, selection: Selection) -> None:
        self._cursor, self._schema, self._selection = cursor, schema, selection

    def run(self) -> int:
        execute, manifest = self._cursor.execute, self._name(MANIFEST_TABLE)
        execute("select pg_advisory_xact_lock(hashtext(%s))", [f"joblake {self._schema}"])
        # Asking first needs no right to create schemas where someone has made this one.
        if not execute("select from pg_namespace where nspname = %s", [self._schema]).rowcount:
            execute(f"create schema {identifier(self._schema)}")
        execute(
            f"create table if not exists {manifest} (table_name text primary key, "
            "row_count bigint, published_at timestamptz, exported_at timestamptz, "
            "has_pseudonyms boolean, is_synthetic boolean)"
        )
        earlier = {name for (name,) in execute(f"delete from {manifest} returning table_name")}
        selection, now = self._selection, datetime.now(UTC)
        counts = {
            table.name: self._replace(table, table.name in earlier) for table in selection.tables
        }
        for name in sorted(earlier - counts.keys()):
            execute(f"drop table if exists {self._name(name)}")
        facts = (selection.published_at, now, selection.has_pseudonyms, selection.is_synthetic)
        with self._cursor.copy(f"copy {manifest} from stdin") as copy:
            for entry in counts.items():
                copy.write_row((*entry, *facts))
        return sum(counts.values())

    def _name(self, table: str) -> str:
        return f"{identifier(self._schema)}.{identifier(table)}"

    def _replace(self, table: Table, is_ours: bool) -> int:
        name, path = self._name(table.name), self._selection.scratch / "rows.csv"
        self._give_columns(table, is_ours)
        query = table.query([_for_postgres(column) for column in table.columns])
        row_count = self._selection.write(query, path, "format csv, header false, force_quote *")
        self._cursor.execute(f"delete from {name}")
        listed = ", ".join(identifier(column.name) for column in table.columns)
        statement = f"copy {name} ({listed}) from stdin (format csv)"
        with path.open("rb") as file, self._cursor.copy(statement) as copy:
            while block := file.read(_BLOCK_BYTES):
                copy.write(block)
        return row_count

    def _give_columns(self, table: Table, is_ours: bool) -> None:
        """A release or a site can add or retype some. One now left out stays, and is null."""
        from psycopg.sql import quote

        execute, name = self._cursor.execute, self._name(table.name)
        query = "select attname, atttypid::regtype::text from pg_attribute "
        present = dict(execute(f"{query} where attrelid = to_regclass(%s)", [name]).fetchall())
        if present and not is_ours:
            raise JoblakeError(
                f"PostgreSQL has a table {name} that joblake did not export. Nothing was changed. "
                "Move it, or set another postgres_schema."
            )
        for column in table.columns:
            if present.get(column.name, _type_of(column)) != _type_of(column):
                change = f"{identifier(column.name)} type {_type_of(column)} using null"
                execute(f"alter table {name} alter {change}")
        new = [column for column in table.columns if column.name not in present]
        statements = [] if present else [f"create table {name} ()"]
        if new:
            added = (f"add {identifier(column.name)} {_type_of(column)}" for column in new)
            statements += [f"alter table {name} {', '.join(added)}"]
            statements += [f"comment on table {name} is {quote(table.description)}"]
            statements += [
                f"comment on column {name}.{identifier(one.name)} is {quote(one.description)}"
                for one in new
            ]
            execute("; ".join(statements))


def _type_of(column: Column) -> str:
    return "jsonb" if column.is_nested else _TYPES.get(column.type.partition("(")[0], "text")


def _for_postgres(column: Column) -> str:
    """Its text cannot hold NUL."""
    if column.is_nested:
        return f"replace(to_json({column.sql})::varchar, '\\u0000', '\\ufffd')"
    return f"replace({column.sql}, chr(0), chr(65533))" if column.type == "VARCHAR" else column.sql
