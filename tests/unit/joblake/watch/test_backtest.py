"""Backtests, against a minute-by-minute reading of seeded random jobs."""

import csv
import io
import random
import shutil
from datetime import date

import pytest

from joblake.watch.backtest import backtest
from tests.support.samples import START, add_samples, node_snapshot, ran, sample
from tests.support.site import dump, in_process

HOUR, PASS = 3600, 900
SETTINGS = "[watch]\nmax_cancellations = 99\nhalt_job_count = 99\n"


def random_jobs():
    """Each holds a node of one card, and is idle but for some bursts."""
    chance, jobs = random.Random(7), {}
    for job_id in range(1, 41):
        start = chance.randrange(14 * 60, 26 * 60) * 60
        end = start + chance.randrange(30, 13 * 60) * 60
        bursts = [chance.randrange(start, end, 60) for _ in range(chance.choice([0, 1, 1, 2, 5]))]
        jobs[job_id] = (
            start,
            end,
            {at + 60 * n for at in bursts for n in range(3) if at + 60 * n < end},
        )
    return jobs


def fate(start, end, busy):
    """When it is first warned and when cancelled, by the documented defaults."""
    first = standing = last = None
    for now in range((start // PASS + 1) * PASS, end, PASS):
        if now - start < HOUR:
            continue
        if any(now - HOUR <= at < now for at in busy):
            standing = None
        elif standing is None and (last is None or now >= last + 3 * HOUR):
            first, standing, last = first or now, now, now
        elif standing and now >= standing + 3 * HOUR:
            return first, now
    return first, None


def lake_of(site, jobs, until=10**9):
    site.add(
        dump(
            *(
                ran(n, start, min(end, until), f"g{n}")
                for n, (start, end, _) in jobs.items()
                if start < until
            )
        )
    )
    site.add("".join(node_snapshot(f"g{n}", gpus=1) for n in jobs))
    rows = [
        sample(at, f"g{n}", gpu_index=0, gpu_utilization_ratio=0.6 * (at in busy))
        for n, (start, end, busy) in jobs.items()
        for at in range(start, min(end, until), 60)
    ]
    add_samples(site, "gpu_samples", rows)
    return site.publish()


def acted_on(found):
    return {
        int(row["job_id"]): tuple(
            row[c] and row[c].timestamp() - START for c in ("warned_at", "cancelled_at")
        )
        for row in found.jobs.to_pylist()
        if row["warned_at"]
    }


@pytest.fixture(scope="module")
def past(new_site):
    site, jobs = new_site(settings=SETTINGS), random_jobs()
    return site, jobs, backtest(lake_of(site, jobs), None, None, None)


def test_it_warns_and_cancels_whom_the_rule_says(past):
    _, jobs, found = past
    fates = {n: fate(*job) for n, job in jobs.items() if fate(*job)[0]}
    assert acted_on(found) == fates
    cancelled = {n: at for n, (_, at) in fates.items() if at}
    busy_again = [n for n, at in cancelled.items() if max(jobs[n][2], default=0) >= at]
    [total] = (row for row in found.totals if row["inference"] == "idle_gpus")
    assert 2 < len(busy_again) < len(cancelled) < len(fates) < len(jobs)
    assert (total["cancelled_count"], total["busy_again_count"]) == (
        len(cancelled),
        len(busy_again),
    )
    assert total["freed_gpu_hours"] == pytest.approx(
        sum(jobs[n][1] - at for n, at in cancelled.items()) / HOUR
    )


def test_what_came_later_changes_no_decision(past, new_site):
    _, jobs, whole = past
    cut = 26 * HOUR + 60
    shorter = backtest(lake_of(new_site(settings=SETTINGS), jobs, cut), None, None, None)
    expected = {
        n: (warned, cancelled if (cancelled or cut) < cut else None)
        for n, (warned, cancelled) in acted_on(whole).items()
        if warned < cut
    }
    assert acted_on(shorter) == expected and any(at for _, at in expected.values())


def test_each_jobs_last_hour_is_the_mean_of_its_samples(past):
    site, jobs, _ = past
    query = (
        "select job_id_raw, gpu_short_load_ratio from fct_jobs join fct_job_windows using (job_key)"
    )
    expected = {}
    for n, (start, end, busy) in jobs.items():
        times = range(max((end - HOUR) // 300 * 300, start), end, 60)
        if end - start >= HOUR:
            expected[n] = pytest.approx(0.6 * len(busy & set(times)) / len(times), abs=2e-6)
    assert dict(site.values(query)) == expected


def test_a_candidate_is_tried_alone_and_changes_nothing(past, tmp_path):
    site, jobs, _ = past
    (tmp_path / "new.yaml").write_text(
        "inferences:\n  long: {priority: 1, when: {elapsed_seconds: {min: 10h}}, message: =Long}"
    )
    listed = in_process(
        "rules", "backtest", tmp_path / "new.yaml", "--format", "csv", lake=site.lake
    )
    rows = list(csv.DictReader(io.StringIO(listed)))
    assert {int(row["job_id"]) for row in rows} == {
        n for n, (a, b, _) in jobs.items() if b - a >= 10 * HOUR
    }
    assert {row["message"] for row in rows} == {"'=Long"}
    assert "long" not in in_process("rules", "backtest", lake=site.lake).split()
    later = backtest(site.lake, tmp_path / "new.yaml", date(2025, 3, 2), None)
    assert later.job_count == sum(start >= 24 * HOUR for start, _, _ in jobs.values())


def test_it_outlives_the_samples(past):
    site, _, before = past
    shutil.rmtree(site.lake.raw / "gpu_samples")
    site.offer()
    assert acted_on(backtest(site.publish(), None, None, None)) == acted_on(before)
