"""Reads NVML per-process records, whether they came from AdminComment or from a file."""

import pyarrow as pa
import pyarrow.compute as pc

from joblake_collectors.core import engine
from joblake_collectors.core.reading import ReadOptions
from joblake_collectors.core.tables import conform
from joblake_collectors.gpu.tables import GPU_PROCESSES, GPU_REPORTS

# MariaDB keeps 65,535 bytes of a TEXT value, or up to three fewer to end on a whole character.
_SHORTEST_CUT_COMMENT_BYTES = 65_532

_REPORT_FACTS = {
    "cluster": "varchar",
    "job_id": "varchar",
    "job_started_at": "timestamptz",
    "node": "varchar",
    "card_count": "bigint",
}


def unread_notes(tables: dict[str, pa.Table]) -> list[str]:
    begun = pc.sum(tables["gpu_reports"]["process_count"], min_count=0).as_py()
    if unread := begun - len(tables["gpu_processes"]):
        return [f"GPU process records that cannot be read, so use is a lower bound: {unread:,}"]
    return []


def read_reports(payloads: pa.Table, origin: str, options: ReadOptions) -> dict[str, pa.Table]:
    """One report per row of `payloads`, and the processes in its `payload` text.

    A report counts the records that it began, so that one which cannot be read, or which
    the gate removes, shows later as a gap instead of as idleness.
    """
    facts = [
        name if name in payloads.column_names else f"null::{type_name} as {name}"
        for name, type_name in _REPORT_FACTS.items()
    ]
    reports = engine.query(
        rf"""
        select
            record_number, line_number, payload as record_text, {", ".join(facts)},
            $origin as origin,
            $gpu_model::varchar as gpu_model,
            len(regexp_extract_all(payload, '\{{[^{{}}]*\}}')) as process_count,
            regexp_matches(payload, '\{{[^}}]*$|,\s*$|^\s*\[[^\]]*$') or (
                $origin = 'comment' and strlen(payload) between $shortest_cut and 65535
            ) as is_truncated
        from payloads
        """,
        {
            "origin": origin,
            "gpu_model": options.gpu_model,
            "shortest_cut": _SHORTEST_CUT_COMMENT_BYTES,
        },
        payloads=payloads,
    )
    processes = engine.query(engine.sql_file("gpu/processes.sql"), payloads=payloads)
    return {
        "gpu_reports": conform(reports, GPU_REPORTS),
        "gpu_processes": conform(processes, GPU_PROCESSES),
    }
