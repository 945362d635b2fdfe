"""Every monitoring file of the reference data, against a few lines that use none of the readers."""

import csv
import re
from datetime import UTC, datetime
from statistics import fmean
from zoneinfo import ZoneInfo

import pytest

from tests.support.sample_store import MIB, T0

START = datetime.fromtimestamp(T0, UTC)
DMON_LOGS = [
    *(f"dcgmi_dmon/consumerbench/llm-mix-{run}.log" for run in ("a", "b-mps", "c", "d-mps")),
    "dcgmi_dmon/tach/h100-epoch-prefix.txt",
    "dcgmi_dmon/tach/h100-idle.txt",
]
SMI_FILES = [
    f"nvidia_smi/{name}.csv"
    for name in ("h100-all-fields", "h200-mig-all-fields", "l40s-all-fields", "v100s-loop")
]
SCRAPES = [
    f"dcgm_exporter/{n}.prom" for n in ("datadog-t4", "netdata-synthetic", "readme-sentinel")
]
WITHOUT_SAMPLES = [
    "dcgm_exporter/default-counters.csv",
    "dcgmi_dmon/consumerbench/rtx3060-error.log",
    "dcgmi_dmon/tach/l40s-unsupported.txt",
    "influx/slurm.lp",
    "ldms/gaps-test.csv",
    "nvidia_smi/h200-accounted-apps.csv",
    *(f"prometheus_query_range/{n}.json" for n in ("gpus-hour", "jobs-hour", "unknown-metric")),
]
TESTED_ALONE = [
    "dcgm_ground_truth/h100-dgemm.csv",
    *(f"influx/{name}.lp" for name in ("cpu", "lustre2", "mem", "nvidia_smi")),
    "ldms/procdiskstats.csv",
    "ldms/procnetdev.csv",
    "nvidia_smi/noheader-loop.csv",
    "prometheus_query_range/unknown-path.json",
]


@pytest.fixture
def samples(shared):
    return shared / "samples"


def assert_means(store, table, expected):
    """`expected` has the values of each column, and the lake must have as many."""
    assert any(expected.values())
    rows = store.rows(table)
    for column, values in expected.items():
        stored = [row[column] for row in rows if row.get(column) is not None]
        assert len(stored) == len(values), column
        assert not values or fmean(stored) == pytest.approx(fmean(values), rel=1e-6), column


def test_no_file_is_forgotten(samples):
    folders = ("dcgm*", "influx", "ldms", "nvidia_smi", "prometheus*")
    found = {str(p.relative_to(samples)) for f in folders for p in samples.glob(f"{f}/**/*.*")}
    program_output = "dcgm_ground_truth/h100-dgemm.measured.txt"
    tested = {*DMON_LOGS, *SMI_FILES, *SCRAPES, *WITHOUT_SAMPLES, *TESTED_ALONE}
    assert found == {*tested, program_output}


@pytest.mark.parametrize("name", DMON_LOGS)
def test_dmon(store, samples, name):
    text = (samples / name).read_text()
    header = re.search(r"#Entity(.*)", text)[1].split()
    rows = [dict(zip(header, r.split(), strict=True)) for r in re.findall(r"GPU 0 (.*)", text)]
    meanings = {
        "SMACT": ("sm_active_ratio", 1),
        "SMOCC": ("sm_occupancy_ratio", 1),
        "DRAMA": ("dram_active_ratio", 1),
        "TENSO": ("tensor_active_ratio", 1),
        "FP64A": ("fp64_active_ratio", 1),
        "FBTTL": ("gpu_memory_total_bytes", MIB),
        "FBUSD": ("gpu_memory_used_bytes", MIB),
        "POWER": ("power_watts", 1),
        "TOTEC": ("energy_millijoules", 1),
    }
    expected = {
        meanings[n][0]: [float(r[n]) * meanings[n][1] for r in rows if r[n] != "N/A"]
        for n in header
    }
    assert "--node" in store.offer(samples / name).rejection
    store.add(samples / name, node="g1", start=START, interval_seconds=2, timezone="Asia/Tokyo")
    assert_means(store, "gpu_samples", expected)
    tokyo = ZoneInfo("Asia/Tokyo")
    local = [datetime.fromisoformat(t) for t in re.findall(r"\[(.*)\] GPU", text)]
    times = [moment.replace(tzinfo=tokyo).timestamp() - T0 for moment in local]
    times = times or [float(t) - T0 for t in re.findall(r"([\d.]+) GPU 0", text)] or range(0, 20, 2)
    assert [row["at"] for row in store.rows("gpu")] == pytest.approx(list(times), abs=2e-6, rel=0)


