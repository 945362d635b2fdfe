"""A record is stored whole or quarantined: it neither vanishes nor keeps a value that was cut."""

import json

import pytest

from tests.promises.messy.ways import text_of
from tests.support.site import CHECKOUT

CPU_BIND = (CHECKOUT / "tests/fixtures/faults/scontrol-nodes-cpubind.txt").read_text()


def column(result, name):
    return [row.get(name) for _, row in result.rows]


@pytest.mark.parametrize(
    "text",
    [
        CPU_BIND,
        CPU_BIND.replace("Arch=x86_64 ", ""),
        CPU_BIND.replace("g2 CpuBind", "g2 Unforeseen=1 CpuBind"),
        CPU_BIND.replace("NodeName", "  NodeName"),
        CPU_BIND.replace("\n   ", " "),
    ],
    ids=["as it is", "both down", "a new pair", "indented", "one line each"],
)
def test_two_nodes_in_are_two_out(read, text):
    result = read("scontrol-nodes.txt", text)
    assert (sorted(column(result, "node")), column(result, "gpu_count")) == (["g1", "g2"], [4, 4])
    assert result.complaints == []


def test_a_node_that_lost_its_start_is_quarantined(read):
    result = read("scontrol-nodes.txt", text_of("scontrol-nodes.txt").partition("\n")[2])
    assert column(result, "node") == ["n02"]
    assert result.complaints == ["line 1: the node has no NodeName; the file may have been cut"]


def test_a_node_that_was_cut_between_its_lines_is_quarantined(read):
    text = text_of("scontrol-nodes.txt").replace(":05\n", ":05\n   CfgTRES=cpu=64\n")
    result = read("scontrol-nodes.txt", text[: text.rindex("   Partitions")])
    assert (column(result, "node"), len(result.complaints)) == (["n01"], 1)
    assert len(read("scontrol-nodes.txt", text.rstrip()).rows) == 2


def test_a_job_of_an_unforeseen_shape_does_not_hide_in_the_one_before(read):
    text = text_of("scontrol-jobs.txt")
    count = len(read("scontrol-jobs.txt", text).rows)
    other = text.replace("JobId=", "JobId=9")
    packed = read("scontrol-jobs.txt", text + other.replace(" JobName", " PackJobId=9 JobName"))
    assert (len(packed.rows), packed.complaints) == (2 * count, [])
    nameless = read("scontrol-jobs.txt", text + other.replace("JobName", "Name"))
    assert len(nameless.complaints) == text.count("JobName=")


def test_a_row_above_the_header_is_quarantined(read):
    text = text_of("sacctmgr-events.txt")
    result = read("sacctmgr-events.txt", text.splitlines()[1] + "\n" + text)
    assert (len(result.rows), result.complaints) == (3, ["line 1: the row stands above the header"])


@pytest.mark.parametrize(
    ("sample", "text"),
    [
        ("scontrol-nodes.txt", text_of("scontrol-nodes.txt")),
        ("sacctmgr-events.txt", "NodeName|State|TimeStart|TimeEnd\nn|DOWN|1740787200|1740790800\n"),
        ("sacctmgr-associations.txt", "Account|User|Share|GrpTRESMins\nlab||1|cpu=600000\n"),
        ("sreport.txt", text_of("sreport.txt")),
        ("trace-csv.csv", "submit_time,gpu_num,run_time\n0,1,3600\n"),
        ("swf.swf", text_of("swf.swf")),
        ("xalt-database.csv", "run_id\tobj_id\n1\t1234\n"),
        ("xalt-database.csv", "run_id,obj_id\n1,1234\n"),
    ],
    ids=range(8),
)
def test_wherever_the_last_lines_are_cut_no_other_value_is_stored(read, sample, text):
    text = text.rstrip()
    whole = read(sample, text + "\n").rows
    assert whole
    for length in range(max(len(text) - 45, text.index("\n") + 2), len(text) + 1):
        if text[length - 1] != "\n" and text[:length].rpartition("\n")[2].strip():
            result = read(sample, text[:length], detects=False)
            assert [row for row in result.rows if row not in whole] == [], text[:length][-30:]
            assert result.complaints or result.notes


@pytest.mark.parametrize(
    ("sample", "text"),
    [
        ("sacctmgr-associations.txt", "Account|User|Share|\nlab||10|"),
        ("trace-csv.csv", "submit_time,gpu_num,run_time,remark\n0,1,3600,no"),
        ("xalt-database.csv", 'run_id,obj_id\n1,"1234"'),
    ],
)
def test_an_unended_line_whose_values_are_closed_is_stored(read, sample, text):
    result = read(sample, text)
    assert (len(result.rows), result.complaints) == (1, [])


NO_VAL, NO_VAL64 = 0xFFFFFFFE, 0xFFFFFFFFFFFFFFFE


@pytest.mark.parametrize(
    ("consumed", "allocated", "total", "expected"),
    [
        (700, 5, 6, 700),
        ({"set": True, "infinite": False, "number": 700}, None, None, 700),
        ({"set": False, "infinite": False, "number": 0}, 800, 6, 800),
        (0, -2, 900, 900),
        (NO_VAL, NO_VAL64, 900, 900),
        (-2, -4, 0, None),
    ],
)
def test_json_gives_energy_from_each_field(read, consumed, allocated, total, expected):
    def tres(count):
        return [{"type": "energy", "name": "", "id": 3, "count": count}]

    document = json.loads(text_of("sacct-json.json"))
    job = next(job for job in document["jobs"] if job.get("steps"))
    job["tres"]["allocated"] += tres(allocated)
    job["steps"] = [
        job["steps"][0]
        | {
            "statistics": {"energy": {"consumed": consumed}},
            "tres": {"allocated": tres(allocated), "requested": {"total": tres(total)}},
        }
    ]
    result = read("sacct-json.json", json.dumps({"jobs": [job]}))
    joules = {table: row.get("energy_joules") for table, row in result.rows}
    assert joules["slurm_steps"] == expected
    assert joules["slurm_jobs"] == (allocated if allocated in (5, 800) else None)
    assert result.complaints == []
