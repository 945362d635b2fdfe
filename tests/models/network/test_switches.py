"""Which links apply when, and each job's switches. The topologies are synthetic."""

from datetime import UTC, datetime

import pytest

from joblake.demo.centre import BIRCH_GPU
from joblake.demo.topology import topology_lines
from joblake.reports.input_warnings import input_warnings
from tests.support.site import dump, job

PAST, FUTURE = datetime(1900, 1, 1, tzinfo=UTC), datetime(2200, 1, 1, tzinfo=UTC)
FEBRUARY, APRIL, MAY, JUNE = (datetime(2025, month, 1, tzinfo=UTC) for month in (2, 4, 5, 6))

TREE = """
SwitchName=a Nodes=n[1-4]
SwitchName=b Nodes=n[5-8]
SwitchName=c Nodes=n[9-12]
SwitchName=near Nodes=n13
SwitchName=island Nodes=n14
SwitchName=ab Switches=a,b
SwitchName=cc Switches=c
SwitchName=root Switches=ab,cc,near
"""
# Two spines, of which only one reaches every leaf. f1 is cabled to two leaves.
FAT_TREE = """
SwitchName=l1 Nodes=f[1-2]
SwitchName=l2 Nodes=f[1,3]
SwitchName=l3 Nodes=f4
"""
SPINES = "SwitchName=p1 Switches=l[1-3]\nSwitchName=p2 Switches=l[1-2]\n"
TABLE = """node,nic,switch,xname
t1,cxi0,x1c0r1,x1c0s0b0n0
t1,cxi1,x1c0r3,x1c0s0b0n0
t1,cxi2,,x1c0s0b0n0
t2,,,x1c4s0b0n0
n1,,,x1c5s0b0n0
"""
RIVALS = ["SwitchName=old Nodes=r[1-2]\n", "SwitchName=new Nodes=r[1-3]\n"]
TIED = ["SwitchName=one Nodes=r1\n", "SwitchName=two Nodes=r1\n"]
NODE_LISTS = {
    "leaf": "n[1-3]",
    "group": "n[4-6]",
    "wide": "n[1,9]",
    "uneven": "n[1,13]",
    "apart": "n[1,14]",
    "partly": "n[1,5],unknown",
    "nowhere": "unknown",
    "rails": "f[1-2]",
    "spines": "f[2-3]",
    "one spine": "f[1,4]",
    "nics": "t[1-2]",
    "xnames": "x9c[0-1]s0b0n[0-1],x8c0s0b0n0",
    "blocks": "k[2-3]",
    "any cluster": "u[1-2]",
}


@pytest.fixture(scope="module")
def lake(new_site):
    site = new_site(settings='[hosts]\n"x7c2s0b0n0" = "nid1"\n')
    jobs = [job(n, JobName=name, NodeList=v) for n, (name, v) in enumerate(NODE_LISTS.items(), 1)]
    site.add(TREE, FAT_TREE, SPINES, TABLE, "BlockName=b1 Nodes=k[1-2]\nBlockName=b2 Nodes=k3\n")
    site.add("SwitchName=own Nodes=u1\nSwitchName=ts Nodes=t1\n", dump(*jobs))
    site.add("SwitchName=any Nodes=u[1-2],x8c0s0b0n0\n", cluster=None)

    first, moved = "SwitchName=a Nodes=m[1-3]\n", "SwitchName=a Nodes=m1\nSwitchName=b Nodes=m2\n"
    for text, instant in ((moved, APRIL), (first, FEBRUARY), (moved, MAY)):
        site.add(text, cluster="moving", observed_at=instant)
    site.add("node,switch\nm2,cabled\n", cluster="moving", observed_at=JUNE)
    days = ("2025-01-15", "2025-03-31", "2025-04-01", "2025-06-02")
    jobs = [job(n, day=day, JobName=day, NodeList="m2") for n, day in enumerate(days, 1)]
    site.add(dump(*jobs, job(9, JobName="namesake", NodeList="n1")), cluster="moving")

    site.add(*RIVALS, cluster="rivals").add(*RIVALS, cluster="mended")
    site.add(RIVALS[0], cluster="mended", observed_at=FEBRUARY)
    site.add(RIVALS[1], cluster="mended", observed_at=APRIL)
    site.add(RIVALS[0], cluster="undone").add(RIVALS[1], cluster="undone", observed_at=APRIL)
    site.add(RIVALS[0], cluster="undone", observed_at=MAY)
    site.add(*TIED, cluster="tied").add(*reversed(TIED), cluster="reversed")
    site.add("".join(topology_lines(BIRCH_GPU.cluster)), cluster="demo")
    return site


def switches(lake, name):
    return dict(
        lake.values(
            "select switch_name, switches.node_count from fct_job_switches as switches "
            f"inner join fct_jobs using (job_key) where job_name = '{name}'"
        )
    )


def links(lake, columns, condition):
    return lake.values(f"select {columns} from dim_switch_links where {condition} order by all")


