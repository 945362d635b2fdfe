"""Turns the text cells of sacct records into rows of the raw tables."""

import re
from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from joblake_collectors.core.local_time import to_instants
from joblake_collectors.core.reading import BadRecord, Chunk, ReadOptions
from joblake_collectors.core.tables import SLURM_JOBS, SLURM_STEPS, with_record_text
from joblake_collectors.gpu.comments import comment_kinds, read_comments
from joblake_collectors.slurm.sacct.records import Records, check_expansions
from joblake_collectors.slurm.sacct.values import (
    Column,
    Flags,
    Numbers,
    first_known,
    flags,
    without_zeros,
)

Columns = dict[str, pa.Array | Numbers]

_MIB = 2**20
# Old releases leak the per-CPU flag, bit 31 of the MiB, into ReqMem's number.
_PER_CPU_FLAG_BYTES = 2**31 * _MIB


def typed_chunk(cells: pa.Table, bad_records: list[BadRecord], options: ReadOptions) -> Chunk:
    """The raw rows of these records, with those that hold an unreadable value set aside."""
    chunk = Chunk(bad_records=list(bad_records), record_count=len(cells) + len(bad_records))
    if not len(cells):
        return chunk
    is_step = _are_steps(cells)
    for name, schema, chosen, own_columns in (
        ("slurm_jobs", SLURM_JOBS, ~is_step, _job_columns),
        ("slurm_steps", SLURM_STEPS, is_step, _step_columns),
    ):
        if chosen.any():
            records = Records(cells, chosen)
            columns = _common_columns(records, options) | own_columns(records)
            chunk.tables[name], unreadable = records.set_aside(_table(columns, schema))
            chunk.bad_records += unreadable
            chunk.notes += records.notes
    if "slurm_jobs" in chunk.tables:
        tables, notes = read_comments(chunk.tables["slurm_jobs"], options)
        chunk.notes += notes
        chunk.tables |= tables
    return chunk


def _are_steps(cells: pa.Table) -> Flags:
    records = Records(cells, np.ones(len(cells), bool))
    ids = pc.coalesce(records.cell("JobID"), records.cell("JobIDRaw"))
    is_step = flags(pc.match_substring_regex(ids, r"\.[\w+]+ *$")).copy()
    rows = np.flatnonzero(~is_step)
    rows = rows[np.argsort(cells["record_number"].to_numpy()[rows])]
    is_repeat = flags(pc.equal(ids.take(rows[:-1]), ids.take(rows[1:])))
    if is_repeat.any():
        is_step[rows[1:][is_repeat]] = _are_lost_steps(
            records, rows[:-1][is_repeat], rows[1:][is_repeat]
        )
    return is_step


def _are_lost_steps(records: Records, jobs: NDArray[np.intp], repeats: NDArray[np.intp]) -> Flags:
    """A spreadsheet saves step 123.0 as the number 123, which would count as a second job.

    Unlike a requeue it starts while the job above it runs, and unlike a second sighting of
    that job it has no owner, or other times.
    """

    def both(field: str) -> tuple[pa.Array, pa.Array]:
        return records.cell(field).take(jobs), records.cell(field).take(repeats)

    (job_start, start), (job_end, _) = both("Start"), both("End")
    has_begun = flags(pc.less_equal(job_start, start)) & ~flags(pc.not_equal(*both("Cluster")))
    if owner_field := next(filter(records.has, ("User", "Partition")), None):
        job_owner, owner = both(owner_field)
        lacks_owner = flags(pc.and_(pc.not_equal(job_owner, ""), pc.equal(owner, "")))
        return has_begun & lacks_owner & ~flags(pc.greater(start, job_end))
    differs = flags(pc.not_equal(job_start, start))
    if records.has("Submit"):
        job_submit, submit = both("Submit")
        differs = flags(pc.and_(pc.not_equal(job_submit, submit), pc.equal(submit, start)))
    return has_begun & differs & flags(pc.less(start, job_end))


