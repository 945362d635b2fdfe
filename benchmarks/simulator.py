"""Times the warm simulator on the KTH-SP2 trace, which is not part of the project.

`peers` runs it beside a brute-force reference and AccaSim. `scale` repeats the trace to a million
synthetic jobs, and overloads it.
"""

import argparse
import runpy
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np

from benchmarks.measuring import at_least, show, show_table
from joblake.simulator.engine import Capacity, Jobs, Scheduler, simulate
from joblake.simulator.policies import POLICIES
from joblake.simulator.replay import Replay, replay
from joblake.simulator.traces import read_trace, workload_of

TARGETS = {"reference": 25, "AccaSim": 200}

_UNITS = 100
_OVERLOAD = 10
_UV = Path(sys.executable).with_name("uv")

Result = TypeVar("Result")


def fastest(work: Callable[[], Result], rounds: int) -> tuple[float, Result]:
    times = []
    for _ in range(rounds):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


def beside_reference(trace: Path, reference: Path, rounds: int) -> None:
    oracle, workload = runpy.run_path(str(reference)), workload_of(read_trace(trace), _UNITS)
    jobs, rows = oracle["load"](str(trace), _UNITS), []
    for policy in POLICIES:
        ours, run = fastest(partial(replay, workload, Scheduler(policy, "easy")), rounds)
        # The reference has no fair share, so that is set beside its FCFS.
        score = oracle["SCORE"].get(policy, oracle["SCORE"]["fcfs"])
        theirs, starts = fastest(partial(oracle["simulate"], jobs, _UNITS, score, True), rounds)
        if policy in oracle["SCORE"] and run.start.tolist() != [starts[job] for job in jobs]:
            sys.exit(f"{policy}: the start times are not the reference's")
        times = [f"{ours * 1000:.1f} ms", f"{len(jobs) / ours:,.0f}", f"{theirs:.2f} s"]
        rows.append(
            [f"`{policy}`", *times, at_least(TARGETS["reference"], theirs / ours, "{:.0f}")]
        )
    show_table(["With EASY", "Time", "Jobs a second", "Reference", "Times faster"], rows)


def beside_accasim(trace: Path, rounds: int) -> None:
    """AccaSim reads the cleaned trace as it goes. It is installed in a folder of its own."""

    def read_and_replay() -> Replay:
        return replay(workload_of(read_trace(trace), _UNITS), Scheduler("fcfs", "easy"))

    with_reading, run = fastest(read_and_replay, rounds)
    alone, _ = fastest(partial(replay, run.workload, run.scheduler), rounds)
    with tempfile.TemporaryDirectory() as folder:
        cleaned, python = Path(folder, "trace.swf"), Path(folder, "bin", "python")
        subprocess.run([_UV, "venv", "-q", "--python", sys.executable, folder], check=True)
        subprocess.run([_UV, "pip", "install", "-q", "-p", python, "accasim==1.1.3"], check=True)
        cleaned.write_text(_plain_swf(run.workload.jobs))
        driver = Path(__file__).with_name("accasim_easy.py")
        output = subprocess.check_output([python, "-P", driver, cleaned, str(_UNITS)], text=True)
    theirs, count = map(float, output.split()[-2:])
    if count != len(run.start):
        sys.exit(f"AccaSim started {count:,.0f} of {len(run.start):,} jobs")
    show(
        f"AccaSim takes {theirs:.1f} s for FCFS with EASY. The replay is "
        f"{at_least(TARGETS['AccaSim'], theirs / alone, '{:.0f} times faster')}, or "
        f"{theirs / with_reading:.0f} times with reading the compressed file."
    )


def _plain_swf(jobs: Jobs) -> str:
    rows = enumerate(zip(jobs.submit, jobs.run, jobs.cpus, jobs.estimate, strict=True), 1)
    return "".join(
        f"{number} {submit} 0 {run} {size} -1 0 {size} {estimate} 0 1 1 1 1 1 1 -1 -1\n"
        for number, (submit, run, size, estimate) in rows
    )


def repeated(jobs: Jobs, count: int, speed: int = 1) -> Jobs:
    """The trace end to end, with its arrivals `speed` times as fast."""
    rounds, rows = np.divmod(np.arange(count), len(jobs))
    submit = jobs.submit[rows] + rounds * (jobs.submit[-1] + 1)
    return replace(jobs.take(rows), submit=submit // speed)


def at_scale(trace: Path, rounds: int) -> None:
    jobs, capacity = workload_of(read_trace(trace), _UNITS).jobs, Capacity(cpus=_UNITS)
    million = repeated(jobs, 10**6)
    overloaded = [repeated(jobs, count, _OVERLOAD) for count in (60_000, 600_000)]
    simulate(jobs, capacity, Scheduler("fcfs", "easy"))
    rows = []
    for policy in POLICIES:
        run = partial(simulate, capacity=capacity, scheduler=Scheduler(policy, "easy"))
        cells, times = [f"`{policy}`", f"{fastest(partial(run, million), rounds)[0]:.2f} s"], []
        for own in overloaded:
            seconds, schedule = fastest(partial(run, own), 1)
            cells += [f"{seconds:.2f} s", f"{schedule.most_waiting_count:,}"]
            times.append(seconds)
        rows.append([*cells, f"{times[1] / times[0]:.1f}"])
    overloads = ["60,000 overloaded", "Queued", "Ten times as many", "Queued", "Growth"]
    show_table(["With EASY", "A million", *overloads], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["peers", "scale"])
    parser.add_argument("--trace", type=Path, default=Path("../shared/traces/kth-sp2.swf.gz"))
    parser.add_argument("--reference", type=Path, default=Path("../shared/traces/oracle.py"))
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    if not given.trace.exists():
        sys.exit(
            f"{given.trace} is missing. Give --trace the Parallel Workloads Archive's KTH-SP2."
        )
    if given.part == "scale":
        at_scale(given.trace, given.rounds)
        return
    if given.reference.exists():
        beside_reference(given.trace, given.reference, given.rounds)
    else:
        show("The brute-force reference is missing, so only AccaSim is compared.")
    beside_accasim(given.trace, given.rounds)


if __name__ == "__main__":
    main()
