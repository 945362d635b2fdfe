"""Synthetic hybrid traces: ML jobs drawn at random into a stretch of an HPC trace."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from joblake.config.scenarios import Mix, Selection
from joblake.errors import JoblakeError
from joblake.simulator.engine import Flags, Whole
from joblake.simulator.traces import Trace, workload_of
from joblake.simulator.workload import KEPT, Workload, local_times, whole
from joblake_collectors.traces.tables import TRACE_JOBS


@dataclass(frozen=True)
class _Stock:
    """The jobs of a trace that a mix may use, in order of arrival."""

    name: str
    kind: str
    workload: Workload
    rows: Whole

    def check(self, count: int) -> None:
        if count > len(self.rows):
            raise JoblakeError(
                f"the mix needs {count:,} {self.kind.upper()} jobs, and {self.name} has "
                f"{len(self.rows):,} that fit the machine and the selection. Ask for fewer jobs."
            )

    def work(self, rows: Whole) -> float:
        jobs = self.workload.jobs
        return float(((jobs.cpus + jobs.gpus)[rows].astype(float) * jobs.run[rows]).sum())

    def table(self, rows: Whole, arrivals: Whole) -> pa.Table:
        """Its users and names are marked, so that they stay apart from the other trace's."""
        table = self.workload.records.take(rows).select(TRACE_JOBS.names)
        marked = {
            name: pc.binary_join_element_wise(self.kind, table[name], "-")
            for name in ("user_name", "job_name")
        }
        return Trace(table).with_columns(kind=self.kind, submit_second=arrivals, **marked).jobs


class Mixer:
    """One unit of either trace is one unit of the machine."""

    def __init__(self, hpc: Trace, ml: Trace, units: int, mix: Mix) -> None:
        self._hpc = _stock(hpc, "hpc", units, mix.hpc_jobs)
        self._ml = _stock(ml, "ml", units, mix.ml_jobs)
        self._units, self._mix, self._unit = units, mix, hpc.fact("unit")
        self._credit = [*hpc.credit, *ml.credit]

    def trace(self, ratio: str, seed: int) -> Trace:
        hpc_part, ml_part = map(int, ratio.split(":"))
        ml_count = self._mix.job_count * ml_part // (hpc_part + ml_part)
        hpc_count = self._mix.job_count - ml_count
        self._hpc.check(hpc_count)
        self._ml.check(ml_count)
        chance = np.random.default_rng([seed, hpc_part, ml_part])
        first = chance.integers(len(self._hpc.rows) - hpc_count + 1)
        hpc_rows = self._hpc.rows[first : first + hpc_count]
        ml_rows = chance.choice(self._ml.rows, ml_count, replace=False)
        submit = self._hpc.workload.jobs.submit[hpc_rows]
        if submit[0] == submit[-1]:
            raise JoblakeError("the mix's HPC jobs all arrive at once. Ask for more jobs.")
        hpc_shares = (submit - submit[0]) / (submit[-1] - submit[0])
        shares = np.concatenate([hpc_shares, chance.random(ml_count)])
        work = self._hpc.work(hpc_rows) + self._ml.work(ml_rows)
        arrivals = (shares * work / (self._units * self._mix.load)).astype(np.int64)
        hpc = self._hpc.table(hpc_rows, arrivals[:hpc_count])
        ml = self._ml.table(ml_rows, arrivals[hpc_count:])
        return self._labelled(pa.concat_tables([hpc, ml]).sort_by("submit_second"))

    def _labelled(self, table: pa.Table) -> Trace:
        return Trace(table, credit=self._credit).with_columns(
            job_id=np.arange(len(table)) + 1,
            trace=f"{self._hpc.name}+{self._ml.name}",
            unit=self._unit,
            capacity=self._units,
            is_synthetic=True,
            clock_start_second=None,
            wait_seconds=None,
        )


def _stock(trace: Trace, kind: str, units: int, selection: Selection) -> _Stock:
    workload = workload_of(trace, units)
    is_usable = (workload.dropped == KEPT) & workload.jobs.fit(workload.pools[0].capacity)
    is_chosen = _has_properties(workload, selection) & _is_in_time(workload, selection)
    return _Stock(trace.name, kind, workload, np.flatnonzero(is_usable & is_chosen))


def _has_properties(workload: Workload, selection: Selection) -> Flags:
    jobs, is_chosen = workload.jobs, np.ones(len(workload.jobs), bool)
    properties = {
        "size": jobs.cpus + jobs.gpus,
        "run_seconds": workload.recorded("run_seconds"),
        "request_ratio": np.where(jobs.has_request, jobs.run / jobs.estimate, np.nan),
    }
    for name, values in properties.items():
        if (least := getattr(selection, f"min_{name}")) is not None:
            is_chosen &= values >= least
        if (most := getattr(selection, f"max_{name}")) is not None:
            is_chosen &= values <= most
    if selection.outcomes:
        is_chosen &= whole(pc.is_in(workload.records["outcome"], pa.array(selection.outcomes))) == 1
    return is_chosen


def _is_in_time(workload: Workload, selection: Selection) -> Flags:
    since, until, hours = selection.since, selection.until, selection.hours
    if not (since or until or hours):
        return np.ones(len(workload.jobs), bool)
    if workload.clock_start is None:
        raise JoblakeError(
            f"{workload.pools[0].name} does not say when it began, so its jobs cannot be selected "
            "by since, until or hours."
        )
    places, times = local_times(workload.jobs.submit + workload.clock_start, workload.timezone)
    is_chosen = [
        (since or time.date()) <= time.date() <= (until or time.date())
        and time.hour in (hours or [time.hour])
        for time in times
    ]
    return np.array(is_chosen)[places]
