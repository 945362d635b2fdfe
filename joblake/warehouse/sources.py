"""Gives dbt its sources: views of the committed batches, and the settings as tables.

Settings travel as data, not as dbt variables, so a changed setting needs no new parse and
none of its text is ever part of the SQL.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import asdict
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import duckdb
import pyarrow as pa

from joblake.errors import JoblakeError
from joblake.hardware.tables import hardware_tables
from joblake.lake.commits import Commit
from joblake.lake.layout import Lake
from joblake.rules.evaluator import Evaluator
from joblake.rules.loading import load_rules, site_files
from joblake.rules.queries import create_macros, rules_table
from joblake.warehouse.allocation_settings import allocation_tables
from joblake.warehouse.sample_days import sample_days
from joblake.warehouse.scenario_settings import scenarios_table
from joblake.warehouse.sheet_files import sheet_columns
from joblake.warehouse.sql import path_literal
from joblake.workflows.tables import workflow_tables
from joblake_collectors.tables import RAW_TABLES
from joblake_collectors.telemetry.tables import SAMPLE_TABLES

_JOBS_PER_GIB = 420_000
# So many samples are of about half the devices that one slice holds.
_SAMPLES_PER_GIB = 60_000_000
# Nothing in a file happened after it was ingested, but its time zone may be wrong by a day.
_CLOCK_MARGIN = timedelta(days=2)
_INSTANT = pa.timestamp("us", "UTC")
_SAMPLE_DAYS = pa.schema(
    {
        "sample_table": pa.string(),
        "day_start": pa.int64(),
        "parts": pa.list_(pa.string()),
        "earlier_parts": pa.list_(pa.string()),
        "row_count": pa.int64(),
        "is_frozen": pa.bool_(),
    }
)


def create_sources(
    connection: duckdb.DuckDBPyConnection, lake: Lake, commits: Sequence[Commit]
) -> None:
    create_settings(connection, lake)
    create_raw_views(connection, lake, commits)
    days = [asdict(day) for day in sample_days(lake, commits) if day.parts or day.is_frozen]
    _create_table(connection, "raw.sample_days", pa.Table.from_pylist(days, _SAMPLE_DAYS))


def is_large(lake: Lake, commits: Sequence[Commit]) -> bool:
    """One model can need all of the memory. Expired samples count, since their rollups stay."""
    most_samples = _SAMPLES_PER_GIB * lake.config.build.memory_limit_gib
    has_many_jobs = _row_count(commits, ["slurm_jobs"]) > _jobs_per_slice(lake)
    return has_many_jobs or _row_count(commits, SAMPLE_TABLES) > most_samples


def _jobs_per_slice(lake: Lake) -> int:
    return math.ceil(_JOBS_PER_GIB * lake.config.build.memory_limit_gib)


def _row_count(commits: Sequence[Commit], tables: Collection[str]) -> int:
    counts = (file.row_counts for commit in commits for file in commit.files)
    return sum(count for own in counts for table, count in own.items() if table in tables)


def create_rule_macros(connection: duckdb.DuckDBPyConnection, lake: Lake) -> None:
    create_macros(connection, Evaluator(load_rules(site_files(lake.root)), lake.config.timezone))


def create_settings(connection: duckdb.DuckDBPyConnection, lake: Lake) -> None:
    connection.execute("create schema if not exists settings")
    for name, table in settings_tables(lake).items():
        _create_table(connection, f"settings.{name}", table)
    connection.execute("alter table settings.lake add column root varchar")
    connection.execute("update settings.lake set root = ?", [str(lake.root)])


def create_raw_views(
    connection: duckdb.DuckDBPyConnection,
    lake: Lake,
    commits: Sequence[Commit],
    only: Collection[str] = RAW_TABLES,
) -> None:
    """The views of other tables than those are left empty."""
    connection.execute("create schema if not exists raw")
    _create_table(connection, "raw.files", _files(lake, commits))
    for name, schema in RAW_TABLES.items():
        # The empty table supplies every column, also those that older batches lack.
        empty = schema.insert(0, pa.field("file_id", pa.string())).empty_table()
        _create_table(connection, f"raw.empty_{name}", empty)
        query = f"select * from raw.empty_{name}"
        # After compaction, several batches name the same file.
        holding = {c.parts[name]["path"]: c for c in commits if name in c.parts and name in only}
        if paths := [part_literal(lake, commit, name) for commit in holding.values()]:
            query += (
                f" union all by name select * from read_parquet([{', '.join(paths)}], "
                "union_by_name = true, hive_partitioning = false)"
            )
        connection.execute(f"create or replace view raw.{name} as {query}")
    # Samples are read a day at a time, from the files that raw.sample_days names.
    for name, schema in SAMPLE_TABLES.items():
        _create_table(connection, f"raw.{name}", schema.empty_table())


def part_literal(lake: Lake, commit: Commit, table: str) -> str:
    """The batch's file of that table, as SQL for read_parquet."""
    path = lake.root / commit.parts[table]["path"]
    if not path.exists() or path.stat().st_size != commit.parts[table]["bytes"]:
        raise JoblakeError(f"{path} is missing or damaged. `joblake doctor` says how to mend it.")
    return path_literal(path)


