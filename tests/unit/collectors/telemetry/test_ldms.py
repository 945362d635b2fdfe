"""All files here are synthetic, made from LDMS's documentation and its samplers' names."""

import gzip

import pytest

from tests.support.sample_store import MIB, T0, quarantined

START = "#Time,Time_usec,ProducerName,component_id,job_id,app_id"
METRICS = "gpu_id,power_usage,fb_used,gr_engine_active"
ROW = f"{T0}.250100,250100,nid1,1,77,0,2,300.5,1024,0.75\n"


def csv(names, *rows):
    lines = (f"{T0 + 10 * n}.000000,0,nid1,1,77,0,{row}\n" for n, row in enumerate(rows))
    return f"{START},{names}\n" + "".join(lines)


VARIANTS = {
    "classic": f"{START},{METRICS}\n{ROW}",
    "spaces": f"{START},{METRICS}\n{ROW}".replace(",", ", "),
    "milliseconds": f"#Time_msec,Time_usec,ProducerName,{METRICS}\n"
    f"{T0}250,100,nid1,2,300.5,1024,0.75\n",
    "milliseconds, untidy": f"#Time_msec,Time_usec,ProducerName,{METRICS},sm_active\n"
    f"{T0}250,100,nid1,2,300.5,1024,0.75,N/A\n",
    "quoted": "#" + ",".join(f'"{n}"' for n in f"{START[1:]},{METRICS}".split(",")) + f"\n{ROW}",
    "userdata": "#Time,Time_usec,ProducerName,"
    + ",".join(f"{name}.userdata,{name}.value" for name in METRICS.split(","))
    + f"\n{T0}.250100,250100,nid1,9,2,9,300.5,9,1024,9,0.75\n",
    "nersc": f"{START},{METRICS.replace(',', ',nersc_ldms_dcgm_')}\n{ROW}",
    "decomposed": "#gr_engine_active,producer,fb_used,timestamp,gpu_id,power_usage\n"
    f'0.75,"nid1",1024,{T0}.250100,2,300.5\n',
}
COLUMNS = (
    "at node producer gpu_index power_watts gpu_memory_used_bytes gr_engine_active_ratio job_id"
)
SAMPLE = (0.2501, "nid1", "ldms", 2, 300.5, 1024 * MIB, 0.75, None)


@pytest.mark.parametrize("variant", VARIANTS)
def test_each_header_gives_the_same_sample(store, variant):
    assert store.add(VARIANTS[variant]).record.format == "ldms"
    assert store.values("gpu", COLUMNS) == [SAMPLE]


@pytest.mark.parametrize(
    ("data", "header"),
    [
        ("dcgm", "dcgm.HEADER"),
        (f"dcgm.{T0}", f"dcgm.HEADER.{T0}"),
        (f"dcgm.{T0}.gz", f"dcgm.HEADER.{T0 - 5}"),
        ("dcgm.1.gz", "dcgm.HEADER"),
    ],
)
def test_a_separate_header_is_found(store, data, header):
    store.write(f"{START},{METRICS}\n", header)
    store.write(f"{START},gpu_id,gpu_temp,fb_free,sm_active\n", f"dcgm.HEADER.{T0 + 99}")
    store.write(f"{START},a,b,c,MemTotal\n", "meminfo.HEADER")
    store.add(store.write(gzip.compress(ROW.encode()) if data.endswith("gz") else ROW, data))
    assert store.values("gpu", COLUMNS) == [SAMPLE]


def test_without_any_header_the_fields_are_asked_for(store):
    assert "--fields" in store.offer(ROW).rejection
    store.add(ROW, fields=f"{START},{METRICS}")
    assert store.values("gpu", COLUMNS) == [SAMPLE]


def test_wrong_fields_stop_a_large_file_early(store):
    rejection = store.offer(ROW * 100_001, fields=f"{START},gpu_id,power_usage").rejection
    assert rejection.startswith("its first 100,000 records are all bad. Line 100000: found 10")


