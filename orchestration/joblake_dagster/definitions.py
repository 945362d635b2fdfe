"""Puts the assets, jobs, schedules, sensor and resources of one lake together."""

import os
from collections.abc import Collection, Iterator
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import dagster as dg

from joblake.build.graph import Graph
from joblake.config.loading import Config
from joblake.lake.layout import Lake, is_lake, work_folder
from joblake.pulls.choice import configured_clusters
from joblake_dagster.defs.exports.assets import export_assets
from joblake_dagster.defs.exports.automation import export, exports
from joblake_dagster.defs.marts.assets import build_assets, published_asset, setting_assets
from joblake_dagster.defs.marts.automation import backfill_job, daily_schedule, inbox, refresh
from joblake_dagster.defs.marts.site import site_assets
from joblake_dagster.defs.notifications.assets import reports, warnings
from joblake_dagster.defs.notifications.automation import watch, watch_passes
from joblake_dagster.defs.raw.assets import raw_tables
from joblake_dagster.defs.sources.automation import PULL_SCHEDULES
from joblake_dagster.defs.sources.coldfront import coldfront_allocations
from joblake_dagster.defs.sources.monitoring import monitoring_assets
from joblake_dagster.defs.sources.slurm import (
    history_asset,
    pull_slurm,
    totals_equal_sreport,
    write_comments,
)
from joblake_dagster.defs.upkeep.assets import (
    checksums,
    compaction,
    freshness_checks,
    pruning,
    retention,
)
from joblake_dagster.defs.upkeep.automation import alerts_sensor, upkeep, upkeep_schedule, verify
from joblake_dagster.runtime.build_session import BuildSession
from joblake_dagster.runtime.dbt_process import NO_TELEMETRY, DbtProcess
from joblake_dagster.runtime.resources import LakeResource
from joblake_dagster.runtime.site_dbt import SiteDbt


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
    with ExitStack() as stack:
        work = work_folder(root) if lake else Path(stack.enter_context(TemporaryDirectory()))
        parser = started_dbt or stack.enter_context(DbtProcess(work))
        graph = Graph(manifest := parser.manifest())
        site_nodes = SiteDbt(lake, graph, parser).parse().nodes if lake else {}
    dbt = started_dbt or DbtProcess(work_folder(root))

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
            site_assets(manifest, site_nodes),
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
            watch,
            export,
            upkeep,
            verify,
        ],
        schedules=[
            daily_schedule(config.build.daily_hour, config.timezone),
            *PULL_SCHEDULES,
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
