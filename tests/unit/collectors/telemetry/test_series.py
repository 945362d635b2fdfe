"""Prometheus's two forms and line protocol. All data here is synthetic."""

import json
from datetime import UTC, datetime

import pytest

from joblake.lake.commits import Pull, read_commits
from joblake_collectors.telemetry import prometheus_json
from joblake_collectors.telemetry.catalogue import influx_measurements, prometheus_metrics
from joblake_collectors.telemetry.mapping import load_mapping
from tests.support.sample_store import MIB, T0, quarantined

CARD = {"gpu": "1", "UUID": "GPU-a", "device": "nvidia1", "Hostname": "g1", "job": "dcgm"}


def series(name, labels, *values):
    points = [[T0 + 30 * n, str(v)] for n, v in enumerate(values) if v is not None]
    return {"metric": {"__name__": name, "instance": "n1:9100", **labels}, "values": points}


def reply(*result, **more):
    data = {"resultType": "matrix", "result": result}
    return json.dumps({"status": "success", "data": data, **more}) + "\n"


def test_a_cards_metrics_share_a_row_across_replies(store):
    first = reply(
        series("DCGM_FI_DEV_GPU_UTIL", CARD, 50, None, "NaN"),
        series("up", {}, 1, 1),
        warnings=["thin"],
    )
    memory = (("USED", 100), ("FREE", 850), ("RESERVED", 50))
    second = reply(*(series(f"DCGM_FI_DEV_FB_{name}", CARD, mib, mib) for name, mib in memory))
    outcome = store.add(first + second, cluster="c")
    assert store.values("gpu", "at gpu_utilization_ratio gpu_memory_total_bytes") == [
        (0, 0.5, 1000 * MIB),
        (30, None, 1000 * MIB),
        (60, None, None),
    ]
    place = "cluster node producer gpu_index gpu_uuid gpu_minor job_id"
    assert set(store.values("gpu", place)) == {("c", "g1", "dcgm-exporter", 1, "GPU-a", None, None)}
    assert (outcome.record.stored_count, outcome.record.passed_over_count) == (8, 2)
    assert outcome.warnings[0] == "Prometheus warned: thin"
    assert sum(outcome.record.findings["gpu_samples"].values()) == 1


@pytest.mark.parametrize(
    ("labels", "node"),
    [
        ({"hostname": "g1.example.org"}, "g1.example.org"),
        ({"Hostname": "localhost"}, "n1:9100"),
        ({"Hostname": "424773df46e0"}, "n1:9100"),
        ({"Hostname": "localhost", "instance": "127.0.0.1:9400"}, "localhost"),
    ],
)
def test_the_host_is_the_best_label(store, labels, node):
    store.add(reply(series("DCGM_FI_PROF_SM_UTIL_RATIO", {"gpu": "0", **labels}, 0.5)))
    assert store.values("gpu", "node sm_active_ratio") == [(node, 0.5)]


def test_instances_and_job_labels_stay_apart(store):
    slices = [
        {"GPU_I_ID": n, "GPU_I_PROFILE": "1g.10gb", "hpc_job": j} for n, j in ("17", "18", "20")
    ]
    store.add(reply(*(series("DCGM_FI_DEV_POWER_USAGE", CARD | s, 280) for s in slices)))
    assert store.values("gpu", "mig_instance job_id") == [("1", "7"), ("1", "8"), ("2", None)]


def test_a_cores_modes_share_a_row_in_a_reply_of_many_chunks(store, monkeypatch):
    monkeypatch.setattr(prometheus_json, "_CHUNK_POINTS", 1)
    modes = {"idle": 20.01, "system": 0.29, "user": 1234567.89}
    cores = [{"cpu": cpu, "mode": mode} for cpu in "01" for mode in modes]
    store.add(reply(*(series("node_cpu_seconds_total", c, modes[c["mode"]]) for c in cores)))
    columns = "core producer idle_milliseconds system_milliseconds user_milliseconds"
    assert store.values("cpu", columns) == [
        (core, "node-exporter", 20_010, 290, 1_234_567_890) for core in (0, 1)
    ]


def test_node_exporters_devices(store):
    port = {"device": "mlx5_0", "port": "1"}
    store.add(
        reply(
            series("node_infiniband_port_data_received_bytes_total", port, "1.5e+15"),
            *(series("node_network_receive_bytes_total", {"device": d}, 5) for d in ("lo", "eno1")),
            series("node_disk_written_bytes_total", {"device": "sda"}, 9),
            series("node_mountstats_nfs_total_write_bytes_total", {"export": "s:/home"}, 4),
        )
    )
    assert store.values("nic", "device kind received_bytes") == [
        ("mlx5_0.1", "infiniband", 15 * 10**14),
        ("eno1", "ethernet", 5),
    ]
    assert store.values("storage", "kind written_bytes") == [("local", 9), ("shared", 4)]


def test_an_instant_query_and_bad_points(store):
    labels = {"__name__": "DCGM_FI_DEV_GPU_TEMP", **CARD}
    good = {"metric": labels, "value": [T0 + 0.5, "41"]}
    partly = {"metric": labels, "values": [[T0 + 1, "hot"], [T0 + 2, "43"], [T0 + 3, "44"]]}
    outcome = store.offer(reply(good) + reply(partly) + reply({"metric": labels, "values": [1]}))
    assert store.values("gpu", "at temperature_celsius") == [(0.5, 41), (2, 43), (3, 44)]
    assert sorted(quarantined(outcome)) == [2, 3]