def _create_table(connection: duckdb.DuckDBPyConnection, name: str, table: pa.Table) -> None:
    connection.register("incoming", table)
    connection.execute(f"create or replace table {name} as select * from incoming")
    connection.unregister("incoming")


def _files(lake: Lake, commits: Sequence[Commit]) -> pa.Table:
    files = {file.file_id: file for commit in commits for file in commit.files}.values()
    committed = {
        f.file_id: datetime.fromisoformat(c.committed_at) for c in commits for f in c.files
    }
    moments = (file.options.get("observed_at") for file in files)
    # A made-up centre may reach into the future.
    latest = [None if lake.is_synthetic else at + _CLOCK_MARGIN for at in committed.values()]
    return pa.table(
        {
            "file_id": pa.array((file.file_id for file in files), pa.string()),
            "format": pa.array((file.format for file in files), pa.string()),
            **{
                f"given_{name}": pa.array((f.options.get(name) for f in files), pa.string())
                for name in ("timezone", "cluster")
            },
            "latest_possible_at": pa.array(latest, _INSTANT),
            "observed_at": pa.array((m and datetime.fromisoformat(m) for m in moments), _INSTANT),
            "committed_at": pa.array(committed.values(), _INSTANT),
            "is_pulled": pa.array((file.pull is not None for file in files), pa.bool_()),
            "has_quarantined": pa.array((f.quarantined_count > 0 for f in files), pa.bool_()),
            **sheet_columns(files),
        }
    )


def settings_tables(lake: Lake) -> dict[str, pa.Table]:
    config, hardware = lake.config, []
    for cluster, settings in config.clusters.items():
        since = settings.epilog_since
        since = since.replace(tzinfo=since.tzinfo or ZoneInfo(config.timezone)) if since else None
        hardware.append(settings.model_dump() | {"cluster": cluster, "epilog_since": since})
        hardware += [
            own.model_dump() | {"cluster": cluster, "partition_name": partition}
            for partition, own in settings.partitions.items()
        ]
    hardware_schema = {
        "cluster": pa.string(),
        "partition_name": pa.string(),
        "threads_per_core": pa.int64(),
        "shards_per_gpu": pa.int64(),
        "epilog_since": _INSTANT,
        "gpu_numbering": pa.string(),
        "cpu_numbering": pa.string(),
        "gpu_model": pa.string(),
        "link_gbps": pa.float64(),
    }
    memory = {name.lower(): round(gib * 2**30) for name, gib in config.gpu_memory_gib.items()}
    return {
        "lake": pa.table(
            {
                "timezone": [config.timezone],
                "overtime_grace_seconds": [config.overtime_grace_minutes * 60],
                "runaway_seconds": [config.runaway_days * 86_400],
                "short_seconds": [config.watch.seconds("short_window")],
                "long_seconds": [config.watch.seconds("long_window")],
                "memory_limit": [f"{config.build.memory_limit_gib}GiB"],
                "jobs_per_slice": [_jobs_per_slice(lake)],
                "temporary_disk_limit": [f"{config.build.temporary_disk_gib}GiB"],
                **{name: pa.array([rate], pa.float64()) for name, rate in config.energy},
                **{name: pa.array([rate], pa.float64()) for name, rate in config.network},
            }
        ),
        **allocation_tables(config.allocations),
        "clusters": pa.Table.from_pylist(hardware, pa.schema(hardware_schema)),
        **hardware_tables(config.gpu_models, config.tensor_precisions),
        **workflow_tables(config.workflows),
        "rules": rules_table(load_rules(site_files(lake.root))),
        "scenarios": scenarios_table(config),
        "hosts": pa.table(
            [list(config.hosts), list(config.hosts.values())],
            schema=pa.schema({"host": pa.string(), "node_name": pa.string()}),
        ),
        "gpu_types": pa.table(
            [list(memory), list(memory.values())],
            schema=pa.schema({"gpu_type": pa.string(), "memory_bytes": pa.int64()}),
        ),
    }
