"""Which spans are pulled, against a brute-force model."""

import random
from datetime import date

import pytest

from joblake.lake.commits import Pull
from joblake.pulls.windows import Span, days_of, due_spans, gaps_in, midnight

ZONE = "Europe/Berlin"
START = midnight(date(2025, 10, 24), ZONE)
HOUR = 3600
LATE = [3 * HOUR, 72 * HOUR]


def test_days_follow_the_clock_change():
    days = days_of(Span(START + HOUR, START + 74 * HOUR), ZONE)
    assert [(day.end - day.start) / HOUR for day in days] == [24, 24, 25, 24]


@pytest.mark.parametrize("seed", range(20))
def test_gaps_are_exactly_what_is_not_covered(seed):
    chance = random.Random(seed)
    covered = [Span(*sorted(chance.sample(range(60), 2))) for _ in range(chance.randint(0, 4))]
    expected = [t for t in range(10, 50) if not any(start <= t < end for start, end in covered)]
    assert [t for gap in gaps_in(Span(10, 50), covered) for t in range(*gap)] == expected


@pytest.mark.parametrize("seed", range(10))
def test_every_record_is_pulled_once_it_is_there_whenever_pulls_run_or_fail(seed):
    chance, pulls, now = random.Random(seed), [], START
    for _ in range(60):
        now += chance.choice((300, HOUR, 5 * HOUR, 30 * HOUR))
        due = due_spans(pulls, Span(START, now), LATE, ZONE)
        assert all(len(list(days_of(span, ZONE))) == 1 for span in due)
        pulls += [Pull("s", "jobs", now, *span) for span in due[: chance.choice((0, 1, 99, 99))]]
    now += 100 * HOUR
    pulls += [Pull("s", "jobs", now, *s) for s in due_spans(pulls, Span(START, now), LATE, ZONE)]
    assert due_spans(pulls, Span(START, now), LATE, ZONE) == []
    for _ in range(300):
        happened = chance.randrange(START, now - 100 * HOUR)
        arrived = happened + chance.randrange(72 * HOUR)
        assert any(p.start <= happened < p.end and p.asked_at >= arrived for p in pulls)


def test_hourly_pulls_ask_for_each_moment_about_three_times():
    pulls, end = [], START + 30 * 24 * HOUR
    for now in range(START + HOUR, end, HOUR):
        pulls += [
            Pull("s", "jobs", now, *s) for s in due_spans(pulls, Span(START, now), LATE, ZONE)
        ]
    assert 2.9 < sum(pull.end - pull.start for pull in pulls) / (end - START) < 3.2


def test_a_pull_made_while_the_clock_was_ahead_does_not_count():
    ahead = Pull("s", "jobs", START + 9 * HOUR, START, START + 9 * HOUR)
    assert due_spans([ahead], Span(START, START + HOUR), LATE, ZONE) == [(START, START + HOUR)]
