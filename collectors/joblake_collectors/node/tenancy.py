"""What a job's start or end says of the other jobs that are noted on its cards.

To the hooks, a job with a shard looks like one with a whole card. So a second holder is either
a neighbour, or a job whose epilog never ran.
"""

from typing import Callable, Optional, Set

from joblake_collectors.node.ledger import Holding, Ledger

# The jobs that have a step on this node, or None if that cannot be found out.
LiveJobs = Callable[[], Optional[Set[int]]]


def begin(
    ledger: Ledger, job: Holding, now: float, can_share: Callable[[], bool], live: LiveJobs
) -> None:
    job.prolog_at = now
    for other in ledger.running():
        if other.job_id == job.job_id:  # An earlier attempt.
            ledger.end(other, now)
        elif other.seats_in_common(job):
            is_alive = _is_alive(other, live)
            if not is_alive and not can_share():
                ledger.end(other, now)
            else:
                _meet(job, other, is_alive)
    ledger.holdings.append(job)


def finish(
    ledger: Ledger, job: Holding, now: float, can_share: Callable[[], bool], live: LiveJobs
) -> Holding:
    """Returns the prolog's record of the job, or `job` if there is none."""
    noted = next((each for each in ledger.running() if each.job_id == job.job_id), None)
    if noted and [s.slurm_index for s in noted.seats] == [s.slurm_index for s in job.seats]:
        job = noted
    else:
        if noted:  # Of another attempt, whose end is unknown.
            ledger.holdings.remove(noted)
        for seat in job.seats:
            seat.vacated_at = ledger.vacated_at.get(str(seat.slurm_index))
        ledger.holdings.append(job)
    for other in ledger.running():
        if other is job or not other.seats_in_common(job):
            continue
        is_alive = _is_alive(other, live)
        if job is not noted and is_alive and not can_share():
            _share(job, other)  # A late or repeated epilog, which must not spoil the next job.
        else:
            _meet(job, other, is_alive)
            # An allocation can be without a step for a while, so one job is given up to the doubt.
            other.is_dormant = not is_alive
    ledger.end(job, now)
    return job


def note_strangers(ledger: Ledger, key: str, slurm_index: int, job_ids: Set[int]) -> None:
    """Those jobs have a process on a card of the holding with that key."""
    holding = ledger.find(key)
    for seat in holding.seats if holding else []:
        seat.is_shared = seat.is_shared or seat.slurm_index == slurm_index
    for other in ledger.running():
        other.is_astray = other.is_astray or other.job_id in job_ids


def _meet(job: Holding, other: Holding, is_alive: bool) -> None:
    other.is_dormant = other.is_dormant and not is_alive
    _share(other, job)
    if not other.is_dormant:
        _share(job, other)


def _share(holding: Holding, other: Holding) -> None:
    for seat in holding.seats_in_common(other):
        seat.is_shared = True


def _is_alive(holding: Holding, live: LiveJobs) -> bool:
    jobs = live()
    return jobs is None or holding.job_id in jobs
