"""Times synthetic GPU samples from CSV to published marts, and the adding of a day to a lake.

Run it from the checkout as `python -m benchmarks.telemetry day` or `... growth`.
`... network` does the same as `day` for Slingshot counters, a NIC for each GPU.
"""

import argparse
import json
import random
import shutil
import statistics
import sys
import tempfile
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from benchmarks.measuring import JOBLAKE, Timing, at_most, in_all, show, show_table, timed
from benchmarks.synthetic_fabric import topology, write_slingshot_day
from benchmarks.synthetic_telemetry import GPUS_PER_NODE, node_name, write_dcgm_day
from joblake.lake.layout import CONFIG_NAME, Lake
from joblake.lake.query import open_marts

FIRST_SECOND = int(datetime(2025, 3, 1, tzinfo=UTC).timestamp())
DAY = 86_400

_COPY = """import duckdb, sys
duckdb.execute(f"copy (from '{sys.argv[1]}') to '{sys.argv[2]}' (compression zstd)")"""


class Job(NamedTuple):
    """One card of a shared node, or with `card` None, whole nodes."""

    job_id: int
    start: int
    end: int
    nodes: list[str]
    card: int | None


def make_jobs(gpu_count: int, days: int) -> list[Job]:
    """Half the nodes run two-node jobs of four hours on average, and half one-card jobs of two."""
    chance, jobs = random.Random(1), list[Job]()
    names = [node_name(number + 1) for number in range(gpu_count // GPUS_PER_NODE)]
    half = len(names) // 4 * 2
    lanes: list[tuple[list[str], int | None]] = [
        (names[n : n + 2], None) for n in range(0, half, 2)
    ]
    lanes += [([name], card) for name in names[half:] for card in range(GPUS_PER_NODE)]
    for nodes, card in lanes:
        start = FIRST_SECOND
        while start < FIRST_SECOND + days * DAY:
            end = start + 120 + int(chance.expovariate(1 / (14_400 if card is None else 7200)))
            jobs.append(Job(len(jobs) + 1, start, end, nodes, card))
            start = end + chance.randrange(60)
    return jobs


def job_lines(jobs: list[Job], start: int, end: int) -> Iterator[str]:
    yield "JobID|User|State|Submit|Start|End|Elapsed|NodeList|AllocTRES\n"
    for job in (job for job in jobs if job.start < end and job.end >= start):
        state, seconds = "COMPLETED" if job.end < end else "RUNNING", min(job.end, end) - job.start
        times = f"{job.start}|{job.start}|{job.end if job.end < end else 'Unknown'}"
        elapsed = f"{seconds // 3600}:{seconds // 60 % 60:02}:{seconds % 60:02}"
        gpus = GPUS_PER_NODE * len(job.nodes) if job.card is None else 1
        tres = f"cpu={gpus * 16},gres/gpu={gpus},node={len(job.nodes)}"
        yield f"{job.job_id}|ann|{state}|{times}|{elapsed}|{','.join(job.nodes)}|{tres}\n"


def prolog_lines(jobs: list[Job], start: int, end: int) -> Iterator[str]:
    for job in (job for job in jobs if start <= job.start < end and job.card is not None):
        uuid = f"GPU-{job.nodes[0]}-{job.card}"
        card = {"slurm_index": job.card, "nvml_index": job.card, "uuid": uuid}
        said = {"joblake_node": 1, "kind": "prolog", "node": job.nodes[0], "prolog_at": job.start}
        yield json.dumps(said | {"job_id_raw": job.job_id, "cards": [card]}) + "\n"


def write_day(folder: Path, jobs: list[Job], gpu_count: int, day: int) -> int:
    """The number of samples."""
    start = FIRST_SECOND + day * DAY
    folder.mkdir(exist_ok=True)
    (folder / "jobs.txt").write_text("".join(job_lines(jobs, start, start + DAY)))
    (folder / "prologs.jsonl").write_text("".join(prolog_lines(jobs, start, start + DAY)))
    return write_dcgm_day(folder / "dcgm.csv", gpu_count, datetime.fromtimestamp(start, UTC))


def new_lake(folder: Path) -> Lake:
    """With a GPU model, so that the roofline's marts are whole."""
    root = Lake.create(folder / "lake", "UTC", "main").root
    with (root / CONFIG_NAME).open("a") as config:
        config.write('[clusters.main]\ngpu_model = "NVIDIA A100-SXM4-40GB"\n')
    return Lake.open(root)


def add_day(lake: Lake, files: Path) -> tuple[Timing, Timing]:
    ingest = timed(JOBLAKE, "ingest", files, "--lake", lake.root)
    return ingest, timed(JOBLAKE, "run", "--lake", lake.root)


def check(lake: Lake, sample_count: int) -> None:
    with open_marts(lake) as marts:
        [(stored, attributed)] = marts.execute(
            "select sum(sample_count), sum(attributed_count) from rpt_telemetry_hosts"
        ).fetchall()
    if stored != sample_count or attributed < 0.98 * sample_count:
        sys.exit(f"Of {sample_count} samples, the marts have {stored} and attribute {attributed}.")


def check_heatmaps(lake: Lake) -> None:
    with open_marts(lake) as marts:
        [(active, binned)] = marts.execute(
            "select (select sum(active_sample_count) from fct_job_roofline), sum(sample_count) "
            "from fct_job_roofline_bins where roofline = 'paper' and from_flops is not null"
        ).fetchall()
    if not active or active != binned:
        sys.exit(f"The jobs have {active} active samples, and their heatmaps {binned}.")


def check_switches(lake: Lake, congested: set[str]) -> None:
    with open_marts(lake) as marts:
        found = marts.execute("select switch_name from rpt_switch_congestion_hourly").fetchall()
    if {name for (name,) in found} != congested:
        sys.exit(f"The congested switches are {congested}, and the marts have {set(found)}.")


def gpu_day(folder: Path, gpu_count: int) -> None:
    jobs = make_jobs(gpu_count, 1)
    sample_count = write_day(folder / "files", jobs, gpu_count, 0)
    show(f"{sample_count:,} samples of {gpu_count:,} GPUs, under {len(jobs):,} jobs:")
    check_heatmaps(beside_a_copy(folder, folder / "files" / "dcgm.csv", sample_count))


def network_day(folder: Path, gpu_count: int) -> None:
    jobs, files = make_jobs(gpu_count, 1), folder / "files"
    files.mkdir()
    (files / "jobs.txt").write_text("".join(job_lines(jobs, FIRST_SECOND, FIRST_SECOND + DAY)))
    (files / "topology.conf").write_text(topology(gpu_count))
    sample_count, congested = write_slingshot_day(files / "nics.csv", gpu_count, FIRST_SECOND)
    show(f"{sample_count:,} samples of {gpu_count:,} NICs, under {len(jobs):,} jobs:")
    check_switches(beside_a_copy(folder, files / "nics.csv", sample_count), congested)


def beside_a_copy(folder: Path, samples: Path, sample_count: int) -> Lake:
    copy = timed(sys.executable, "-c", _COPY, samples, folder / "copy.parquet")
    (folder / "copy.parquet").unlink()
    lake = new_lake(folder)
    ingest, run = add_day(lake, samples.parent)
    check(lake, sample_count)
    rows = [["The copy", *copy.cells]]
    for name, timing, target in (
        ("`joblake ingest`", ingest, 2),
        ("`joblake ingest` and `joblake run`", in_all(ingest, run), 5),
    ):
        memory = at_most(4, timing.gigabytes, "{:.2f} GB")
        ratio = at_most(target, timing.seconds / copy.seconds, "{:.2f} times")
        rows.append([name, timing.cells[0], memory, ratio])
    show_table(["", "Time", "Memory", "Against the copy"], rows)
    return lake


def growth(folder: Path, gpu_count: int, rounds: int) -> None:
    jobs, lake = make_jobs(gpu_count, 31), new_lake(folder)
    sample_count = 0
    for day in range(31):
        files = folder / f"files-{day}"
        sample_count += write_day(files, jobs, gpu_count, day)
        if day in (3, 30):
            timed(JOBLAKE, "run", "--lake", lake.root)
            shutil.copytree(lake.root, folder / f"lake-{day}")
        if day < 30:
            timed(JOBLAKE, "ingest", files, "--lake", lake.root)
        if day not in (3, 30):
            shutil.rmtree(files)
    seconds: dict[int, list[float]] = {3: [], 30: []}
    for day in list(seconds) * rounds:
        # In the same place, since dbt's parse holds paths.
        shutil.rmtree(lake.root)
        shutil.copytree(folder / f"lake-{day}", lake.root)
        seconds[day].append(in_all(*add_day(lake, folder / f"files-{day}")).seconds)
    check(lake, sample_count)
    check_heatmaps(lake)
    short, long = map(statistics.median, seconds.values())
    show(
        f"A day of {gpu_count} GPUs takes {short:.1f} s to add to a lake of 3 days, and "
        f"{long:.1f} s to one of 30: {at_most(1.3, long / short, '{:.2f} times')}. "
        f"Those are medians of {rounds}."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("which", choices=("day", "network", "growth"))
    parser.add_argument("--gpus", type=int, help="Default: 7168 for a day, 256 for growth.")
    parser.add_argument("--rounds", type=int, default=3, help="Of growth.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        if options.which == "growth":
            growth(Path(name), options.gpus or 256, options.rounds)
        else:
            (gpu_day if options.which == "day" else network_day)(Path(name), options.gpus or 7168)


if __name__ == "__main__":
    main()
