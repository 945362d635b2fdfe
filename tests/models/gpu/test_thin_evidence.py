"""Samples that could give a job a wrong figure. Each job has its own node in one shared lake."""

import shutil

import pytest

from joblake.reports.job import job_report
from tests.models.gpu.test_sample_cases import HOUR, card, figures, gpus, use
from tests.support.samples import DAY, add_samples, node_snapshot, prolog, ran, sample
from tests.support.site import dump, pick

ONE_BUSY = (0.8, 0, 0, 0)


def cards(node, loads, start=0, end=HOUR, **values):
    return [
        row
        for index, load in enumerate(loads)
        for row in card(start, end, load, node=node, gpu_index=index, **values)
    ]


def by_uuid(rows):
    return [row | {"gpu_index": None, "gpu_uuid": f"GPU-{row['gpu_index']}"} for row in rows]


@pytest.fixture(scope="module")
def lake(new_site):
    site = new_site(
        settings='[hosts]\n"10.0.0.1" = "alias"\n"10.0.0.2" = "spare"\n"twin.B.org" = "twin-b"\n'
    )
    jobs = [
        ran(1, 0, HOUR, "alias", gpus=2),
        ran(2, 0, HOUR, "blank"),
        ran(3, 0, HOUR, "unloaded"),
        ran(4, 0, HOUR, "burst"),
        ran(5, 0, HOUR, "profiled"),
        ran(6, 0, HOUR, "unlinked", gpus=2),
        ran(7, DAY - HOUR, DAY + HOUR, "renamed", gpus=8),
        ran(8, 0, HOUR, "namesake"),
        ran(9, 0, HOUR, "uncompared"),
        ran(10, 0, HOUR, "patchy"),
        ran(13, 0, 2 * HOUR, "quickened"),
        ran(14, 0, HOUR, "active"),
        ran(15, 0, HOUR, "uneven[1-2]", gpus=4, node_count=2),
        ran(16, 0, HOUR, "twin"),
        ran(17, 0, HOUR, "twin-b"),
    ]
    site.add(dump(*jobs), dump(ran(11, 2 * HOUR, 3 * HOUR, "namesake", Cluster="other")))
    site.add(dump({k: v for k, v in ran(12, 0, HOUR, "untracked").items() if k != "AllocTRES"}))
    site.add(node_snapshot("renamed", gpus=8) + node_snapshot("spare"))
    site.add(prolog(9, 0, "uncompared", {0: {"uuid": "GPU-A"}}))
    spike = {0: 0, 60: 10**17, 120: 10**17 + 60_000}
    own = [sample(at, "active", job_id="14", cpu_milliseconds=n) for at, n in spike.items()]
    add_samples(site, "job_samples", own)
    return gpus(
        site,
        cards("alias", ONE_BUSY),
        cards("10.0.0.1", ONE_BUSY, producer="dcgm-exporter"),
        *(cards(host, [1], 5 * HOUR, 6 * HOUR, producer=host) for host in ("spare", "10.0.0.2")),
        cards("blank", (0, 0, None, 0)),
        *(card(node="unloaded", gpu_index=n, sm_active_ratio=n / 2) for n in (0, 1)),
        card(0, 60, 0, 1, node="burst"),
        card(2 * HOUR, 4 * HOUR, 0, node="burst"),
        card(0, 300, 1, 1, node="profiled", producer="dmon"),
        card(load=0, node="profiled"),
        cards("unlinked", ONE_BUSY),
        by_uuid(cards("unlinked", ONE_BUSY, producer="nvidia-smi")),
        [row | {"job_id": "7"} for row in cards("renamed", [0] * 7, DAY - HOUR, DAY - 1000)],
        by_uuid(cards("renamed", [0] * 7, DAY - 960, DAY + HOUR, job_id="7")),
        card(0, 3 * HOUR, 0, node="namesake"),
        card(load=0.5, node="uncompared"),
        card(load=1, node="quickened"),
        card(HOUR, 3 * HOUR, 0, 5, node="quickened"),
        card(load=0, node="active", sm_active_ratio=0.1),
        card(load=0, node="patchy"),
        card(0, 300, 0, node="patchy", gpu_index=1),
        card(load=0.5, node="untracked", job_id="12"),
        cards("uneven1", (1, 1, 0, 1)),
        cards("uneven2", (0, 0, 1, 0)),
        card(load=0.2, node="twin.a.org"),
        card(load=0.7, node="twin.b.org:9400"),
    )