@pytest.mark.parametrize(
    ("name", "expected"),
    {
        "leaf": {"a": 3},
        "group": {"a": 1, "b": 2, "ab": 3},
        "wide": {"a": 1, "c": 1, "ab": 1, "cc": 1, "root": 2},
        "uneven": {"a": 1, "near": 1, "ab": 1, "root": 2},
        "apart": {"a": 1, "island": 1, "ab": 1, "root": 1},
        "partly": {"a": 1, "b": 1, "ab": 2},
        "nowhere": {},
        "rails": {"l1": 2, "l2": 1},
        "spines": {"l1": 1, "l2": 1, "p1": 2, "p2": 2},
        "one spine": {"l1": 1, "l2": 1, "l3": 1, "p1": 2},
        "nics": {"x1c0r1": 1, "x1c0r3": 1, "x1c4": 1},
        "xnames": {"x9c0": 2, "x9c1": 2, "any": 1},
        "blocks": {"b1": 1, "b2": 1},
        "any cluster": {"own": 1, "any": 1},
        "namesake": {},
        "2025-01-15": {"a": 1},
        "2025-03-31": {"a": 1},
        "2025-04-01": {"b": 1},
        "2025-06-02": {"cabled": 1},
    }.items(),
)
def test_a_jobs_switches_reach_up_to_the_lowest_common_one(lake, name, expected):
    assert switches(lake, name) == expected


def test_a_switch_is_common_only_if_no_node_is_unplaced(lake):
    assert lake.values(
        "select job_name, switch_level, is_common, unplaced_node_count from fct_job_switches "
        "inner join fct_jobs using (job_key) "
        "where switch_name = 'ab' and job_name in ('group', 'partly') order by all"
    ) == [("group", 1, True, 0), ("partly", 1, False, 1)]


def test_a_link_keeps_the_switches_above_it(lake):
    assert links(lake, "node_name, upper_switches, upper_levels", "node_name in ('n5', 'n13')") == [
        ("n13", ["root"], [2]),
        ("n5", ["ab", "root"], [1, 2]),
    ]


def test_a_chassis_stands_in_only_where_no_switch_is_known(lake):
    nodes = "node_name in ('t1', 't2', 'n1', 'k1', 'nid1', 'x8c0s0b0n0', 'x9c1s0b0n1')"
    assert links(lake, "node_name, device_name, switch_name, switch_kind, cluster", nodes) == [
        ("k1", None, "b1", "block", "main"),
        ("n1", None, "a", "switch", "main"),
        ("nid1", None, "x7c2", "chassis", None),
        ("t1", "cxi0", "x1c0r1", "switch", "main"),
        ("t1", "cxi1", "x1c0r3", "switch", "main"),
        ("t2", None, "x1c4", "chassis", "main"),
        ("x8c0s0b0n0", None, "any", "switch", None),
        ("x9c1s0b0n1", None, "x9c1", "chassis", "main"),
    ]


def test_a_topology_lasts_until_the_next_and_the_first_reaches_back(lake):
    columns = "node_name, valid_from_at, valid_to_at, switch_name"
    assert links(lake, columns, "cluster = 'moving'") == [
        ("m1", PAST, FUTURE, "a"),
        ("m2", PAST, APRIL, "a"),
        ("m2", APRIL, JUNE, "b"),
        ("m2", JUNE, FUTURE, "cabled"),
        ("m3", PAST, APRIL, "a"),
    ]


def test_of_undated_rivals_the_fuller_wins(lake):
    assert links(lake, "node_name, switch_name, is_disputed", "cluster = 'rivals'") == [
        ("r1", "new", True),
        ("r2", "new", True),
        ("r3", "new", False),
    ]


def test_the_content_alone_breaks_a_tie(lake):
    [winner] = links(lake, "switch_name", "cluster = 'tied'")
    assert links(lake, "switch_name", "cluster = 'reversed'") == [winner]


def test_dates_given_later_settle_a_dispute(lake):
    columns = "valid_from_at, switch_name, is_disputed"
    assert links(lake, columns, "cluster = 'mended' and node_name = 'r1'") == [
        (PAST, "old", False),
        (APRIL, "new", False),
    ]


def test_an_undated_topology_that_returns_still_holds_at_first(lake):
    assert links(lake, "valid_from_at, switch_name", "cluster = 'undone' and node_name = 'r1'") == [
        (PAST, "old"),
        (APRIL, "new"),
        (MAY, "old"),
    ]


def test_doctor_names_disputes_and_topologies_without_jobs(lake):
    found = [finding for finding, _ in input_warnings(lake.connection)]
    disputed = [finding.partition(":")[0] for finding in found if "disagree" in finding]
    unused = [finding.partition(":")[0] for finding in found if "no job ran" in finding]
    assert disputed == ["reversed", "rivals", "tied"]
    assert unused == ["demo", "mended", "reversed", "rivals", "tied", "undone"]


def test_the_demos_gpu_nodes_are_on_leaves_of_four(lake):
    counts = "cluster = 'demo' and node_name like 'bg%' group by switch_name, upper_switches"
    assert links(lake, "count(*), upper_switches", counts) == [(4, ["spine"])] * 3
