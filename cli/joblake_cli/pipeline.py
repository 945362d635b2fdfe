"""joblake run, backfill, ui and demo: the commands that start Dagster."""

import os
import shlex
import shutil
import sys
from datetime import datetime
from typing import TYPE_CHECKING, Annotated
from zoneinfo import ZoneInfo

import typer

from joblake.errors import JoblakeError
from joblake.lake.layout import Lake, lake_root
from joblake.settings.values import EARLIEST_DAY
from joblake_cli.options import LakeOption, chosen_root, day_of, open_lake
from joblake_cli.terminal import progress, show, tell

if TYPE_CHECKING:
    from joblake_dagster.run import Backfill

_EXAMPLE_QUERY = (
    "select account, sum(wasted_gpu_hours) as wasted from rpt_usage_monthly "
    "group by all order by wasted desc limit 5"
)


def run(
    context: typer.Context,
    rebuild: Annotated[
        bool, typer.Option("--rebuild", help="Build also if the marts are up to date.")
    ] = False,
    lake: LakeOption = None,
) -> None:
    """Collect from the inbox and the configured sources, then build, test and publish the marts."""
    _refresh(open_lake(context, lake), rebuild=rebuild)


def backfill(
    context: typer.Context,
    first_day: Annotated[str, typer.Argument(metavar="FIRST_DAY", help="Such as 2025-01-01.")],
    last_day: Annotated[
        str | None, typer.Argument(metavar="[LAST_DAY]", help="Included. Default: today.")
    ] = None,
    cluster: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this one. Can be repeated.")
    ] = None,
    source: Annotated[
        list[str] | None,
        typer.Option(metavar="KIND", help="Only slurm, prometheus or influxdb. Can be repeated."),
    ] = None,
    lake: LakeOption = None,
) -> None:
    """Pull a range of days from the live sources, even if the lake has them, then build once."""
    from joblake.pulls.choice import backfill_choice
    from joblake_dagster.run import Backfill

    opened = open_lake(context, lake)
    clusters = backfill_choice(opened, source or [], cluster or [])
    today = datetime.now(ZoneInfo(opened.config.timezone)).date()
    first, last = day_of(first_day), min(day_of(last_day), today) if last_day else today
    if not EARLIEST_DAY <= first <= last:
        raise JoblakeError(f"FIRST_DAY is {first}. Give a day from {EARLIEST_DAY} to {last}.")
    _refresh(opened, Backfill(first, last, clusters))


def ui(
    context: typer.Context,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="The address to listen on.")
    ] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(min=1, max=65535, metavar="NUMBER", help="The port to listen on.")
    ] = 3000,
    lake: LakeOption = None,
) -> None:
    """Serve the Dagster UI, and run its schedules and the inbox sensor, until Ctrl-C."""
    opened = open_lake(context, lake)
    if host not in ("127.0.0.1", "::1", "localhost"):
        tell(f"the UI has no sign-on: anyone who can reach {host} can start runs", "warning")
    tell("Starting Dagster")
    from joblake_dagster.servers import serve

    address = f"http://{f'[{host}]' if ':' in host else host}:{port}"
    serve(opened, host, port, lambda: print(f"The Dagster UI is at {address}", flush=True))


def demo(
    context: typer.Context,
    seed: Annotated[
        int, typer.Option(metavar="NUMBER", help="The same seed gives the same centre.")
    ] = 1,
    days: Annotated[
        int, typer.Option(min=14, max=3650, metavar="NUMBER", help="How many days of jobs.")
    ] = 91,
    lake: LakeOption = None,
) -> None:
    """Make up a centre's files, run the whole pipeline on them, and print the findings."""
    from joblake.demo.lake import make_demo_lake
    from joblake.portal.report import Subject, write_report
    from joblake.reports.overview import largest_causes, largest_waste, most_wasteful_job
    from joblake.reports.scheduling import scenario_lines
    from joblake.warehouse.query import open_marts

    tell("Writing a synthetic centre's files. Its flaws are planted, so expect some warnings.")
    with progress("Writing files"):
        made = make_demo_lake(chosen_root(context, lake), seed, days)
    _refresh(made)
    with open_marts(made) as marts:
        waste, worst = largest_waste(marts, 5), most_wasteful_job(marts)
        causes, what_ifs = largest_causes(marts, 5), scenario_lines(marts)
    command = "joblake" if shutil.which("joblake") else shlex.quote(os.path.relpath(sys.argv[0]))
    if made.root != lake_root():
        command += f" --lake {shlex.quote(str(made.root))}"
    show(["", "Who wasted the most GPU time:", *waste, "", "Why:", *causes])
    show(["", "What one GPU partition's jobs would have waited:", *what_ifs, "", "Try next:"])
    show(
        f"  {command} {arguments}"
        for arguments in (
            f"job {worst['job_id']} --cluster {worst['cluster']}",
            "rules backtest",
            f'sql "{_EXAMPLE_QUERY}"',
            "serve",
            "ui",
        )
    )
    report = made.root / "report.html"
    write_report(made, Subject(), report)
    show(["", f"Open the report in a browser: {report.as_uri()}"])


def _refresh(lake: Lake, days: "Backfill | None" = None, rebuild: bool = False) -> None:
    from joblake_dagster.run import run_pipeline

    with progress("Starting Dagster and dbt"):
        summary = run_pipeline(lake, days, rebuild)
    from joblake.reports.summary import summary as summary_of_marts

    warned = f", {summary.warning_count} with warnings" if summary.warning_count else ""
    details = f"{summary.check_count} checks{warned}; run {summary.run_id[:8]}"
    outcome = "Published" if summary.has_built else "Nothing new for"
    show([f"{outcome} {lake.published} ({details})", ""])
    if lake.is_synthetic:
        show(["All of this data is synthetic."])
    lines, warnings = summary_of_marts(lake)
    show(lines)
    for finding in warnings:
        tell(f"{finding} (see `joblake doctor`)", "warning")
    if summary.failed_pull_count:
        raise JoblakeError("a live source failed, as said above. The marts hold all the rest.")
    if summary.rejected_count:
        raise JoblakeError(
            f"files or folders rejected: {summary.rejected_count}. The marts hold the others."
        )
