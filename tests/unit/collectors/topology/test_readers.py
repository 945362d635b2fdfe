"""Each form of topology, as it is read. All but the public samples are synthetic."""

import re

import pytest

from joblake_collectors.core.reading import ReadOptions, UnreadableFileError
from joblake_collectors.core.registry import detect
from joblake_collectors.core.streams import Source
from joblake_collectors.slurm.hostlists import expand
from tests.support.site import CHECKOUT, dump, job

TREE = {"s1": (["n01", "n02"], []), "s2": (["n03"], []), "top": ([], ["s1", "s2"])}
YAML = """\
# Three ways to see one cluster.
---
- topology: racks
  cluster_default: true
  block:
    block_sizes: [2]
    blocks:
      - block: s1
        nodes: n[03-04]
- topology: plain
  flat: true
- topology: fabric
  tree:
    switches:
      - switch: top
        children: s[1-2]
      - switch: s1
        nodes: [n01, n02]
      - switch: s2
        nodes: n03
"""


def read_file(path):
    [chunk] = detect(Source(path).head(), ReadOptions()).read(Source(path), ReadOptions())
    assert chunk.record_count == len(chunk.rows["switch_members"]) + len(chunk.bad_records)
    return chunk


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "file").write_bytes(text.encode(encoding))
        return read_file(tmp_path / "file")

    return read


def switches(chunk):
    rows = chunk.rows["switch_members"]
    return {row["switch_name"]: (row["node_names"], row["child_switches"]) for row in rows}


def links(chunk):
    rows = chunk.rows["switch_members"]
    return [(n, r.get("device_name"), r.get("switch_name")) for r in rows for n in r["node_names"]]


def test_hostlists_keep_their_zeros():
    assert expand("r[1-2]n[09-10],c[8,099-100],login") == (
        "r1n09 r1n10 r2n09 r2n10 c8 c099 c100 login".split()
    )


@pytest.mark.parametrize(
    "text", ["n[01-0", "n]", "n[4-1]", "n[]", "n[a-c]", "n[1-9999999]", "n[0-9999]m[0-9999]", "a;b"]
)
def test_a_broken_hostlist_is_refused(text):
    with pytest.raises(ValueError, match=r"is not a|over the limit"):
        expand(text)


@pytest.mark.parametrize(
    "text",
    [
        "SwitchName=s1 Nodes=n[01-02]\nSwitchName=s2 Nodes=n03\nSwitchName=top Switches=s[1-2]",
        '# | a |\r\n switchname = s1\tNODES="n01,n02" LinkSpeed=9 # rack 1\r\n\r\n'
        "SwitchName=s2 Nodes=n03\r\nSwitchName=top Switches=s1,\\\r\n   s2\r\n",
        "SwitchName=s1 Level=0 LinkSpeed=1 Nodes=n[01-02]\n"
        "SwitchName=s2 Level=0 LinkSpeed=1 Nodes=n03 Switches=(null)\n"
        "SwitchName=top Level=1 LinkSpeed=1 Nodes=n[01-03] Switches=s[1-2]\n",
    ],
    ids=["conf", "typed", "scontrol"],
)
def test_forms_of_one_tree(read, text):
    chunk = read(text)
    assert (switches(chunk), chunk.bad_records, chunk.notes) == (TREE, [], [])


def test_blocks_as_scontrol_shows_them(read):
    chunk = read(
        "BlockName=b1 BlockIndex=0 Nodes=n[1-2] BlockSize=2\n"
        "BlockName=spare BlockIndex=1 BlockSize=2\n"
        "AggregatedBlock=b1,spare BlockIndex=2 Nodes=n[1-2] BlockSize=4\n"
    )
    assert switches(chunk) == {"b1": (["n1", "n2"], []), "spare": ([], [])}


def test_yaml_prefers_trees_and_keeps_names_apart(read):
    chunk = read(YAML)
    assert switches(chunk) == TREE | {"racks/s1": (["n04"], [])}
    assert [row["line_number"] for row in chunk.rows["switch_members"]] == [15, 17, 19, 8]


@pytest.mark.parametrize(
    ("name", "node_count"), [("block", 32), ("tree-small", 400), ("tree-20000-nodes", None)]
)
def test_public_samples(shared, name, node_count):
    path = shared / "samples" / "topology" / f"{name}.conf"
    ranges = re.findall(r"^[^#\n]*Nodes=\w+\[(\d+)-(\d+)\]", path.read_text(), re.MULTILINE)
    listed_count = sum(int(last) - int(first) + 1 for first, last in ranges)
    chunk = read_file(path)
    assert (len(links(chunk)), chunk.bad_records) == (node_count or listed_count, [])


