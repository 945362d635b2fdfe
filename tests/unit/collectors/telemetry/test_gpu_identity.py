"""What tells a node's GPUs apart in each format, and values at the edge of what can be true."""

import json

import pytest

from tests.support.sample_store import T0
from tests.support.site import CHECKOUT

FAULTS = CHECKOUT / "tests/fixtures/faults"
IDS = "gpu_bus_id gpu_serial"
BY_BUS_AND_SERIAL = {
    "nvidia-smi": "timestamp, pci.bus_id, serial, utilization.gpu [%]\n"
    "2026/03/01 00:00:00.100, 00000000:0B:00.0, 0324, 5 %\n",
    "prometheus, DCGM 4.6": 'DCGM_FI_DEV_GPU_UTIL_RATIO{DCGM_FI_DEV_PCI_BUS_ID="00000000:0B:00.0",'
    f'DCGM_FI_DEV_BOARD_SERIAL="0324"}} 5 {T0}000\n',
    "prometheus": 'DCGM_FI_DEV_GPU_UTIL{pci_bus_id="00000000:0B:00.0",DCGM_FI_DEV_SERIAL="0324"} '
    f"5 {T0}000\n",
    "influx": f"nvidia_smi,pci_bus_id=0000:0b:00.0,serial=0324 utilization_gpu=5i {T0}000000000\n",
    "ldms": "#Time,ProducerName,pci_busid,serial_number,gpu_utilization\n"
    f"{T0}.000000,g1,00000000:0B:00.0,0324,5\n",
    "mapping": f"time,gpu_bus_id,gpu_serial,gpu_utilization_ratio\n{T0},0B:00.0,324,0.05\n",
}


def reply(*series):
    """Each series is its labels and its values, a minute apart."""
    result = [
        {"metric": labels, "values": [[T0 + 60 * n, str(v)] for n, v in enumerate(values)]}
        for labels, values in series
    ]
    return json.dumps({"status": "success", "data": {"resultType": "matrix", "result": result}})


def test_every_format_gives_a_bus_id_and_a_serial_in_one_spelling(store):
    for text in BY_BUS_AND_SERIAL.values():
        assert store.add(text, node="g1").warnings == []
    assert store.values("gpu_samples", IDS) == [("0000:0b:00.0", "324")] * len(BY_BUS_AND_SERIAL)


def test_a_serial_of_zeros_is_none(store):
    store.add(BY_BUS_AND_SERIAL["nvidia-smi"].replace("0324", "0000000000000"), node="g1")
    assert store.values("gpu_samples", "gpu_serial") == [None]


def test_the_minor_number_is_read_under_both_of_dcgms_names(store):
    store.add(FAULTS / "dcgm46-minor.prom")
    found = store.values("gpu_samples", "gpu_index gpu_minor gpu_utilization_ratio")
    assert sorted(found) == [(0, 2, 0.8), (1, 3, 0.7)]


@pytest.mark.parametrize(
    "text",
    [
        reply(*(({"__name__": "DCGM_FI_DEV_GPU_UTIL", "card": n}, [n]) for n in ("0", "100"))),
        "".join(f"nvidia_smi,card={n} utilization_gpu={n}i {T0}000000000\n" for n in (0, 100)),
        "time,metric,value\n" + "".join(f"{T0},gpu_utilization_ratio,{n}\n" for n in (0, 1)),
    ],
    ids=["prometheus", "influx", "long table"],
)
def test_gpus_that_nothing_known_tells_apart_do_not_overwrite_each_other(store, text):
    [warning] = store.add(text, node="g1").warnings
    assert "no index, UUID, bus id or serial" in warning
    assert sorted(store.values("gpu_samples", "gpu_utilization_ratio")) == [0, 1]


def test_a_share_a_hair_over_one_is_one_and_more_is_null(store):
    card = {"__name__": "DCGM_FI_PROF_SM_ACTIVE", "Hostname": "g1", "gpu": "0"}
    values = [1.000021, 1.08, 1.5]
    outcome = store.add(reply((card, values), (card | {"gpu": "1", "GPU_I_ID": "2"}, values)))
    found = sorted(store.values("gpu_samples", "gpu_index at sm_active_ratio"))
    assert [value for *_, value in found] == [1, None, None, 1, 1, None]
    assert "3 of 6 values became null" in outcome.warnings[0]


def test_a_gpu_with_many_values_above_the_range_keeps_none_of_that_metric(store):
    card = {"__name__": "DCGM_FI_PROF_SM_ACTIVE", "Hostname": "g1"}
    store.add(reply((card | {"gpu": "0"}, [0, 85] * 10), (card | {"gpu": "1"}, [0.5] * 19 + [9])))
    assert set(store.values("gpu_samples", "gpu_index sm_active_ratio")) == {
        (0, None),
        (1, 0.5),
        (1, None),
    }


def test_samples_dated_2000_or_2099_are_quarantined(store):
    years = (2026, 2000, 2026, 2099, 2026, 2026)
    rows = (f"{year}-03-01T00:00:0{n}Z,g1,0,1\n" for n, year in enumerate(years))
    outcome = store.offer("time,node,gpu_index,gpu_utilization_ratio\n" + "".join(rows))
    assert [bad.line_number for bad in outcome.bad_records] == [3, 5]
    assert all("from 2010 until now" in bad.reason for bad in outcome.bad_records)
    assert store.values("gpu_samples", "at") == [0, 2, 4, 5]


def test_a_file_whose_only_row_has_no_end_is_told_that_and_nothing_else(store):
    path = store.write((FAULTS / "no-final-newline.csv").read_bytes())
    outcome = store.add(path, node="g1")
    assert (outcome.has_waiting_line, outcome.warnings) == (True, [])
    with path.open("a") as file:
        file.write("\n")
    store.add(path, node="g1")
    assert store.values("gpu_samples", "gpu_utilization_ratio power_watts") == [(0.4, 70.5)]
