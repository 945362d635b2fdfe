"""What the assets of all live sources share."""

import logging
import warnings
from collections.abc import Iterable
from datetime import date

import dagster as dg

from joblake.config.values import EARLIEST_DAY
from joblake.errors import JoblakeError
from joblake.ingest.inputs import Outcome
from joblake.ingest.messages import problem_lines

ANSWERED_SUFFIX = "_answered"

log = logging.getLogger("joblake.run")


class PullConfig(dg.Config):
    # Unattended runs leave alone a source that was pulled within its every_minutes.
    only_if_due: bool = False


class HistoryConfig(dg.Config):
    # None named means all.
    clusters: list[str] = []


def pull_key(kind: str) -> dg.AssetKey:
    return dg.AssetKey(["sources", kind])


def if_due(*kinds: str) -> dict[str, PullConfig]:
    """An unattended run's configuration of those pulls."""
    return {pull_key(kind).to_python_identifier(): PullConfig(only_if_due=True) for kind in kinds}


def history_key(kind: str) -> dg.AssetKey:
    return dg.AssetKey(["sources", f"{kind}_history"])


def answered(kind: str, key: dg.AssetKey, description: str) -> list[dg.AssetCheckSpec]:
    # It does not block: what other sources brought is still built.
    return [dg.AssetCheckSpec(kind + ANSWERED_SUFFIX, asset=key, description=description)]


def all_days(timezone: str) -> dg.DailyPartitionsDefinition:
    return dg.DailyPartitionsDefinition(
        start_date=str(EARLIEST_DAY), timezone=timezone, end_offset=1
    )


def in_one_run() -> dg.BackfillPolicy:
    # The lock file and the upper bound on Dagster hold this parameter still.
    warnings.filterwarnings("ignore", "Parameter `backfill_policy`", dg.BetaWarning)
    return dg.BackfillPolicy.single_run()


def chosen_days(context: dg.AssetExecutionContext) -> tuple[date, date]:
    keys = context.partition_key_range
    return date.fromisoformat(keys.start), date.fromisoformat(keys.end)


def tally(
    context: dg.AssetExecutionContext, outcomes: Iterable[Outcome]
) -> tuple[dict[str, int], list[str]]:
    counts, failures = {"answers": 0, "records": 0}, []
    for outcome in outcomes:
        if outcome.record:
            counts["answers"] += 1
            counts["records"] += outcome.record.stored_count
        for line in problem_lines(outcome):
            warn(context, line)
            failures += [line] if outcome.rejection else []
    return counts, failures


def warn(context: dg.AssetExecutionContext, line: str) -> None:
    log.warning(line)
    context.log.warning(line)


def checked_result(counts: dict[str, int], failures: list[str]) -> dg.MaterializeResult[None]:
    check = dg.AssetCheckResult(passed=not failures, metadata={"failures": failures})
    return dg.MaterializeResult(metadata=counts, check_results=[check])


def history_result(counts: dict[str, int], failures: list[str]) -> dg.MaterializeResult[None]:
    if failures:
        # Else the UI would show these days as pulled.
        raise JoblakeError("the backfill is incomplete. What it pulled is kept; run it again.")
    return dg.MaterializeResult(metadata=counts)
