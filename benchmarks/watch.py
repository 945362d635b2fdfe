"""Times a pass of the watch over 5,000 synthetic running jobs: `python -m benchmarks.watch`.

Each has one GPU, sampled every ten seconds for four hours. The pass collects the last 15 minutes,
and warns every 20th job by real SMTP. Scripts stand in for Slurm, whose own time is not included.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import duckdb

from benchmarks.measuring import JOBLAKE, at_most, show, timed
from joblake.lake.action_log import WATCH, ActionLog
from joblake.lake.layout import CONFIG_NAME, Lake

_RUN_SECONDS, _NEW_SECONDS, _IDLE_EVERY = 4 * 3600, 900, 20
_SMTP_PORT = 28_025
_SCRIPTS = {
    "sacctmgr": 'case "$*" in *cluster*) echo main;; esac',
    "sacct": 'case "$*" in *helpformat*) echo JobID;; *) cat sacct.txt;; esac',
    "scontrol": 'for last; do :; done; cat "$last.txt"',
}


def write_samples(path: Path, job_count: int, start: int, end: int) -> None:
    duckdb.execute(f"""
        copy (
            select
                times.range as "#Time", 'n' || job.range // 4 as ProducerName,
                job.range % 4 as gpu_id,
                if(job.range % {_IDLE_EVERY} = 0, 0, 1 + hash(times.range, job.range) % 100)
                    as gpu_utilization,
                gpu_utilization / 100 as gr_engine_active, gpu_utilization / 125 as sm_active,
                55 + 3 * gpu_utilization as power_usage, 300 * gpu_utilization as fb_used
            from range({start}, {end}, 10) as times, range({job_count}) as job
        ) to '{path}'
    """)


def write_slurm(folder: Path, job_count: int, start: int, now: int) -> None:
    elapsed = time.strftime("%H:%M:%S", time.gmtime(now - start))
    jobs = range(job_count)
    answers = {
        "sacct": "JobID|JobIDRaw|User|UID|State|Submit|Start|End|Elapsed|NodeList|AllocTRES\n"
        + "".join(
            f"{n + 1}|{n + 1}|user{n % 499}|{1000 + n % 499}|RUNNING|{start}|{start}|Unknown|"
            f"{elapsed}|n{n // 4}|cpu=16,gres/gpu=1,node=1\n"
            for n in jobs
        ),
        "jobs": "".join(
            f"JobId={n + 1} JobName=x\n UserId=a(1) GroupId=g(1) JobState=RUNNING "
            f"StartTime={start}\n  Nodes=n{n // 4} CPU_IDs={n % 4 * 16}-{n % 4 * 16 + 15} Mem=1 "
            f"GRES=gpu:1(IDX:{n % 4})\n MinCPUsNode=1\n\n"
            for n in jobs
        ),
        "nodes": "".join(
            f"NodeName=n{n // 4} Arch=x CPUTot=64 Gres=gpu:4 RealMemory=1\n" for n in jobs[::4]
        ),
    }
    for name, text in answers.items():
        (folder / f"{name}.txt").write_text(text)
    for name, script in _SCRIPTS.items():
        (folder / name).write_text(f"#!/bin/sh\ncd {folder}\n{script}\n")
        (folder / name).chmod(0o755)


def make_lake(folder: Path, job_count: int) -> Lake:
    lake = Lake.create(folder / "lake", "UTC", "main")
    timed(JOBLAKE, "run", "--lake", lake.root)
    with (lake.root / CONFIG_NAME).open("a") as config:
        config.write(
            f'[[slurm]]\ncluster = "main"\nbin_dir = "{folder}"\n[watch]\nwarn = true\n'
            '[notifications]\ndomain = "example.edu"\n'
            f'smtp = {{ host = "127.0.0.1", port = {_SMTP_PORT}, sender = "hpc@example.edu" }}\n'
        )
    now = int(time.time())
    write_samples(folder / "old.csv", job_count, now - _RUN_SECONDS, now - _NEW_SECONDS)
    timed(JOBLAKE, "ingest", folder / "old.csv", "--lake", lake.root)
    write_samples(lake.inbox / "new.csv", job_count, now - _NEW_SECONDS, now)
    # A file that was written to just now is left for the next pass.
    os.utime(lake.inbox / "new.csv", (now - 60, now - 60))
    write_slurm(folder, job_count, now - _RUN_SECONDS, int(time.time()))
    return lake


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=5000)
    job_count = parser.parse_args().jobs
    sink = ["-m", "aiosmtpd", "-n", "-l", f"127.0.0.1:{_SMTP_PORT}", "-c", "aiosmtpd.handlers.Sink"]
    with tempfile.TemporaryDirectory() as folder, subprocess.Popen([sys.executable, *sink]) as smtp:
        try:
            lake = make_lake(Path(folder), job_count)
            timing = timed(JOBLAKE, "watch", "--lake", lake.root)
        finally:
            smtp.terminate()
        log = ActionLog(lake.root, WATCH).entries()
        warned = sorted(int(entry["job_id"]) for entry in log if entry["event"] == "warned")
    if warned != list(range(1, job_count + 1, _IDLE_EVERY)):
        sys.exit(f"it warned {len(warned):,} jobs, which are not the idle ones")
    show(
        f"A pass over {job_count:,} running jobs, which warns {len(warned):,}, takes "
        f"{at_most(60, timing.seconds, '{:.1f} s')} and {timing.gigabytes:.2f} GB."
    )


if __name__ == "__main__":
    main()
