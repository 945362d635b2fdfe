"""The scheduling policies. A new one is a function here, named in POLICIES and POLICY_NAMES.

The lowest score starts first, and equal scores go by arrival. The queue skips whole groups of jobs
by scoring the best that they could hold. So a score may not rise with the wait, may not fall with
the estimate, the prediction or the usage, and must move one way with the size.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

_EXACT_BELOW = 2.0**53
_SPLITTER = 2.0**27 + 1


class Waiting(NamedTuple):
    """What a policy knows of a job. `usage` is its user's, in unit-seconds that decay."""

    wait: float
    size: float
    estimate: float
    prediction: float
    usage: float


def fcfs(job: Waiting) -> float:
    return -job.wait


def largest(job: Waiting) -> float:
    return -job.size


def qssf(job: Waiting) -> float:
    return job.prediction


def qssf_area(job: Waiting) -> float:
    return job.prediction * job.size


def wfp3(job: Waiting) -> float:
    wait, estimate = job.wait, job.estimate
    return -_ratio_of_products(wait * wait, wait * job.size, estimate * estimate, estimate)


def unicef(job: Waiting) -> float:
    # The published formula divides by zero for a job of one unit.
    return -job.wait / job.estimate / math.log2(max(job.size, 2.0))


def fair_share(job: Waiting) -> float:
    return job.usage


POLICIES: dict[str, Callable[[Waiting], float]] = {
    "fcfs": fcfs,
    "largest": largest,
    "qssf": qssf,
    "qssf-area": qssf_area,
    "wfp3": wfp3,
    "unicef": unicef,
    "fair-share": fair_share,
}


def slope(policy: str, trait: str) -> float:
    """How the score moves with a field of Waiting: zero if the policy ignores it."""
    score, job = POLICIES[policy], Waiting(100.0, 4.0, 100.0, 100.0, 100.0)
    return score(job._replace(**{trait: 1e6})) - score(job)


def _ratio_of_products(a: float, b: float, c: float, d: float) -> float:
    """ab / cd, rounded only once, so that scores which are equal on paper tie here too."""
    above, below = a * b, c * d
    ratio = above / below
    if above < _EXACT_BELOW and below < _EXACT_BELOW:
        return ratio
    rest = above - ratio * below - _rounding_error(ratio, below)
    return ratio + (rest + _rounding_error(a, b) - ratio * _rounding_error(c, d)) / below


def _rounding_error(a: float, b: float) -> float:
    """What the product a * b loses, by Dekker's splitting into halves."""
    a_high, b_high = _SPLITTER * a - (_SPLITTER * a - a), _SPLITTER * b - (_SPLITTER * b - b)
    a_low, b_low = a - a_high, b - b_high
    return a_high * b_high - a * b + a_high * b_low + a_low * b_high + a_low * b_low
