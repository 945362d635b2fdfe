"""The samples that the servers are given, and the raw rows that they must become."""

import json
import time
from datetime import UTC, datetime

import duckdb

from joblake.lake.commits import read_commits
from joblake.lake.layout import CONFIG_NAME, Lake
from joblake.pulls.choice import chosen_monitors
from joblake.pulls.monitoring import pull
from joblake.pulls.sample_windows import stored_windows
from joblake_collectors.telemetry.tables import SAMPLE_TABLES

HOUR, DAY, LAG = 3600, 86_400, 300
START = int(time.time()) // DAY * DAY - 2 * DAY
FIRST_DAY = datetime.fromtimestamp(START, UTC).date()
END = START + 4 * HOUR
AWKWARD = """it's "odd", a/b=c.d|e\\f"""
MODES = ("user", "system", "idle")

# Node, card, epoch milliseconds, percent busy and millijoules: 12,000 points a series. One card
# has a sample on every seam between windows, and the other a millisecond before it.
CARDS = [
    ("gpu01", card, (START + second) * 1000 + 999 * card, (second + card) % 101, 2**40 + second)
    for card in (0, 1)
    for second in range(12_000)
]
# Node, core, epoch milliseconds and the seconds in each mode. The exporter of n00 stops early.
CORES = [
    (f"n{node:02d}", core, (START + 60 * m) * 1000 + 1234 * node, 30 * m + node, m + core, 29 * m)
    for node in range(20)
    for core in (0, 1)
    for m in range(120 if node else 30)
]
# Node, its rack, epoch milliseconds and bytes of memory, from an hour ago until well after now.
RECENT = [
    (node, rack, (int(time.time()) // 60 + minute) * 60_000, 2**36)
    for node, rack in (("m1", "r1"), ("m2", AWKWARD), ("m3", "r1x"))
    for minute in range(-60, 60)
]

CARD_ROWS = sorted(CARDS)
CORE_ROWS = sorted((*row[:3], *(1000 * seconds for seconds in row[3:])) for row in CORES)


def prometheus_samples():
    for node, card, at, busy, energy in CARDS:
        labels = {"instance": "exporter:9400", "Hostname": node, "gpu": str(card)}
        labels |= {"UUID": f"GPU-{card}", "modelName": "NVIDIA A100"}
        yield "DCGM_FI_DEV_GPU_UTIL", labels, at, busy
        yield "DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION", labels, at, energy
    for node, core, at, *seconds in CORES:
        for mode, value in zip(MODES, seconds, strict=True):
            labels = {"instance": f"{node}:9100", "cpu": str(core), "mode": mode}
            yield "node_cpu_seconds_total", labels, at, value
    for node, rack, at, total in RECENT:
        labels = {"instance": f"{node}:9100", "rack": rack, "alias": f"other-{node}"}
        labels |= {"cluster": "k8s"}
        yield "node_memory_MemTotal_bytes", labels, at, total
        yield "site_free_kib", labels, at, 5
    yield "up", {"instance": "gpu01:9100", "rack": "bare"}, START * 1000, 1


def influx_lines():
    for node, card, at, busy, _ in CARDS:
        tags = f"host={node},index={card},name=NVIDIA\\ A100,uuid=GPU-{card}"
        yield f"nvidia_smi,{tags} utilization_gpu={busy}i,fan_speed=1i {at}000000"
    for node, core, at, *seconds in CORES:
        fields = ",".join(f"time_{mode}={v}" for mode, v in zip(MODES, seconds, strict=True))
        yield f"cpu,cpu=cpu{core},host={node} {fields} {at}000000"
    for node, rack, at, total in RECENT:
        escaped = rack.replace(" ", "\\ ").replace(",", "\\,").replace("=", "\\=")
        fields = f"total={total}i,site_free_kib=5i"
        yield f"mem,alias=other-{node},cluster=k8s,host={node},rack={escaped} {fields} {at}000000"
    yield f"system,host=gpu01,rack=bare load1=1 {START}000000000"


def entry(kind, url, **settings):
    def toml(value):
        if isinstance(value, dict):
            return "{" + ", ".join(f"{json.dumps(k)} = {toml(v)}" for k, v in value.items()) + "}"
        return json.dumps(value)

    given = {"url": url, "since": str(FIRST_DAY), "retries": 0} | settings
    return f"[[{kind}]]\n" + "".join(
        f"{k} = {toml(v)}\n" for k, v in given.items() if v is not None
    )


def lake_with(folder, *entries):
    root = Lake.create(folder / "lake", "UTC", "main").root
    with (root / CONFIG_NAME).open("a") as config:
        config.write("".join(entries))
    return Lake.open(root)


def pull_until(lake, end, refused_count=0, **options):
    """The failures."""
    options = {"clock": lambda: end + LAG} | options
    outcomes = list(pull(lake, chosen_monitors(lake), **options))
    assert sum(len(outcome.bad_records) for outcome in outcomes) == refused_count
    return [outcome.rejection for outcome in outcomes if outcome.rejection]


def windows(lake):
    """In hours from START."""
    stored = stored_windows(read_commits(lake), chosen_monitors(lake)[0].full_name, "main")
    return [tuple((moment - START) / HOUR for moment in window.span) for window in stored]


def raw(lake, table, columns):
    """Every stored row, repeats included."""
    paths = [
        str(lake.root / part["path"])
        for commit in read_commits(lake)
        for name, part in commit.parts.items()
        if name.split("/")[0] == table
    ]
    if not paths:
        return []
    with duckdb.connect() as connection:
        # A file has only the columns that its samples have, and a node's name is as it was given.
        connection.register("every_column", SAMPLE_TABLES[table].empty_table())
        query = f"""
            with files as (from read_parquet($paths, union_by_name = true)),
            samples as (from every_column union all by name from files)
            select {columns}
            from (select * replace (replace(node, ':9100', '') as node) from samples)
            order by all
        """
        return connection.execute(query, {"paths": paths}).fetchall()


def card_rows(lake):
    busy = "round(gpu_utilization_ratio::double * 100, 3)"
    columns = f"node, gpu_index, epoch_ms(sampled_at), {busy}, energy_millijoules"
    return raw(lake, "gpu_samples", columns)


def core_rows(lake):
    modes = ", ".join(f"{mode}_milliseconds" for mode in MODES)
    return raw(lake, "cpu_samples", f"node, core, epoch_ms(sampled_at), {modes}")


def assert_has_all(lake, kind, until=END):
    """Each planted sample once, and no other. Telegraf does not report energy."""
    cards = CARD_ROWS if kind == "prometheus" else [(*row[:4], None) for row in CARD_ROWS]
    for found, expected in ((card_rows(lake), cards), (core_rows(lake), CORE_ROWS)):
        expected = [row for row in expected if row[2] < until * 1000]
        assert found == expected, (len(found), len(expected), sorted({*found} ^ {*expected})[:4])
