"""Puts each job's measured GPU use into its AdminComment, for those who have only sacct.

sacctmgr turns quotes into backticks, lowers the case on some releases, cuts at 65,535 bytes and
cannot append. So the comment is lower-case text without quotes, written once, from here, when
every node has reported.
"""

import json
import logging
import re
import time
from collections import Counter
from collections.abc import Iterator, Sequence

from joblake.config.slurm import SlurmSource
from joblake.lake import durable
from joblake.lake.layout import Lake
from joblake.lake.query import Row, fetch, open_marts
from joblake.pulls.slurm import connect
from joblake.pulls.windows import Clock
from joblake_collectors.core.failures import SourceError
from joblake_collectors.slurm.live import Slurm

PREFIX = "joblake:1"

_LONGEST_COMMENT_BYTES = 65_000
_DAY = 86_400
_OLDEST_SECONDS = 7 * _DAY
# After this a node that has not reported is not waited for.
_PATIENCE_SECONDS = _DAY
# Few, so that little time passes between looking at a comment and writing it.
_JOBS_AT_ONCE = 20
_SECONDS_EACH_RUN = 600
_DONE_NAME = "written-back.json"

_CANDIDATES = """
    select
        jobs.job_key, jobs.job_id, jobs.gpu_count,
        epoch(jobs.submitted_at)::bigint as submit, gpus.* exclude (job_key),
        list(cards order by cards.node_name, cards.slurm_index) as cards
    from fct_jobs as jobs
    inner join fct_job_gpu_utilization as gpus using (job_key)
    inner join fct_job_cards as cards using (job_key)
    where jobs.cluster = $cluster and gpus.utilization_source = 'process_records'
        and $now - epoch(jobs.ended_at) between $youngest and $oldest
        and (gpus.coverage_ratio = 1 or $now - epoch(jobs.ended_at) > $patience)
    group by all
    order by submit, jobs.job_key
"""

log = logging.getLogger("joblake.pull")


def comment_for(job: Row) -> str:
    """The job's figures, then each card's for as far as they fit."""
    figures = {
        "gpus": job["gpu_count"],
        "util": _percent(job["gpu_utilization_ratio"]),
        "coverage": _percent(job["coverage_ratio"]),
        "lower_bound": "yes" if job["is_lower_bound"] else "no",
        "processes": job["process_count"],
        "max_mem_mib": _mebibytes(job["max_gpu_memory_bytes"]),
    }
    comment = ",".join([PREFIX, *(f"{name}={value}" for name, value in figures.items())])
    for count, card in enumerate(job["cards"]):
        node = re.sub(r"[^a-z0-9_.-]", "_", card["node_name"].lower())
        use = (_percent(card["gpu_utilization_ratio"]), _mebibytes(card["max_memory_bytes"]))
        entry = f",{node}/{card['slurm_index']}={':'.join(use)}"
        if len(comment) + len(entry) > _LONGEST_COMMENT_BYTES:
            return f"{comment},more_cards={len(job['cards']) - count}"
        comment += entry
    return comment


def write_back(lake: Lake, source: SlurmSource, clock: Clock = time.time) -> Counter[str]:
    """How many jobs met each fate. A failure keeps what was done, and raises SourceError."""
    started_at, fates = clock(), Counter[str]()
    with lake.pull_lock.held():
        # Slurm's comments are the real record. This one only saves asking for them again.
        done = {key: at for key, at in _done(lake).items() if at > started_at - _OLDEST_SECONDS}
        jobs = [job for job in _candidates(lake, source, started_at) if job["job_key"] not in done]
        slurm = connect(lake, source)
        try:
            for first in range(0, len(jobs), _JOBS_AT_ONCE):
                if clock() - started_at > _SECONDS_EACH_RUN:
                    fates["left for the next run"] = len(jobs) - first
                    break
                log.info("Writing AdminComment %d of %d", first + 1, len(jobs))
                for job, fate in _write(slurm, jobs[first : first + _JOBS_AT_ONCE]):
                    done[job["job_key"]] = started_at
                    fates[fate] += 1
        finally:
            durable.write_text(lake.work / _DONE_NAME, json.dumps(done))
    return fates


def _candidates(lake: Lake, source: SlurmSource, now: float) -> list[Row]:
    # Other tools write their comment as the job ends, and are given time to.
    youngest = source.write_back_after_minutes * 60
    ages = {"youngest": youngest, "oldest": _OLDEST_SECONDS, "patience": _PATIENCE_SECONDS}
    with open_marts(lake) as marts:
        return fetch(marts, _CANDIDATES, cluster=source.cluster, now=now, **ages)


def _write(slurm: Slurm, jobs: Sequence[Row]) -> Iterator[tuple[Row, str]]:
    reached = slurm.records_reached({job["job_id"] for job in jobs})
    for job in jobs:
        records = reached.get(job["job_id"], [])
        submit, has_comment = max(records, default=(None, False))
        # sacctmgr reaches only the last record of an id, which may be a later attempt's.
        if submit is None or submit != job["submit"]:
            yield job, "not the last attempt"
        elif has_comment:
            yield job, "had a comment"
        elif len(records) > 1:
            yield job, "shares its id"
        else:
            try:
                slurm.set_comment(job["job_id"], comment_for(job))
            except SourceError as error:
                raise SourceError(f"job {job['job_id']}: {error}") from None
            yield job, "written"


def _done(lake: Lake) -> dict[str, float]:
    try:
        return dict(json.loads((lake.work / _DONE_NAME).read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        return {}


def _percent(ratio: float | None) -> str:
    return "na" if ratio is None else f"{ratio * 100:.1f}%"


def _mebibytes(byte_count: int | None) -> str:
    return "na" if byte_count is None else str(round(byte_count / 2**20))
