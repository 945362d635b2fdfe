"""Slurm, NVML and CUDA each number the cards in their own way.

The orders expected of a gres.conf without AutoDetect are those that `slurmd -G` 22.05 printed.
"""

import pytest

from tests.support.node_rig import pids

NVML_ORDER = (2, 0, 3, 1)
ALL = "0,1,2,3"


@pytest.fixture
def node(new_node):
    return new_node(minors=NVML_ORDER)


def matched(node, gpus, **environment):
    node.prolog(1, gpus, **environment)
    cards = node.reports(1, "started/")[0]["cards"]
    return [card["minor"] for card in cards], {card["matched_by"] for card in cards}


def test_the_busy_card_is_found_when_nvml_counts_otherwise(new_node):
    node = new_node(minors=(1, 0))
    node.prolog(1)
    node.driver.plant(0, 10, gpu=95)
    node.epilog(1)
    card = node.card(1)
    assert (card["uuid"], card["nvml_index"], card["processes"][0][3]) == ("GPU-gpu01-0", 1, 95)


@pytest.mark.parametrize(
    ("gres_conf", "gres", "minors"),
    [
        ("Name=gpu File=@[2-3]", "gpu:2", [2, 3]),
        ("Name=gpu File=@[3,1,2,0]", "gpu:4", [3, 1, 2, 0]),
        ("NAME=gpu file=@3,@1 # Name=gpu File=@0", "gpu:2", [3, 1]),
        ("Name=gpu File=@0 Links=0,-1\nName=gpu \\\n File=@1 Links=-1,0", "gpu:2", [0, 1]),
        ("NodeName=gpu01 Name=gpu File=@[2-3]\nName=gpu File=@[0-1]", "gpu:4", [0, 1, 2, 3]),
        (
            "NodeName=gpu[1,010],cpu01 Name=gpu File=@0\nNodeName=a,gpu[00-03,7] Name=gpu File=@3",
            "gpu:1",
            [3],
        ),
        (
            "Name=gpu Type=a File=@[0-1]\nName=gpu Type=v File=@[2-3]",
            "gpu:v:2(S:0,1),gpu:a:2,shard:8",
            [2, 3, 0, 1],
        ),
        ("AutoDetect=nvml\nNodeName=gpu01 AutoDetect=off Name=gpu File=@[3,1]", "gpu:2", [3, 1]),
        ("AutoDetect=nvml", "gpu:4", [2, 0, 3, 1]),
        ("AutoDetect=nvml\nName=gpu File=@[0-2]", "gpu:3", [2, 0, 1]),
        # Slurm's gres_gpu.c sorts by file, and then by links, which only NVML gives it.
        ("AutoDetect=nvidia", "gpu:4", [0, 1, 2, 3]),
        ("AutoDetect=nvidia\nName=gpu File=@[3,0,2]", "gpu:3", [0, 2, 3]),
    ],
)
def test_gres_conf_is_read_as_slurmd_reads_it(node, gres_conf, gres, minors):
    node.slurm(gres_conf.replace("@", "/dev/nvidia"), gres)
    assert matched(node, ALL[: 2 * len(minors) - 1]) == (minors, {"gres_conf"})


@pytest.mark.parametrize(
    ("plugins", "minors"),
    [("nvidia nvml", [2, 0]), ("nvidia", [0, 1]), ("", [None, None])],
)
def test_autodetect_full_is_nvml_where_slurm_has_that_plugin(node, plugins, minors):
    node.slurm("AutoDetect=full", more=f"PluginDir=/nowhere:{node.folder}")
    for name in plugins.split():
        (node.folder / f"gpu_{name}.so").touch()
    assert matched(node, "0,1")[0] == minors


@pytest.mark.parametrize(
    ("gres_conf", "order", "minors"),
    [
        ("AutoDetect=nvml", None, [3, 1]),
        ("AutoDetect=nvidia", None, [1, 3]),
        ("Name=gpu File=/dev/nvidia[0,2,1,3]", None, [1, 3]),
        ("", "nvml", [3, 1]),
    ],
)
def test_a_hook_that_runs_in_the_job_sees_the_jobs_cards_alone(node, gres_conf, order, minors):
    node.slurm(gres_conf, more="PrologFlags=RunInJob")
    node.configure(card_order=order)
    node.driver.enumerate((3, 1))
    node.prolog(1, "2,3")
    for minor in range(4):
        node.driver.plant(minor, 10 + minor)
    node.epilog(1, "2,3")
    # NVML's indexes count only what the hook sees, so they would name the neighbours' cards.
    assert [(c["minor"], c["nvml_index"], pids(c)) for c in node.reports(1)[0]["cards"]] == [
        (minor, None, [10 + minor]) for minor in minors
    ]


def test_a_hook_that_runs_in_the_job_but_sees_every_card_goes_by_the_order(node):
    node.slurm("AutoDetect=nvml", more="PrologFlags=RunInJob")
    assert matched(node, "2,3") == ([3, 1], {"gres_conf"})


