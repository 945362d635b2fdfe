"""`nvidia-smi dmon`. The headers are as public logs of drivers 418 to 580 have them."""

from datetime import UTC, datetime

import pytest

from tests.support.sample_store import MIB, T0, quarantined
from tests.unit.collectors.telemetry.test_gpu_identity import FAULTS

START = datetime.fromtimestamp(T0, UTC)
DATED = """\
#Date       Time        gpu   pwr gtemp mtemp    sm   mem
#YYYYMMDD   HH:MM:SS    Idx     W     C     C     %     %
 20260301   00:00:05      0   250    61     -    70    31
 20260301   00:00:05      1    58    33     -     -     -
"""
BARE = "# gpu   pwr    sm\n# Idx     W     %\n    0   250    70\n    1    58     -\n"
ROWS = [(5, "g1", 0, 250, 0.7), (5, "g1", 1, 58, None)]
COLUMNS = "at node gpu_index power_watts gpu_utilization_ratio"


def prefixed(prefix, text):
    return "".join(prefix + line for line in text.splitlines(keepends=True))


FORMS = {
    "-o DT": DATED,
    "--format csv": "#Date, Time, gpu, pwr, sm\n#YYYYMMDD, HH:MM:SS, Idx, W, %\n"
    "20260301, 00:00:05, 0, 250, 70\n20260301, 00:00:05, 1, 58, -\n",
    "--format csv,nounit": "Date, Time, gpu, pwr, sm\n"
    "20260301, 00:00:05, 0, 250, 70\n20260301, 00:00:05, 1, 58, -\n",
    "pdsh": prefixed("g1: ", DATED),
    "ts": prefixed("[2026-03-01 00:00:05] ", BARE),
    "an epoch and pdsh": prefixed(f"{T0 + 5} g1: ", BARE),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_samples(store, form):
    outcome = store.add(FORMS[form], node="n99" if "pdsh" in form else "g1")
    assert outcome.record.format == "nvidia-smi-dmon"
    assert store.values("gpu_samples", COLUMNS) == ROWS


def test_without_times_it_names_the_options_and_is_then_read(store):
    path = FAULTS / "nvidia-smi-dmon.txt"
    assert all(option in store.offer(path).rejection for option in ("--node", "--start"))
    assert store.add(path, node="g1", start=START).warnings == []
    columns = "at gpu_index power_watts temperature_celsius gpu_utilization_ratio"
    assert store.values("gpu_samples", f"{columns} memory_activity_ratio") == [
        (0, 0, 200, 50, 0.8, 0.3)
    ]


def test_rows_are_an_interval_apart_across_repeated_headers_and_growth(store):
    path, options = store.write(BARE * 2), {"node": "g1", "start": START, "interval_seconds": 2}
    store.add(path, **options)
    path.write_text(BARE * 2 + "    0   250    70\n")
    store.add(path, **options)
    assert store.values("gpu_samples", "at gpu_index") == [(0, 0), (0, 1), (2, 0), (2, 1), (4, 0)]


def test_other_groups_and_gpm_metrics_in_a_later_run(store):
    later = (
        "#Date Time gpu fb bar1 ccpm rxpci txpci mclk pclk pviol tviol smutil mmaact\n"
        "#YYYYMMDD HH:MM:SS Idx MB MB MB MB/s MB/s MHz MHz % bool GPM:% GPM:%\n"
        "20260301 00:01:00 0 239 3 0 217 677 6250 1695 0 0 52 21\n"
    )
    store.add(DATED + later, node="g1")
    columns = """gpu_memory_used_bytes pcie_rx_bytes_per_second pcie_tx_bytes_per_second
        memory_clock_mhz sm_clock_mhz sm_active_ratio tensor_active_ratio power_watts"""
    last = store.values("gpu_samples", columns)[-1]
    assert last == (239 * MIB, 217e6, 677e6, 6250, 1695, 0.52, 0.21, None)


def test_times_without_a_date_take_it_from_start_and_pass_midnight(store):
    text = "#Time gpu sm\n#HH:MM:SS Idx %\n23:59:59 0 1\n00:00:01 0 2\n"
    assert "-o DT" in store.offer(text, node="g1").rejection
    store.add(text, node="g1", start=START)
    assert store.values("gpu_samples", "at") == [86_399, 86_401]


def test_a_file_without_a_header_is_read_with_fields(store):
    store.add("20260301, 00:00:05, 0, 250, 70\n", node="g1", fields="Date,Time,gpu,pwr,sm")
    assert store.values("gpu_samples", COLUMNS) == ROWS[:1]


def test_bad_lines_are_quarantined(store):
    bad = " 20260301 00:00:06 0 250 61\nFailed to initialize NVML\n 20260301 00:00:07 0 x 1 - 1 1\n"
    outcome = store.offer(DATED * 2 + bad, node="g1")
    reasons = {line: entry["reason"] for line, entry in quarantined(outcome).items()}
    assert sorted(reasons) == [9, 10, 11]
    assert "found 5 values, expected 8" in reasons[9]
    assert 'pwr is "x"' in reasons[11]


def test_pmon_is_not_taken_for_it(store):
    text = "# gpu pid type sm mem enc dec command\n# Idx # C/G % % % % name\n0 41 C 9 1 - - a\n"
    assert "not recognised" in store.offer(text, node="g1", start=START).rejection