def test_a_restarted_daemon_may_write_other_columns(store):
    store.add(csv("gpu_id,power_usage", "0,100") + csv("gpu_id,gpu_temp,power_usage", "0,40,200"))
    assert store.values("gpu", "power_watts temperature_celsius") == [(100, None), (200, 40)]


def test_blanks_and_spikes_become_null_and_are_counted(store):
    utilization = ["50", "1.40737488355328e16", "9223372036854775794", "1980", "70"]
    energy = [5, 2**31 + 7, 9223372036854775794, 2**47 + 9, 2**47 + 11]
    rows = (f"0,{u},{e},2147483634" for u, e in zip(utilization, energy, strict=True))
    outcome = store.add(csv("gpu_id,gpu_utilization,total_energy_consumption,gpu_temp", *rows))
    assert store.values("gpu", "gpu_utilization_ratio") == [0.5, None, None, None, 0.7]
    assert store.values("gpu", "energy_millijoules") == [*energy[:2], None, *energy[3:]]
    assert outcome.record.findings["gpu_samples"] == {
        "gpu_utilization_ratio is blank or outside 0 to 1": 3,
        "energy_millijoules is blank or outside 0 to 2^62": 1,
        "temperature_celsius is blank or outside 0 to 150": 5,
    }
    assert "outside 0 to 1: 3 of 5 values became null" in " ".join(outcome.warnings)


def test_bad_lines_are_kept_with_their_place(store):
    lines = csv("gpu_id,power_usage", *(f"0,{watts}" for watts in range(100, 112))).split("\n")
    lines[2] = lines[2][:25]
    lines[4] = lines[4].replace(",103", ",1x3")
    lines[5] = ""
    lines[7] = "0.000000" + lines[7][17:]
    lines[9] = lines[9].replace("nid1", '"nid1')
    lines[10] = lines[10].replace("nid1", "")
    outcome = store.offer("\n".join(lines))
    record, kept = outcome.record, quarantined(outcome)
    assert store.values("gpu", "power_watts") == [100, 102, 105, 107, 110, 111]
    assert (record.record_count, record.stored_count, record.quarantined_count) == (11, 6, 5)
    assert {n: entry["text"] for n, entry in kept.items()} == {n: lines[n - 1] for n in kept}
    assert {n: entry["reason"].split(". ")[0] for n, entry in kept.items()} == {
        3: "found 4 fields, expected 8",
        5: 'power_usage is "1x3"',
        8: 'Time is "0.000000"',
        10: "a quote is not closed",
        11: "it names no host",
    }


@pytest.mark.parametrize(
    "text",
    [
        csv(
            "user,sys,idle,softirq,"
            + ",".join(
                f"per_core_{m}{n}" for m in ("user", "sys", "idle", "softirqd") for n in "012"
            ),
            "30,3,70,1,10,20,0,1,2,0,40,30,0,0,1,0",
        ),
        csv(
            "user,sys,idle,softirq,per_core_user,per_core_sys,per_core_idle,per_core_softirqd",
            '30,3,70,1,"10,20,0","1,2,0","40,30,0","0,1,0"',
        ),
        csv(
            ",".join(f"cpu_list_{n}" for n in "entry_idx name user system idle softirq".split()),
            *("0,cpu,30,3,70,1", "1,cpu0,10,1,40,0", "2,cpu1,20,2,30,1"),
        ),
    ],
    ids=["expanded", "arrays", "records"],
)
def test_cores_have_a_row_each_and_unused_room_has_none(store, text):
    store.add(text)
    modes = " ".join(f"{mode}_milliseconds" for mode in ("user", "system", "idle", "softirq"))
    assert store.values("cpu", f"core {modes}") == [
        (None, 300, 30, 700, 10),
        (0, 100, 10, 400, 0),
        (1, 200, 20, 300, 10),
    ]


