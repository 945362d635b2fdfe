"""Times `joblake ingest` on a synthetic syslog of XALT runs, at a quarter of its size and whole.

Memory is bounded if the peak stays put while the file grows fourfold. Every run has an end record,
one in four a start record too, and the chunks of eight records are interleaved.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import uuid
from itertools import chain, zip_longest
from pathlib import Path

import pyarrow as pa

from benchmarks.measuring import JOBLAKE, Timing, at_most, show, show_table, timed
from joblake.demo.xalt_records import Record, chunk_lines
from joblake.lake.commits import read_commits
from joblake.lake.layout import Lake

LARGEST_GROWTH = 1.5

_FIRST_SECOND = 1_740_787_200
_RUNS_PER_JOB = 10
_INTERLEAVED = 8
_PROGRAMS = ("gmx_mpi", "vasp_std", "python3.12", "bwa", "a.out")
_ENVIRONMENT = {f"VARIABLE_{n}": f"/opt/apps/tool{n}/1.0/bin:/usr/bin" for n in range(25)}
_LIBRARIES = [[f"/opt/apps/stack/2025/lib64/libpart{n}.so.1", "0"] for n in range(25)]


def run_record(number: int, has_ended: bool) -> Record:
    job, start = number // _RUNS_PER_JOB, _FIRST_SECOND + number
    user, program = f"user{job % 1000}", _PROGRAMS[job % len(_PROGRAMS)]
    return {
        "cmdlineA": [program, f"case{job % 50}.py", "--seed", str(number)],
        "libA": [*_LIBRARIES, [f"/home/{user}/lib/libown.so", "0"]],
        "envT": _ENVIRONMENT | {"LOADEDMODULES": "gcc/13.2:openmpi/5.0"},
        "userT": {
            "syshost": "main",
            "run_uuid": str(uuid.UUID(int=number)),
            "exec_path": f"/home/{user}/bin/{program}",
            "user": user,
            "job_id": str(job + 1),
        },
        "userDT": {"start_time": start, "end_time": has_ended * (start + 0.5), "probability": 1},
    }


def write_log(path: Path, run_count: int) -> int:
    """The number of records."""
    record_count = 0
    with pa.CompressedOutputStream(str(path), "zstd") as file:
        for first in range(0, run_count, _INTERLEAVED):
            records = [
                chunk_lines(f"n{number % 500}", "main", f"run_{kind}_{number}", record)
                for number in range(first, min(first + _INTERLEAVED, run_count))
                for kind in (("fini",) if number % 4 else ("strt", "fini"))
                for record in [run_record(number, kind == "fini")]
            ]
            file.write(b"".join(chain(*zip_longest(*records, fillvalue=b""))))
            record_count += len(records)
    return record_count


def write_dump(path: Path, run_count: int) -> None:
    with path.open("w") as file:
        file.write("JobID|JobIDRaw|User|State|Submit|Start|End|AllocTRES\n")
        for job in range(-(-run_count // _RUNS_PER_JOB)):
            start = _FIRST_SECOND + job * _RUNS_PER_JOB
            times = f"{start}|{start}|{start + _RUNS_PER_JOB}"
            file.write(f"{job + 1}|{job + 1}|user{job % 1000}|COMPLETED|{times}|cpu=1,node=1\n")


def time_ingest(folder: Path, run_count: int) -> Timing:
    record_count = write_log(folder / "xalt.log.zst", run_count)
    lake = Lake.create(folder / "lake", "UTC", "main")
    timing = timed(JOBLAKE, "ingest", folder / "xalt.log.zst", "--lake", lake.root)
    stored = sum(file.row_counts["xalt_runs"] for c in read_commits(lake) for file in c.files)
    if stored != record_count:
        sys.exit(f"The lake has {stored:,} of {record_count:,} records.")
    return timing


def time_build(folder: Path, run_count: int) -> Timing:
    joblake = (JOBLAKE, "--lake", folder / "lake")
    write_dump(folder / "lake" / "inbox" / "sacct.txt", run_count)
    timing = timed(*joblake, "run")
    query = "select count(*) as runs, count(job_key) as joined from fct_application_runs"
    [found] = json.loads(subprocess.check_output([*joblake, "sql", query, "--format", "json"]))
    if found != {"runs": run_count, "joined": run_count}:
        sys.exit(f"The marts hold {found}, expected {run_count:,} of each.")
    return timing


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1_000_000)
    run_count = parser.parse_args().runs
    with tempfile.TemporaryDirectory() as quarter, tempfile.TemporaryDirectory() as whole:
        sizes = {run_count // 4: quarter, run_count: whole}
        ingests = {count: time_ingest(Path(folder), count) for count, folder in sizes.items()}
        build = time_build(Path(whole), run_count)
    rows = [
        [f"`joblake ingest`, {count:,} runs", *timing.cells, f"{count / timing.seconds:,.0f}"]
        for count, timing in ingests.items()
    ]
    name = f"`joblake run` on those and their {run_count // _RUNS_PER_JOB:,} jobs"
    show_table(["", "Time", "Memory", "Runs a second"], [*rows, [name, *build.cells]])
    smaller, larger = (timing.gigabytes for timing in ingests.values())
    growth = at_most(LARGEST_GROWTH, larger / smaller, "{:.2f} times the memory")
    show(f"Four times the runs are ingested in {growth}.")


if __name__ == "__main__":
    main()
