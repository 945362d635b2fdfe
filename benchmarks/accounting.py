"""Times joblake beside slurm2sql on one synthetic sacct dump, each from an empty start.

slurm2sql reads only from a program named sacct, so it gets one that prints the dump. The dump
has exactly the fields and the delimiter that slurm2sql asks for, and joblake reads the same file.
"""

import argparse
import json
import os
import sqlite3
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from contextlib import closing
from pathlib import Path

import slurm2sql

from benchmarks.measuring import JOBLAKE, Timing, at_least, in_all, show, show_table, timed
from joblake.demo.centre import BIRCH_CPU, BIRCH_GPU, TIMEZONE
from joblake.demo.sacct_rows import dump_lines, local_time
from joblake.demo.workload import Job, make_jobs
from joblake.lake.layout import SYNTHETIC_MARK

TARGETS = {"`joblake ingest`": 10, "`joblake ingest` and `joblake run`": 3}

_SLURM2SQL = JOBLAKE.with_name("slurm2sql")
_FEWEST_JOBS_PER_DAY = 180


def write_dump(path: Path, job_count: int) -> tuple[int, int]:
    """The rows written, and the GPU-seconds that they hold."""
    # One cluster, since slurm2sql asks for no Cluster field.
    every_job = make_jobs(seed=1, days=job_count // _FEWEST_JOBS_PER_DAY + 30)
    jobs: list[Job] = [j for j in every_job if j.partition in (BIRCH_CPU, BIRCH_GPU)][:job_count]
    fields = [name for name in (*slurm2sql.COLUMNS, *slurm2sql.COLUMNS_EXTRA) if name[0] != "_"]
    with path.open("w", encoding="utf-8") as file:
        file.writelines(dump_lines(jobs, fields, 2**31, local_time, ";|;"))
    show(
        f"{len(jobs):,} jobs, in {3 * len(jobs):,} rows of {len(fields)} fields and "
        f"{path.stat().st_size / 1e6:,.0f} MB:"
    )
    return len(jobs), sum(len(job.cards) * job.elapsed for job in jobs)


def time_slurm2sql(folder: Path, dump: Path, job_count: int) -> Timing:
    stand_in = folder / "sacct"
    stand_in.write_text('#!/bin/sh\n[ "$1" = --version ] && echo slurm 24.05.4 || cat "$DUMP"\n')
    stand_in.chmod(0o755)
    database = folder / "slurm2sql.db"
    path = f"{folder}{os.pathsep}{os.environ['PATH']}"
    # Without --update it stops at the first requeued job.
    timing = timed(
        _SLURM2SQL, "--update", "--quiet", database, "--", "-a", PATH=path, DUMP=str(dump)
    )
    with closing(sqlite3.connect(database)) as connection:
        [(row_count,)] = connection.execute("select count(*) from slurm")
    if row_count < 0.98 * 3 * job_count:
        sys.exit(f"slurm2sql stored only {row_count:,} rows, so the times do not compare")
    return timing


def time_joblake(folder: Path, dump: Path, expected: tuple[int, int]) -> dict[str, Timing]:
    joblake = (JOBLAKE, "--lake", folder / "lake")
    timed(*joblake, "init", "--timezone", TIMEZONE, "--cluster", "birch")
    (folder / "lake" / SYNTHETIC_MARK).touch()  # Its jobs reach into the future.
    ingest, run = timed(*joblake, "ingest", dump), timed(*joblake, "run")
    query = "select count(*), sum(allocated_gpu_seconds) from fct_jobs"
    [totals] = json.loads(subprocess.check_output([*joblake, "sql", query, "--format", "json"]))
    if tuple(totals.values()) != expected:
        sys.exit(f"the marts hold {totals}, expected {expected}")
    return dict(zip(TARGETS, (ingest, in_all(ingest, run)), strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=200_000)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    timings: dict[str, list[Timing]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as shared:
        dump = Path(shared, "dump.txt")
        expected = write_dump(dump, arguments.jobs)
        for _ in range(arguments.rounds):
            with tempfile.TemporaryDirectory() as folder:
                timings["slurm2sql"].append(time_slurm2sql(Path(folder), dump, expected[0]))
                for name, timing in time_joblake(Path(folder), dump, expected).items():
                    timings[name].append(timing)
    medians = {
        name: Timing(*map(statistics.median, zip(*rounds, strict=True)))
        for name, rounds in timings.items()
    }
    rows = [["slurm2sql", *medians["slurm2sql"].cells]]
    for name, target in TARGETS.items():
        ratio = medians["slurm2sql"].seconds / medians[name].seconds
        rows.append([name, *medians[name].cells, at_least(target, ratio, "{:.1f} times faster")])
    show_table(["", "Time", "Memory", "Against slurm2sql"], rows)


if __name__ == "__main__":
    main()
