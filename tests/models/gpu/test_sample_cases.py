"""Awkward cases of attribution, counters, energy and expiry, small enough to check by hand."""

import base64
import gzip
import json
import shutil

import pytest

from joblake.reports.input_warnings import input_warnings
from joblake.reports.job import job_report
from joblake.rollups.store import Store
from tests.support.samples import (
    DAY,
    START,
    add_samples,
    node_snapshot,
    placed,
    prolog,
    ran,
    sample,
)
from tests.support.site import GIB, dump, pick

HOUR = 3600


def card(start=0, end=HOUR, load=None, step=60, **values):
    values = {"gpu_index": 0, "gpu_utilization_ratio": load} | values
    return [sample(second, **values) for second in range(start, end, step)]


def gpus(site, *series):
    add_samples(site, "gpu_samples", [row for rows in series for row in rows])
    return site


def use(site, *columns):
    columns = columns or ("gpu_utilization_ratio", "attribution")
    return [pick(row, *columns) for row in site.jobs()]


def figures(site, metric, columns="mean_value", mart="fct_job_metrics"):
    return site.values(f"select {columns} from {mart} where metric = '{metric}' order by job_key")


def jobstats(percent):
    summary = {"total_time": HOUR, "gpus": 1, "nodes": {"g1": {"gpu_utilization": {"0": percent}}}}
    return "JS1:" + base64.b64encode(gzip.compress(json.dumps(summary).encode())).decode()


def two_crossed_cards(site):
    """Slurm's card 0 is /dev/nvidia0, which is NVML's 1. Job 2 keeps job 1 from being alone."""
    site.add(dump(ran(1, 0, HOUR), ran(2, 0, HOUR)))
    busy = card(load=0.95, gpu_uuid="GPU-B", gpu_index=1, gpu_minor=0)
    return gpus(site, busy, card(load=0, gpu_uuid="GPU-A", gpu_index=0, gpu_minor=1))


def test_the_prologs_uuid_beats_an_index(site):
    two_crossed_cards(site).add(prolog(1, 0, "g1", {0: {"uuid": "GPU-B"}}))
    assert use(site.add(placed(1, 0, [("g1", [0], [0])])))[0] == (0.95, "prolog_uuid")


def test_an_index_that_could_mean_either_card_blames_nobody_until_a_setting_says(new_site):
    for settings, expected in (
        ("", (None, None)),
        ('gpu_numbering = "minor"', (0.95, "slurm_index")),
    ):
        site = two_crossed_cards(new_site(settings=f"[clusters.main]\n{settings}\n"))
        assert use(site.add(placed(1, 0, [("g1", [0], [0])]))) == [expected, (None, None)]
        assert any(
            "cannot be tied to a job" in finding for finding, _ in input_warnings(site.connection)
        )


def test_a_sample_labelled_for_two_jobs_goes_to_the_one_that_was_running(site):
    site.add(dump(ran(1, 0, HOUR), ran(2, HOUR, 2 * HOUR), ran(3, 0, 2 * HOUR)))
    stale = card(HOUR, HOUR + 60, 0.8, job_id="1")
    gpus(site, card(load=0.2, job_id="1"), stale, card(HOUR, 2 * HOUR, 0.8, job_id="2"))
    assert use(site) == [(0.2, "job_label"), (None, None), (0.8, "job_label")]
    assert figures(site, "gpu_utilization_ratio", "sample_count") == [(60,), (60,)]


def test_a_label_goes_to_the_job_of_its_time_after_ids_wrap(site):
    site.add(dump(ran(20, -900 * DAY, -900 * DAY + HOUR), ran(20, 0, HOUR, User="bob")))
    assert use(gpus(site, card(load=0.5, job_id="20"))) == [(None, None), (0.5, "job_label")]