def _common_columns(records: Records, options: ReadOptions) -> Columns:
    allocated, exit_status = records["AllocTRES"], records["ExitCode"]
    elapsed = first_known(records["ElapsedRaw"].counts(), _seconds(records["Elapsed"]))
    suspended = _seconds(records["Suspended"])
    # Before Slurm 20.11. Some releases print the number that stands for "gpu".
    legacy_gpus = records["AllocGRES"].entry_totals(
        r"^(?:gpu|7696487):(?:[^:(]*:)?(?P<count>\d+)(?:\(|$)"
    )
    legacy_gpus += records["AllocGRES"].matches(r"(?:^|,)gpu(?::[A-Za-z]\w*)?(?:,|$)")
    return {
        **{name: records.cell(name) for name in ("record_number", "line_number", "record_text")},
        **_ids(records),
        **_times(records, elapsed + np.nan_to_num(suspended), options.timezone),
        "cluster": _clusters(records["Cluster"], options.cluster),
        "is_end_unknown": pa.array(records["End"].matches(r"(?i)^(?:unknown|none|0|)$")),
        "state": pc.replace_substring(records["State"].texts(), "+", ""),
        "exit_code": exit_status.extract(r"^(?P<code>\d+):").numbers(),
        "exit_signal": exit_status.extract(r":(?P<signal>\d+)").numbers(),
        "elapsed_seconds": elapsed,
        "suspended_seconds": suspended,
        "node_count": _count(records.either("NNodes", "AllocNodes"), allocated.entry("node")),
        "cpu_count": _count(records.either("NCPUS", "AllocCPUS"), allocated.entry("cpu")),
        "gpu_count": np.fmax(allocated.gres_counts("gpu"), legacy_gpus),
        "node_list": records["NodeList"].texts(),
        "cpu_milliseconds": (
            records["TotalCPU"].milliseconds()
            if records.has("TotalCPU")
            else records["UserCPU"].milliseconds() + records["SystemCPU"].milliseconds()
        ),
        # Slurm writes zero when it gathers no energy. In TRESUsageOut, energy means watts.
        "energy_joules": first_known(
            *(
                without_zeros(joules.counts())
                for joules in (
                    records["ConsumedEnergyRaw"],
                    allocated.entry("energy"),
                    records["TRESUsageInTot"].entry("energy"),
                )
            )
        ),
        "rounded_energy_joules": without_zeros(records["ConsumedEnergy"].decimal_amounts()),
        "may_be_cut": pc.fill_null(records.cell("may_be_cut", pa.bool_()), False),
        "submit_line": _text(records, "SubmitLine"),
    }


def _clusters(named: Column, given: str | None) -> pa.Array:
    def cluster(name: str | None) -> str | None:
        if name and name.endswith("+"):  # Cut by the table.
            return given if given and given.startswith(name[:-1]) else None
        return name or given

    return named.with_texts(pa.array(map(cluster, named.distinct.to_pylist()), pa.string())).texts()


def _ids(records: Records) -> Columns:
    shown, shown_step = _id_and_step(records["JobID"])
    raw, raw_step = _id_and_step(records["JobIDRaw"])
    job_ids, raw_ids = shown.texts(), raw.numbers()
    records.report(
        flags(job_ids.is_null()) & np.isnan(raw_ids),
        "the job id is missing, or the table cut it. Export again with --parsable2",
    )
    step_ids = pc.coalesce(shown_step.texts(), raw_step.texts(), "0")
    return {"job_id": job_ids, "job_id_raw": raw_ids, "step_id": step_ids}


def _id_and_step(ids: Column) -> tuple[Column, Column]:
    parts = pc.split_pattern(pc.binary_join_element_wise(ids.distinct, ".", ""), ".")
    # A range has no steps. Dots in it are where Slurm cut a long list of tasks.
    jobs = pc.if_else(
        pc.match_substring(ids.distinct, "["), ids.distinct, pc.list_element(parts, 0)
    )
    return ids.with_texts(jobs), ids.with_texts(pc.list_element(parts, 1))


def _times(records: Records, wall_seconds: Numbers, timezone: str) -> Columns:
    readings = [records.times(field) for field in ("Submit", "Eligible", "Start", "End")]
    seconds, is_local = (np.column_stack(part) for part in zip(*readings, strict=True))
    instants, doubt = to_instants(seconds, is_local, wall_seconds, timezone)
    names = ("submitted_at", "eligible_at", "started_at", "ended_at")
    return {
        "clock_doubt_seconds": pa.array(doubt),
        "has_local_times": pa.array(is_local.any(axis=1)),
        **dict(zip(names, instants.T, strict=True)),
    }


def _job_columns(records: Records) -> Columns:
    check_expansions(records)
    allocated, requested = records["AllocTRES"], records["ReqTRES"]
    memory = allocated.entry("mem")
    names = {
        "user_name": "User",
        "group_name": "Group",
        "account": "Account",
        "partition_name": "Partition",
        "qos": "QOS",
        "reservation": "Reservation",
        "wckey": "WCKey",
        "reason": "Reason",
        "node_constraints": "Constraints",
        "allocated_tres": "AllocTRES",
        "requested_tres": "ReqTRES",
    }
    return {
        **{name: records[field].texts() for name, field in names.items()},
        **_requested_memory(records),
        "job_name": _text(records, "JobName"),
        "names_its_cluster": pa.array(records["Cluster"].matches(r"[^+]$")),
        "user_id": records["UID"].counts(),
        "priority": records["Priority"].counts(),
        "time_limit_seconds": first_known(
            _seconds(records["Timelimit"]), records["TimelimitRaw"].counts() * 60
        ),
        "has_cut_allocation": pc.fill_null(records.cell("has_cut_allocation", pa.bool_()), False),
        "gpu_types": _gpu_types(allocated),
        "shard_count": allocated.gres_counts("shard"),
        # Zero asks for all of a node's memory, whose size the dump does not give.
        "memory_bytes": without_zeros(memory.sizes(_MIB)),
        "memory_resolution_bytes": memory.size_resolutions(),
        "requested_node_count": _count(records["ReqNodes"], requested.entry("node")),
        "requested_cpu_count": _count(records["ReqCPUS"], requested.entry("cpu")),
        "requested_gpu_count": requested.gres_counts("gpu"),
        "work_dir": _text(records, "WorkDir"),
        "user_comment": _text(records, "Comment"),
        "admin_comment": _text(records, "AdminComment"),
        "admin_comment_kind": comment_kinds(records.cell("AdminComment")),
    }


