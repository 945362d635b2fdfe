"""joblake report."""

from pathlib import Path
from typing import Annotated

import typer

from joblake_cli.options import LakeOption, open_lake, valid_text
from joblake_cli.terminal import show


def report(
    context: typer.Context,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The HTML file to write.")],
    job: Annotated[
        str | None,
        typer.Option(metavar="ID", callback=valid_text, help="One job, with each of its attempts."),
    ] = None,
    user: Annotated[
        str | None, typer.Option(metavar="LOGIN", callback=valid_text, help="One user's jobs.")
    ] = None,
    project: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", callback=valid_text, help="A project, or an account that is in none."
        ),
    ] = None,
    month: Annotated[
        str | None,
        typer.Option(metavar="YYYY-MM", callback=valid_text, help="Only this month."),
    ] = None,
    cluster: Annotated[
        str | None, typer.Option(metavar="NAME", callback=valid_text, help="Only this cluster.")
    ] = None,
    lake: LakeOption = None,
) -> None:
    """Write the portal's pages on the centre, a project, a user or a job as one HTML file."""
    from joblake.portal.report import Subject, write_report

    if "" in (job, user, project, month, cluster):
        # From a script's unset variable. The centre's report would then go to one user.
        raise typer.BadParameter("an option is empty. Give it a value, or leave it out.")
    if sum(map(bool, (job, user, project))) > 1 or (job and month):
        raise typer.BadParameter(
            "give one of --job, --user and --project, and no --month with --job."
        )
    write_report(open_lake(context, lake), Subject(job, user, project, month, cluster), out)
    show([f"Wrote {out}"])
