"""The list of jobs: searched, filtered and paged, and as CSV."""

from collections.abc import Mapping
from typing import Any

import duckdb

from joblake.formatting import counted, duration
from joblake.lake.query import Row
from joblake.portal.blocks import Block, Field, Filters, Link, Links, Page, Section
from joblake.portal.pages.selection import Selection
from joblake.portal.pages.words import NONE, amount, link_to, minute, share
from joblake.portal.visit import Visit
from joblake.reports.blocks import Note, Table
from joblake.reports.job import raw_id

PAGE_ROWS = 50

_ORDERS = {
    "newest": ("Newest first", "submitted_at desc, started_at desc"),
    "wasted_gpu": ("Most GPU-hours wasted", "wasted_gpu_seconds desc"),
    "wasted_cpu": ("Most CPU-hours wasted", "wasted_cpu_seconds desc"),
    "gpu_hours": ("Most GPU-hours", "allocated_gpu_seconds desc"),
    "longest": ("Longest", "elapsed_seconds desc"),
}
_KINDS = {
    "all": ("All jobs", "true"),
    "gpu": ("With GPUs", "(gpu_count > 0 or shard_count > 0)"),
    "cpu": ("Without GPUs", "gpu_count = 0 and coalesce(shard_count, 0) = 0"),
    "serious": ("With a serious finding", "severity = 'serious'"),
}
_STATES = """COMPLETED FAILED CANCELLED TIMEOUT OUT_OF_MEMORY NODE_FAIL PREEMPTED REQUEUED RUNNING
    PENDING""".split()
_LONGEST_NAME = 48


def page(visit: Visit) -> Page:
    selection, number = _selection(visit), visit.page_number()
    source, values = _source(selection)
    [found] = visit.rows(f"select count(*) as job_count from {source}", **values)
    order = _order(visit.choice("sort", _ORDERS))
    jobs = visit.rows(
        f"select * from {source} {order} limit {PAGE_ROWS} offset {(number - 1) * PAGE_ROWS}",
        **values,
    )
    titles = _titles(visit)
    asked = {name: value for name, value in visit.parameters.items() if name != "page"}
    download = [Link("Download as CSV", "jobs.csv", **asked)] if jobs else []
    blocks: list[Block] = [
        _filters(selection, titles),
        _table(selection, jobs, titles) if jobs else Note("No job that you may see matches."),
        Links([*pager("jobs", visit, found["job_count"] > number * PAGE_ROWS), *download]),
    ]
    owners = (("user", selection.user), ("project", selection.project))
    lead = [counted(found["job_count"], "job"), *(link_to(k, name) for k, name in owners if name)]
    return Page("Jobs", lead, [Section("", blocks)])


def download(visit: Visit) -> duckdb.DuckDBPyConnection:
    source, values = _source(_selection(visit))
    order = _order(visit.choice("sort", _ORDERS))
    return visit.marts.execute(f"select * from {source} {order}", values)


def first_jobs(selection: Selection, sort: str, count: int) -> list[Block]:
    """With a link to the rest."""
    wanted = f"{sort}_seconds > 0" if sort.startswith("wasted") else "true"
    jobs = selection.rows(
        f"select * from rpt_job_list where $selected and {wanted} {_order(sort)} limit {count}",
        "started_at",
    )
    more = Link("Search all of these jobs", "jobs", **selection.parameters, sort=sort)
    return [_table(selection, jobs, _titles(selection.visit)), Links([more])] if jobs else []


def pager(route: str, visit: Visit, has_more: bool) -> list[str]:
    number = visit.page_number()
    steps = (("Previous page", number - 1, number > 1), ("Next page", number + 1, has_more))
    return [
        Link(text, route, **{**visit.parameters, "page": to}) for text, to, is_so in steps if is_so
    ]


def _selection(visit: Visit) -> Selection:
    return Selection.of(visit, visit.asked("user"), visit.asked("project"))


def _order(sort: str) -> str:
    return f"order by {_ORDERS[sort][1]}, job_key desc"


def _source(selection: Selection) -> tuple[str, dict[str, Any]]:
    visit = selection.visit
    condition, values = selection.condition("started_at")
    parts = [condition, _KINDS[visit.choice("kind", _KINDS)][1]]
    for name, part in (
        ("state", "state = $state"),
        ("partition", "partition_name = $partition"),
        ("finding", "list_contains(inferences, $finding)"),
    ):
        if value := visit.asked(name):
            parts.append(part)
            values[name] = value
    if text := (visit.asked("q") or "").strip():
        values["text"] = text
        either = ["contains(lower(job_name), lower($text))", "user_name = $text"]
        if text[0].isdigit():
            values["number"] = raw_id(text)
            either += ["job_id = $text", "job_id_raw = $number"]
            either += ["starts_with(job_id, $text || '_')", "starts_with(job_id, $text || '+')"]
        parts.append(f"({' or '.join(either)})")
    return f"rpt_job_list where {' and '.join(parts)}", values


def _titles(visit: Visit) -> dict[str, str]:
    rows = visit.rows("select * from dim_inferences order by title")
    return {row["inference"]: row["title"] for row in rows}


def _filters(selection: Selection, titles: Mapping[str, str]) -> Filters:
    visit = selection.visit
    query = "select distinct partition_name from rpt_usage_monthly where partition_name <> ''"
    partitions = sorted(row["partition_name"] for row in visit.rows(query))
    choices = {
        "partition": {"": "Any"} | {name: name for name in partitions},
        "state": {"": "Any"} | {name: name for name in _STATES},
        "finding": {"": "Any or none", **titles},
        "kind": {name: text for name, (text, _) in _KINDS.items()},
        "sort": {name: text for name, (text, _) in _ORDERS.items()},
    }
    fields = [
        Field("q", "Id, name or user", visit.asked("q")),
        *selection.fields(),
        *(Field(name, name.capitalize(), visit.asked(name), own) for name, own in choices.items()),
    ]
    return Filters("jobs", fields, {"user": selection.user, "project": selection.project})


def _table(selection: Selection, jobs: list[Row], titles: Mapping[str, str]) -> Table:
    headings = ["Job", "Finding", "Name", "User", "Started", "State"]
    figures = ["Ran", "GPUs", "GPU use", "Wasted GPU time", "CPUs", "CPU use"]
    rows = [_cells(job, titles) for job in jobs]
    if selection.user:
        for row in (headings, *rows):
            del row[3]
    return Table(headings + figures, rows, len(figures))


def _cells(job: Row, titles: Mapping[str, str]) -> list[str]:
    name, wasted = job["job_name"] or "", job["wasted_gpu_seconds"]
    return [
        Link(job["job_id"], "job", key=job["job_key"]),
        titles.get(job["inference"], ""),
        name[:_LONGEST_NAME] + "\N{HORIZONTAL ELLIPSIS}" * (len(name) > _LONGEST_NAME),
        link_to("user", job["user_name"]),
        minute(job["started_at"]),
        (job["state"] or "").lower().replace("_", " "),
        duration(job["elapsed_seconds"]) if job["started_at"] else NONE,
        "shared" if job["shard_count"] and not job["gpu_count"] else amount(job["gpu_count"]),
        share(job["gpu_utilization_ratio"]),
        NONE if wasted is None else f"{amount(wasted / 3600)} h",
        amount(job["cpu_count"]),
        share(job["cpu_efficiency_ratio"]),
    ]
