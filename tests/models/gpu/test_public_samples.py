"""The reference data's monitoring files, from the readers to the marts, in one lake.

Each host has a job that covers its samples. The expected values use none of the product.
"""

import csv
import re
from collections import defaultdict
from datetime import UTC, datetime
from itertools import pairwise
from statistics import fmean

import pyarrow.parquet as pq
import pytest

from joblake_collectors.telemetry.mapping import load_mapping
from tests.support.samples import START, ran
from tests.support.site import dump
from tests.unit.collectors.telemetry.test_public_telemetry import (
    DMON_LOGS,
    MIB,
    SCRAPES,
    SMI_FILES,
    fields_in,
)

LOAD, POWER, MEMORY = "gpu_utilization_ratio", "power_watts", "gpu_memory_used_bytes"
SCALES = {LOAD: 0.01, MEMORY: MIB}
SMI_FIELDS = "timestamp,utilization.gpu,utilization.memory,memory.used,memory.free"


def columns(rows, meanings):
    cells = {metric: [row.get(name, "") for row in rows] for name, metric in meanings.items()}
    return {
        metric: [float(c.split()[0]) * SCALES.get(metric, 1) for c in own if c[:1].isdigit()]
        for metric, own in cells.items()
    }


def csv_rows(path, header=None):
    return list(csv.DictReader(path.read_text().splitlines(), header, skipinitialspace=True))


def cases(samples, site):
    """Each file, its options, and the values of each metric by host. None is the given --node."""
    start = {"start": datetime.fromtimestamp(START, UTC)}
    for path in map(samples.joinpath, DMON_LOGS):
        text = path.read_text()
        header = re.search(r"#Entity(.*)", text)[1].split()
        rows = [dict(zip(header, r.split(), strict=True)) for r in re.findall(r"GPU 0 (.*)", text)]
        meanings = {"SMACT": "sm_active_ratio", "DRAMA": "dram_active_ratio", "POWER": POWER}
        yield path, start | {"interval_seconds": 1}, {None: columns(rows, meanings)}
    smi = {"utilization.gpu [%]": LOAD, "memory.used [MiB]": MEMORY, "power.draw [W]": POWER}
    for path in map(samples.joinpath, SMI_FILES):
        yield path, {}, {None: columns(csv_rows(path), smi)}
    path, fields = (
        samples / "nvidia_smi/noheader-loop.csv",
        f"{SMI_FIELDS},temperature.gpu,power.draw",
    )
    meanings = {name.split()[0]: metric for name, metric in smi.items()}
    yield path, {"fields": fields}, {None: columns(csv_rows(path, fields.split(",")), meanings)}
    for path in map(samples.joinpath, SCRAPES):
        hosts = defaultdict(lambda: defaultdict(list))
        for name, metric in (("GPU_UTIL", LOAD), ("SM_CLOCK", "sm_clock_mhz"), ("FB_USED", MEMORY)):
            for labels, value in re.findall(
                rf"(?m)^DCGM_FI_DEV_{name}\b(.*) (\S+)$", path.read_text()
            ):
                # A container's id gives way to --node.
                host = re.search('Hostname="(?![0-9a-f]{12}")(.*?)"', labels)
                hosts[host and host[1]][metric].append(float(value) * SCALES.get(metric, 1))
        yield path, start, hosts
    path = samples / "dcgm_ground_truth/h100-dgemm.csv"
    mapping = site.write(f'[columns]\npower_w = "{POWER}"\ngpu_util_pct = "{LOAD} %"\n')
    expected = columns(csv_rows(path), {"power_w": POWER, "gpu_util_pct": LOAD})
    yield path, {"mapping": load_mapping(mapping)}, {None: expected}
    path = samples / "influx/nvidia_smi.lp"
    yield path, {}, {"8218cf": {LOAD: fields_in(path, "utilization_gpu", 0.01)}}
    path = samples / "influx/cpu.lp"
    *cores, node = fields_in(path, "usage_user", 0.01)
    yield path, {}, {"loaner": {"cpu_user_ratio": cores, "node_cpu_user_ratio": [node]}}
    path = samples / "influx/mem.lp"
    used = fields_in(path, "total")[0] - fields_in(path, "available")[0]
    yield path, {}, {None: {"node_memory_used_bytes": [used]}}
    # One reading of a counter is no rate.
    yield samples / "influx/lustre2.lp", start, {None: {"shared_storage_read_bytes_per_second": []}}
    for name, counter, scale, metric in (
        ("procdiskstats", "sect_written#sda", 512, "local_storage_written_bytes_per_second"),
        ("procnetdev", "rx_bytes#lo", 1, "ethernet_received_bytes_per_second"),
    ):
        path, hosts = samples / f"ldms/{name}.csv", {}
        for host in ("s0", "s1"):
            own = [row for row in csv_rows(path) if row["ProducerName"] == host]
            points = pairwise((float(row["#Time"]), int(row[counter]) * scale) for row in own)
            hosts[host] = {metric: [(b - a) / (end - at) for (at, a), (end, b) in points]}
        yield path, {"keep_devices": "lo"}, hosts


def test_the_marts_give_each_files_means(site, shared):
    expected = {}
    for number, (path, options, hosts) in enumerate(list(cases(shared / "samples", site))):
        node = f"n{number}"
        site.add(path, node=node, **options)
        for host, metrics in hosts.items():
            expected |= {(host or node, metric): values for metric, values in metrics.items()}
    seconds = defaultdict(list)
    for part in site.lake.raw.glob("*_samples/*/*.parquet"):
        for row in pq.read_table(part, columns=["node", "sampled_at"]).to_pylist():
            seconds[row["node"]].append(int(row["sampled_at"].timestamp()) - START)
    jobs = (
        ran(number, min(own), max(own) + 1, node, gpus=8, cpus=8)
        for number, (node, own) in enumerate(seconds.items(), 1)
    )
    rows = site.add(dump(*jobs)).rows("from fct_job_node_metrics")
    found = {(row["node_name"], row["metric"]): row for row in rows}
    for key, values in expected.items():
        row = found.get(key, {})
        assert row.get("sample_count", 0) == len(values), key
        if values:
            error = 0.02 if key[1].endswith("second") else 1e-6
            assert row["mean_value"] == pytest.approx(fmean(values), rel=1e-6, abs=error), key
