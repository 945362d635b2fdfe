"""A trace of jobs, from a file or from the lake, as a workload on one pool of identical units."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from joblake.errors import JoblakeError
from joblake.simulator.engine import Capacity
from joblake.simulator.workload import Pool, Workload, loaded
from joblake_collectors.core.reading import BadRecord, Reader, ReadOptions, UnreadableFileError
from joblake_collectors.core.registry import READERS
from joblake_collectors.core.streams import Source
from joblake_collectors.core.tables import from_rows
from joblake_collectors.core.text import decode
from joblake_collectors.traces import philly, swf, trace_csv
from joblake_expectations.suites import LARGEST_BAD_SHARE

_READERS = [READERS[module.READER.name] for module in (philly, swf, trace_csv)]
_HEADER_BYTES = 32_768
_CREDIT = re.compile(
    r"^; *(?:Computer|Installation|Acknowledge|Copyright|Information):.*(?:\n;  +.*)*", re.MULTILINE
)


@dataclass(frozen=True)
class Trace:
    """`jobs` has the columns of the raw table trace_jobs, in the file's order, and has a row.

    `credit` has those of an SWF file's headers that its terms may require every copy to keep.
    """

    jobs: pa.Table
    bad_records: list[BadRecord] = field(default_factory=list)
    credit: list[str] = field(default_factory=list)

    def with_columns(self, **columns: object) -> Self:
        """A plain value is that of every row."""
        jobs = self.jobs
        for name, value in columns.items():
            kind = jobs.schema.field(name).type
            is_column = isinstance(value, pa.Array | pa.ChunkedArray | np.ndarray)
            column = value if is_column else pa.repeat(pa.scalar(value, kind), len(jobs))
            jobs = jobs.set_column(jobs.column_names.index(name), name, pc.cast(column, kind))
        return replace(self, jobs=jobs)

    def fact(self, name: str) -> Any:
        return self.jobs[name][0].as_py()

    @property
    def name(self) -> str:
        return str(self.fact("trace"))

    def capacity(self, given: int | None, option: str) -> int:
        if not (units := given or self.fact("capacity")):
            raise JoblakeError(
                f"the trace {self.name} does not say how many {self.unit} its machine had. "
                f"Give {option}."
            )
        return int(units)

    @property
    def unit(self) -> str:
        return str(self.fact("unit")).replace("gpus", "GPUs")


def read_trace(path: Path, timezone: str = "UTC", name: str | None = None) -> Trace:
    source, name = Source(path), name or str(path)
    try:
        reader = _reader(head := source.head())
        options = reader.complete_options(name, ReadOptions(timezone))
        tables, bad = [], list[BadRecord]()
        for chunk in reader.read(source, options):
            table = chunk.tables.get("trace_jobs")
            if table is None and "trace_jobs" in chunk.rows:
                table = from_rows("trace_jobs", chunk.rows["trace_jobs"])
            tables += [] if table is None else [table.drop_columns("record_text")]
            bad += chunk.bad_records
    except (UnreadableFileError, OSError) as error:
        raise JoblakeError(f"{name}: {_cause(error)}") from None
    count = sum(map(len, tables))
    if len(bad) > LARGEST_BAD_SHARE * (count + len(bad)):
        raise JoblakeError(f"{name}:{bad[0].line_number}: {bad[0].reason}. Most records are bad.")
    if not count:
        raise JoblakeError(f"{name}: the trace has no jobs. Check that it was copied whole.")
    return Trace(pa.concat_tables(tables), bad, _CREDIT.findall(decode(head[:_HEADER_BYTES])))


def _cause(error: Exception) -> str:
    if isinstance(error, OSError):
        return f"{error.strerror or error}. Check the path, and that the file was copied whole."
    return str(error)


def _reader(head: bytes) -> Reader:
    for reader in _READERS:
        if reader.recognises(head, ReadOptions()):
            return reader
    first_line = decode(head.lstrip().partition(b"\n")[0][:80])
    found = f'it begins "{first_line}"' if first_line else "it is empty"
    found = "it is a workbook or a zip archive" if head.startswith(b"PK\x03\x04") else found
    raise UnreadableFileError(
        f"this is not a trace ({found}). Give SWF, Philly's cluster_job_log, or CSV with the "
        "headings of Lumos, Alibaba or Helios."
    )


def workload_of(trace: Trace, units: int, is_stated: bool = True) -> Workload:
    """`is_stated` says that the capacity is the user's word, and not the trace's."""
    jobs, is_of_gpus = trace.jobs, trace.fact("unit") == "gpus"
    zeros, unknown = pa.array(np.zeros(len(jobs), np.int64)), pa.nulls(len(jobs), pa.string())
    added = {
        "cpus": zeros if is_of_gpus else jobs["size"],
        "gpus": jobs["size"] if is_of_gpus else zeros,
        **dict.fromkeys(("memory", "pool"), zeros),
        **dict.fromkeys(("job_key", "workflow_category", "drop_reason"), unknown),
    }
    for name, column in added.items():
        jobs = jobs.append_column(name, column)
    capacity = Capacity(gpus=units) if is_of_gpus else Capacity(cpus=units)
    return loaded(
        jobs,
        (Pool(trace.name, capacity, "configured" if is_stated else "trace"),),
        timezone=trace.fact("timezone"),
        clock_start=trace.fact("clock_start_second"),
        cpu_unit=trace.unit,
        caveats=("The trace is synthetic.",) if trace.fact("is_synthetic") else (),
    )


def fitting_workload(trace: Trace, capacity: int | None, first: int | None = None) -> Workload:
    """For the commands: one with a job to replay, and with no more than the `first` such jobs."""
    units = trace.capacity(capacity, "--capacity")
    workload = workload_of(trace, units, is_stated=capacity is not None)
    [rows] = (workload.rows_in(0) & workload.jobs.fit(workload.pools[0].capacity)).nonzero()
    if not len(rows):
        raise JoblakeError(
            f"no job of {trace.name} has a submit time, a run time and a size from 1 to {units:,}. "
            "Check the trace and --capacity."
        )
    if first and first < len(rows):
        records = workload.records.slice(0, rows[first - 1] + 1).select(trace.jobs.column_names)
        return fitting_workload(replace(trace, jobs=records), capacity)
    return workload
