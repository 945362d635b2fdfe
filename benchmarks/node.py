"""Times the node collector's hooks, and measures the sampler's CPU use.

The driver is the tests' stand-in, so the time that a real one takes to answer is not included.
The floor is the start of the same interpreter with nothing to do.
Run it from the checkout as `python -m benchmarks.node`.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.measuring import at_most, show, show_table
from joblake import node_app
from tests.support import standin
from tests.support.node_rig import Node, Stepd

EPILOG_TARGET_SECONDS = 0.3
SAMPLER_TARGET_PERCENT = 0.5

# The cards that the job holds, and its processes on each.
JOBS = {"1 card, 5 processes": (1, 5), "8 cards, 128 processes each": (8, 128)}

_CARD_COUNT = 8
_SAMPLE_SECONDS = 10


def timed(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def time_job(node: Node, job_id: int, card_count: int, process_count: int) -> tuple[float, float]:
    gpus = ",".join(map(str, range(card_count)))
    prolog = timed(lambda: node.prolog(job_id, gpus))
    for minor in range(card_count):
        node.driver.plant(minor, 10_000 * (minor + 1), count=process_count)
    epilog = timed(lambda: node.epilog(job_id, gpus))
    (report,) = node.reports(job_id)
    if sum(len(card["processes"]) for card in report["cards"]) != card_count * process_count:
        sys.exit(f"The report of job {job_id} lacks processes.")
    return prolog, epilog


def time_hooks(node: Node, runs: int) -> None:
    first, _ = time_job(node, 1, 1, 1)
    bare = [node.python, "-I", "-S", "-c", ""]
    seconds: dict[str, list[float]] = defaultdict(list)
    # Interleaved, so that other load on the machine weighs on all alike.
    for run in range(runs):
        seconds["floor"].append(timed(partial(subprocess.run, bare, env={}, capture_output=True)))
        seconds["epilog, no cards"].append(timed(lambda: node.epilog(2, "")))
        for number, (name, size) in enumerate(JOBS.items()):
            prolog, epilog = time_job(node, 10 * (run + 1) + number, *size)
            seconds[f"prolog, {name}"].append(prolog)
            seconds[f"epilog, {name}"].append(epilog)
    seconds["first prolog after a boot (once)"].append(first)
    floor = statistics.median(seconds["floor"])
    rows = []
    for name, each in seconds.items():
        median, spread = statistics.median(each), f"{min(each):.3f} to {max(each):.3f} s"
        judged = at_most(EPILOG_TARGET_SECONDS, median, "{:.3f} s")
        shown = judged if name.startswith("epilog") else f"{median:.3f} s"
        rows.append([name.capitalize(), shown, spread, f"{median / floor:.0f}"])
    show_table(["Hook", f"Median of {runs}", "Range", "Times the floor"], rows)


def family_cpu_seconds(pid: int) -> float:
    """Of a process, its living descendants, and the ended ones that they have waited for."""
    try:
        ended = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()[13:15]
        own = int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    except (FileNotFoundError, ProcessLookupError):
        return 0
    waited = sum(map(int, ended)) / os.sysconf("SC_CLK_TCK")
    return own + waited + sum(family_cpu_seconds(int(child)) for child in children)


def write_cgroups(node: Node) -> None:
    for job_id in range(_CARD_COUNT):
        folder = node.folder / f"cgroup/system.slice/slurmstepd.scope/job_{job_id + 1}"
        folder.mkdir(parents=True)
        (folder / "cpu.stat").write_text("usage_usec 1000000\n")
        (folder / "memory.stat").write_text("anon 4096\nfile 0\nshmem 0\n")
        (folder / "memory.current").write_text("4096\n")


def measure_samplers(nodes: dict[str, Node], seconds: int) -> None:
    """At the default interval, and with a file rotated ten times as often as by default."""
    for node in nodes.values():
        node.configure(rotate_seconds=60)
        for index in range(_CARD_COUNT):
            node.prolog(index + 1, str(index))
    samplers = {name: node.start("sample") for name, node in nodes.items()}
    try:
        time.sleep(_SAMPLE_SECONDS / 2)
        before = {name: family_cpu_seconds(each.pid) for name, each in samplers.items()}
        time.sleep(seconds)
        used = {
            name: family_cpu_seconds(each.pid) - before[name] for name, each in samplers.items()
        }
    finally:
        for sampler in samplers.values():
            sampler.terminate()
            sampler.communicate()
    rows = []
    for name, node in nodes.items():
        due_count = _CARD_COUNT * (seconds // _SAMPLE_SECONDS)
        if min(len(node.samples("cards")), len(node.samples("jobs"))) < due_count:
            sys.exit(f"The sampler with {name} missed samples.")
        floor = floor_cpu_seconds(node.python)
        each = used[name] / (seconds / _SAMPLE_SECONDS)
        share = at_most(SAMPLER_TARGET_PERCENT, 100 * used[name] / seconds, "{:.3f}%")
        rows.append([name, share, f"{1000 * each:.1f} ms", f"{each / floor:.2f}"])
    show_table(
        ["The sampler of 8 cards and 8 jobs", "Of a core", "A sample", "Times the floor"], rows
    )


def floor_cpu_seconds(python: str) -> float:
    def once() -> float:
        pid = os.posix_spawn(python, [python, "-I", "-S", "-c", ""], {})
        usage = os.wait4(pid, 0)[2]
        return usage.ru_utime + usage.ru_stime

    return statistics.median(once() for _ in range(11))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", default=sys.executable, help="The path of the nodes' Python.")
    parser.add_argument("--runs", type=int, default=15)
    parser.add_argument("--sampler-seconds", type=int, default=120)
    options = parser.parse_args()
    if not standin.can_build():
        sys.exit("This needs gcc, to build the stand-in for NVIDIA's driver library.")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        node_app.build(folder / "app")
        library = standin.build_library(folder / "library")
        nodes = []
        for number in range(3):
            (folder / str(number)).mkdir()
            nodes.append(Node(folder / str(number), folder / "app", library, range(7, -1, -1)))
            nodes[-1].python = options.python
        show(subprocess.check_output([options.python, "--version"], text=True).strip() + ":")
        time_hooks(nodes[0], options.runs)
        write_cgroups(nodes[1])
        stepds = [Stepd(folder, f"{job + 1}.batch", 0, 0) for job in range(_CARD_COUNT)]
        try:
            sources = {"From cgroups": nodes[1], "From `/proc`": nodes[2]}
            measure_samplers(sources, options.sampler_seconds)
        finally:
            for stepd in stepds:
                stepd.end()


if __name__ == "__main__":
    main()
