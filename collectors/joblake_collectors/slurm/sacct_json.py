"""`sacct --json` and slurmrestd's accounting replies, from Slurm 21.08 to 25.11.

Each job is rewritten as the cells that `sacct -P` would print, so both share one typing.
Shapes are recognised value by value, because a release can be asked for an older schema.
"""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import Any

import pyarrow as pa

from joblake_collectors.core import limits
from joblake_collectors.core.format_hints import CONTROLLER_JOBS, JSON_THAT_IS_READ
from joblake_collectors.core.json_stream import BrokenJsonError, JsonStream
from joblake_collectors.core.reading import (
    BadRecord,
    Chunk,
    Reader,
    ReadOptions,
    UnreadableFileError,
)
from joblake_collectors.core.streams import Source
from joblake_collectors.slurm.sacct.conversion import typed_chunk
from joblake_collectors.slurm.sacct.fields import READ_FIELDS

Cells = dict[str, Any]

_CHUNK_ROWS = 50_000
_DOCUMENT = re.compile(rb'(?:\s*sacct: [^\n]*\n)*\s*\{\s*"(?:meta|jobs|errors|warnings)"\s*:')
_NOT_SET = 0xFFFFFFFE  # Slurm's NO_VAL; INFINITE is one more.
_SCHEMA = pa.schema(
    {"record_number": pa.int64(), "line_number": pa.int64(), "record_text": pa.string()}
    | dict.fromkeys(READ_FIELDS, pa.string())
)
_JOB_TEXTS = {
    "Cluster": ("cluster",),
    "JobName": ("name",),
    "Group": ("group",),
    "Account": ("account",),
    "Partition": ("partition",),
    "QOS": ("qos",),
    "Reservation": ("reservation", "name"),
    "WCKey": ("wckey", "wckey"),
    "Reason": ("state", "reason"),
    "NodeList": ("nodes",),
    "Constraints": ("constraints",),
    "WorkDir": ("working_directory",),
    "SubmitLine": ("submit_line",),
    "Comment": ("comment", "job"),
}


def recognises(head: bytes, options: ReadOptions) -> bool:
    return bool(_DOCUMENT.match(head) or (head.lstrip()[:1] in b"[{" and b'"submission"' in head))


def read(source: Source, options: ReadOptions) -> Iterator[Chunk]:
    rows: list[Cells] = []
    bad_records: list[BadRecord] = []
    notes: list[str] = []
    record_number = 0
    for line_number, job, text in _jobs(source, bad_records, notes):
        if not record_number and isinstance(job, dict) and "job_state" in job:
            raise UnreadableFileError(CONTROLLER_JOBS)
        try:
            job_rows = _job_rows(job)
        except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
            reason = f"not a job as sacct --json writes it ({_fault(error)})"
            bad_records.append(BadRecord(line_number, reason, text))
            continue
        for cells in job_rows:
            record_number += 1
            cells |= {"record_number": record_number, "line_number": line_number}
            rows.append(cells)
        if len(rows) >= _CHUNK_ROWS:
            yield typed_chunk(pa.Table.from_pylist(rows, _SCHEMA), [], options)
            rows = []
    yield typed_chunk(pa.Table.from_pylist(rows, _SCHEMA), bad_records, options)
    if notes and not record_number:
        raise UnreadableFileError(notes[0])
    yield Chunk(notes=notes)


def _fault(error: Exception) -> str:
    if isinstance(error, KeyError):
        return f'it has no "{error.args[0]}"'
    return str(error) if isinstance(error, ValueError) else "a value is of another type or size"


def _jobs(
    source: Source, bad_records: list[BadRecord], notes: list[str]
) -> Iterator[tuple[int, Any, str]]:
    """The jobs of every document in the file, or those that `jq .jobs` took out of one."""
    stream, is_document = JsonStream(source), _DOCUMENT.match(source.head())
    try:
        while first := stream.peek():
            line_number = stream.line_number
            if first == "[":
                yield from stream.items()
            elif first != "{":
                bad_records.append(
                    BadRecord(line_number, "text outside the JSON", stream.skip_line())
                )
            elif not is_document:
                yield line_number, *stream.value()
            else:
                yield from _document_jobs(stream, notes)
    except BrokenJsonError as error:
        raise UnreadableFileError(f"{error}. If the file was cut short, export it again.") from None


