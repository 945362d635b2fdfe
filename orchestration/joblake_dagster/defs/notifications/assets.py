"""Warnings, reports and digests. The UI has no sign-on, so nothing here can cancel a job."""

import time
from collections import Counter
from collections.abc import Iterator

import dagster as dg

from joblake.errors import JoblakeError
from joblake.notifications.reports import notify
from joblake.watch.passes import collect_samples, run_pass
from joblake_dagster.defs.marts.assets import PUBLISHED_KEY
from joblake_dagster.defs.sources import pulling
from joblake_dagster.runtime.resources import LakeResource

WARNINGS_KEY = dg.AssetKey(["notifications", "warnings"])
REPORTS_KEY = dg.AssetKey(["notifications", "reports"])


@dg.asset(
    key=WARNINGS_KEY,
    deps=[dg.AssetKey(["raw", "gpu_samples"]), dg.AssetKey(["settings", "rules"])],
    group_name="notifications",
    check_specs=[dg.AssetCheckSpec("watch_went_well", asset=WARNINGS_KEY)],
)
def warnings(
    context: dg.AssetExecutionContext, lake: LakeResource
) -> Iterator[dg.MaterializeResult[None]]:
    """One pass of the watch over the running jobs, which warns if that is switched on."""
    opened = lake.open()
    _, failures = pulling.tally(context, collect_samples(opened))
    done = run_pass(opened)
    for problem in done.problems:
        pulling.warn(context, problem)
    for finding, advice in done.survey.blind_spots:
        context.log.info(f"{finding}. {advice}")
    counts = {"running_jobs": done.survey.running_count, **Counter(done.outcomes.values())}
    yield pulling.checked_result(counts, [*failures, *done.problems])


@dg.asset(
    key=REPORTS_KEY,
    deps=[PUBLISHED_KEY],
    group_name="notifications",
    check_specs=[dg.AssetCheckSpec("reports_were_delivered", asset=REPORTS_KEY)],
)
def reports(
    context: dg.AssetExecutionContext, lake: LakeResource
) -> Iterator[dg.MaterializeResult[None]]:
    """The job reports and weekly digests that are due, if they are switched on."""
    opened, sent_count, problems = lake.open(), 0, list[str]()
    settings = opened.config.notifications
    try:
        is_on = settings.job_reports or settings.digests
        for letter in notify(opened, "send", time.time) if is_on else ():
            sent_count += bool(letter.delivery and letter.delivery.sent_to)
            problems += letter.delivery.problems if letter.delivery else []
    except JoblakeError as error:
        # The marts are published by now, so the run has not failed.
        problems.append(str(error))
    problems = list(dict.fromkeys(problems))
    for problem in problems:
        pulling.warn(context, problem)
    yield pulling.checked_result({"sent": sent_count}, problems)
