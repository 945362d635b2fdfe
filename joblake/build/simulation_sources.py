"""Gives dbt the scenarios' results. Without a scenario it imports and reads next to nothing."""

import shutil
from pathlib import Path

from joblake.build.state import Connection
from joblake.config.dbt_project import package_fingerprint
from joblake.lake.commits import short_hash
from joblake.lake.layout import Lake
from joblake.lake.sql import parquet_scan
from joblake.simulator.shapes import SHAPES

SIMULATION_PARENTS = """
    dim_inferences dim_nodes fct_job_gpu_utilization fct_job_inferences fct_job_timeline
    fct_job_windows fct_job_workflows fct_jobs fct_trace_jobs
""".split()


def simulation_inputs(lake: Lake) -> list[str]:
    """What the results rest on besides the marts and the settings."""
    return [package_fingerprint(), *sorted(map(str, _store(lake).glob("*/*.parquet")))]


def create_simulation_sources(connection: Connection, lake: Lake) -> dict[str, str | None]:
    """Gives each source's stamp, or None if it has no file."""
    folders = []
    if lake.config.scenarios:
        from joblake.simulator.store import stored_results

        connection.execute("set search_path = 'build.main,marts.main'")
        folders = stored_results(connection, lake.root, _store(lake))
        connection.execute("use build")
    for outdated in set(_store(lake).glob("*")) - set(folders):
        shutil.rmtree(outdated)
    connection.execute("create schema if not exists simulations")
    stamps = {}
    for name, shape in SHAPES.items():
        paths = [path for folder in folders for path in folder.glob(f"{name}.parquet")]
        nulls = ", ".join(f"null::{kind} as {column}" for column, kind in shape.items())
        source = parquet_scan(paths) if paths else f"(select {nulls} limit 0)"
        connection.execute(f"create or replace view simulations.{name} as from {source}")
        stamps[f"simulations.{name}"] = short_hash(sorted(map(str, paths))) if paths else None
    return stamps


def _store(lake: Lake) -> Path:
    return lake.work / "scenarios"
