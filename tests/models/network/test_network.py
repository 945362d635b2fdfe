"""Traffic and pauses from synthetic counters that rise steadily, small enough to check by hand."""

import pytest

from joblake.reports.job import job_report
from tests.support.samples import START, add_samples, ran, sample
from tests.support.site import dump, pick

HOUR = 3600
COUNTED = HOUR - 60  # The sample at a job's end is the next job's.
PAUSED = {"sent_pause_cycles_class_0": 2 * 10**8}
CALM = {"sent_pause_cycles_class_0": 0}


def nic(node, device="cxi0", kind="slingshot", start=0, end=HOUR, step=60, **rates):
    """Each counter rises by its rate each second."""
    return [
        sample(second, node, device=device, kind=kind)
        | {name: 10**12 + rate * second for name, rate in rates.items()}
        for second in range(start, end, step)
    ]


def packets(count):
    return {"sent_packets_class_0": count, "received_packets_class_0": count}


def restarted(rows, name, second):
    lost = next(row[name] for row in rows if row["second"] == second)
    return [row | {name: row[name] - lost} if row["second"] > second else row for row in rows]


CASES = {
    "octets": nic(
        "octets",
        sent_bytes=5 * 10**9,
        received_bytes=10**9,
        sent_packets_class_0=300,
        sent_packets_class_3=200,
        received_packets_class_1=100,
        sent_frames_size_64=500,
    ),
    "sizes": nic(
        "sizes",
        sent_frames_size_64=300,
        sent_frames_size_2048_to_4095=100,
        received_frames_size_8192_to_max=100,
    ),
    "assumed": nic("assumed", **packets(1000)),
    "some-sizes": nic("some-sizes", **packets(1000), sent_frames_size_64=10),
    "uneven": [row for n in range(4) for row in nic("uneven", f"cxi{n}", **packets(100 * (n == 0)))]
    + nic("uneven", "eth0", "ethernet", sent_packets=7, received_packets=7),
    "patchy": nic("patchy", **packets(100)) + nic("patchy", "cxi1", end=600, **packets(100)),
    "classes": nic(
        "classes", **PAUSED, sent_pause_cycles_class_1=10**8, received_pause_cycles_class_2=10**7
    ),
    "reset": restarted(nic("reset", **packets(100), **CALM), "sent_packets_class_0", 1800),
    "near-a-wrap": [
        row
        | {
            "sent_packets_class_0": 100 * row["second"]
            + (33 * 10**8 if row["second"] <= 1800 else -180_000)
        }
        for row in nic("near-a-wrap")
    ],
    "coarse": nic("coarse", end=1200, step=300, **PAUSED),
    "stalled": nic("stalled", step=7, sent_pause_cycles_class_0=10**9),
    "infiniband": nic(
        "infiniband", "mlx5_0.1", "infiniband", sent_bytes=25 * 10**8, sent_wait_ticks=25 * 10**6
    ),
    "impossible": nic("impossible", sent_bytes=10**11, sent_pause_cycles_class_0=10**11),
    "unseen": nic("unseen", end=900, **CALM),
    "brief": nic("brief", end=30, step=10, **PAUSED),
    "crowded": nic("crowded", **PAUSED) + nic("crowded-neighbour", **CALM),
    "faint": nic("faint", **PAUSED) + nic("faint-neighbour", sent_pause_cycles_class_0=11 * 10**6),
    "railed": nic("railed", **CALM)
    + nic("railed", "cxi1", **PAUSED)
    + nic("railed-neighbour", **PAUSED)
    + nic("railed-neighbour", "cxi1", **CALM),
    "x1000c0s0b0n0": nic("x1000c0s0b0n0", **PAUSED) + nic("x1000c0s1b0n0", **PAUSED),
}
IDS = {name: number for number, name in enumerate(CASES, 1)}


@pytest.fixture(scope="module")
def lake(new_site):
    site = new_site(
        settings="[network]\ninfiniband_tick_ns = 4\n"
        "[clusters.main.partitions.ib]\nlink_gbps = 100\n"
    )
    jobs = [
        ran(
            number,
            0,
            30 if name == "brief" else HOUR,
            name,
            gpus=0,
            Partition="ib" if name == "infiniband" else "all",
        )
        for name, number in IDS.items()
    ]
    others = [ran(98, 0, HOUR, "x1000c0s1b0n0"), ran(99, 0, HOUR, "crowded")]
    site.add(dump(*jobs, *others, ran(97, 0, HOUR, "ldms")))
    site.add(dump(*(ran(f"90+{n}", 0, HOUR, f"het{n}", JobIDRaw=90 + n) for n in (0, 1))))
    pairs = "".join(f"SwitchName={n} Nodes={n},{n}-neighbour\n" for n in ("crowded", "faint"))
    site.add(f"{pairs}SwitchName=het Nodes=het[0-2]\n")
    add_samples(
        site, "nic_samples", nic("het0", **PAUSED) + nic("het1", **PAUSED) + nic("het2", **CALM)
    )
    links = (f"{node},cxi{n},rail{n}\n" for node in ("railed", "railed-neighbour") for n in (0, 1))
    site.add("node,nic,switch\n" + "".join(links))
    site.add(
        "#Time,ProducerName,nics_name,nics_hni_pkts_sent_by_tc_0,nics_hni_pkts_recv_by_tc_0,"
        "nics_hni_tx_paused_0\n"
        + "".join(f"{START + s},ldms,cxi0,{s * 3},{s * 2},0\n" for s in range(0, HOUR, 60))
    )
    add_samples(site, "nic_samples", [row for rows in CASES.values() for row in rows])
    return site


