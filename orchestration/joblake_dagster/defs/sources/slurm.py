"""The live Slurm source: the routine pull, its history by day, and what follows a build."""

import time
from collections.abc import Iterator

import dagster as dg

from joblake.config.loading import Config
from joblake.errors import JoblakeError
from joblake.lake.layout import CONFIG_NAME
from joblake.lake.query import open_marts
from joblake.pulls import slurm
from joblake.pulls.write_back import write_back
from joblake.reports.reconciliation import reconcile
from joblake_collectors.core.failures import SourceError
from joblake_dagster.defs.marts.assets import PUBLISHED_KEY
from joblake_dagster.defs.sources import pulling
from joblake_dagster.defs.sources.pulling import HistoryConfig, PullConfig
from joblake_dagster.runtime.resources import LakeResource

PULL_KEY = pulling.pull_key("slurm")
HISTORY_KEY = pulling.history_key("slurm")
COMMENTS_KEY = dg.AssetKey("slurm_admin_comments")


def _answered(key: dg.AssetKey) -> list[dg.AssetCheckSpec]:
    return pulling.answered("slurm", key, "Every command succeeded.")


@dg.asset(key=PULL_KEY, group_name="sources", kinds={"slurm"}, check_specs=_answered(PULL_KEY))
def pull_slurm(
    context: dg.AssetExecutionContext, config: PullConfig, lake: LakeResource
) -> Iterator[dg.MaterializeResult[None]]:
    """What each [[slurm]] cluster has that the lake has not: jobs, totals and snapshots."""
    opened = lake.open()
    due = slurm.due_clusters(opened, time.time()) if config.only_if_due else None
    sources = [source for source in opened.config.slurm if due is None or source.cluster in due]
    counts, failures = pulling.tally(context, slurm.pull(opened, sources))
    yield pulling.checked_result({"clusters": len(sources), **counts}, failures)


def history_asset(settings: Config) -> dg.AssetsDefinition:
    @dg.asset(
        key=HISTORY_KEY,
        group_name="sources",
        kinds={"slurm"},
        partitions_def=pulling.all_days(settings.timezone),
        backfill_policy=pulling.in_one_run(),
    )
    def pull_slurm_history(
        context: dg.AssetExecutionContext, config: HistoryConfig, lake: LakeResource
    ) -> dg.MaterializeResult[None]:
        """Any range of days, pulled on request whether or not the lake has them."""
        opened = lake.open()
        if not opened.config.slurm:
            raise JoblakeError(f"there is no cluster to pull. Add a [[slurm]] to {CONFIG_NAME}.")
        sources = slurm.chosen_sources(opened, config.clusters)
        outcomes = slurm.pull(opened, sources, pulling.chosen_days(context))
        return pulling.history_result(*pulling.tally(context, outcomes))

    return pull_slurm_history


@dg.asset(
    key=COMMENTS_KEY,
    deps=[PUBLISHED_KEY],
    group_name="published",
    kinds={"slurm"},
    check_specs=_answered(COMMENTS_KEY),
)
def write_comments(
    context: dg.AssetExecutionContext, lake: LakeResource
) -> Iterator[dg.MaterializeResult[None]]:
    """Each job's GPU use in its empty AdminComment, on the clusters that have write_back."""
    opened, counts, failures = lake.open(), dict[str, int](), []
    for source in (source for source in opened.config.slurm if source.write_back):
        try:
            fates = write_back(opened, source)
            counts |= {f"{source.cluster}: {fate}": count for fate, count in fates.items()}
        except SourceError as error:
            failures.append(f"{source.name} write_back: {error} See `joblake doctor`.")
            pulling.warn(context, failures[-1])
    yield pulling.checked_result(counts, failures)


@dg.asset_check(asset=dg.AssetKey("rpt_reconciliation"), additional_deps=[PUBLISHED_KEY])
def totals_equal_sreport(lake: LakeResource) -> dg.AssetCheckResult:
    """The lake's CPU and GPU time is sreport's, for every account in the last month reported."""
    with open_marts(lake.open()) as marts:
        found = reconcile(marts)
    return dg.AssetCheckResult(
        passed=not found.differing_count,
        # A reservation or a late rollup makes them differ while every job's figures are right.
        severity=dg.AssetCheckSeverity.WARN,
        description=None if found.compared_count else "The lake has no report from sreport.",
        metadata={
            "totals_compared": found.compared_count,
            "totals_that_differ": found.differing_count,
            "largest_differences": found.largest,
        },
    )