def test_a_hook_that_runs_in_the_job_recovers_only_what_it_can_see(node):
    node.slurm("AutoDetect=nvml", more="PrologFlags=RunInJob")
    node.driver.set(0, accounting=1)
    node.driver.plant(0, 10)
    node.driver.fail("nvmlInitWithFlags", "kill")
    node.run("epilog", **node.job(1, "1"))
    node.driver.mend()
    node.driver.enumerate((3,))
    node.prolog(2, "2")
    assert node.reports(1) == []
    node.driver.enumerate((2, 0))
    node.prolog(3, "0,1")
    assert (node.card(1)["minor"], pids(node.card(1))) == (0, [10])


def test_an_included_file_counts(node):
    node.slurm("Include gres.%c.conf")
    (node.folder / "gres.demo.conf").write_text("Name=gpu File=/dev/nvidia[3,2,1,0]\n")
    assert matched(node, "0") == ([3], {"gres_conf"})


def test_a_uuid_beats_the_setting(node):
    node.configure(card_order="minor")
    assert matched(node, "0", CUDA_VISIBLE_DEVICES="GPU-gpu01-3") == ([3], {"uuid"})


@pytest.mark.parametrize(
    ("order", "minors"), [("nvml", [2, 0]), ("minor", [0, 1]), ("3, GPU-gpu01-1, 0, 2", [3, 1])]
)
def test_the_setting_beats_gres_conf(node, order, minors):
    node.slurm("Name=gpu File=/dev/nvidia[1,2,3,0]")
    node.configure(card_order=order)
    assert matched(node, "0,1") == (minors, {"setting"})


def test_a_job_with_every_card_needs_no_order(node):
    minors, evidence = matched(node, ALL, SLURM_CONF="/nowhere/slurm.conf")
    assert (sorted(minors), evidence) == ([0, 1, 2, 3], {"whole_node"})


def test_orders_that_agree_need_no_gres_conf(new_node):
    node = new_node(minors=(0, 1, 2, 3))
    assert matched(node, "2", SLURM_CONF="/nowhere/slurm.conf") == ([2], {"same_order"})


@pytest.mark.parametrize(
    "spoil",
    [
        lambda node: node.slurm(""),
        lambda node: node.slurm("AutoDetect=nvml", "gpu:3"),
        lambda node: node.slurm("Include missing.conf\nName=gpu File=/dev/nvidia[0-3]"),
        lambda node: node.slurm("Name=gpu File=/dev/nvidia[0,0,1,1]"),
        lambda node: (node.slurm("AutoDetect=nvml"), node.driver.set(2, mig=1)),
        lambda node: node.configure(card_order="backwards"),
    ],
    ids=["silent", "uncounted card", "missing part", "card twice", "beside MIG", "bad setting"],
)
def test_a_card_that_cannot_be_told_is_not_guessed(node, spoil):
    spoil(node)
    node.prolog(1, "1")
    for minor in range(4):
        node.driver.plant(minor, 10)
    node.epilog(1, "1")
    card = node.card(1)
    assert (card["unmeasured_reason"], card["uuid"], pids(card)) == ("unknown_card", None, [])
    assert [node.driver.pids(minor) for minor in range(4)] == [[10]] * 4


def test_a_card_is_followed_when_another_falls_off_the_bus(node):
    node.slurm("AutoDetect=nvml")
    node.prolog(1, "1")
    node.driver.plant(0, 10)
    node.driver.plant(3, 33)
    node.driver.enumerate((0, 3, 1))
    node.epilog(1, "1")
    assert pids(node.card(1)) == [10]


@pytest.mark.parametrize("order", [None, "nvml", "minor"])
def test_no_order_is_trusted_once_a_card_has_gone(node, order):
    node.slurm("AutoDetect=nvml")
    node.configure(card_order=order)
    node.driver.enumerate((0, 3, 1))
    assert matched(node, "0,1,2") == ([None] * 3, {None})


@pytest.mark.parametrize(
    ("is_confined", "order", "expected"),
    [
        (False, None, [("unknown_card", True, [])] * 2),
        (False, "nvml", [(None, False, [12]), (None, False, [10])]),
        (True, None, [(None, False, [10]), (None, False, [12])]),
    ],
)
def test_jobs_that_cuda_gave_each_others_cards_do_not_get_each_others_figures(
    node, is_confined, order, expected
):
    node.slurm("Name=gpu File=/dev/nvidia[0-3]", is_confined=is_confined)
    node.configure(card_order=order)
    node.driver.enumerate((2, 1, 0, 3))
    node.prolog(1, "0")
    node.prolog(2, "2")
    node.driver.plant(0, 10)
    node.driver.plant(2, 12)
    node.epilog(1, "0")
    node.epilog(2, "2")
    cards = [node.card(job) for job in (1, 2)]
    assert [(c["unmeasured_reason"], c["has_order_doubt"], pids(c)) for c in cards] == expected