def rows(lake, name, mart="fct_job_network"):
    return lake.rows(f"from {mart} where job_key like 'main:{IDS.get(name, name)}:%' order by all")


def figures(lake, name, *columns):
    [row] = rows(lake, name)
    return pick(row, *columns)


def test_packets_are_summed_over_classes_and_utilization_is_of_the_busier_way(lake):
    counts = ("sent_packet_count", "received_packet_count", "total_packet_count", "total_bytes")
    assert figures(lake, "octets", *counts) == tuple(n * COUNTED for n in (500, 100, 600, 6e9))
    assert figures(lake, "octets", "utilization_ratio", "coverage_ratio") == pytest.approx(
        (5e9 * 8 / 200e9, COUNTED / HOUR)
    )


def test_cassini_counters_from_ldms_reach_the_mart(lake):
    columns = ("sent_packet_count", "received_packet_count", "congestion_origin")
    assert figures(lake, 97, *columns) == (3 * COUNTED, 2 * COUNTED, "none")


@pytest.mark.parametrize(
    ("name", "source", "rate"),
    [
        ("octets", "octets", 5e9),
        ("sizes", "packet_sizes", 300 * 64 + 100 * 3071.5),
        ("assumed", "assumed_8192", 8_192_000),
        ("some-sizes", "assumed_8192", 8_192_000),
    ],
)
def test_throughput_comes_from_the_best_counter_and_says_which(lake, name, source, rate):
    assert figures(lake, name, "throughput_source", "sent_bytes_per_second") == (
        source,
        pytest.approx(rate),
    )


def test_the_mix_of_packet_sizes(lake):
    found = rows(lake, "sizes", "fct_job_packet_sizes")
    assert [pick(row, "from_bytes", "to_bytes", "packet_ratio") for row in found] == [
        (64, 64, 0.6),
        (2048, 4095, 0.2),
        (8192, None, 0.2),
    ]
    assert rows(lake, "assumed", "fct_job_packet_sizes") == []
    assert [row["packet_ratio"] for row in rows(lake, "some-sizes", "fct_job_packet_sizes")] == [
        0.005
    ]


def test_imbalance_is_between_the_fabrics_nics_and_is_not_made_by_missing_samples(lake):
    assert figures(lake, "uneven", "nic_count", "imbalance_ratio") == (4, 0.75)
    assert len(rows(lake, "uneven", "fct_job_nics")) == 5
    assert figures(lake, "patchy", "imbalance_ratio") == (0,)
    assert figures(lake, "assumed", "imbalance_ratio") == (None,)


def test_pauses_of_several_classes_are_not_added(lake):
    assert figures(
        lake, "classes", "sent_pause_seconds", "received_pause_seconds"
    ) == pytest.approx((0.2 * COUNTED, 0.01 * COUNTED))


def test_a_reset_loses_no_packets_after_it(lake):
    assert figures(lake, "reset", "sent_packet_count", "reset_count") == (100 * COUNTED, 1)
    assert figures(lake, "near-a-wrap", "sent_packet_count", "reset_count") == (100 * COUNTED, 1)


def test_time_without_counters_is_not_taken_for_unpaused(lake):
    found = [figures(lake, name, "held_back_ratio")[0] for name in ("coarse", "brief", "stalled")]
    assert found == pytest.approx([0.2, 0.2, 1], abs=0.001)
    assert [row["pause_ratio"] for row in rows(lake, "stalled", "fct_job_congestion")] == [1]


def test_the_components_of_one_job_are_not_each_others_neighbours(lake):
    query = "select congestion_origin from fct_job_network join fct_jobs using (job_key) where "
    assert lake.values(query + "het_job_id = 90") == [("job",), ("job",)]
    assert lake.values("from rpt_switch_congestion_hourly where switch_name = 'het'") == []


def test_infiniband_has_pause_time_and_utilization_from_the_settings(lake):
    assert figures(lake, "infiniband", "max_pause_ratio", "utilization_ratio") == (0.1, 0.2)


def test_more_than_a_link_or_a_clock_allows_is_null(lake):
    assert figures(lake, "impossible", "utilization_ratio", "max_pause_ratio") == (None, None)


@pytest.mark.parametrize(
    ("name", "origin", "finding"),
    [
        ("reset", "none", "little_pause"),
        ("octets", "undetermined", "no_pause_counters"),
        ("unseen", "undetermined", "little_coverage"),
        ("brief", "undetermined", "too_short"),
        ("classes", "undetermined", "no_topology"),
        ("crowded", "undetermined", "shared_node"),
        ("faint", "job", "neighbours_quiet"),
        ("railed", "job", "neighbours_quiet"),
        ("x1000c0s0b0n0", "switch", "neighbours_pause"),
    ],
)
def test_the_origin_says_what_it_rests_on(lake, name, origin, finding):
    assert figures(lake, name, "congestion_origin", "congestion_finding") == (origin, finding)


def test_a_chassis_is_not_passed_off_as_a_switch(lake):
    [evidence] = rows(lake, "x1000c0s0b0n0", "fct_job_congestion")
    assert pick(evidence, "switch_kind", "pause_ratio", "neighbour_pause_ratio") == (
        "chassis",
        0.2,
        0.2,
    )
    report = "\n".join(job_report(lake.connection, str(IDS["x1000c0s0b0n0"]), None))
    assert "chassis x1000c0" in report
