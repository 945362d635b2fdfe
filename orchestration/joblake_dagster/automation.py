"""The jobs, and what starts them: the clock and arriving files."""

import time
from collections.abc import Collection
from typing import Any

import dagster as dg

from joblake.build.publication import current_inputs, is_up_to_date
from joblake.exports.schedule import due_targets
from joblake.ingest.folders import arrivals
from joblake.lake.commits import record_names, short_hash
from joblake.pulls import coldfront, monitoring
from joblake.pulls.choice import KINDS, MONITORING_KINDS, chosen_monitors
from joblake.pulls.slurm import due_clusters
from joblake_dagster.action_assets import REPORTS_KEY, WARNINGS_KEY
from joblake_dagster.coldfront_assets import COLDFRONT_KEY
from joblake_dagster.export_assets import EXPORT_KEYS
from joblake_dagster.home import BACKFILL_JOB_NAME, JOB_NAME
from joblake_dagster.pulling import PullConfig, history_key, pull_key
from joblake_dagster.raw_assets import CollectConfig
from joblake_dagster.resources import LakeResource
from joblake_dagster.slurm_assets import COMMENTS_KEY, PULL_KEY
from joblake_dagster.upkeep_assets import UPKEEP_KEYS, VERIFICATION_KEY

_SETTLE_SECONDS = 30
_SECONDS_BETWEEN_BUILDS = 300
# The UI has every event; the terminal needs none of them.
QUIET = {"console": {"config": {"log_level": "CRITICAL"}}}


def _if_due(*kinds: str) -> dict[str, PullConfig]:
    return {pull_key(kind).to_python_identifier(): PullConfig(only_if_due=True) for kind in kinds}


_UNATTENDED = dg.RunConfig(
    ops={
        "collect_files": CollectConfig(settle_seconds=_SETTLE_SECONDS),
        **_if_due(*KINDS, coldfront.KIND),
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

pull = dg.define_asset_job(
    "pull",
    description="Pulls from Slurm without building. The sensor then starts a build.",
    selection=dg.AssetSelection.assets(PULL_KEY),
    config={"loggers": QUIET},
)


pull_monitoring = dg.define_asset_job(
    "pull_monitoring",
    description="Pulls from Prometheus and InfluxDB without building. The sensor then builds.",
    selection=dg.AssetSelection.assets(*map(pull_key, MONITORING_KINDS)),
    config={"loggers": QUIET},
)

pull_coldfront = dg.define_asset_job(
    "pull_coldfront",
    description="Pulls from ColdFront without building. The sensor builds if anything changed.",
    selection=dg.AssetSelection.assets(COLDFRONT_KEY),
    config={"loggers": QUIET},
)

watch = dg.define_asset_job(
    "watch",
    description="Collects samples and judges the running jobs. It can warn, and never cancels.",
    selection=dg.AssetSelection.assets(WARNINGS_KEY),
    config={"loggers": QUIET},
)

export = dg.define_asset_job(
    "export",
    description="Copies the published marts to files and to PostgreSQL.",
    selection=dg.AssetSelection.assets(*EXPORT_KEYS.values()),
    config={"loggers": QUIET},
)

upkeep = dg.define_asset_job(
    "upkeep",
    description="Expires old samples, if that is switched on, prunes old runs and compacts.",
    selection=dg.AssetSelection.assets(*(key for key in UPKEEP_KEYS if key != VERIFICATION_KEY)),
    config={"loggers": QUIET},
)

verify = dg.define_asset_job(
    "verify",
    description="Reads every file of the lake, and compares its checksum.",
    selection=dg.AssetSelection.assets(VERIFICATION_KEY),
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


@dg.schedule(job=pull, cron_schedule="*/5 * * * *", default_status=dg.DefaultScheduleStatus.RUNNING)
def slurm_pulls(lake: LakeResource) -> dg.RunRequest | dg.SkipReason:
    """Pulls each cluster whose every_minutes have passed, so changing that needs no restart."""
    opened = lake.open()
    if not due_clusters(opened, time.time()):
        return dg.SkipReason("No cluster is due.")
    if holder := opened.pull_lock.holder():
        return dg.SkipReason(f"A pull is running: {holder}.")
    return dg.RunRequest(run_config=dg.RunConfig(ops=_if_due("slurm"), loggers=QUIET))


@dg.schedule(
    job=pull_monitoring,
    cron_schedule="*/5 * * * *",
    default_status=dg.DefaultScheduleStatus.RUNNING,
)
def monitoring_pulls(lake: LakeResource) -> dg.RunRequest | dg.SkipReason:
    """Pulls each Prometheus and InfluxDB server whose every_minutes have passed."""
    opened = lake.open()
    if not monitoring.due_sources(opened, chosen_monitors(opened), time.time()):
        return dg.SkipReason("No server is due.")
    if holder := monitoring.pull_lock(opened).holder():
        return dg.SkipReason(f"A pull is running: {holder}.")
    return dg.RunRequest(run_config=dg.RunConfig(ops=_if_due(*MONITORING_KINDS), loggers=QUIET))


@dg.schedule(
    job=pull_coldfront,
    cron_schedule="*/5 * * * *",
    default_status=dg.DefaultScheduleStatus.RUNNING,
)
def coldfront_pulls(lake: LakeResource) -> dg.RunRequest | dg.SkipReason:
    """Pulls each ColdFront server whose every_minutes have passed."""
    opened = lake.open()
    if not coldfront.due_sources(opened, time.time()):
        return dg.SkipReason("No server is due.")
    if holder := coldfront.pull_lock(opened).holder():
        return dg.SkipReason(f"A pull is running: {holder}.")
    return dg.RunRequest(run_config=dg.RunConfig(ops=_if_due(coldfront.KIND), loggers=QUIET))


@dg.schedule(
    job=watch, cron_schedule="*/5 * * * *", default_status=dg.DefaultScheduleStatus.RUNNING
)
def watch_passes(
    context: dg.ScheduleEvaluationContext, lake: LakeResource
) -> dg.RunRequest | dg.SkipReason:
    """Warns every every_minutes, unless a service account has taken the watch over."""
    settings = lake.open().config.watch
    if not settings.warn or settings.service_account:
        return dg.SkipReason("Under [watch], warn is off or a service account does this.")
    if int(context.scheduled_execution_time.timestamp()) % settings.seconds("every") >= 300:
        return dg.SkipReason("No pass is due.")
    return dg.RunRequest()


@dg.schedule(
    job=export, cron_schedule="*/5 * * * *", default_status=dg.DefaultScheduleStatus.RUNNING
)
def exports(lake: LakeResource) -> dg.RunRequest | dg.SkipReason:
    """Exports a new publication, at most every every_minutes."""
    if due := due_targets(lake.open(), time.time()):
        return dg.RunRequest(asset_selection=[EXPORT_KEYS[target] for target in due])
    return dg.SkipReason("No export is configured and behind.")


def daily_schedule(hour: int, timezone: str) -> dg.ScheduleDefinition:
    return dg.ScheduleDefinition(
        name="daily",
        job=refresh,
        cron_schedule=f"0 {hour} * * *",
        execution_timezone=timezone,
        run_config=_UNATTENDED,
        default_status=dg.DefaultScheduleStatus.RUNNING,
    )


def upkeep_schedule(build_hour: int, timezone: str) -> dg.ScheduleDefinition:
    """Just before the daily run, which then sums up the days whose files were merged."""
    return dg.ScheduleDefinition(
        name="daily_upkeep",
        job=upkeep,
        cron_schedule=f"30 {(build_hour - 1) % 24} * * *",
        execution_timezone=timezone,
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
