"""The watch's decisions, apart from where findings come from."""

import random
from dataclasses import replace

import pytest

from joblake.config.actions import WatchSettings
from joblake.rules.loading import load_rules
from joblake.watch.findings import Finding
from joblake.watch.policy import Act, Ledger, Notice, decide
from joblake.watch.replay import Replay

HOUR = 3600
SETTINGS = WatchSettings(warn=True, cancel=True, service_account="watch")
[RULE] = load_rules([]).watched


def finding(job, now, verdict=True, matched=1, sampled=20):
    job = {"job_key": str(job), "cluster": "main"}
    return Finding(RULE, job, now, now, verdict, verdict is not None, sampled, matched)


def warned(jobs, confirmed_until):
    ledger = Ledger()
    for job in jobs:
        ledger.warn((str(job), RULE.name), Notice(job, job + 3 * HOUR, confirmed_until))
    return ledger


def acts(findings, ledger, settings=SETTINGS):
    steps = decide(findings, ledger, settings, findings[0].passed_at)
    return [(int(s.finding.job["job_key"]), s.act) for s in steps if s.act is not Act.CONFIRM]


def test_the_cap_takes_those_warned_first():
    found = acts([finding(job, 4 * HOUR) for job in range(7, 0, -1)], warned(range(1, 8), 4 * HOUR))
    assert found == [(job, Act.CANCEL if job <= 5 else Act.WAIT) for job in range(1, 8)]


@pytest.mark.parametrize(
    ("matched", "sampled", "is_halted"),
    [(16, 20, True), (15, 20, False), (9, 9, False), (10, 10, True)],
)
def test_too_many_idle_jobs_halt_warnings_and_cancellations(matched, sampled, is_halted):
    findings = [finding(job, 4 * HOUR, True, matched, sampled) for job in (1, 2)]
    expected = [Act.HALT] * 2 if is_halted else [Act.CANCEL, Act.GIVE_NOTICE]
    assert [act for _, act in acts(findings, warned([1], 4 * HOUR))] == expected


def test_a_warning_lapses_if_the_job_went_unwatched():
    found = acts([finding(1, 4 * HOUR)], warned([1], 3 * HOUR - 1))
    assert found == [(1, Act.WITHDRAW), (1, Act.GIVE_NOTICE)]


@pytest.mark.parametrize(("grace", "now"), [(10, 3 * HOUR), (300, 5 * HOUR)])
def test_a_changed_grace_period_never_brings_a_cancellation_forward(grace, now):
    settings = SETTINGS.model_copy(update={"grace_minutes": grace})
    assert acts([finding(1, now)], warned([1], now), settings) == [(1, Act.WAIT)]
    assert acts([finding(1, now + 1)], warned([1], now), settings) == [(1, Act.CANCEL)]


@pytest.mark.parametrize("seed", range(5))
def test_no_job_that_worked_in_its_grace_period_is_cancelled(seed):
    """Whatever passes are missed, and whenever its evidence is lacking."""
    chance, replay, now = random.Random(seed), Replay(SETTINGS), HOUR
    busy = {
        job: [chance.randrange(48 * HOUR) for _ in range(chance.randrange(25))] for job in range(60)
    }
    while now < 48 * HOUR:
        findings = [
            finding(
                job,
                now,
                None if chance.random() < 0.2 else not any(now - HOUR <= t <= now for t in own),
            )
            for job, own in busy.items()
        ]
        replay.make_pass([replace(one, is_sampled=False) for one in findings], now)
        now += chance.choice([900] * 12 + [2 * HOUR])
    assert len(replay.cancelled_at) > 10
    for key, at in replay.cancelled_at.items():
        warned_at = replay.ledger.last_warned_at[key]
        assert at >= warned_at + 3 * HOUR
        assert [t for t in busy[int(key[0])] if warned_at - HOUR <= t <= at] == []
