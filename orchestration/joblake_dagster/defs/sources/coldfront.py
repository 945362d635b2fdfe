"""The live ColdFront source."""

import time
from collections.abc import Iterator

import dagster as dg

from joblake.pulls import coldfront
from joblake_dagster.defs.sources import pulling
from joblake_dagster.defs.sources.pulling import PullConfig
from joblake_dagster.runtime.resources import LakeResource

COLDFRONT_KEY = pulling.pull_key(coldfront.KIND)


@dg.asset(
    key=COLDFRONT_KEY,
    group_name="sources",
    kinds={coldfront.KIND},
    check_specs=pulling.answered(coldfront.KIND, COLDFRONT_KEY, "Every server gave whole lists."),
)
def coldfront_allocations(
    context: dg.AssetExecutionContext, config: PullConfig, lake: LakeResource
) -> Iterator[dg.MaterializeResult[None]]:
    """The projects and allocations of each [[coldfront]] server, if they have changed."""
    opened = lake.open()
    sources = (
        coldfront.due_sources(opened, time.time())
        if config.only_if_due
        else opened.config.coldfront
    )
    counts, failures = pulling.tally(context, coldfront.pull(opened, sources))
    yield pulling.checked_result({"servers": len(sources), **counts}, failures)
