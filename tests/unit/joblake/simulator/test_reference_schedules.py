"""Real traces against schedules that other simulators made."""

import csv
import gzip
import json
from functools import cache

import pytest

from joblake.simulator.changes import with_low_cpu_jobs_cancelled
from joblake.simulator.engine import Scheduler
from joblake.simulator.metrics import Comparison
from joblake.simulator.replay import replay
from joblake.simulator.traces import fitting_workload, read_trace

FIGURES = {
    "job_count": "jobs",
    "mean_wait_seconds": "wait_mean",
    "median_wait_seconds": "wait_median",
    "max_wait_seconds": "wait_max",
    "mean_bounded_slowdown": "bsld_mean",
    "utilization_ratio": "utilisation",
}


@pytest.fixture(scope="module")
def traces(shared):
    return shared / "traces"


@pytest.fixture(scope="module")
def cases(traces):
    return list(csv.DictReader((traces / "expected" / "summary.csv").read_text().splitlines()))


def lines_of(path):
    return gzip.decompress(path.read_bytes()).decode().splitlines()


def test_every_start_time_and_figure_is_reproduced(traces, cases):
    @cache
    def workload(name, capacity, part):
        path = traces / name if (traces / name).exists() else traces / "hybrid" / name
        loaded = fitting_workload(read_trace(path), capacity, 5000 if part == "first5000" else None)
        return with_low_cpu_jobs_cancelled(loaded, 0.1, 1800) if part == "cancel" else loaded

    compared = set()
    for case in cases:
        jobs = workload(case["trace"], int(case["capacity"]), case["part"])
        run = replay(jobs, Scheduler(case["policy"], case["backfill"]))
        figures = Comparison(run).whole()
        for ours, theirs in FIGURES.items():
            digits = len(case[theirs].partition(".")[2])
            assert f"{figures[ours]:.{digits}f}" == case[theirs], (case, ours)
        if case["file"].endswith(".csv.gz"):
            ids = jobs.records["job_id"].filter(run.is_kept).to_pylist()
            starts = list(map("{},{}".format, ids, run.start[run.is_kept].tolist()))
            is_same = starts == lines_of(traces / "expected" / case["file"])[1:]
            assert is_same, case["file"]
            compared.add(case["file"])
    others = {path.name for path in (traces / "expected").glob("*.gz")} - compared
    assert others == {"sdsc-sp2-5k.cancel.flagged.csv.gz"}


def test_the_command_cancels_the_reference_jobs(traces, command, tmp_path):
    trace, expected = traces / "sdsc-sp2-5k.swf.gz", traces / "expected"
    options = "--capacity 128 --cancel-below-cpu-ratio 0.1 --schedule out.csv --format json"
    [row] = json.loads(command("simulate", trace, *options.split()).out)
    schedule = (tmp_path / "out.csv").read_text().splitlines()
    assert schedule == lines_of(expected / "sdsc-sp2-5k.cancel.fcfs.easy.csv.gz")
    assert (round(row["unchanged_mean_wait_seconds"], 2), row["longer_wait_count"]) == (
        3641.38,
        253,
    )
    assert row["dropped_by_reason"] == {"no_run_time": 355}
    before = fitting_workload(read_trace(trace), 128)
    is_cut = with_low_cpu_jobs_cancelled(before, 0.1, 1800).jobs.run < before.jobs.run
    flagged = lines_of(expected / "sdsc-sp2-5k.cancel.flagged.csv.gz")[1:]
    assert before.records["job_id"].filter(is_cut).to_pylist() == flagged


def test_table_two_is_printed_beside_the_papers(traces, cases, command):
    lines = command("traces", "compare", traces / "hybrid").out.splitlines()
    cells = next(line for line in lines if line.startswith("wfp3")).replace(",", "").split()[1:]
    medians = {
        case["trace"].split("-")[-1][0]: float(case["wait_median"])
        for case in cases
        if "to1" in case["trace"] and (case["policy"], case["backfill"]) == ("wfp3", "easy")
    }
    assert list(map(float, cells[::2])) == [medians[ratio] for ratio in "86421"]
    assert cells[1::2] == ["(1209)", "(1003)", "(768)", "(336)", "(426)"]
