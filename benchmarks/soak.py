"""Kills a synthetic lake's writers at random moments: `python -m benchmarks.soak`.

After each kill the lake must be as before or as after. The step is then run again, and the marts
must equal those of a lake that was never disturbed. So that a kill costs seconds, each step is a
fork of this process, and builds run dbt's compiled SQL. `--runs` also kills real runs.
"""

import argparse
import multiprocessing
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

from joblake.lake.layout import Lake
from joblake.maintenance.compaction import compact
from joblake.maintenance.erasure import erase
from joblake.maintenance.retention import expire
from tests.promises.upkeep import ordeals
from tests.support import centre

Change = Callable[[Lake], object]

_MARTS = (*centre.MARTS, "fct_job_gpu_utilization", "fct_job_energy", "rpt_usage_daily")
_JOBLAKE = Path(sys.executable).with_name("joblake")
_FORKS = multiprocessing.get_context("fork")
# Forks inherit it, so that it need not be sent to each.
_manifest: dict[str, Any] = {}


@dataclass(frozen=True)
class Step:
    """`states` are those before and after, and `marts` what a build then gives."""

    name: str
    change: Change
    before: Lake
    seconds: float
    states: tuple[dict[str, Any], dict[str, Any]]
    marts: Any


def _build(lake: Lake) -> Any:
    return centre.build(lake, _manifest, _MARTS)


def _ingest(lake: Lake, folder: Path, prefix: str) -> None:
    centre.add(lake, folder, {n: text for n, text in centre.files().items() if prefix in n})


def _state(lake: Lake) -> dict[str, Any]:
    """A build replaces rollups a day at a time, so of those only the checksums count."""
    return dict(ordeals.state_of(lake), rollups=None)


def _apart(work: Callable[[Any], Any], given: Lake | Path) -> Any:
    """This process stays without threads, so that it can fork."""
    with ProcessPoolExecutor(1, _FORKS) as pool:
        return pool.submit(work, given).result()


def _copy(lake: Lake, root: Path) -> Lake:
    shutil.rmtree(root, ignore_errors=True)
    copy: Lake = centre.copied(lake, root)
    return copy


def _was_killed(change: Change, lake: Lake, seconds: float | None) -> bool:
    process = _FORKS.Process(target=change, args=[lake])
    process.start()
    process.join(seconds)
    process.kill()
    process.join()
    if process.exitcode not in (0, -signal.SIGKILL):
        sys.exit(f"a step failed by itself in {lake.root}")
    return process.exitcode != 0


def _undisturbed_life(folder: Path) -> list[Step]:
    changes: list[tuple[str, Change]] = [
        ("ingest", partial(_ingest, folder=folder, prefix="-0")),
        ("ingest", partial(_ingest, folder=folder, prefix="early")),
        ("build", _build),
        ("ingest", partial(_ingest, folder=folder, prefix="")),
        ("compaction", compact),
        ("retraction", partial(ordeals.retract, name="jobs-2.txt")),
        ("erasure", partial(erase, names=["bobby"])),
        ("build", _build),
        ("retention", partial(expire, now=datetime(2100, 1, 1, tzinfo=UTC))),
        ("ingest", partial(centre.add, folder=folder, texts={"late.txt": centre.jobs_of(2, "cy")})),
        ("build", _build),
    ]
    lake, steps = centre.new_lake(folder / "clean"), []
    for number, (name, change) in enumerate(changes):
        before, started = _copy(lake, folder / f"before-{number}"), time.monotonic()
        _was_killed(change, lake, None)
        seconds, states = time.monotonic() - started, (_apart(_state, before), _apart(_state, lake))
        marts = _apart(_build, _copy(lake, folder / "tried"))
        steps.append(Step(name, change, before, seconds, states, marts))
    return steps


def _recover(lake: Lake, step: Step) -> str:
    """Which state the kill left."""
    found, (old, new) = _state(lake), step.states
    if torn := [key for key in found if found[key] not in (old[key], new[key])]:
        raise AssertionError(f"{torn} is neither as before nor as after a killed {step.name}")
    step.change(lake)
    if (centre.published(lake) if step.name == "build" else _build(lake)) != step.marts:
        raise AssertionError(f"the marts differ after a killed {step.name}")
    return "same either way" if old == new else "as before" if found == old else "as after"


def soak(folder: Path, kill_count: int, chance: random.Random) -> None:
    steps, met = _undisturbed_life(folder), Counter[tuple[str, str]]()
    kinds = sorted({step.name for step in steps})
    while met.total() < kill_count:
        step = chance.choice([s for s in steps if s.name == kinds[met.total() % len(kinds)]])
        lake = _copy(step.before, folder / "tried")
        if _was_killed(step.change, lake, chance.uniform(0, step.seconds)):
            met[step.name, _apart(partial(_recover, step=step), lake)] += 1
            print(f"\r{met.total()} kills", end="", file=sys.stderr, flush=True)
    print("", *(f"{name}, {state}: {n}" for (name, state), n in sorted(met.items())), sep="\n")


def _start_run(lake: Lake) -> "subprocess.Popen[bytes]":
    return subprocess.Popen([_JOBLAKE, "run", "--lake", lake.root], stdout=subprocess.DEVNULL)


def soak_runs(folder: Path, kill_count: int, chance: random.Random) -> None:
    """Two runs start at once, and one is killed. The other must publish a clean run's marts."""
    lake = centre.new_lake(folder / "runs")
    for name, text in centre.files().items():
        (lake.inbox / name).write_text(text)
    before, started = _copy(lake, folder / "before-runs"), time.monotonic()
    if _start_run(lake).wait():
        sys.exit("the undisturbed run failed")
    seconds, marts = time.monotonic() - started, _apart(centre.published, lake)
    for _ in range(kill_count):
        lake = _copy(before, lake.root)
        doomed, other, moment = _start_run(lake), _start_run(lake), chance.uniform(0, seconds)
        time.sleep(moment)
        os.kill(doomed.pid, signal.SIGKILL)
        if other.wait() or _apart(centre.published, lake) != marts:
            sys.exit(f"the run beside one killed after {moment:.1f} s went wrong")
        print(f"run, ended with {doomed.wait()} after {moment:.0f} s: all {len(marts)} marts equal")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--runs", type=int, default=0)
    parser.add_argument("--seed", type=int, default=1)
    given, started = parser.parse_args(), time.monotonic()
    ordeals.make_repeatable()
    with tempfile.TemporaryDirectory() as name:
        if given.kills:
            _manifest.update(_apart(centre.compiled_manifest, Path(name, "compiled")))
            soak(Path(name), given.kills, random.Random(given.seed))
        if given.runs:
            soak_runs(Path(name), given.runs, random.Random(given.seed))
    print(f"Every lake recovered, in {time.monotonic() - started:.0f} s.")


if __name__ == "__main__":
    main()