def test_bad_lines_are_set_aside_and_gaps_are_named(read):
    chunk = read(
        "SwitchName=top Switches=s[1-2]\n"
        "SwitchName=s1 Nodes=n1, n2\n"
        "SwitchName=s3 Node=n3\n"
        "SwitchName=s4 Nodes=n4 Switches=s1\n"
        "Include /etc/slurm/more.conf\n"
        "SwitchName=s2 Nodes=n[05-0"
    )
    causes = {2: "no spaces", 3: "Node is none of", 4: "both Nodes and", 6: "not a list of names"}
    assert [(b.line_number, causes[b.line_number] in b.reason) for b in chunk.bad_records] == [
        (line, True) for line in causes
    ]
    assert ["more.conf" in chunk.notes[0], "2, such as s1" in chunk.notes[1]] == [True, True]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("SwitchName=a Switches=b\nSwitchName=b Switches=a\n", "above itself"),
        ("node,switch,parent\nn1,a,a\n", "above itself"),
        ("SwitchName=a Nodes=n1\nSwitchName=a Nodes=n2\n", "lines 1 and 2 give a different"),
        ("RingName=r Nodes=n[1-4]\n", "names no switch or block"),
        ("- topology: t\n  flat: true\n", "names no switch or block"),
        ("- topology: t\n  tree: [\n", "YAML cannot be read.*line 3"),
        ("node,switch\n", "no rows"),
    ],
)
def test_a_file_that_cannot_be_true_is_refused(read, text, cause):
    with pytest.raises(UnreadableFileError, match=cause):
        read(text)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("node,nic,switch\nn1,cxi0,x1c0r3\nn2,,sw\nn3,,sw\n", "utf-8"),
        (
            "Cabling, März;;;\r\n\r\nLeaf Switch;Rack;Node Name;NIC\r\nX1C0R3J5P1;7;n1; CXI0\r\n"
            ";;;\r\nsw;7;n[2-3];N/A\r\n",
            "cp1252",
        ),
        ('"Host"\t"Device"\t"switch_name"\nn1\tcxi0\tx1c0r3\n"n2, n3"\t\tsw', "utf-16"),
        ("# node  nic   switch\nn1      cxi0  x1c0r3\n# spare\nn[2,3]  -     sw\n", "utf-8"),
        ("node,nic,switch\nn1,cxi0,x1c0r3\nswitch,node\nsw,n2\nsw,n3\n", "utf-8-sig"),
        ("| node | nic | switch |\n|---|---|---|\n|n1|cxi0|x1c0r3|\n|n[2-3]||sw|\n", "utf-8"),
    ],
    ids=["plain", "spreadsheet", "tabs", "spaces", "joined", "markdown"],
)
def test_forms_of_one_table(read, text, encoding):
    chunk = read(text, encoding)
    assert links(chunk) == [("n1", "cxi0", "x1c0r3"), ("n2", None, "sw"), ("n3", None, "sw")]
    assert chunk.bad_records == []


def test_a_tables_switches_may_have_spaces_and_either_case(read):
    rows = read('host,leaf,spine\nn1,LEAF 1,"Spine 1, Spine 2"\nn2,Leaf 1,SPINE 1\n').rows
    assert [(row["switch_name"], row["parent_switches"]) for row in rows["switch_members"]] == [
        ("Leaf 1", ["Spine 1", "Spine 2"]),
        ("Leaf 1", ["Spine 1"]),
    ]


def test_bad_rows_of_a_table_are_set_aside(read):
    chunk = read(
        "node,nic,switch,xname\nn1,cxi0,a,\nn1,cxi0,b,\nn2,,,\n1234,,a,\nn3,,,rack 4\n"
        "n[4,5],,a,x1c0s0b0n0\n,,a,\nn6,2,a,\n,,,X1C0S2B0N1H3\nn7,cxi[0-3],a,\n"
    )
    causes = {2: "on a and on b", 3: "on a and on b", 4: "neither a switch", 5: "name in Slurm"}
    causes |= {6: "not an xname", 7: "found 5 cells", 8: "names no node", 11: "row of its own"}
    assert {b.line_number: causes[b.line_number] in b.reason for b in chunk.bad_records} == (
        dict.fromkeys(causes, True)
    )
    assert links(chunk) == [("n6", None, "a"), ("x1c0s2b0n1", None, None)]
    assert ["whole node" in chunk.notes[0], "only the chassis" in chunk.notes[1]] == [True, True]


def test_the_guides_table_is_read(read):
    guide = (CHECKOUT / "docs/guides/hardware.md").read_text()
    assert len(links(read(re.search(r"```csv\n(.*?)```", guide, re.DOTALL)[1]))) == 6


@pytest.mark.parametrize(
    "text",
    [
        "SwitchName=a Nodes=n1",
        "node,switch",
        "Experiment ID, Single Precision ops,,,,",
    ],
)
def test_a_jobs_own_text_does_not_change_a_dumps_format(text):
    head = dump(job(1, SubmitLine=f"sbatch --wrap 'cat <<E\n{text}\nE'")).encode()
    assert detect(head, ReadOptions()).name == "sacct"


def test_samples_that_name_a_switch_are_no_topology():
    with pytest.raises(UnreadableFileError, match="--mapping"):
        detect(b"time,node,switch,pauses\n1740787200,n1,a,3\n", ReadOptions())