def test_dmon_without_times_names_both_options(store, samples):
    path = samples / "dcgmi_dmon/tach/h100-idle.txt"
    assert "--start" in store.offer(path, node="g1").rejection
    assert "--interval" in store.offer(path, node="g1", start=START).rejection


@pytest.mark.parametrize("name", SMI_FILES)
def test_nvidia_smi(store, samples, name):
    rows = list(csv.DictReader((samples / name).read_text().splitlines(), skipinitialspace=True))

    def values(field, scale=1):
        cells = [row[field].split()[0] for row in rows if field in row]
        return [float(cell) * scale for cell in cells if not cell.startswith("[")]

    assert "--node" in store.offer(samples / name).rejection
    store.add(samples / name, node="g1")
    expected = {
        "gpu_utilization_ratio": values("utilization.gpu [%]", 0.01),
        "memory_activity_ratio": values("utilization.memory [%]", 0.01),
        "gpu_memory_used_bytes": values("memory.used [MiB]", MIB),
        "gpu_memory_total_bytes": values("memory.total [MiB]", MIB),
        "power_watts": values("power.draw [W]"),
        "sm_clock_mhz": values("clocks.current.sm [MHz]"),
        "temperature_celsius": values("temperature.gpu"),
    }
    assert_means(store, "gpu_samples", expected)
    assert set(store.values("gpu", "node gpu_index gpu_model")) == {("g1", 0, rows[0]["name"])}


def test_nvidia_smi_without_a_header(store, samples):
    path = samples / "nvidia_smi/noheader-loop.csv"
    cells = [re.findall(r", ([\d.]+)", line) for line in path.read_text().splitlines()]
    fields = "timestamp,utilization.gpu,utilization.memory,memory.used,memory.free,{},{}"
    assert "--fields" in store.offer(path, node="g1").rejection
    swapped = store.offer(path, node="g1", fields=fields.format("power.draw", "temperature.gpu"))
    assert 'temperature.gpu is "11.64 W"' in swapped.rejection
    store.add(path, node="g1", fields=fields.format("temperature.gpu", "power.draw"), gpu_model="A")
    expected = {
        "gpu_utilization_ratio": [float(row[0]) / 100 for row in cells],
        "gpu_memory_used_bytes": [float(row[2]) * MIB for row in cells],
        "power_watts": [float(row[5]) for row in cells],
    }
    assert_means(store, "gpu_samples", expected)
    assert set(store.values("gpu", "gpu_model")) == {"A"}


@pytest.mark.parametrize("name", SCRAPES)
def test_dcgm_exporter(store, samples, name):
    text = (samples / name).read_text()

    def values(field, scale=1):
        return [float(v) * scale for v in re.findall(rf"(?m)^DCGM_FI_{field}\b.* (\S+)$", text)]

    assert "--start" in store.offer(samples / name, node="g1").rejection
    store.add(samples / name, node="g1", start=START)
    expected = {
        "gpu_utilization_ratio": values("DEV_GPU_UTIL", 0.01),
        "gpu_memory_used_bytes": values("DEV_FB_USED", MIB),
        "sm_clock_mhz": values("DEV_SM_CLOCK"),
        "memory_clock_mhz": values("DEV_MEM_CLOCK"),
        "power_watts": values("DEV_POWER_USAGE"),
        "energy_millijoules": values("DEV_TOTAL_ENERGY_CONSUMPTION"),
        "dram_active_ratio": values("PROF_DRAM_ACTIVE"),
        "pcie_tx_bytes_per_second": values("PROF_PCIE_TX_BYTES"),
    }
    assert_means(store, "gpu_samples", expected)