def _document_jobs(stream: JsonStream, notes: list[str]) -> Iterator[tuple[int, Any, str]]:
    keys = []
    for key in stream.members():
        keys.append(key)
        if key == "jobs":
            yield from stream.items()
        elif (value := stream.value()[0]) and key == "errors":
            notes.append(f"Slurm reported an error, so jobs may be missing: {str(value)[:300]}")
    if "jobs" not in keys:
        notes.append(f'the JSON has no "jobs", only {", ".join(keys[:6])}. {JSON_THAT_IS_READ}')


def _job_rows(job: Any) -> list[Cells]:
    if "submission" not in job["time"]:
        raise KeyError("time.submission")
    cells = {field: _text(_at(job, *path)) for field, path in _JOB_TEXTS.items()}
    cells |= _run_cells(job, job["state"]["current"])
    cells |= {
        "JobID": _shown_id(job),
        "JobIDRaw": str(int(job["job_id"])),
        "User": _text(job.get("user")) or _text(_at(job, "association", "user")),
        "Submit": _digits(job["time"]["submission"]),
        "Eligible": _digits(job["time"].get("eligible")),
        "TimelimitRaw": _digits(job["time"].get("limit")),
        "Priority": _digits(job.get("priority")),
        "NNodes": _digits(job.get("allocation_nodes")),
        "ReqCPUS": _digits(_at(job, "required", "CPUs")),
        "ReqTRES": _tres(_at(job, "tres", "requested")),
        "ConsumedEnergyRaw": _joules(_energy_in(_at(job, "tres", "allocated"))),
        "AdminComment": _text(_at(job, "comment", "administrator")) or "",
    }
    rows = [cells, *(_step_cells(step, cells) for step in job.get("steps") or ())]
    for row in rows:
        row["record_text"] = "|".join(f"{key}={value}" for key, value in row.items() if value)
    return rows


def _step_cells(step: Any, job: Cells) -> Cells:
    step_id = step["step"]["id"]
    step_id = str(step_id["step_id"] if isinstance(step_id, dict) else step_id).rpartition(".")[2]
    # Despite its name, "requested" holds what the step used.
    used = _at(step, "tres", "requested") or {}
    return _run_cells(step, step["state"]) | {
        "JobID": f"{job['JobID']}.{step_id}",
        "JobIDRaw": f"{job['JobIDRaw']}.{step_id}",
        "Cluster": job["Cluster"],
        "JobName": _text(step["step"].get("name")),
        "NNodes": _digits(_at(step, "nodes", "count")),
        "NodeList": _text(_at(step, "nodes", "range")),
        "NTasks": _digits(_at(step, "tasks", "count")),
        "TRESUsageInTot": _tres(used.get("total"), is_usage=True),
        "TRESUsageInMax": _tres(used.get("max"), is_usage=True),
        "TRESUsageInAve": _tres(used.get("average"), is_usage=True),
        "TRESUsageOutTot": _tres(_at(step, "tres", "consumed", "total"), is_usage=True),
        "ConsumedEnergyRaw": _joules(
            _at(step, "statistics", "energy", "consumed"),
            _energy_in(_at(step, "tres", "allocated")),
            _energy_in(used.get("total")),
        ),
    }


def _run_cells(record: Any, state: Any) -> Cells:
    """What a job and a step both have."""
    time = record["time"]
    state = _state(state)
    total = time.get("total") or {}
    cpu_milliseconds = total.get("seconds", 0) * 1000 + total.get("microseconds", 0) // 1000
    return {
        "State": state,
        "Start": _digits(time.get("start")),
        "End": _digits(time.get("end")),
        "ElapsedRaw": _digits(time.get("elapsed")),
        "Suspended": _duration((_number(time.get("suspended")) or 0) * 1000),
        "TotalCPU": _duration(cpu_milliseconds),
        "ExitCode": _exit_code(record.get("exit_code") or {}, state),
        "AllocTRES": _tres(_at(record, "tres", "allocated")),
    }


