"""For staff: what joblake has done to people and their jobs, and how its sources are doing."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from joblake.lake.action_log import REPORTS, WATCH, ActionLog, Entry
from joblake.lake.rejections import read_rejections
from joblake.maintenance.freshness import SourceState, source_states
from joblake.portal.blocks import Block, Field, Filters, Link, Links, Missing, Page, Section
from joblake.portal.pages.job_list import PAGE_ROWS, pager
from joblake.portal.pages.words import amount, link_to, minute
from joblake.portal.visit import Visit
from joblake.reports.actions import LOG_HEADINGS, log_cells
from joblake.reports.blocks import Note, Table

_LOG_MONTHS = 3
_NO_ACTIONS = Missing(
    "Nothing has been done. `joblake watch` and `joblake notify` would fill this, once [watch] or "
    "[notifications] switches them on."
)


def actions(visit: Visit) -> Page:
    entries: list[Entry] = []
    blocks: list[Block] = []
    for subject in (WATCH, REPORTS):
        log = ActionLog(visit.lake.root, subject)
        try:
            entries += [one for one in log.entries(_LOG_MONTHS) if one["event"] != "confirmed"]
        except PermissionError:
            blocks.append(Missing(f"The portal's account may not read {log.folder}."))
    entries.sort(key=lambda entry: entry["at"] or 0, reverse=True)
    if search := visit.asked("q"):
        named = ("user_name", "name", "job_id", "event", "inference")
        entries = [one for one in entries if search.strip() in (one.get(name) for name in named)]
    first = (visit.page_number() - 1) * PAGE_ROWS
    if rows := [_logged(visit, entry) for entry in entries[first : first + PAGE_ROWS]]:
        has_more = len(entries) > first + PAGE_ROWS
        blocks += [Table(LOG_HEADINGS, rows), Links(pager("actions", visit, has_more))]
    elif not blocks:
        blocks.append(Note("No entry matches.") if search or entries else _NO_ACTIONS)
    filters = Filters("actions", [Field("q", "User, job id, event or rule", search)])
    lead = [f"The last {_LOG_MONTHS} months that have entries", "joblake actions lists them all"]
    return Page("Action log", lead, [Section("", [filters, *blocks])])


def _logged(visit: Visit, entry: Entry) -> list[str]:
    time, event, who, job, *rest = log_cells(entry, visit.lake.config.timezone)
    who = link_to("user", who) if entry.get("user_name") else who
    job = job and Link(job, "job", id=job, cluster=entry.get("cluster"))
    return [time, event, who, job, *rest]


def sources(visit: Visit) -> Page:
    zone = ZoneInfo(visit.lake.config.timezone)
    states = source_states(visit.lake, datetime.now(UTC))
    headings = ("Source", "Kind", "State", "Last arrival", "Records", "In quarantine")
    freshness: list[Block] = [
        Table(headings, [_state(state, zone) for state in states], 2),
        Note(f"Each one in quarantine has its place and reason in {visit.lake.quarantine}."),
    ]
    rejections = read_rejections(visit.lake)[::-1]
    rejected = [
        [minute(datetime.fromisoformat(one.rejected_at).astimezone(zone)), one.name, one.reason]
        for one in rejections[:PAGE_ROWS]
    ]
    files: list[Block] = (
        [Table(("Time", "File", "Reason"), rejected)] if rejected else [Note("None.")]
    )
    if len(rejections) > PAGE_ROWS:
        files.append(Note(f"These are the latest of {len(rejections):,}."))
    sections = [Section("Freshness and quarantine", freshness), Section("Rejected files", files)]
    return Page(
        "Sources",
        ["What each has brought", "joblake doctor says how to mend what is wrong"],
        sections,
    )


def _state(state: SourceState, zone: ZoneInfo) -> list[str]:
    words = "not watched" if state.quiet_hours is None else "fresh"
    if state.is_quiet:
        words = f"quiet for over {amount(state.quiet_hours)} h"
    elif state.last_arrival_at is None:
        words = "nothing yet"
    last = state.last_arrival_at and state.last_arrival_at.astimezone(zone)
    counts = (amount(state.row_count), amount(state.quarantined_count))
    return [state.name, state.kind, words, minute(last), *counts]
