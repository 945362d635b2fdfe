"""Tells what a job's AdminComment holds, and hands it to the reader of that."""

import pyarrow as pa
import pyarrow.compute as pc

from joblake_collectors.core.reading import ReadOptions
from joblake_collectors.gpu.jobstats import read_jobstats
from joblake_collectors.gpu.processes import read_reports, unread_notes

_KINDS = {
    "empty": r"^\s*(?:\(null\))?$",
    "jobstats": r"(?i)^\s*JS1:",
    "epilog": r"(?i)^\s*(?:\[\s*\]\s*$|[\[{][^}]*[\"`'](?:pid|gpuutilization)[\"`'])",
    "other": "",
}


def comment_kinds(comments: pa.Array) -> pa.Array:
    """Null where the dump has no AdminComment field."""
    matches = [pc.match_substring_regex(comments, pattern) for pattern in _KINDS.values()]
    return pc.case_when(pc.make_struct(*matches, field_names=list(_KINDS)), *_KINDS)


def read_comments(jobs: pa.Table, options: ReadOptions) -> tuple[dict[str, pa.Table], list[str]]:
    """The raw rows that the comments of these slurm_jobs rows hold, and notes for the user."""
    comments = jobs.select(["record_number", "line_number"])
    comments = comments.append_column("payload", jobs["admin_comment"])
    epilogs = comments.filter(pc.equal(jobs["admin_comment_kind"], "epilog"))
    summaries = comments.filter(pc.equal(jobs["admin_comment_kind"], "jobstats"))
    tables, notes = read_jobstats(summaries) if len(summaries) else ({}, [])
    if len(epilogs):
        tables |= read_reports(epilogs, "comment", options)
        notes += unread_notes(tables)
    return tables, notes