def _state(state: Any) -> str:
    """From 23.11 a list: the base state, then flags. As in sacct's text, these flags win."""
    names = state if isinstance(state, list) else [state]
    overriding = [name for name in names if name in ("REQUEUED", "RESIZING", "REVOKED")]
    return str((overriding or names or [""])[0]).upper()


def _exit_code(status: Any, state: str) -> str | None:
    signal = status.get("signal") or {}
    signal_number = _number(signal.get("id", signal.get("signal_id"))) or 0
    code = _number(status.get("return_code")) or 0
    if state == "FAILED" and not code and not signal_number:
        return None  # 22.05 reports success for every failed job.
    return f"{code}:{signal_number}"


def _shown_id(job: Any) -> str:
    array_id, task = _number(_at(job, "array", "job_id")), _number(_at(job, "array", "task_id"))
    if array_id and (tasks := _at(job, "array", "task")):
        return f"{array_id}_[{_task_ranges(tasks)}]"
    if array_id and task is not None:
        return f"{array_id}_{task}"
    if leader := _number(_at(job, "het", "job_id")):
        return f"{leader}+{_number(_at(job, 'het', 'job_offset')) or 0}"
    return str(int(job["job_id"]))


def _task_ranges(tasks: str) -> str:
    """Unstarted tasks come as a hexadecimal mask, or in newer releases as ranges."""
    if not tasks.startswith("0x"):
        return tasks
    if len(tasks) > len("0x0") + limits.ARRAY_TASKS.most // 4:
        raise ValueError(limits.ARRAY_TASKS.passed_by("the mask of tasks"))
    ranges, position = [], 0
    for bit, run in groupby(reversed(f"{int(tasks, 16):b}")):
        length = len(list(run))
        if bit == "1":
            ranges.append(f"{position}-{position + length - 1}" if length > 1 else str(position))
        position += length
    return ",".join(ranges)


def _tres(entries: Any, is_usage: bool = False) -> str:
    texts = []
    for entry in entries or ():
        name = f"{entry['type']}/{entry['name']}" if entry.get("name") else entry["type"]
        count = entry.get("count")
        if count is None or not 0 <= count < 2**63:
            continue
        if is_usage and name == "cpu":
            texts.append(f"cpu={_duration(count)}")
        else:
            texts.append(f"{name}={int(count)}{'M' if name == 'mem' and not is_usage else ''}")
    return ",".join(sorted(texts))


def _energy_in(entries: Any) -> Any:
    return next((entry.get("count") for entry in entries or () if entry["type"] == "energy"), None)


def _joules(*readings: Any) -> str | None:
    """The first that is known. Slurm adds up its marks for unknown over a step's nodes."""
    for number in map(_number, readings):
        if number and 0 < number < 2**63 and number % _NOT_SET and number % (_NOT_SET + 1):
            return str(number)
    return None


def _duration(milliseconds: int) -> str:
    seconds, fraction = divmod(int(milliseconds), 1000)
    return f"{seconds // 3600}:{seconds // 60 % 60:02}:{seconds % 60:02}.{fraction:03}"


def _number(value: Any) -> int | None:
    """A plain number, or from 23.02 one wrapped with `set` and `infinite`."""
    if isinstance(value, dict):
        value = value["number"] if value.get("set") and not value.get("infinite") else None
    return None if value is None or value in (_NOT_SET, _NOT_SET + 1) else int(value)


def _digits(value: Any) -> str | None:
    number = _number(value)
    return None if number is None else str(number)


def _text(value: Any) -> str | None:
    return value if isinstance(value, str) else None


def _at(value: Any, *path: str) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


READER = Reader("sacct-json", recognises, read)