def job(lake, job_id, *columns):
    [row] = (row for row in lake.jobs() if row["job_id_raw"] == job_id)
    return pick(row, *columns or ("gpu_utilization_ratio", "is_never_used"))


def test_a_node_sampled_under_two_names_counts_once_with_or_without_jobs(lake):
    assert job(lake, 1) == (0.4, False)
    hour = "select busy_gpu_hours from rpt_cluster_hourly where hour(hour_started_at) = 5"
    assert lake.values(f"{hour} and busy_gpu_hours > 0") == [(1,)]


def test_the_only_job_is_not_given_an_idle_card_when_its_own_may_be_unread(lake):
    assert (job(lake, 2), job(lake, 10)) == ((None, None), (0, None))
    assert lake.values("from fct_job_metrics where job_key like 'main:3:%'") == []


def test_cards_need_not_be_spread_evenly_over_a_jobs_nodes(lake):
    assert job(lake, 15, "gpu_utilization_ratio", "coverage_ratio") == (1, 1)


def test_a_host_that_is_named_with_its_domain_is_told_from_its_namesake(lake):
    assert (job(lake, 16), job(lake, 17)) == ((0.2, False), (0.7, False))


def test_a_job_of_unknown_size_is_counted_beside_the_allocated_hours(lake):
    hours = "select unsized_job_count from rpt_cluster_hourly where cluster = 'main'"
    assert lake.values(f"{hours} and hour_started_at::date = '2025-03-01' order by 1 desc")[:2] == [
        (1,),
        (0,),
    ]


def test_a_burst_of_samples_stands_only_for_its_own_time(lake):
    assert job(lake, 4, "is_never_used", "coverage_ratio") == (None, pytest.approx(0.03, abs=0.02))
    assert job(lake, 5) == (pytest.approx(1 / 12, abs=1e-6), False)


def test_a_change_of_sampling_rate_changes_neither_utilization_nor_coverage(lake):
    assert job(lake, 13, "gpu_utilization_ratio", "coverage_ratio") == (0.5, 1)


def test_activity_between_glimpses_of_utilization_is_use(lake):
    assert job(lake, 14) == (0, False)


def test_a_jobs_cpu_time_cannot_rise_impossibly(lake):
    assert figures(lake, "job_busy_cpus") == [(1,)]


def test_a_card_under_two_names_is_not_taken_for_two(lake):
    assert (job(lake, 6), job(lake, 7)) == ((0.4, False), (0, None))


def test_samples_without_a_cluster_go_to_neither_of_two_nodes_of_their_name(lake):
    assert job(lake, 8) == job(lake, 11) == (None, None)


def test_a_prolog_that_shares_no_identifier_with_the_samples_leaves_other_evidence(lake):
    assert job(lake, 9, "gpu_utilization_ratio", "attribution") == (0.5, "whole_node")


def test_a_job_of_unknown_resources_shares_nothing(lake):
    assert "gpu utilization " in "\n".join(job_report(lake.connection, "12", None))


def test_restored_samples_count_again_and_a_batch_can_be_taken_back_with_its_file(site):
    record = add_samples(gpus(site, card(0, 1800, 1)), "gpu_samples", card(1800, load=0))
    assert site.connection
    samples, backup = site.lake.raw / "gpu_samples", site.folder / "backup"
    shutil.move(samples, backup)
    assert figures(site.add(dump(ran(1, 0, HOUR))), "gpu_utilization_ratio", "is_exact") == [
        (False,)
    ]
    shutil.move(backup, samples)
    assert figures(site.add(), "gpu_utilization_ratio", "is_exact") == [(True,)]
    for path in (record, *samples.glob(f"*/{record.stem}.parquet")):
        path.unlink()
    assert use(site.add(), "gpu_utilization_ratio") == [(1,)]
