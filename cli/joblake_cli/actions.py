"""joblake watch, notify and actions: the commands that reach users."""

import time
from typing import Annotated

import typer

from joblake.errors import JoblakeError
from joblake_cli.options import LakeOption, day_of, open_lake
from joblake_cli.terminal import progress, show, tell


def watch(
    context: typer.Context,
    cancel: Annotated[
        bool, typer.Option("--cancel", help="Cancel too, if that is on. For the service account.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only show what would be done.")
    ] = False,
    collect_only: Annotated[
        bool, typer.Option("--collect-only", help="Only bring in new samples, as the lake's owner.")
    ] = False,
    lake: LakeOption = None,
) -> None:
    """Judge the running jobs once, and warn or cancel as far as that is switched on."""
    from joblake.ingest.messages import problem_lines
    from joblake.reports.actions import pass_lines
    from joblake.watch.passes import collect_samples, owns, run_pass

    opened = open_lake(context, lake)
    if collect_only and not owns(opened):
        raise JoblakeError(f"only the owner of {opened.root} can collect. Run this as that user.")
    with progress("Judging the running jobs"):
        if owns(opened) and (opened.config.slurm or collect_only):
            for outcome in collect_samples(opened):
                for line in problem_lines(outcome):
                    tell(line, "warning")
        if collect_only:
            return
        done = run_pass(opened, cancel, dry_run)
    show(pass_lines(done))
    if done.problems:
        raise JoblakeError("\n".join(done.problems))


def notify(
    context: typer.Context,
    send: Annotated[
        bool, typer.Option("--send", help="Send the kinds that are switched on.")
    ] = False,
    rehearse: Annotated[
        bool, typer.Option("--rehearse", help="Mail them all to staff, and record nothing.")
    ] = False,
    today: Annotated[
        str | None, typer.Option(metavar="DAY", help="Show or rehearse what is due on that day.")
    ] = None,
    lake: LakeOption = None,
) -> None:
    """Show the job reports and weekly digests that are due, or send them."""
    from datetime import datetime
    from zoneinfo import ZoneInfo

    from joblake.notifications.reports import notify as write_letters

    if send and (rehearse or today):
        raise typer.BadParameter("--send goes with neither --rehearse nor --today.")
    opened = open_lake(context, lake)
    settings = opened.config.notifications
    if send and not (settings.job_reports or settings.digests):
        raise JoblakeError(
            "nothing is switched on. Set job_reports or digests under [notifications]."
        )
    now = time.time()
    if today:
        zone = ZoneInfo(opened.config.timezone)
        now = datetime(*day_of(today).timetuple()[:3], 12, tzinfo=zone).timestamp()
    mode = "send" if send else "rehearse" if rehearse else "show"
    letters = write_letters(opened, mode, (lambda: now) if today else time.time)
    problems = []
    for letter in letters:
        message, delivery = letter.message, letter.delivery
        if delivery is None:
            to = ", ".join(message.addresses) or f"{message.name}, who has no address"
            show(
                [
                    f"To: {to}",
                    f"Subject: {message.subject}",
                    "",
                    *message.body.splitlines(),
                    "-" * 72,
                ]
            )
        else:
            to = ", ".join(delivery.sent_to) or "nobody"
            show([f"{message.kind} for {message.name}: sent to {to}"])
            problems += delivery.problems
    tell(f"Messages due: {len(letters):,}." + (" None was sent." if mode == "show" else ""))
    if not letters and mode != "send":
        tell(
            "Reports are of the last three days' jobs. Digests are of last week's, once the lake "
            "has reached that week's end. Try an earlier day with --today."
        )
    if problems:
        raise JoblakeError("\n".join(dict.fromkeys(problems)))


def actions(
    context: typer.Context,
    days: Annotated[int, typer.Option(min=1, metavar="NUMBER", help="How far back.")] = 30,
    by_person: Annotated[
        bool, typer.Option("--by-person", help="How often, and how lately, each was contacted.")
    ] = False,
    lake: LakeOption = None,
) -> None:
    """Show the log of warnings, cancellations, reports and digests."""
    from joblake.lake.action_log import REPORTS, WATCH, ActionLog
    from joblake.reports.actions import contact_lines, log_lines
    from joblake.reports.text import counted

    opened, since = open_lake(context, lake), time.time() - days * 86_400
    entries = [e for subject in (WATCH, REPORTS) for e in ActionLog(opened.root, subject).entries()]
    recent = sorted((e for e in entries if (e["at"] or 0) >= since), key=lambda entry: entry["at"])
    show((contact_lines if by_person else log_lines)(recent, opened.config.timezone))
    if not recent:
        tell(f"No user was contacted in the last {counted(days, 'day')}.")
    if cut_count := sum(entry["at"] is None for entry in entries):
        tell(f"lines that cannot be read, as a crash can leave them: {cut_count}", "warning")
