"""Puts the assets, jobs, schedules, sensor and resources of one lake together."""

import os
import tempfile
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import dagster as dg

from joblake.build.graph import Graph
from joblake.config.loading import Config
from joblake.lake.layout import Lake, is_lake, work_folder
from joblake.pulls.choice import configured_clusters
from joblake_dagster.action_assets import reports, warnings
from joblake_dagster.automation import (
    backfill_job,
    coldfront_pulls,
    daily_schedule,
    export,
    exports,
    inbox,
    monitoring_pulls,
    pull,
    pull_coldfront,
    pull_monitoring,
    refresh,
    slurm_pulls,
    upkeep,
    upkeep_schedule,
    verify,
    watch,
    watch_passes,
)
from joblake_dagster.build_session import BuildSession
from joblake_dagster.coldfront_assets import coldfront_allocations
from joblake_dagster.dbt_assets import build_assets, published_asset, setting_assets
from joblake_dagster.dbt_process import NO_TELEMETRY, DbtProcess
from joblake_dagster.export_assets import export_assets
from joblake_dagster.monitoring_assets import monitoring_assets
from joblake_dagster.raw_assets import raw_tables
from joblake_dagster.resources import LakeResource
from joblake_dagster.slurm_assets import (
    history_asset,
    pull_slurm,
    totals_equal_sreport,
    write_comments,
)
from joblake_dagster.upkeep_assets import (
    alerts_sensor,
    checksums,
    compaction,
    freshness_checks,
    pruning,
    retention,
)


def make_definitions(
    root: Path,
    started_dbt: DbtProcess | None = None,
    backfill_kinds: Collection[str] = (),
) -> dg.Definitions:
    """Loads without a lake too, so that the graph can be looked at; a run then says what to do."""
    os.environ.update(NO_TELEMETRY)
    lake = Lake.open(root) if is_lake(root) else None
    config = lake.config if lake else Config(timezone="UTC")
    kinds = backfill_kinds or (configured_clusters(lake) if lake else ()) or ["slurm"]
    manifest = started_dbt.manifest() if started_dbt else _manifest(root)
    dbt = started_dbt or DbtProcess(work_folder(root))
    graph = Graph(manifest)

    @dg.resource
    def build() -> Iterator[BuildSession]:
        with BuildSession(graph, dbt) as session:
            yield session

    return dg.Definitions(
        assets=[
            pull_slurm,
            history_asset(config),
            *monitoring_assets(config.timezone),
            coldfront_allocations,
            raw_tables,
            setting_assets(manifest),
            *build_assets(graph),
            published_asset(manifest),
            write_comments,
            warnings,
            reports,
            *export_assets(),
            retention,
            compaction,
            pruning,
            checksums,
        ],
        asset_checks=[totals_equal_sreport, *freshness_checks(lake)],
        jobs=[
            refresh,
            backfill_job(kinds),
            pull,
            pull_monitoring,
            pull_coldfront,
            watch,
            export,
            upkeep,
            verify,
        ],
        schedules=[
            daily_schedule(config.build.daily_hour, config.timezone),
            slurm_pulls,
            monitoring_pulls,
            coldfront_pulls,
            watch_passes,
            exports,
            upkeep_schedule(config.build.daily_hour, config.timezone),
        ],
        sensors=[inbox, alerts_sensor],
        resources={
            "lake": LakeResource(root=str(root)),
            "build": build,
            # Assets pass nothing to each other but through the lake.
            "io_manager": dg.mem_io_manager,
        },
        # The steps follow one another, so a process for each would add only start-up time.
        executor=dg.in_process_executor,
    )


def _manifest(root: Path) -> dict[str, Any]:
    with (
        tempfile.TemporaryDirectory() as elsewhere,
        DbtProcess(work_folder(root) if is_lake(root) else Path(elsewhere)) as dbt,
    ):
        return dbt.manifest()