def _requested_memory(records: Records) -> Columns:
    """ReqTRES has the job's total. Before 21.08 ReqMem is for each node or each CPU."""
    total, stated = records["ReqTRES"].entry("mem"), records["ReqMem"]
    total_bytes, stated_bytes = without_zeros(total.sizes(_MIB)), stated.sizes(_MIB)
    has_total = ~np.isnan(total_bytes)
    is_per_cpu = stated.matches("c$") | (stated_bytes >= _PER_CPU_FLAG_BYTES)
    scopes = np.select([has_total, is_per_cpu, stated.matches("n$")], [0, 1, 2], 0)
    return {
        "requested_memory_bytes": first_known(
            total_bytes, without_zeros(stated_bytes % _PER_CPU_FLAG_BYTES)
        ),
        "requested_memory_scope": pa.array(["job", "cpu", "node"]).take(scopes),
        "requested_memory_resolution_bytes": np.where(
            has_total, total.size_resolutions(), stated.size_resolutions()
        ),
    }


def _gpu_types(allocated: Column) -> pa.Array:
    """Such as `a100=2,v100=1`."""
    types = [
        ",".join(sorted(re.findall(r"gres/gpu:([^=]*=\d{1,9})\b", tres or "")))
        for tres in allocated.distinct.to_pylist()
    ]
    return allocated.with_texts(pa.array(types, pa.string())).texts()


def _step_columns(records: Records) -> Columns:
    total, largest, mean = (records[f"TRESUsageIn{figure}"] for figure in ("Tot", "Max", "Ave"))
    return {
        "step_name": _text(records, "JobName"),
        "task_count": records["NTasks"].counts(),
        "sampled_cpu_milliseconds": total.entry("cpu").milliseconds(),
        **_memory("max_task_memory", records["MaxRSS"], largest.entry("mem")),
        **_memory("mean_task_memory", records["AveRSS"], mean.entry("mem")),
        **_memory("total_memory", total.entry("mem")),
        "disk_read_bytes": total.entry("fs/disk").sizes(),
        "disk_write_bytes": records["TRESUsageOutTot"].entry("fs/disk").sizes(),
        # Before 23.11.7 --units divided this percentage too; it then has a letter, and is null.
        "total_gpu_utilization_percent": total.entry("gres/gpuutil").numbers(),
        "mean_task_gpu_utilization_percent": mean.entry("gres/gpuutil").numbers(),
        "total_gpu_memory_bytes": total.entry("gres/gpumem").sizes(),
        "max_task_gpu_memory_bytes": largest.entry("gres/gpumem").sizes(),
    }


def _memory(name: str, *choices: Column) -> Columns:
    return {
        f"{name}_bytes": first_known(*(choice.sizes() for choice in choices)),
        f"{name}_resolution_bytes": first_known(*(c.size_resolutions() for c in choices)),
    }


def _count(*choices: Column) -> Numbers:
    return first_known(*(choice.counts() for choice in choices))


def _seconds(durations: Column) -> Numbers:
    return np.floor(durations.milliseconds() / 1000)


def _text(records: Records, field: str) -> pa.Array:
    texts = records.cell(field)
    return pc.if_else(pc.equal(texts, ""), None, texts)


def _table(columns: Mapping[str, pa.Array | Numbers], schema: pa.Schema) -> pa.Table:
    schema = with_record_text(schema)
    return pa.table([_array(columns[field.name], field.type) for field in schema], schema=schema)


def _array(values: pa.Array | Numbers, wanted: pa.DataType) -> pa.Array:
    if not isinstance(values, np.ndarray):
        return values
    values = values * 1e6 if pa.types.is_timestamp(wanted) else values
    is_known = np.abs(values) < 2**62
    if pa.types.is_floating(wanted):
        return pa.array(values, mask=~is_known)
    return pa.array(np.where(is_known, values, 0).astype(np.int64), wanted, mask=~is_known)
