"""joblake job."""

import typer

from joblake_cli.options import ClusterOption, JobArgument, LakeOption, open_lake
from joblake_cli.terminal import show, tell


def job(
    context: typer.Context,
    job_id: JobArgument,
    cluster: ClusterOption = None,
    lake: LakeOption = None,
) -> None:
    """Show what one job held and used, on what evidence, and what to change."""
    from joblake.lake.query import open_marts
    from joblake.reports.job import job_report

    opened = open_lake(context, lake)
    with open_marts(opened) as marts:
        show(job_report(marts, job_id, cluster))
    if opened.is_synthetic:
        tell("This is the demo's synthetic data.")
