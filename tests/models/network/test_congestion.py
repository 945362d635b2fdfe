"""Seeded synthetic scenarios, whose origin of congestion is known because it was planted."""

import shutil
from collections import Counter

import pytest

from joblake.rollups import day
from tests.support.fabric import SCENARIOS, Scenario
from tests.support.samples import add_samples
from tests.support.site import dump

SEEDS = 20


@pytest.fixture(scope="module")
def fabric(new_site):
    cases = [(kind, seed) for kind in SCENARIOS for seed in range(SEEDS)]
    scenarios = [Scenario(*case, 10 * number) for number, case in enumerate(cases, 1)]
    site = new_site()
    site.add(dump(*(job for each in scenarios for job in each.jobs)))
    site.add("".join(each.topology for each in scenarios))
    add_samples(site, "nic_samples", [row for each in scenarios for row in each.samples])
    return site, scenarios


@pytest.mark.parametrize("kind", SCENARIOS)
def test_the_origin_is_right_at_least_95_times_in_100(fabric, kind):
    site, scenarios = fabric
    origins = dict(
        site.values(
            "select job_id_raw, congestion_origin from fct_job_network "
            "join fct_jobs using (job_key)"
        )
    )
    found = Counter(origins[each.job_id] for each in scenarios if each.kind == kind)
    assert found[SCENARIOS[kind][2]] >= 0.95 * SEEDS, found


def test_both_causes_stay_in_the_evidence(fabric):
    site, scenarios = fabric
    for each in (each for each in scenarios if each.kind == "both"):
        minutes = dict(
            site.values(
                "select origin, sum(minute_count) from fct_job_congestion "
                f"where job_key like 'main:{each.job_id}:%' group by all"
            )
        )
        assert (minutes["job"], minutes["switch"]) == pytest.approx((20, 40), abs=4)


def test_congested_switches_are_those_on_which_several_parties_paused_together(fabric):
    site, scenarios = fabric
    minutes = dict(
        site.values(
            "select switch_name, sum(congested_minute_count) from rpt_switch_congestion_hourly "
            "group by all"
        )
    )
    planted = {"switch": 20, "both": 40, "job": 0, "quiet": 0, "no_neighbours": 0, "reset": 0}
    for each in (each for each in scenarios if each.kind in planted):
        assert minutes.get(each.switch, 0) == pytest.approx(planted[each.kind], abs=3), each.kind


def test_a_topology_and_jobs_that_come_after_the_samples_have_gone_give_the_same_origins(
    fabric, site, monkeypatch
):
    whole, scenarios = fabric
    chosen = scenarios[::SEEDS]
    monkeypatch.setattr(day, "_CHUNK_ROWS", 1000)
    add_samples(site, "nic_samples", [row for each in chosen for row in each.samples])
    assert site.values("from fct_job_network") == []
    shutil.rmtree(site.lake.raw / "nic_samples")
    site.add(dump(*(job for each in chosen for job in each.jobs)))
    site.add("".join(each.topology for each in chosen))
    switches = [each.switch for each in chosen]
    for mart in ("fct_job_congestion", "rpt_switch_congestion_hourly"):
        query = f"from {mart} where switch_name in {switches} order by all"
        assert site.values(query) == whole.values(query) != []
