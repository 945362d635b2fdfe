"""Each GPU counts once, and readings that contradict each other give no figure.

Each job has its own node in one shared lake.
"""

import pytest

from tests.models.gpu.test_sample_cases import HOUR, card, gpus
from tests.support.samples import add_samples, prolog, ran, sample
from tests.support.site import dump, pick

LOADS = (0.8, 0, 0, 0)
NODES = """chained twins collected contained boards rounds mixed quick staggered stuck half-stuck
    rival parked glimpsed powerless overfull""".split()


def cards(node, producer, *names, loads=LOADS, **values):
    """A GPU for each load, with the identifiers of those names."""
    rows = []
    for n, load in enumerate(loads):
        known = {"gpu_index": n, "gpu_uuid": f"GPU-{n}", "gpu_minor": 3 - n}
        known |= {"gpu_bus_id": f"0000:0{n}:00.0", "gpu_serial": f"7{n}"}
        own = {"gpu_index": None} | {name: known[name] for name in names} | values
        rows += card(load=load, node=node, producer=producer, **own)
    return rows


def unnamed(node, spacing, loads=LOADS, step=60):
    return [
        sample(at + n * spacing, node, gpu_utilization_ratio=load)
        for at in range(0, HOUR, step)
        for n, load in enumerate(loads)
    ]


def engine(node, activity, watts, start=0, end=HOUR):
    """As LDMS's dcgm sampler does by default, with no utilization."""
    return card(start, end, None, 10, node=node, gr_engine_active_ratio=activity, power_watts=watts)