def test_a_nodes_only_job_gets_as_many_cards_as_it_held(site):
    site.add(dump(ran(1, 0, HOUR, gpus=2), ran(2, 0, HOUR, gpus=0)))
    gpus(site, *(card(load=load, gpu_index=at) for at, load in enumerate((0, 0, 0.8, 0))))
    assert use(site, "gpu_utilization_ratio", "coverage_ratio", "attribution")[0] == (
        0.4,
        1,
        "only_job",
    )


def test_a_job_is_not_given_cards_when_its_own_may_be_unsampled(site):
    site.add(dump(ran(1, 0, HOUR)), node_snapshot("g1", gpus=4))
    assert use(gpus(site, card(load=0)), "gpu_utilization_ratio") == [(None,)]


def test_blanks_lower_coverage_and_sparse_samples_prove_no_idleness(site):
    site.add(dump(ran(1, 0, 50), ran(2, 100, 150), ran(3, 200, 210)))
    loads = {0: 0.5, 10: None, 20: None, 30: None, 40: 0.7, 100: 0, 200: 0}
    gpus(site, [sample(at, gpu_index=0, gpu_utilization_ratio=load) for at, load in loads.items()])
    columns = ("gpu_utilization_ratio", "coverage_ratio", "utilization_source", "is_never_used")
    assert use(site, *columns) == [
        (0.6, 0.4, "sparse_samples", False),
        (0, 0.2, "sparse_samples", None),
        (0, 1, "device_samples", None),
    ]


