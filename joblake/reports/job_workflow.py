"""The part of a job's report on the kind of work that it did, and on the evidence for that."""

import duckdb

from joblake.formatting import UNKNOWN, duration, percent
from joblake.lake.query import Row, fetch
from joblake.reports.blocks import Block, Table

_EVIDENCE = {
    "override": "overrides.csv, {}",
    "executable": "XALT saw the executable {}",
    "script": "XALT saw the script {}",
    "package": "XALT saw the package {}",
    "library": "XALT saw the library {}",
    "container": 'XALT saw a container with "{}" in its name',
    "module": "XALT saw the module {}",
    "other_runs": "XALT saw {} in this user's finished runs of the same script",
    "step_name": 'a step has "{}" in its name',
    "submit_line": 'a submit line has "{}"',
    "job_name": 'the job has "{}" in its name',
    "project_description": 'only its project\'s description, which says "{}"',
}
_INSTALLED = {"system": "installed by staff", "user": "installed by a user"}

_APPLICATIONS = """
    with runs as (
        select
            application,
            sum(gpu_utilization_ratio * run_seconds)
            / sum(run_seconds) filter (gpu_utilization_ratio is not null) as utilization,
            bool_or(ended_at is null) as has_open_run,
            bool_or(gpu_utilization_ratio is null) as has_unmeasured_run,
            min(unmeasured_reason) as unmeasured_reason
        from fct_application_runs where job_key = $key group by application
    )
    select * from fct_job_applications left join runs using (application)
    where job_key = $key order by not is_main, run_seconds desc nulls last, application
"""


def facts(marts: duckdb.DuckDBPyConnection, job_key: str) -> list[tuple[str, str]]:
    [workflow] = fetch(marts, "select * from fct_job_workflows where job_key = $key", key=job_key)
    return [
        ("Workflow", _verdict(workflow)),
        ("Known from", _evidence(workflow)),
        ("Software", _software(workflow)),
    ]


def application_blocks(marts: duckdb.DuckDBPyConnection, job_key: str) -> list[Block]:
    applications = fetch(marts, _APPLICATIONS, key=job_key)
    if len(applications) < 2 and not any(found["recorded_run_count"] for found in applications):
        return []
    headings = ("Application", "Category", "Runs", "Run time", "GPU utilization")
    rows = [_application(found) for found in applications]
    width = len(headings) - (not any(row[-1] for row in rows))
    return [Table(headings[:width], [row[:width] for row in rows], width - 2)]


def _category(row: Row) -> str:
    name = str(row["workflow_category"])
    return "AI" if name == "ai" else name.replace("_", " ")


def _verdict(workflow: Row) -> str:
    verdict = _category(workflow)
    if workflow["is_ai"] is not None and workflow["workflow_category"] != "ai":
        verdict += ", AI" if workflow["is_ai"] else ", not AI"
    return verdict + (f" ({workflow['application']})" if workflow["application"] else "")


def _evidence(workflow: Row) -> str:
    if workflow["evidence"] is None:
        return ""
    evidence = _EVIDENCE[workflow["evidence"]].format(workflow["evidence_detail"])
    return f"{evidence}; {workflow['confidence']} confidence"


def _software(workflow: Row) -> str:
    parts = ["Python"] if workflow["is_python"] else []
    if workflow["install_type"]:
        place = workflow["install_path"] or "overrides.csv"
        parts.append(f"{_INSTALLED[workflow['install_type']]} ({place})")
    return ", ".join(parts)


def _application(found: Row) -> list[str]:
    runs = time = ""
    if count := found["recorded_run_count"]:
        runs = f"{count:,}" if count == found["run_count"] else f"about {found['run_count']:,.0f}"
        time = duration(found["run_seconds"])
        if found["has_open_run"] and time != UNKNOWN:
            time = f"at least {time}"
    if found["utilization"] is None:
        use = (found["unmeasured_reason"] or "").replace("_", " ")
        use = use and f"unmeasured: {use}"
    else:
        use = percent(found["utilization"])
        use += " in the measured runs" if found["has_unmeasured_run"] else ""
    return [found["application"], _category(found), runs, time, use]