def test_the_recorders_own_csv(store, samples):
    path = samples / "dcgm_ground_truth/h100-dgemm.csv"
    meanings = {
        "sm_active": ("sm_active_ratio", 1),
        "tensor_active": ("tensor_active_ratio", 1),
        "fp64_active": ("fp64_active_ratio", 1),
        "power_w": ("power_watts", 1),
        "sm_clock_mhz": ("sm_clock_mhz", 1),
        "fb_used_mib": ("gpu_memory_used_bytes MiB", MIB),
        "gpu_util_pct": ("gpu_utilization_ratio %", 0.01),
    }
    rows = list(csv.DictReader(path.read_text().splitlines()))
    assert "--mapping" in store.offer(path, node="g1").rejection
    mapping = "".join(f'{name} = "{entry}"\n' for name, (entry, _) in meanings.items())
    store.add(path, node="g1", mapping=f'[columns]\nentity_id = "gpu_index"\n{mapping}')
    expected = {
        entry.split()[0]: [float(row[name]) * scale for row in rows if row[name]]
        for name, (entry, scale) in meanings.items()
    }
    assert_means(store, "gpu_samples", expected)
    assert store.rows("gpu")[0]["sampled_at"] == datetime(2026, 10, 31, 2, 48, 8, 117597, UTC)


def fields_in(path, name, scale=1):
    return [float(v) * scale for v in re.findall(rf"[ ,]{name}=([\d.]+)", path.read_text())]


def test_telegrafs_gpus(store, samples):
    path = samples / "influx/nvidia_smi.lp"
    store.add(path)
    expected = {
        "gpu_utilization_ratio": fields_in(path, "utilization_gpu", 0.01),
        "memory_activity_ratio": fields_in(path, "utilization_memory", 0.01),
        "gpu_memory_used_bytes": fields_in(path, "memory_used", MIB),
        "temperature_celsius": fields_in(path, "temperature_gpu"),
    }
    assert_means(store, "gpu_samples", expected)
    assert store.values("gpu", "node gpu_index gpu_model")[0] == ("8218cf", 0, "GeForce GTX 1070")


def test_telegrafs_cpus(store, samples):
    path = samples / "influx/cpu.lp"
    store.add(path)
    expected = {
        "cpu_user_ratio": fields_in(path, "usage_user", 0.01),
        "cpu_system_ratio": fields_in(path, "usage_system", 0.01),
        "user_milliseconds": fields_in(path, "time_user", 1000),
        "idle_milliseconds": fields_in(path, "time_idle", 1000),
    }
    assert_means(store, "cpu_samples", expected)
    assert sorted(store.values("cpu", "core"), key=str) == [0, 1, 2, 3, None]


def test_telegrafs_memory(store, samples):
    path = samples / "influx/mem.lp"
    assert "--node" in store.offer(path).rejection
    store.add(path, node="n1")
    # Its two lines are one instant, as two kernels give it.
    expected = {f"memory_{n}_bytes": fields_in(path, n)[:1] for n in ("total", "available", "used")}
    assert_means(store, "memory_samples", expected)


def test_telegrafs_lustre_counts_a_target_once(store, samples):
    path = samples / "influx/lustre2.lp"
    assert "--start" in store.offer(path, node="oss1").rejection
    store.add(path, node="oss1", start=START)
    assert store.values("storage", "device kind read_bytes written_bytes") == [
        ("OST0001", "shared", fields_in(path, "read_bytes")[0], fields_in(path, "write_bytes")[0])
    ]


def test_ldms_disks(store, samples):
    path = samples / "ldms/procdiskstats.csv"
    store.add(path)
    assert store.values("storage", "node device read_bytes written_bytes") == [
        (r["ProducerName"], "sda", int(r["sect_read#sda"]) * 512, int(r["sect_written#sda"]) * 512)
        for r in csv.DictReader(path.read_text().splitlines())
    ]
    assert store.rows("storage")[0]["sampled_at"].timestamp() == 1558387831.001731


def test_ldms_loopback_is_stored_only_on_request(store, samples):
    path = samples / "ldms/procnetdev.csv"
    assert "--keep-devices lo" in store.add(path).warnings[0]
    store.add(path, keep_devices="lo")
    assert store.values("nic", "node received_bytes sent_packets") == [
        (r["ProducerName"], int(r["rx_bytes#lo"]), int(r["tx_packets#lo"]))
        for r in csv.DictReader(path.read_text().splitlines())
    ]


@pytest.mark.parametrize("name", WITHOUT_SAMPLES)
def test_a_file_without_samples_says_so(store, samples, name):
    outcome = store.add(samples / name)
    assert "it holds no sample" in outcome.warnings[-1]
    assert store.rows("") == []


def test_an_error_reply_is_rejected_with_its_text(store, samples):
    rejection = store.offer(samples / "prometheus_query_range/unknown-path.json").rejection
    assert "(bad_data)" in rejection and "unexpected <op:/>" in rejection
