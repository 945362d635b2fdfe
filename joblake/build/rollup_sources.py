"""Brings the rollups up to date, and gives them to dbt as sources."""

from datetime import date

import pyarrow as pa

from joblake.build.graph import Graph
from joblake.build.state import Connection
from joblake.lake.commits import short_hash
from joblake.lake.layout import Lake
from joblake.lake.sql import parquet_scan
from joblake.rollups.day import DAY_SECONDS
from joblake.rollups.queries import rollup_fingerprint, rollup_queries
from joblake.rollups.refresh import refresh
from joblake.rollups.store import Rollup, Store

ROLLUP_PARENTS = ("int_node_allocations_checked", "int_hosts_linked")

_FILES = pa.schema({"day_start": pa.int64(), "rollup_name": pa.string(), "filename": pa.string()})


def rollup_inputs(lake: Lake) -> list[str]:
    """What the sources rest on besides the samples, the jobs and the settings."""
    stored = Store(lake.root).everything().values()
    return [rollup_fingerprint(), *(own.folder.name for own in stored if own.is_whole())]


def create_rollup_sources(
    connection: Connection, lake: Lake, graph: Graph
) -> dict[str, str | None]:
    """Gives each source's stamp, or None if it has no rows."""
    allocations, links = map(graph.relation, ROLLUP_PARENTS)
    rollups = refresh(connection, lake, allocations, links)
    connection.execute("begin; create schema if not exists rollups")
    stamps, files = {}, []
    for name, columns in connection.execute(rollup_queries()["shapes"]).fetchall():
        own = [
            (_day_start(rollup), name, path) for rollup in rollups for path in rollup.paths(name)
        ]
        paths = [path for *_, path in own]
        connection.execute(
            f"create or replace table rollups.no_{name} ({columns}, filename varchar)"
        )
        source = (
            f"select *, filename from {parquet_scan(paths)}" if paths else f"from rollups.no_{name}"
        )
        connection.execute(f"create or replace view rollups.{name} as {source}")
        has_rows = connection.execute(f"from rollups.{name} limit 1").fetchall()
        stamps[f"rollups.{name}"] = short_hash(sorted(map(str, paths))) if has_rows else None
        files += [
            dict(zip(_FILES.names, (day, name, str(path)), strict=True)) for day, _, path in own
        ]
    _create_block_files(connection, pa.Table.from_pylist(files, _FILES), allocations)
    connection.execute("commit")
    of_files = short_hash(sorted(file["filename"] for file in files))
    return stamps | {"rollups.block_files": of_files}


def _day_start(rollup: Rollup) -> int:
    day = date.fromisoformat(rollup.folder.name.partition(".")[0])
    return (day - date(1970, 1, 1)).days * DAY_SECONDS


def _create_block_files(connection: Connection, files: pa.Table, allocations: str) -> None:
    """A day's folder gets a new name whenever it is made, which makes its jobs' blocks stale.

    A GPU's or a NIC's sums of one day take about as much memory as an attempt does.
    """
    connection.register("files", files)
    connection.execute(f"""
        create or replace table rollups.block_files as
        with days as (
            select id_block, day_start, sum(2 + coalesce(gpu_count, 0)) as weight
            from {allocations} group by all
        )
        select id_block, rollup_name, filename, days.weight / count(*) over same_day as weight
        from days inner join files using (day_start)
        window same_day as (partition by id_block, day_start)
    """)
    connection.unregister("files")
