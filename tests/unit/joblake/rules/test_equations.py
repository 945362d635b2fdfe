"""The evaluator against a direct reading of the paper's equations 1 to 4, on seeded random input.

A term is 1, 0, or one half where a value is missing. Products and existence are then the least and
the greatest of their terms, which for 0 and 1 are the paper's.
"""

import random
from collections import Counter
from fractions import Fraction

import pytest
import yaml

from tests.unit.joblake.rules.facts import Judged, rules_from

UNKNOWN = 0.5
COUNTS = {"elapsed_seconds": 8, "cpu_count": 4, "gpu_count": 3, "node_count": 2}
NODE_TYPES = ["a", "b", "c", "e"]
PARTITIONS = ["gpu", "debug"]
# Each metric, its parts' name in a rule, their map and their count.
METRICS = {
    "gpu_load_ratio": ("gpus", "gpu_load_by_gpu", "gpu_count"),
    "cpu_load_ratio": ("cores", "cpu_load_by_core", "cpu_count"),
    "memory_use_ratio": ("nodes", "memory_use_by_node", "node_count"),
}


def tenths(chance):
    return chance.randint(0, 10) / 10


def random_job(chance, number):
    def perhaps(value):
        return None if chance.random() < 0.1 else value

    job = {name: chance.randint(name != "gpu_count", most) for name, most in COUNTS.items()}
    job |= {"job_key": str(number), "partition_name": chance.choice(PARTITIONS)}
    job |= {"node_types": perhaps(chance.sample(NODE_TYPES, 2))}
    job["elapsed_seconds"] = perhaps(job["elapsed_seconds"])
    for metric, (_, parts, count) in METRICS.items():
        job[metric] = perhaps(tenths(chance)) if job[count] else None
        if job[count] > 1:
            seen = range(job[count] - (chance.random() < 0.1))
            job[parts] = perhaps({f"part{n}": perhaps(tenths(chance)) for n in seen})
    return job


def random_ranges(chance, count):
    ranges = {}
    for name in chance.sample([*COUNTS, "node_types"], count):
        if name == "node_types":
            ranges[name] = chance.sample(NODE_TYPES, chance.randint(1, 3))
        else:
            low, high = sorted(chance.randint(0, COUNTS[name]) for _ in range(2))
            ends = chance.choice([{"min": low}, {"max": high}, {"min": low, "max": high}])
            unit = "s" if name == "elapsed_seconds" else ""
            ranges[name] = {key: f"{value}{unit}" for key, value in ends.items()}
    return ranges


def random_rules(chance):
    indicators, tags, inferences = {}, {}, {}
    for number in range(5):
        a, b = (n / 10 for n in chance.sample(range(11), 2))
        indicators[f"l{number}"] = {"metric": chance.choice([*METRICS]), "one_at": a, "zero_at": b}
        tags[f"t{number}"] = {"when": random_ranges(chance, 1)}
    for number, priority in enumerate(chance.sample(range(100), 12)):
        when = {
            name: chance.random() < 0.7 for name in chance.sample([*tags], chance.randint(0, 1))
        }
        for name in chance.sample([*indicators], chance.randint(1, 2)):
            when[name] = {
                chance.choice(["min", "max", "above", "below"]): chance.choice(["$bar", 0.2, 0.7])
            }
            if word := chance.choice([None, "all", "any"]):
                when[name][word] = METRICS[indicators[name]["metric"]][0]
        ensembles = [
            random_ranges(chance, chance.randint(1, 3)) for _ in range(chance.randint(0, 3))
        ]
        inferences[f"phi{number}"] = {"when": when, "ensembles": ensembles}
        inferences[f"phi{number}"] |= {"priority": priority, "message": "Above {bar}."}
    return {
        "shipped": False,
        "thresholds": {"bar": tenths(chance)},
        "overrides": [{"for": {"partition_name": "debug"}, "thresholds": {"bar": tenths(chance)}}],
        "indicators": indicators,
        "tags": tags,
        "inferences": inferences,
    }


def equation_1(value, indicator):
    if value is None:
        return None
    value, a, b = (Fraction(str(x)) for x in (value, indicator["one_at"], indicator["zero_at"]))
    return min(max(1 - (value - a) / (b - a), 0), 1)


def delta(value, limits):
    if value is None:
        return UNKNOWN
    if isinstance(limits, list):
        return int(any(own in limits for own in value))
    ends = {key: Fraction(str(end).rstrip("s")) for key, end in limits.items()}
    holds = {"min": value.__ge__, "max": value.__le__, "above": value.__gt__, "below": value.__lt__}
    return int(all(holds[key](end) for key, end in ends.items()))


def equation_2(ensemble, job):
    values = {
        name: Fraction(job[name]) if type(job[name]) is int else job[name] for name in ensemble
    }
    return min(delta(values[name], limits) for name, limits in ensemble.items())


def term_of_equation_3(rules, name, wanted, job):
    if name in rules["tags"]:
        has = equation_2(rules["tags"][name]["when"], job)
        return has if wanted else 1 - has
    indicator = rules["indicators"][name]
    own = rules["overrides"][0] if job["partition_name"] == "debug" else rules
    limits = {k: own["thresholds"]["bar"] if v == "$bar" else v for k, v in wanted.items()}
    word = next((word for word in ("all", "any") if limits.pop(word, None)), None)
    _, parts, count = METRICS[indicator["metric"]]
    values = [job[indicator["metric"]]]
    if word and job[count] != 1:
        values = [(job.get(parts) or {}).get(f"part{n}") for n in range(job[count])]
    levels = (equation_1(value, indicator) for value in values)
    terms = [delta(None if level is None else Fraction(level), limits) for level in levels]
    return (min if word == "all" else max)(terms, default=0)


def equation_4(rules, inference, job):
    r = min(term_of_equation_3(rules, *condition, job) for condition in inference["when"].items())
    return min(r, max((equation_2(gamma, job) for gamma in inference["ensembles"]), default=1))


@pytest.mark.parametrize("seed", range(12))
def test_verdicts_and_the_inference_shown(tmp_path, seed):
    chance = random.Random(seed)
    rules, jobs = random_rules(chance), [random_job(chance, number) for number in range(150)]
    judged = Judged(rules_from(tmp_path, yaml.safe_dump(rules)), jobs)
    verdicts, matches, seen = judged.verdicts(), judged.matches(), Counter()
    for job in jobs:
        expected = {
            name: {1: True, 0: False, UNKNOWN: None}[equation_4(rules, inference, job)]
            for name, inference in rules["inferences"].items()
        }
        assert verdicts[job["job_key"]] == expected, job
        matched = sorted(
            filter(expected.get, expected), key=lambda n: rules["inferences"][n]["priority"]
        )
        rows = matches.get(job["job_key"], [])
        assert [(r["inference"], r["is_top"]) for r in rows] == [
            (n, n == matched[0]) for n in matched
        ]
        seen.update(expected.values())
    assert min(seen[answer] for answer in (True, False, None)) > 30