@pytest.mark.parametrize(
    ("seconds", "expected"), [(HOUR, (0.9, "device_samples")), (HOUR // 2, (0.3, "jobstats"))]
)
def test_the_best_source_is_chosen_and_disagreement_shown(site, seconds, expected):
    gpus(site.add(dump(ran(1, 0, HOUR, AdminComment=jobstats(30)))), card(0, seconds, 0.9))
    assert use(site, "gpu_utilization_ratio", "utilization_source") == [expected]
    assert site.values("select round(abs(difference), 6) from rpt_gpu_source_disagreements") == [
        (0.6,)
    ]


def test_engine_activity_stands_in_and_a_running_job_is_included(site):
    running = ran(1, 0, HOUR, State="RUNNING", End="Unknown", Elapsed="00:30:00")
    gpus(site.add(dump(running)), card(0, 1800, gr_engine_active_ratio=0), card(1800, load=1))
    assert use(site, "gpu_utilization_ratio", "coverage_ratio", "is_never_used") == [(0, 1, True)]


def test_a_card_seen_by_two_producers_counts_once_and_each_fills_the_others_gaps(site):
    exporter = card(0, 1800, 0.5, producer="dcgm-exporter", gpu_uuid="GPU-A", node="g1.example.org")
    gpus(site.add(dump(ran(1, 0, HOUR))), exporter, card(1207, HOUR, 0.5, sm_active_ratio=0.1))
    assert figures(site, "gpu_utilization_ratio", "sample_count, device_count") == [(60, 1)]
    assert figures(site, "sm_active_ratio", "sample_count") == [(40,)]
    assert site.values("select busy_gpu_hours from rpt_cluster_hourly") == [(0.5,)]


def test_hosts_match_by_setting_or_host_name_and_the_rest_are_reported(new_site):
    site = new_site(settings='[hosts]\n"10.0.0.1" = "g1"\n')
    site.add(dump(ran(1, 0, HOUR), ran(2, 0, HOUR, "g2")))
    site.add(node_snapshot("g2", 1, more="ThreadsPerCore=1 NodeHostName=c7.example.org"))
    gpus(site, *(card(load=0.5, node=host) for host in ("10.0.0.1:9400", "C7", "localhost")))
    assert use(site, "gpu_utilization_ratio") == [(0.5,), (0.5,)]
    assert site.values("select host from rpt_telemetry_hosts where not is_matched") == [
        ("localhost",)
    ]
    assert any("localhost" in finding for finding, _ in input_warnings(site.connection))


def test_mig_slices_go_by_profile_and_the_cards_power_counts_once(site):
    tres = "cpu=1,gres/gpu=1,gres/gpu:a100_{}=1,node=1"
    profiles = {1: "3g.20gb", 2: "1g.5gb"}
    site.add(dump(*(ran(n, 0, HOUR, tres=tres.format(p)) for n, p in profiles.items())))
    slices = [{"mig_instance": str(n), "mig_profile": p} for n, p in profiles.items()]
    series = (
        card(
            job_id=label,
            power_watts=280,
            gr_engine_active_ratio=int(own["mig_instance"]) / 4,
            **own,
        )
        for own in slices
        for label in "12"
    )
    gpus(site, *series)
    assert figures(site, "gr_engine_active_ratio") == [(0.25,), (0.5,)]
    assert site.values(
        "select energy_kwh, is_apportioned from fct_job_energy order by job_key"
    ) == [
        (pytest.approx(0.12), True),
        (pytest.approx(0.04), True),
    ]
    assert site.values("select gpu_energy_kwh from rpt_cluster_hourly") == [(0.28,)]
    assert use(site, "unmeasured_reason") == [("mig_slice",)] * 2


def test_a_whole_cards_zeros_do_not_make_a_slice_idle(site):
    site.add(dump(ran(1, 0, HOUR, tres="cpu=1,gres/gpu=1,gres/gpu:a100_3g.20gb=1,node=1")))
    gpus(site, card(load=0.0))
    assert use(site, "is_never_used", "unmeasured_reason") == [(None, "mig_slice")]


def test_a_card_shared_through_shards_blames_neither_job(new_site):
    site = new_site(settings="[clusters.main]\nshards_per_gpu = 4\n")
    site.add(dump(*(ran(n, 0, HOUR, tres=f"cpu=1,gres/shard={n},node=1") for n in (1, 2))))
    gpus(site, *(card(load=0.6, power_watts=400, job_id=label) for label in "12"))
    assert figures(site, "gpu_utilization_ratio", "mean_value, is_shared") == [(0.6, True)] * 2
    assert use(site, "gpu_utilization_ratio", "unmeasured_reason") == [(None, "shared_card")] * 2
    assert site.values("select energy_kwh from fct_job_energy order by job_key") == [(0.1,), (0.2,)]


def test_an_energy_counter_that_resets_gives_no_less_than_it_counted(site):
    counted = {0: 900, 10: 1000, 20: 50, 30: 150}
    rows = [sample(at, gpu_index=0, energy_millijoules=j * 1000) for at, j in counted.items()]
    gpus(site.add(dump(ran(1, 0, 31))), rows)
    [(joules, resets)] = figures(site, "power_watts", "mean_value * 30, reset_count")
    assert (joules, resets) == (pytest.approx(250), 1)


@pytest.mark.parametrize(
    ("values", "rates"),
    [
        ({0: 2**64 - 40, 10: 60}, [10]),
        ({0: 2**32 - 40, 10: 60}, [10]),
        ({0: 2**40, 10: 60}, [6]),
        ({0: 1000, 10: 990, 20: 1090}, [10]),
        ({0: 0, 10: 100, 2000: 10**9, 2010: 10**9 + 100}, [10, 10]),
        ({0: 0, 10: 2**63, 20: 2**63 + 100}, [10]),
    ],
)
def test_counters_become_rates_across_wraps_resets_glitches_and_gaps(site, values, rates):
    disk = {"device": "scratch", "kind": "shared"}
    add_samples(
        site, "storage_samples", [sample(at, **disk, read_bytes=n) for at, n in values.items()]
    )
    site.add(dump(ran(1, 0, HOUR)))
    found = figures(
        site, "shared_storage_read_bytes_per_second", "sample_count, min_value, max_value"
    )
    assert found == [(len(rates), min(rates), max(rates))]


def test_a_nodes_energy_is_shared_out_and_priced(new_site):
    site = new_site(settings="[energy]\nprice_per_kwh = 0.3\nco2_kg_per_kwh = 0.4\npue = 1.5\n")
    kwh = {"ConsumedEnergyRaw": 3_600_000}
    jobs = [ran(1, 0, HOUR, **kwh), ran(2, 0, HOUR, **kwh), ran(3, 0, HOUR, "g2", **kwh)]
    columns = "energy_kwh, is_apportioned, round(cost, 6), round(co2_kg, 6)"
    assert site.add(dump(*jobs)).values(
        f"select {columns} from fct_job_energy order by job_key"
    ) == [
        (0.5, True, 0.225, 0.3),
        (0.5, True, 0.225, 0.3),
        (1, False, 0.45, 0.6),
    ]


@pytest.mark.parametrize(
    ("numbering", "cores"),
    [("linux", {1, 5}), ("interleaved", {2, 6}), ("slurm", {2, 3})],
)
def test_slurms_cpu_ids_are_turned_into_the_kernels(new_site, numbering, cores):
    site = new_site(settings=f'[clusters.main]\ncpu_numbering = "{numbering}"\n')
    site.add(dump(ran(1, 0, HOUR, cpus=2)), placed(1, 0, [("g1", [2, 3], [])]))
    site.add(node_snapshot("g1", more="Sockets=2 ThreadsPerCore=2"))
    add_samples(site, "cpu_samples", [sample(9, core=n, cpu_user_ratio=1) for n in range(8)])
    found = figures(site, "cpu_user_ratio", "device_name", "fct_job_device_metrics")
    assert set(found) == {(f"cpu{core}",) for core in cores}


def test_the_jobs_own_memory_is_told_from_its_cache_and_its_node(site):
    site.add(dump(ran(1, 0, HOUR), ran(2, 0, HOUR)))
    own = {"job_id": "1", "process_memory_bytes": GIB, "accounted_memory_bytes": 10 * GIB}
    add_samples(
        site, "job_samples", [sample(at, cpu_milliseconds=at * 1500, **own) for at in (0, 60)]
    )
    free = {"memory_total_bytes": 64 * GIB, "memory_available_bytes": 24 * GIB}
    add_samples(site, "memory_samples", [sample(0, **free)])
    assert site.values(
        "select metric, mean_value, is_shared from fct_job_metrics where job_key like 'main:1:%' "
        "order by all"
    ) == [
        ("job_accounted_memory_bytes", 10 * GIB, False),
        ("job_busy_cpus", 1.5, False),
        ("job_process_memory_bytes", GIB, False),
        ("node_memory_used_bytes", 40 * GIB, True),
    ]


@pytest.mark.parametrize(("second", "correlation"), [(lambda x: x / 2, 1), (lambda x: 1 - x, -1)])
def test_loads_that_move_together_correlate(site, second, correlation):
    loads = {at: at // 300 % 3 / 4 for at in range(0, HOUR, 60)}
    rows = [
        sample(at, gpu_index=index, gpu_utilization_ratio=value)
        for at, load in loads.items()
        for index, value in enumerate((load, second(load)))
    ]
    gpus(site.add(dump(ran(1, 0, HOUR, gpus=2))), rows)
    assert figures(site, "gpu_utilization_ratio", "load_correlation") == [(correlation,)]


def test_a_long_job_has_a_short_timeline(site):
    site.add(dump(ran(1, 0, 2 * DAY, gpus=2)))
    gpus(
        site,
        card(0, DAY, 1, 300),
        card(DAY, 2 * DAY, 0.5, 300),
        card(0, 2 * DAY, 0, 300, gpu_index=1),
    )
    points = site.rows("from fct_job_timeline order by started_at")
    assert (len(points), sum(point["duration_seconds"] for point in points)) == (96, 2 * DAY)
    columns = ("mean_value", "min_value", "max_value")
    assert [pick(point, *columns) for point in points[::95]] == [(0.5, 0, 1), (0.25, 0, 0.5)]
    query = "select device_name, step_seconds, load_ratios from fct_job_device_timeline order by 1"
    assert site.values(query) == [("gpu0", 1800, [1] * 48 + [0.5] * 48), ("gpu1", 1800, [0] * 96)]


def test_a_devices_timeline_keeps_gaps_apart_from_idleness(site):
    site.add(dump(ran(1, 120, 1500, cpus=4)))
    gpus(site, card(120, 600, 0.75), card(1200, 1500, 0))
    busy = [sample(at, job_id="1", cpu_milliseconds=at * 1000) for at in range(120, 1500, 60)]
    add_samples(site, "job_samples", busy)
    query = (
        "select epoch(started_at), resource, load_ratios from fct_job_device_timeline order by 2"
    )
    assert site.values(query) == [
        (START, "cpu", [0.25] * 5),
        (START, "gpu", [0.75, 0.75, None, None, 0]),
    ]


def test_the_cluster_by_hour(site):
    down = f"NodeName|TimeStart|TimeEnd|State\ng2|{START + 1800}|{START + 5400}|DOWN\n"
    site.add(dump(ran(1, 900, 2 * HOUR, gpus=4)), node_snapshot("g1") + node_snapshot("g2"), down)
    gpus(site, *(card(load=0.25, gpu_index=index) for index in range(4)))
    hours = ", ".join(
        f"{n}_gpu_hours" for n in ("installed", "down", "allocated", "sampled", "busy")
    )
    assert site.values(f"select {hours} from rpt_cluster_hourly order by hour_started_at") == [
        (8, 2, 3, 4, 1),
        (8, 2, 4, 0, None),
    ]


def folders(site):
    assert site.connection
    return [rollup.folder for rollup in Store(site.lake.root).read("gpu_samples").values()]


def test_only_the_days_of_a_late_job_or_sample_are_done_again(site):
    before = folders(gpus(site.add(dump(ran(1, 0, HOUR))), card(0, 3 * DAY, 0.5, 600)))
    with_job = folders(site.add(dump(ran(2, DAY + HOUR, DAY + 2 * HOUR))))
    with_sample = folders(gpus(site, card(2 * DAY + 7, 2 * DAY + 8, 1)))
    assert [a == b for a, b in zip(before, with_job, strict=True)] == [True, False, True]
    assert [a == b for a, b in zip(with_job, with_sample, strict=True)] == [True, True, False]
    assert [folder.exists() for folder in before] == [True, False, False]


def test_a_batch_that_is_taken_back_leaves_no_figure(site):
    record = add_samples(site.add(dump(ran(1, 0, HOUR))), "gpu_samples", card(load=0.5))
    assert folders(site)
    record.unlink()
    assert (folders(site.add()), use(site)) == ([], [(None, None)])


def test_after_expiry_known_jobs_stay_exact_and_a_late_one_gets_whole_five_minutes(site):
    detail = {
        "sm_active_ratio": 0.08,
        "gpu_memory_used_bytes": 39e9,
        "gpu_memory_total_bytes": 40e9,
    }
    first, unknown = card(0, 1000, 1, 10, **detail), card(1000, 1300, 0.9, 10)
    gpus(site.add(dump(ran(1, 0, 1000))), first, unknown, card(1300, HOUR, 0, 10))
    before = "\n".join(job_report(site.connection, "1", None))
    assert "98% of a card" in before and "sm active" in before
    shutil.rmtree(site.lake.raw / "gpu_samples")
    site.add(dump(ran(2, 1300, HOUR)))
    assert "\n".join(job_report(site.connection, "1", None)) == before
    columns = "sample_count, max_value, median_value, is_exact"
    assert figures(site, "gpu_utilization_ratio", columns) == [
        (100, 1, 1, True),
        (210, 0, None, False),
    ]
    gpus(site, card(5, HOUR, 1))
    assert figures(site, "gpu_utilization_ratio", "sample_count") == [(100,), (210,)]
