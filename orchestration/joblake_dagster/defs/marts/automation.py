"""The jobs that build, and what starts them: the clock and arriving files."""

import time
from collections.abc import Collection
from typing import Any

import dagster as dg

from joblake.build.publication import current_inputs, is_up_to_date
from joblake.ingest.folders import arrivals
from joblake.lake.commits import record_names, short_hash
from joblake.pulls import coldfront
from joblake.pulls.choice import KINDS
from joblake_dagster.defs.exports.assets import EXPORT_KEYS
from joblake_dagster.defs.notifications.assets import REPORTS_KEY, WARNINGS_KEY
from joblake_dagster.defs.raw.assets import CollectConfig
from joblake_dagster.defs.sources.coldfront import COLDFRONT_KEY
from joblake_dagster.defs.sources.pulling import history_key, if_due, pull_key
from joblake_dagster.defs.sources.slurm import COMMENTS_KEY
from joblake_dagster.defs.upkeep.assets import UPKEEP_KEYS
from joblake_dagster.runtime.home import BACKFILL_JOB_NAME, JOB_NAME, QUIET
from joblake_dagster.runtime.resources import LakeResource

_SETTLE_SECONDS = 30
_SECONDS_BETWEEN_BUILDS = 300


_UNATTENDED = dg.RunConfig(
    ops={
        "collect_files": CollectConfig(settle_seconds=_SETTLE_SECONDS),
        **if_due(*KINDS, coldfront.KIND),
    },
    loggers=QUIET,
)

# These have jobs and schedules of their own.
_APART = dg.AssetSelection.assets(WARNINGS_KEY, *EXPORT_KEYS.values(), *UPKEEP_KEYS)

refresh = dg.define_asset_job(
    JOB_NAME,
    description="Pulls and collects what is new, builds and tests the marts, and publishes them.",
    selection=dg.AssetSelection.all() - _APART - dg.AssetSelection.assets(*map(history_key, KINDS)),
    config={"loggers": QUIET},
)


def backfill_job(kinds: Collection[str]) -> Any:
    """Of those kinds of source alone, so that the UI shows no day as pulled from another."""
    others = [history_key(kind) for kind in KINDS if kind not in kinds]
    left_out = dg.AssetSelection.assets(
        *map(pull_key, KINDS), *others, COMMENTS_KEY, COLDFRONT_KEY, REPORTS_KEY
    )
    return dg.define_asset_job(
        BACKFILL_JOB_NAME,
        description="Pulls a range of days from the live sources, then builds and publishes once.",
        selection=dg.AssetSelection.all() - _APART - left_out,
        config={"loggers": QUIET},
    )


def daily_schedule(hour: int, timezone: str) -> dg.ScheduleDefinition:
    return dg.ScheduleDefinition(
        name="daily",
        job=refresh,
        cron_schedule=f"0 {hour} * * *",
        execution_timezone=timezone,
        run_config=_UNATTENDED,
        default_status=dg.DefaultScheduleStatus.RUNNING,
    )


@dg.sensor(job=refresh, minimum_interval_seconds=30, default_status=dg.DefaultSensorStatus.RUNNING)
def inbox(context: dg.SensorEvaluationContext, lake: LakeResource) -> dg.RunRequest | dg.SkipReason:
    """Starts a run for new files, batches or settings, at most every five minutes."""
    opened, now = lake.open(), time.time()
    settled = [found for found in arrivals(opened) if found.modified_at < now - _SETTLE_SECONDS]
    if not settled and (is_up_to_date(opened) or not record_names(opened)):
        return dg.SkipReason("Nothing new.")
    if holder := opened.build_lock.holder():
        return dg.SkipReason(f"A build is running: {holder}.")
    last_time, _, last_state = (context.cursor or "0 ").partition(" ")
    state = short_hash([current_inputs(opened), *(found.signature for found in settled)])
    if state == last_state:
        return dg.SkipReason("A run was already started for this. If it failed, see its log.")
    if now - float(last_time) < _SECONDS_BETWEEN_BUILDS:
        return dg.SkipReason("Gathering arrivals until five minutes after the last run.")
    context.update_cursor(f"{now} {state}")
    return dg.RunRequest(run_config=_UNATTENDED)