def test_meminfo_is_in_kibibytes(store):
    store.add(csv("MemTotal,MemFree,MemAvailable,Active(anon),Cached", "1000,200,600,5,300"))
    columns = "memory_total_bytes memory_available_bytes memory_cache_bytes"
    assert store.values("memory", columns) == [(1_024_000, 614_400, 307_200)]


def test_lustre_clients(store):
    store.add(csv("fs_name,llite,read_bytes.sum,write_bytes.sum", "work,work-ff01,7,9"))
    store.add(csv("client.read_bytes#llite.Home,client.write_bytes#llite.Home", "1,2"))
    assert store.values("storage", "device kind read_bytes written_bytes") == [
        ("work-ff01", "shared", 7, 9),
        ("Home", "shared", 1, 2),
    ]


def test_infiniband_words_become_bytes_and_wrap_with_the_counter(store):
    names = "ib.port_xmit_data#mlx5_0.1,ib.port_xmit_data.rate#mlx5_0.1,ib.port_xmit_wait#mlx5_0.1"
    store.add(csv(names, f"{2**62 - 1},0.5,3", f"{2**62 + 2},0.5,4"))
    store.add(csv("ca_name,port,port_xmit_data,port_xmit_wait", f"mlx5_0,1,{2**60 + 1},N/A"))
    assert store.values("nic", "device kind sent_bytes sent_wait_ticks") == [
        ("mlx5_0.1", "infiniband", 2**64 - 4, 3),
        ("mlx5_0.1", "infiniband", 8, 4),
        ("mlx5_0.1", "infiniband", 2**62 + 4, None),
    ]


def test_slingshot_keeps_each_cassini_counter(store):
    counters = ["hni_sts_tx_ok_octets", "hni_rx_ok_64", "hni_rx_ok_opt", "hni_tx_paused_1"]
    counters += [f"hni_pkts_sent_by_tc_{n}" for n in range(8)] + ["hni_pkts_recv_by_tc_0"]
    names = ",".join(f"nics_{name}" for name in ("entry_idx", "name", *counters))
    store.add(csv(names, f"3,cxi3,{2**64 - 1},11,12,13,1,2,3,4,5,6,7,8,9"))
    [row] = store.rows("nic")
    assert (row["device"], row["kind"], row["sent_bytes"]) == ("cxi3", "slingshot", 2**64 - 1)
    assert (row["received_frames_size_64"], row["sent_pause_cycles_class_1"]) == (11, 13)
    assert (row["sent_packets_class_7"], row["sent_packets"]) == (8, 36)
    assert (row["received_packets_class_0"], row.get("received_packets")) == (9, None)


def test_only_devices_that_can_be_added_up_are_stored(store):
    nics = "lo eth0 eth0.100 bond0 ens1f0np0 veth12ab docker0 br-1f ib0 ibp65s0 hsn0".split()
    disks = "sda sda1 nvme0n1 nvme0n1p2 dm-0 md127 loop3 ram0 sr0 vdb".split()
    names = [f"tx_bytes#{nic}" for nic in nics] + [f"sect_read#{disk}" for disk in disks]
    store.add(csv(",".join(names), ",".join("1" * len(names))), keep_devices="hsn*")
    assert store.values("nic", "device") == ["eth0", "ens1f0np0", "hsn0"]
    assert store.values("storage", "device") == ["sda", "nvme0n1", "vdb"]


def test_a_site_adds_its_own_names(store):
    mapping = '[columns]\nbusy = "gpu_utilization_ratio %"\npower_usage = "power_watts mW"'
    store.add(csv("gpu_id,busy,power_usage,sm_active", "1,40,250000,0.5"), mapping=mapping)
    columns = "producer gpu_index gpu_utilization_ratio power_watts sm_active_ratio"
    assert store.values("gpu", columns) == [("ldms", 1, 0.4, 250, 0.5)]
