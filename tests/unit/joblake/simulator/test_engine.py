"""The compiled simulator against a brute-force one, on seeded random jobs."""

import os
import random
import shutil
import subprocess
import sys
from fractions import Fraction
from itertools import product

import numpy as np
import pytest

from joblake.config.scenarios import BACKFILLS, POLICY_NAMES, PREDICTORS
from joblake.simulator.engine import Capacity, Jobs, Scheduler, simulate
from joblake.simulator.policies import POLICIES, Waiting, slope, wfp3
from tests.support.site import CHECKOUT, GIB
from tests.unit.joblake.simulator.brute_force import BruteForce, Job, within


def random_jobs(chance, capacity, count, scale):
    """With few distinct times and sizes, so that events coincide and scores tie."""
    jobs, now = [], 0
    for _ in range(count):
        now += chance.choice([0, 0, 1, 2, 3, 6]) * scale
        run, has_request = chance.randint(1, 12) * scale, chance.random() < 0.8
        estimate = run * chance.choice([1, 1, 2, 3]) if has_request else run
        needs = tuple(chance.randint(0, total) // chance.choice([1, 2, 4]) for total in capacity)
        user, name, is_ml = chance.randrange(4), chance.randrange(4), chance.random() < 0.4
        needs = (max(needs[0], 1), *needs[1:])
        jobs.append(Job(now, run, estimate, needs, user, name, name // 2, has_request, is_ml))
    return jobs


def columns(jobs):
    names = "submit run estimate has_request user name stem is_ml".split()
    cpus, gpus, memory = np.array([job.needs for job in jobs]).T
    named = {name: np.array([getattr(job, name) for job in jobs]) for name in names}
    return Jobs(cpus=cpus, gpus=gpus, memory=memory, **named)


@pytest.mark.parametrize(("policy", "backfill"), list(product(POLICIES, BACKFILLS)))
def test_several_resources_are_scheduled_as_by_brute_force(policy, backfill):
    waited_count = 0
    for seed in range(24):
        chance = random.Random(f"{policy} {backfill} {seed}")
        capacity = Capacity(32, chance.choice([0, 8, 27]), chance.choice([0, 64 * GIB]))
        scale = chance.choice([1, 7, 100_003])
        jobs = random_jobs(chance, capacity, 45, scale)
        ml_policy = chance.choice(list(POLICIES)) if seed % 4 == 0 else None
        half_life_days = scale * chance.choice([5, 500]) / 86_400
        scheduler = Scheduler(policy, backfill, PREDICTORS[seed % 3], ml_policy, half_life_days)
        schedule = simulate(columns(jobs), capacity, scheduler)
        assert schedule.start.tolist() == BruteForce(jobs, capacity, scheduler).run(), seed
        if scheduler.weighs("prediction"):
            assert schedule.prediction.tolist() == [job.prediction for job in jobs], seed
        waited_count += sum(job.start > job.submit for job in jobs)
    assert waited_count > 24 * 45 / 2


@pytest.mark.parametrize(("policy", "backfill"), list(product(POLICIES, BACKFILLS)))
def test_capacity_is_never_exceeded_under_a_long_queue(policy, backfill):
    capacity = Capacity(96, 16, 512 * GIB)
    jobs = columns(random_jobs(random.Random(policy + backfill), capacity, 3000, 10))
    schedule = simulate(jobs, capacity, Scheduler(policy, backfill, "history"))
    start = schedule.start
    is_running = (start <= start[:, None]) & (start[:, None] < start + jobs.run)
    peaks = [(is_running @ needs).max() for needs in (jobs.cpus, jobs.gpus, jobs.memory)]
    assert within(peaks, capacity)
    assert (start >= jobs.submit).all()
    assert schedule.most_waiting_count > 100


def test_history_knows_only_the_jobs_that_have_ended():
    jobs = [Job(at, run, 1000, (1, 0, 0)) for at, run in [(0, 100), (99, 300), (100, 7), (400, 1)]]
    schedule = simulate(columns(jobs), Capacity(4), Scheduler("qssf", "none", "history"))
    assert schedule.prediction.tolist() == [1000, 1000, 100, (100 + 300 + 7) // 3]


@pytest.mark.parametrize(("half_life_days", "starts"), [(7, [1020, 1010]), (0.0001, [1010, 1020])])
def test_fair_share_forgets_old_usage(half_life_days, starts):
    """User 0 ran for 900 s and then user 1 for 110 s. Both wait for the next turn."""
    spans = [(0, 900, 0), (900, 110, 1), (901, 10, 0), (902, 10, 1)]
    jobs = columns([Job(at, run, run, (1, 0, 0), user) for at, run, user in spans])
    scheduler = Scheduler("fair-share", "none", half_life_days=half_life_days)
    assert simulate(jobs, Capacity(1), scheduler).start[2:].tolist() == starts


def test_the_settings_offer_every_policy():
    assert tuple(POLICIES) == POLICY_NAMES


@pytest.mark.parametrize("policy", POLICIES)
def test_each_policy_keeps_the_promise_that_the_queue_relies_on(policy):
    chance, score = random.Random(policy), POLICIES[policy]
    signs = dict.fromkeys(Waiting._fields, 1) | {"wait": -1, "size": slope(policy, "size")}
    for _, (trait, sign) in product(range(200), signs.items()):
        job = Waiting(*(float(chance.randint(1, 10 ** chance.randint(1, 7))) for _ in signs))
        more = job._replace(**{trait: getattr(job, trait) + chance.choice([1, 1000])})
        change = score(more) - score(job)
        assert change * sign >= 0
        assert change == 0 or slope(policy, trait) != 0


def test_wfp3_is_exact_beyond_what_a_float_holds():
    chance = random.Random(1)
    for _ in range(2000):
        wait, estimate, size = (chance.randint(1, most) for most in (3 * 10**7, 10**7, 50_000))
        exact = float(Fraction(wait, estimate) ** 3 * size)
        assert wfp3(Waiting(float(wait), float(size), float(estimate), 0, 0)) == -exact


def test_a_job_that_can_never_start_is_refused():
    with pytest.raises(ValueError, match="larger than the pool"):
        simulate(columns([Job(0, 1, 1, (1, 2, 0))]), Capacity(4, 1), Scheduler("fcfs", "easy"))


def test_the_cache_moves_out_of_a_package_that_cannot_be_written_and_follows_its_policies(tmp_path):
    package = tmp_path / "joblake"
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(CHECKOUT / "joblake" / "simulator", package / "simulator", ignore=ignored)
    (package / "__init__.py").touch()
    # A file in the folder's place stops root too.
    (package / "simulator" / "kernel" / "__pycache__").touch()
    (tmp_path / "file").touch()

    def cache(home):
        code = (
            "from joblake.simulator.kernel.events import run; print(run.stats.cache_path, "
            "*(cell.cell_contents for cell in run.py_func.__closure__))"
        )
        environment = os.environ | {"XDG_CACHE_HOME": str(home), "NUMBA_CACHE_DIR": ""}
        command = [sys.executable, "-c", code]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split()

    folder, key = cache(tmp_path / "home")
    assert folder.startswith(str(tmp_path / "home"))
    with (package / "simulator" / "policies.py").open("a") as policies:
        policies.write("# Edited.\n")
    no_folder, new_key = cache(tmp_path / "file" / "home")
    assert (no_folder, new_key != key) == ("None", True)