@pytest.fixture(scope="module")
def lake(new_site):
    site = new_site()
    sizes = dict.fromkeys(NODES[:3] + NODES[4:7], 4)
    site.add(dump(*(ran(n, 0, HOUR, node, sizes.get(node, 1)) for n, node in enumerate(NODES, 1))))
    known = {n: {"uuid": f"GPU-{n}", "nvml_index": n} for n in range(4)}
    site.add(prolog(3, 0, "collected", known))
    ports = {"mlx5_0.1": 10**9, "mlx5_1.1": 0}
    counted = [
        sample(at, "quick", device=port, kind="infiniband", **{counter: rate * (at + 60)})
        | {"second": at + offset}
        for at in range(0, HOUR, 60)
        for port, rate in ports.items()
        for counter, offset in (("sent_bytes", 0), ("received_bytes", 0.25))
    ]
    add_samples(site, "nic_samples", counted)
    boards = cards("boards", "a", "gpu_index", "gpu_uuid")
    return gpus(
        site,
        cards("chained", "a", "gpu_index"),
        cards("chained", "b", "gpu_index", "gpu_uuid"),
        cards("chained", "c", "gpu_uuid", "gpu_bus_id"),
        cards("chained", "d", "gpu_bus_id", "gpu_serial"),
        cards("chained", "e", "gpu_serial", power_watts=100),
        cards("twins", "a", "gpu_index"),
        cards("twins", "b", "gpu_bus_id", power_watts=100),
        cards("collected", "a", "gpu_index"),
        cards("collected", "b", "gpu_uuid", power_watts=100),
        card(load=0.2, node="contained", gpu_uuid="GPU-2", producer="container"),
        card(load=0.2, node="contained", gpu_uuid="GPU-2", gpu_index=2),
        [row | {"gpu_serial": f"7{row['gpu_index'] // 2}"} for row in boards],
        # Files that overlap, and a round that lost a row.
        unnamed("rounds", 0.004)[1:] + unnamed("rounds", 0.004)[40:80],
        unnamed("mixed", 0),
        unnamed("quick", 0.25, (0.8, 0, 0, 0), step=1),
        card(load=0.2, node="staggered", gpu_index=None),
        [sample(at + 0.01, "staggered", power_watts=100) for at in range(0, HOUR, 60)],
        engine("stuck", 0, 485),
        engine("half-stuck", 0.9, 385, end=HOUR // 2) + engine("half-stuck", 0, 385, HOUR // 2),
        engine("rival", 0, 485) + card(load=1, node="rival", producer="nvidia-smi"),
        engine("parked", 0, 90),
        [
            sample(at, "glimpsed", gpu_index=0, gpu_utilization_ratio=n % 2, power_watts=250)
            for n, at in enumerate(range(0, HOUR, 600))
        ],
        card(load=0.2, node="powerless", power_watts=0),
        card(load=0.2, node="overfull", gpu_memory_used_bytes=9e10, gpu_memory_total_bytes=4e10),
    )


def of(lake, mart, node, *columns):
    query = f"select m.* from {mart} as m join fct_jobs using (job_key) where node_list = '{node}'"
    return [pick(row, *columns) for row in lake.rows(query)]


def use(lake, node, *columns):
    columns = columns or ("gpu_utilization_ratio", "coverage_ratio")
    return of(lake, "fct_job_gpu_utilization", node, *columns)[0]


@pytest.mark.parametrize("node", ["chained", "twins", "collected"])
def test_a_gpu_under_several_identifiers_counts_once_with_each_producers_metrics(lake, node):
    found = of(lake, "fct_job_metrics", node, "metric", "device_count", "sample_count")
    assert sorted(found) == [("gpu_utilization_ratio", 4, 240), ("power_watts", 4, 240)]
    assert use(lake, node) == (0.2, 1)
    assert of(lake, "fct_job_energy", node, "energy_kwh") == [(pytest.approx(0.4),)]
    assert lake.values(f"select device_count from rpt_telemetry_hosts where host = '{node}'") == [
        (4,)
    ]


def test_only_linked_gpus_are_certain_enough_to_act_on(lake):
    linked = (of(lake, "fct_job_device_metrics", node, "device_name") for node in NODES[0:3:2])
    assert [sorted({name for (name,) in names}) for names in linked] == [
        ["gpu0", "gpu1", "gpu2", "gpu3"]
    ] * 2
    certain = [of(lake, "fct_job_windows", node, "is_gpu_short_certain") for node in NODES[:2]]
    assert certain == [[(True,)], [(False,)]]


def test_a_gpu_with_another_index_in_a_container_is_one(lake):
    assert of(lake, "fct_job_metrics", "contained", "device_count", "sample_count") == [(1, 60)]


def test_the_gpus_of_one_board_share_a_serial_and_stay_apart(lake):
    assert use(lake, "boards") == (0.2, 1)


def test_gpus_without_any_identifier_are_told_apart_by_their_order(lake):
    found = of(lake, "fct_job_device_metrics", "rounds", "device_name", "mean_value")
    assert sorted(found) == [(f"position{n}", load) for n, load in enumerate(LOADS)]


def test_one_gpu_that_is_sampled_quickly_or_metric_by_metric_stays_one(lake):
    for node in ("quick", "staggered"):
        assert use(lake, node) == pytest.approx((0.2, 1), abs=0.001)


def test_rows_that_disagree_at_one_instant_give_no_figure(lake):
    assert use(lake, "mixed") == (None, 0)
    assert lake.values("select distrust_reasons from rpt_telemetry_hosts where host = 'mixed'") == [
        ("mixed_gpus",)
    ]


def test_a_stuck_engine_counter_does_not_stand_in_for_utilization(lake):
    columns = ("gpu_utilization_ratio", "is_never_used")
    found = {node: use(lake, node, *columns) for node in NODES[9:14]}
    assert found == {
        "stuck": (None, None),
        "half-stuck": (pytest.approx(0.45, abs=0.01), False),
        "rival": (1, False),
        "parked": (0, True),
        "glimpsed": (0.5, False),
    }


def test_no_power_and_more_memory_than_there_is_are_no_figures(lake):
    assert of(lake, "fct_job_energy", "powerless", "energy_kwh") == []
    assert use(lake, "overfull", "gpu_utilization_ratio", "gpu_memory_ratio") == (0.2, None)


def test_counters_read_one_after_another_give_rates_and_an_uncabled_port_is_no_nic(lake):
    columns = ("nic_count", "sent_bytes_per_second", "received_bytes_per_second")
    assert of(lake, "fct_job_network", "quick", *columns) == [(1, 10**9, 10**9)]
