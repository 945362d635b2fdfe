"""Writes a trace in the Standard Workload Format."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from joblake.errors import JoblakeError
from joblake.simulator.engine import Whole
from joblake.simulator.replay import Replay
from joblake.simulator.traces import Trace
from joblake.simulator.workload import UNKNOWN, Workload, numbered, whole
from joblake_collectors.traces.swf import FIELDS
from joblake_collectors.traces.tables import TRACE_JOBS

_STATUSES = {"completed": 1, "failed": 0, "timeout": 0, "cancelled": 5}
_KINDS = ("hpc", "ml")


def as_replayed(trace: Trace, run: Replay) -> Trace:
    """The jobs that were replayed, with their simulated waits and run times."""
    workload = run.workload
    whole_trace = replace(trace, jobs=workload.records.select(TRACE_JOBS.names)).with_columns(
        wait_seconds=run.wait,
        run_seconds=workload.jobs.run,
        capacity=max(workload.pools[0].capacity),
    )
    return replace(whole_trace, jobs=whole_trace.jobs.filter(run.is_kept))


def as_trace(workload: Workload) -> Trace:
    """The ended jobs of one of the lake's pools, in GPUs if it has any."""
    records, capacity = workload.records, workload.pools[0].capacity
    records = records.filter(pc.field("drop_reason").is_null())
    if not len(records):
        raise JoblakeError(f"no job of {workload.pools[0].name} has run and ended yet.")
    empty = pa.table([pa.nulls(len(records), field.type) for field in TRACE_JOBS], TRACE_JOBS)
    return Trace(empty).with_columns(
        **{name: records[name] for name in TRACE_JOBS.names if name in records.column_names},
        size=records["gpus" if capacity.gpus else "cpus"],
        unit="gpus" if capacity.gpus else "processors",
        capacity=capacity.gpus or capacity.cpus,
        timezone=workload.timezone,
        clock_start_second=0,
    )


def swf_lines(trace: Trace, notes: Sequence[str] = ()) -> Iterator[str]:
    """In order of arrival, with users and job names as numbers."""
    jobs = trace.jobs.sort_by("submit_second")
    submit = whole(jobs["submit_second"])
    # SWF's clock starts with the log.
    is_unix = trace.fact("clock_start_second") == 0
    origin = max(int(submit[0]), 0) if is_unix else 0
    yield from ("; Version: 2.2", *trace.credit, *_header(trace, origin, notes))
    statuses = pc.index_in(jobs["outcome"], pa.array(list(_STATUSES)))
    columns = {
        "job number": _numbers(jobs["job_id"]),
        "submit time": np.where(submit == UNKNOWN, UNKNOWN, submit - origin),
        "wait time": jobs["wait_seconds"],
        "run time": jobs["run_seconds"],
        "allocated processors": jobs["size"],
        "CPU time": jobs["cpu_seconds_per_unit"],
        "requested processors": jobs["size"],
        "requested time": jobs["requested_seconds"],
        "status": pa.array(list(_STATUSES.values())).take(statuses),
        "user": _anonymous(jobs["user_name"]),
        "executable": _anonymous(jobs["job_name"]),
        "queue": pc.add(pc.index_in(jobs["kind"], pa.array(_KINDS)), 1),
    }
    texts = {name: pc.cast(column, pa.string()).fill_null("-1") for name, column in columns.items()}
    yield from pc.binary_join_element_wise(*(texts.get(n, "-1") for n in FIELDS), " ").to_pylist()


def _header(trace: Trace, origin: int, notes: Sequence[str]) -> Iterator[str]:
    start = trace.fact("clock_start_second")
    facts = {
        "MaxJobs": len(trace.jobs),
        "MaxRecords": len(trace.jobs),
        "MaxProcs": trace.fact("capacity"),
        "Unit": trace.fact("unit"),
        "UnixStartTime": None if start is None else start + origin,
        "TimeZoneString": None if start is None else trace.fact("timezone"),
        "MaxQueues": len(_KINDS),
    }
    yield from (f"; {name}: {value}" for name, value in facts.items() if value is not None)
    yield from (f"; Queue: {number} {kind}" for number, kind in enumerate(_KINDS, 1))
    labels = ["These jobs are synthetic."] if trace.fact("is_synthetic") else []
    yield from (f"; Note: {' '.join(note.split())}" for note in (*labels, *notes))


def _numbers(ids: pa.ChunkedArray) -> pa.ChunkedArray | Whole:
    """The trace's own ids if they are all numbers, which SWF's must be."""
    is_number = pc.match_substring_regex(ids, r"^\d{1,18}$").fill_null(False)
    return ids if pc.all(is_number).as_py() else np.arange(len(ids)) + 1


def _anonymous(names: pa.ChunkedArray) -> Whole:
    return np.where(whole(names.is_null()), UNKNOWN, numbered(names)[0] + 1)
