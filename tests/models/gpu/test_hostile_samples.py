"""Whatever samples pass the gate, the models and their tests pass, and other jobs keep theirs."""

import math
import random

import pyarrow as pa
import pytest

from joblake.reports.job import job_report
from joblake_collectors.telemetry.tables import METRIC_TABLES, SAMPLE_TABLES
from joblake_expectations.screen import rule_for, screen
from tests.support.samples import DAY, START, add_samples, node_snapshot, placed, ran, sample
from tests.support.site import dump

HOUR = 3600
# DCGM's blanks, NVML's, and the ends of every width.
EDGES = (0, 1, 2**31 - 16, 2**32 - 1, 2**47, 2**62, 2**63 - 16, 2**64 - 1)
# 2000, 2099, and the last second before midnight.
FAR = (946_684_800 - START, 4_102_444_799 - START, DAY - 1)
LABELS = {
    "gpu_uuid": ["GPU-A", "GPU-B", None],
    "gpu_index": [0, 1, 999_999, None],
    "gpu_minor": [0, None],
    "gpu_bus_id": ["0000:0b:00.0", None],
    "gpu_serial": ["1", None],
    "gpu_model": ["NVIDIA H100 80GB HBM3", "?", None],
    "mig_instance": ["1", None, None],
    "core": [0, 1, 999_999, None],
    "device": ["a", "b", None],
    "job_id": ["2", "3", "x"],
}
KINDS = {"storage_samples": ["shared", None], "nic_samples": ["slingshot", "infiniband", None]}
NODES = ("h1", "h2", "h3", "h4")
JOBS = (
    ran(1, 0, HOUR, "sound", gpus=1, cpus=1),
    ran(2, 0, HOUR, "h1", gpus=2, cpus=2),
    ran(3, 600, 2 * DAY, "h[2-3]", gpus=2, cpus=2, node_count=2),
    ran(4, 60, 60, "h4"),
    ran(5, 60, 61, "h4"),
    ran(6, 120, HOUR, "h4", tres="cpu=0,gres/gpu=0,node=1"),
)


def values(chance, table, column, seconds):
    """One way in which a sensor or a counter goes wrong, at each of the seconds."""
    most = rule_for(table, column).arguments["max_value"] or 2**64 - 1
    if pa.types.is_floating(SAMPLE_TABLES[table].field(column).type):
        choices = (0, 1e-30, 1e-6, most / 2, most, most * 1.005, -1, math.nan, None, *EDGES)
        own = chance.sample(choices, chance.choice((1, 2, 5)))
        return [None if (v := chance.choice(own)) is None else float(v) for _ in seconds]
    first, rate = chance.choice(EDGES), chance.choice((0, 1, -1, 1e6, -1e6, 9e9, 9e10, 9e11, 9e12))
    steady = [(first + int(rate * second)) % 2**64 for second in seconds]
    return [chance.choice((None, *EDGES)) if chance.random() < 0.05 else n for n in steady]


def series(chance, table):
    schema, step = SAMPLE_TABLES[table], chance.choice((1e-6, 0.0004, 1, 60, 60, 900, 901))
    first = chance.choice((0, 0, 0, 600, 600, 59.9999, *FAR))
    seconds = [first + step * n for n in range(chance.choice((1, 2, 30, 30)))]
    labels = {name: chance.choice(own) for name, own in LABELS.items() if name in schema.names}
    labels |= {"kind": chance.choice(KINDS[table])} if table in KINDS else {}
    share = chance.choice((0.2, 0.7, 1))
    columns = {
        name: values(chance, table, name, seconds)
        for name in schema.names
        if name in METRIC_TABLES and chance.random() < share
    }
    if not columns:
        return []
    typed = pa.table(
        {name: pa.array(own, schema.field(name).type) for name, own in columns.items()}
    )
    place = (chance.choice(NODES), chance.choice(("ldms", "telegraf")))
    named = typed.append_column("node", pa.array([place[0]] * len(typed)))
    passed = screen(table, named, {}).drop_columns("node").to_pylist()
    rows = [sample(at, *place, **labels, **row) for at, row in zip(seconds, passed, strict=True)]
    return rows + chance.choices(rows, k=chance.choice((0, 3)))


def with_a_sound_job(site):
    sizes = {"h1": "Sockets=0 ThreadsPerCore=0", "h2": "Sockets=1 ThreadsPerCore=1"}
    site.add(dump(*JOBS), "".join(node_snapshot(node, more=more) for node, more in sizes.items()))
    site.add(placed(2, 0, [("h1", [0, 1], [0, 1])]), "SwitchName=leaf Nodes=h[1-4]\n")
    readings = {"gpu_utilization_ratio": 0.5, "dram_active_ratio": 0.3, "power_watts": 250}
    rows = [sample(at, "sound", gpu_index=0, **readings) for at in range(0, HOUR, 60)]
    add_samples(site, "gpu_samples", rows)
    return site


def sound_figures(site):
    marts = site.connection.execute(
        "select distinct table_name from duckdb_columns() "
        "where column_name = 'job_key' and starts_with(table_name, 'fct_job')"
    ).fetchall()
    query = "from {} where job_key like 'main:1:%' order by all"
    return {mart: site.values(query.format(mart)) for (mart,) in marts}


@pytest.fixture(scope="module")
def undisturbed(new_site):
    site = with_a_sound_job(new_site(settings="[network]\ninfiniband_tick_ns = 4\n"))
    figures = sound_figures(site)
    assert len(figures["fct_job_metrics"]) == 3
    return figures


@pytest.mark.parametrize("seed", [1, 2])
def test_no_samples_stop_a_build_or_move_another_jobs_figures(new_site, undisturbed, seed):
    chance = random.Random(seed)
    site = with_a_sound_job(new_site(settings="[network]\ninfiniband_tick_ns = 4\n"))
    for table in SAMPLE_TABLES:
        add_samples(site, table, [row for _ in range(60) for row in series(chance, table)])
    # The time of an ingest bounds those of samples.
    site.add(f"#Time,ProducerName,gpu_id,gpu_utilization\n{START},elsewhere,0,1\n")
    assert sound_figures(site) == undisturbed
    for mart, rows in site.every_mart().items():
        floats = (value for row in rows for value in row if isinstance(value, float))
        assert all(map(math.isfinite, floats)), mart
    years = "select distinct year(hour_started_at) from rpt_cluster_hourly"
    assert site.values(years) == [(2025,)]
    for row in JOBS:
        assert job_report(site.connection, str(row["JobID"]), None)
