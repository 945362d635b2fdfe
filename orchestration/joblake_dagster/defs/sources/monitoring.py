"""The live Prometheus and InfluxDB sources: the routine pull of each, and its history by day."""

import time
from collections.abc import Iterator

import dagster as dg

from joblake.errors import JoblakeError
from joblake.lake.layout import CONFIG_NAME
from joblake.pulls import monitoring
from joblake.pulls.choice import MONITORING_KINDS, chosen_monitors
from joblake_dagster.defs.sources import pulling
from joblake_dagster.defs.sources.pulling import HistoryConfig, PullConfig
from joblake_dagster.runtime.resources import LakeResource


def monitoring_assets(timezone: str) -> list[dg.AssetsDefinition]:
    return [
        asset
        for kind in MONITORING_KINDS
        for asset in (_pull_asset(kind), _history_asset(kind, timezone))
    ]


def _pull_asset(kind: str) -> dg.AssetsDefinition:
    key = pulling.pull_key(kind)

    @dg.asset(
        key=key,
        group_name="sources",
        kinds={kind},
        description=f"The samples that each [[{kind}]] server has and the lake has not.",
        check_specs=pulling.answered(kind, key, "Every server gave whole answers, with samples."),
    )
    def pull_samples(
        context: dg.AssetExecutionContext, config: PullConfig, lake: LakeResource
    ) -> Iterator[dg.MaterializeResult[None]]:
        opened = lake.open()
        sources = chosen_monitors(opened, kind)
        if config.only_if_due:
            sources = monitoring.due_sources(opened, sources, time.time())
        counts, failures = pulling.tally(context, monitoring.pull(opened, sources))
        yield pulling.checked_result({"servers": len(sources), **counts}, failures)

    return pull_samples


def _history_asset(kind: str, timezone: str) -> dg.AssetsDefinition:
    @dg.asset(
        key=pulling.history_key(kind),
        group_name="sources",
        kinds={kind},
        partitions_def=pulling.all_days(timezone),
        backfill_policy=pulling.in_one_run(),
    )
    def pull_sample_history(
        context: dg.AssetExecutionContext, config: HistoryConfig, lake: LakeResource
    ) -> dg.MaterializeResult[None]:
        """Any range of days, pulled on request whether or not the lake has them."""
        opened = lake.open()
        if not (sources := chosen_monitors(opened, kind, config.clusters)):
            raise JoblakeError(f"there is no server to pull. Add a [[{kind}]] to {CONFIG_NAME}.")
        outcomes = monitoring.pull(opened, sources, pulling.chosen_days(context))
        return pulling.history_result(*pulling.tally(context, outcomes))

    return pull_sample_history
