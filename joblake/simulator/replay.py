"""Runs the simulator on each pool of a workload."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from joblake.formatting import percent
from joblake.simulator.engine import Flags, Scheduler, Whole, simulate
from joblake.simulator.workload import DROP_REASONS, KEPT, UNKNOWN, Workload

LEFT_OUT = (
    "The model leaves out nodes and topology, kinds of GPU, limits on users and accounts, QOS and "
    "other priorities, reservations, outages, preemption and dependencies. The pools start empty, "
    "and users submit the same jobs whatever they wait."
)


@dataclass(frozen=True)
class Replay:
    """By the workload's rows. A job that was dropped has UNKNOWN."""

    workload: Workload
    scheduler: Scheduler
    dropped: Whole
    start: Whole
    prediction: Whole

    @cached_property
    def is_kept(self) -> Flags:
        return np.asarray(self.dropped == KEPT)

    @cached_property
    def wait(self) -> Whole:
        return np.where(self.is_kept, self.start - self.workload.jobs.submit, UNKNOWN)

    @property
    def predictor(self) -> str | None:
        return self.scheduler.predictor if self.scheduler.weighs("prediction") else None

    def dropped_counts(self) -> dict[str, int]:
        counts = np.bincount(self.dropped[~self.is_kept], minlength=len(DROP_REASONS)).tolist()
        return {reason: count for reason, count in zip(DROP_REASONS, counts, strict=True) if count}

    def caveats(self) -> list[str]:
        found = [*self.workload.caveats, *self._missing_load()]
        if count := np.count_nonzero(self.is_kept & ~self.workload.jobs.has_request):
            found.append(
                f"Jobs without a time limit, whose run time the scheduler knows ahead: {count:,}."
            )
        if self.scheduler.ml_policy:
            count = np.count_nonzero(self.is_kept & self.workload.jobs.is_ml)
            found.append(f"Jobs known to be ML, which follow their own policy: {count:,}.")
        if self.predictor == "perfect":
            found.append("QSSF knows every run time ahead, which no real scheduler does.")
        if self.scheduler.weighs("usage") and not self.workload.jobs.user.any():
            found.append("All jobs are of one user or of none, so fair share orders them as FCFS.")
        return [*found, LEFT_OUT]

    def _missing_load(self) -> list[str]:
        """A count of dropped jobs hides that a few long or large ones can be most of the load."""
        jobs, run = self.workload.jobs, np.maximum(self.workload.recorded("run_seconds"), 0)
        shares = [
            f"{percent(work[~self.is_kept].sum() / work.sum())} of the time on {unit}"
            for unit, held in (("GPUs", jobs.gpus), (self.workload.cpu_unit, jobs.cpus))
            if (work := held.astype(float) * run)[~self.is_kept].any()
        ]
        text = f"Dropped jobs held {' and '.join(shares)}, and nobody waits for them here."
        return [text] if shares else []


def replay(workload: Workload, scheduler: Scheduler) -> Replay:
    jobs, dropped = workload.jobs, workload.dropped.copy()
    start, prediction = np.full((2, len(jobs)), UNKNOWN)
    for number, pool in enumerate(workload.pools):
        is_member, fits = workload.rows_in(number), jobs.fit(pool.capacity)
        dropped[is_member & ~fits] = DROP_REASONS.index("larger_than_pool")
        if len(rows := np.flatnonzero(is_member & fits)):
            schedule = simulate(jobs.take(rows), pool.capacity, scheduler)
            start[rows], prediction[rows] = schedule.start, schedule.prediction
    return Replay(workload, scheduler, dropped, start, prediction)
