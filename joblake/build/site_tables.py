"""Puts the tables that the site's own project has built beside the marts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import duckdb
from pydantic import ValidationError

from joblake.build.state import Connection
from joblake.lake import declarations
from joblake.lake.declarations import SITE_PROBLEMS, SITE_TABLES, Declaration
from joblake.lake.sql import identifier, quoted

Node = Mapping[str, Any]

# Who may see a site's table, and the columns by which its rows are chosen for them.
_AUDIENCES = {
    "staff": [],
    "everyone": [],
    "user": ["user_name"],
    "owner": ["user_name", "cluster", "account", "project"],
}


@dataclass
class Built:
    """`nodes` are dbt's models and seeds that passed their tests. `problems` are by file."""

    database: Path
    nodes: Sequence[Node] = ()
    problems: list[tuple[str, str]] = field(default_factory=list)


def replace(connection: Connection, built: Built, timezone: str) -> None:
    """One that is now broken goes too, since its figures would no longer follow the marts."""
    for name in declarations.of_site(connection, "marts"):
        connection.execute(f"drop table if exists marts.main.{identifier(name)}")
    connection.execute(f"""
        create or replace table marts.meta.{SITE_TABLES} (name varchar, declaration varchar);
        create or replace table marts.meta.{SITE_PROBLEMS} (path varchar, problem varchar)
    """)
    problems = list(built.problems)
    if built.nodes:
        connection.execute(f"attach {quoted(built.database)} as site (read_only)")
        # A view is worked out as it is copied.
        connection.execute(f"set TimeZone = {quoted(timezone)}")
        for node in built.nodes:
            try:
                _copy(connection, node)
            except (duckdb.Error, ValueError) as error:
                if isinstance(error, duckdb.IOException | duckdb.FatalException):
                    raise
                problems.append((node["original_file_path"], str(error).splitlines()[0]))
        connection.execute("detach site; set TimeZone = 'UTC'")
    for problem in problems:
        connection.execute(f"insert into marts.meta.{SITE_PROBLEMS} values (?, ?)", problem)


def _copy(connection: Connection, node: Node) -> None:
    source, table = node["relation_name"], f"marts.main.{identifier(node['name'])}"
    described = connection.execute(f"describe {source}").fetchall()
    columns = {name: kind for name, kind, *_ in described}
    declared = _declaration(node["config"]["meta"], columns)
    comments = [
        f"comment on column {table}.{identifier(name)} is {quoted(column['description'].strip())}"
        for name, column in node["columns"].items()
        if name in columns
    ]
    connection.execute("begin")
    try:
        connection.execute(f"create table {table} as from {source}")
        comment = f"comment on table {table} is {quoted(node['description'].strip())}"
        connection.execute("; ".join([comment, *comments]))
        entry = [node["name"], declared.model_dump_json()]
        connection.execute(f"insert into marts.meta.{SITE_TABLES} values (?, ?)", entry)
    except duckdb.Error:
        connection.execute("rollback")
        raise
    connection.execute("commit")


def _declaration(meta: Mapping[str, Any], columns: Mapping[str, str]) -> Declaration:
    """Raises ValueError."""
    # Other tools have keys in `meta` too, but one of ours that is misspelt would hide nothing.
    for key in meta.keys() - Declaration.model_fields.keys():
        for meant in get_close_matches(str(key).lower(), Declaration.model_fields, 1, 0.7):
            raise ValueError(f'its meta has "{key}". Write {meant}')
    audience = meta.get("visible_to", "staff")
    if str(audience) not in _AUDIENCES:
        raise ValueError(f'visible_to is "{audience}". Give one of: {", ".join(_AUDIENCES)}')
    try:
        declared = Declaration(**{**meta, "visible_to": audience})
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise ValueError(f"{place} in its meta: {first['msg']}") from None
    lists = dict(declared.pseudonymous or ())
    needed = {f"visible_to: {audience}": _AUDIENCES[audience], **lists}
    for key, names in (needed | {"visible_columns": declared.visible_columns}).items():
        for name in names:
            if name not in columns:
                raise ValueError(f'{key} needs the column "{name}", which the table lacks')
            is_text = columns[name].removesuffix("[]" * (key == "hashed")) == "VARCHAR"
            if key.startswith(("hashed", "visible_to")) and not is_text:
                raise ValueError(f'{key} needs "{name}" as text. Cast it to varchar')
    return declared
