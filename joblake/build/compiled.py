"""The models that the watch runs without dbt, as a build compiled them."""

import json
from collections.abc import Callable, Mapping
from typing import Any

import duckdb

from joblake.build import host_lists
from joblake.build.graph import Graph
from joblake.build.sources import create_whole_scope
from joblake.config.dbt_project import project_fingerprint
from joblake.errors import JoblakeError
from joblake.lake import durable
from joblake.lake.layout import Lake

_NAME = "compiled-models.json"
_WANTED = ("int_node_allocations_checked", "int_job_shapes", "int_job_nodes", "fct_jobs")


def save_compiled(lake: Lake, graph: Graph, sql_of: Callable[[Mapping[str, Any]], str]) -> None:
    needed = set(_WANTED)
    for model in reversed(graph.models.values()):
        needed |= set(model.parents) if model.name in needed else set()
    models = [
        {
            "relation": model.relation,
            "kind": "view" if model.is_view else "table",
            "sql": sql_of(graph.manifest["nodes"][f"model.joblake.{name}"]),
        }
        for name, model in graph.models.items()
        if name in needed
    ]
    record = {"project": project_fingerprint(), "models": models}
    durable.write_text(lake.work / _NAME, json.dumps(record))


def is_compiled(lake: Lake) -> bool:
    return bool(_read(lake))


def _read(lake: Lake) -> list[dict[str, str]]:
    try:
        record = json.loads((lake.work / _NAME).read_bytes())
    except (FileNotFoundError, ValueError):
        return []
    return list(record["models"]) if record.get("project") == project_fingerprint() else []


class Compiled:
    def __init__(self, lake: Lake) -> None:
        self._models = _read(lake)
        if not self._models:
            raise JoblakeError(
                f"this release of joblake has not built {lake.root} yet. Run `joblake run` once."
            )

    def build(self, connection: duckdb.DuckDBPyConnection) -> None:
        """The connection's database is named `build`, and has dbt's sources."""
        create_whole_scope(connection)
        host_lists.register(connection)
        connection.execute("""
            attach ':memory:' as marts;
            create schema main_staging;
            create schema main_intermediate;
            set search_path = 'build.main,build.main_intermediate,marts.main'
        """)
        for model in self._models:
            connection.execute(f"create {model['kind']} {model['relation']} as {model['sql']}")