def test_a_cut_or_failed_reply_stores_nothing(store):
    good = reply(series("DCGM_FI_DEV_GPU_UTIL", CARD, 50))
    failed = json.dumps({"status": "error", "errorType": "timeout", "error": "too slow"})
    assert "(timeout): too slow" in store.offer(good + failed).rejection
    assert "not valid JSON" in store.offer(good + good[:-20]).rejection
    assert store.rows("gpu") == []


@pytest.mark.parametrize(("format", "empty"), [("prometheus-json", reply()), ("influx", "")])
def test_each_empty_window_of_a_pull_is_recorded(store, format, empty):
    pulls = [Pull("monitor", "samples", T0, start, start + 60) for start in (0, 60)]
    for pull in pulls:
        assert store.add(empty, format=format, pull=pull).warnings == []
    assert {f.pull for commit in read_commits(store.lake) for f in commit.files} == set(pulls)


def test_the_pulls_are_told_what_to_ask_for(store):
    entries = 'duty = "gpu_utilization_ratio %"\namd.busy = "gpu_utilization_ratio"'
    mapping = load_mapping(store.write(f"[columns]\n{entries}"))
    assert prometheus_metrics()["cpu_samples"] == ["node_cpu_seconds_total"]
    assert {"duty", "DCGM_FI_DEV_GPU_UTIL"} <= set(prometheus_metrics(mapping)["gpu_samples"])
    assert influx_measurements(mapping)["amd"] == ["busy"]
    assert influx_measurements()["diskio"] == ["read_bytes", "write_bytes"]


def test_another_exporter_through_a_mapping(store):
    mapping = '[columns]\nduty_cycle = "gpu_utilization_ratio %"\nminor_number = "gpu_minor"'
    store.add(reply(series("duty_cycle", {"minor_number": "3", "uuid": "U"}, 25)), mapping=mapping)
    assert store.values("gpu", "node gpu_minor gpu_uuid gpu_utilization_ratio") == [
        ("n1:9100", 3, "U", 0.25)
    ]


SCRAPE = 'DCGM_FI_DEV_GPU_UTIL{{gpu="{}",modelName="A \\"1\\", }}",Hostname="g1"}} {}\n'


def test_scrapes_take_their_time_from_the_line_the_name_or_the_options(store):
    store.add(SCRAPE.format(0, f"10 {T0}500"))
    store.add(store.write(SCRAPE.format(0, 20), f"g1.{T0 + 7}.prom"))
    several = SCRAPE.format(0, 30) + SCRAPE.format(0, 40) + SCRAPE.format(1, 50)
    start = datetime.fromtimestamp(T0 + 60, UTC)
    assert "--interval" in store.offer(several, start=start).rejection
    store.add(several, start=start, interval_seconds=30)
    assert store.values("gpu", "at gpu_index gpu_utilization_ratio") == [
        (0.5, 0, 0.1),
        (7, 0, 0.2),
        (60, 0, 0.3),
        (90, 0, 0.4),
        (90, 1, 0.5),
    ]
    assert set(store.values("gpu", "gpu_model")) == {'A "1", }'}


@pytest.mark.parametrize("zeros", [0, 3, 6, 9])
def test_line_protocols_precision_is_inferred(store, zeros):
    store.add(f"mem,host=n1 used=5i {T0 + 1}{'0' * zeros}\n")
    assert store.values("memory", "at producer memory_used_bytes") == [(1, "telegraf", 5)]


def test_line_protocols_escapes_strings_and_bad_lines(store):
    lines = [
        "# DML",
        rf'nvidia_smi,host=g1,name=A\ B\,C\=D,index=0 note="x \"y\", power_draw=1 z",'
        f"power_draw=70 {T0}",
        f"net,host=g1,interface=eth0 bytes_sent={2**64 - 1}u,up=true {T0}",
        f"infiniband,host=g1,device=mlx5_1,port=1 port_xmit_data=10i,port_rcv_data=-1i {T0}",
        f"mem,host=g1 used=1i,total {T0}",
        f'mem,host=g1 used="much" {T0}',
        "mem,host=g1 used=1i 17723",
        f"cpu,host=g1,cpu=cpu3 usage_user=100.00000000002 {T0}",
        f"cpu,host=g1,cpu=cpu4 usage_user=1e1 {T0}",
        f"swap,host=g1 used=1i {T0}",
    ]
    outcome = store.offer("\n".join(lines) + "\n")
    assert store.values("gpu", "gpu_model power_watts") == [("A B,C=D", 70)]
    assert store.values("nic", "device sent_bytes received_bytes") == [
        ("eth0", 2**64 - 1, None),
        ("mlx5_1.1", 40, None),
    ]
    assert store.values("cpu", "core cpu_user_ratio") == [(3, 1), (4, 0.1)]
    assert store.rows("memory") == []
    assert {n: e["text"] for n, e in quarantined(outcome).items()} == {
        n: lines[n - 1] for n in (5, 6, 7)
    }
    record = outcome.record
    assert (record.record_count, record.stored_count, record.passed_over_count) == (8, 5, 1)
    assert record.findings == {"nic_samples": {"received_bytes is blank or negative": 1}}
