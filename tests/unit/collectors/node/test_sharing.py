"""Two jobs noted on one card: neighbours on its shards, or one whose epilog never ran."""

import pytest

from tests.support.node_rig import pids

# Far above the ids of any real Slurm that runs beside these tests.
FIRST, SECOND, THIRD, FOURTH = range(9_000_001, 9_000_005)


@pytest.fixture
def sharded(node):
    node.slurm("Name=gpu File=/dev/nvidia[0-3]", "gpu:4,shard:16", types="gpu,shard")
    return node


def run_job(node, job_id, pid):
    node.prolog(job_id)
    node.driver.plant(0, pid)
    node.epilog(job_id)
    return node.card(job_id)["unmeasured_reason"], pids(node.card(job_id))


def test_a_shared_card_blames_neither_job(sharded, stepd):
    stepd(FIRST)
    sharded.prolog(FIRST, "0,1")
    sharded.driver.plant(1, 11)
    assert run_job(sharded, SECOND, 22) == ("shared_card", [])
    assert run_job(sharded, THIRD, 33) == ("shared_card", [])
    assert sharded.driver.pids(0) == [22, 33]
    sharded.epilog(FIRST, "0,1")
    cards = sharded.reports(FIRST)[0]["cards"]
    assert [(c["unmeasured_reason"], pids(c)) for c in cards] == [("shared_card", []), (None, [11])]
    assert run_job(sharded, FOURTH, 44) == (None, [44])


def test_a_job_under_mps_is_unmeasured(node):
    node.prolog(FIRST, CUDA_MPS_ACTIVE_THREAD_PERCENTAGE="50")
    node.epilog(FIRST)
    assert node.card(FIRST)["unmeasured_reason"] == "shared_card"


def test_where_cards_are_not_shared_a_missing_epilog_costs_nothing(node):
    node.prolog(FIRST)
    node.driver.plant(0, 11)
    assert run_job(node, SECOND, 22) == (None, [22])
    assert pids(node.card(FIRST)) == [11]
    assert node.reports(FIRST)[0]["epilog_at"] == node.reports(SECOND)[0]["prolog_at"]


def test_where_they_are_it_costs_one_job(sharded):
    sharded.prolog(FIRST)
    assert run_job(sharded, SECOND, 22) == ("shared_card", [])
    assert run_job(sharded, THIRD, 33) == (None, [33])


def test_a_job_taken_for_gone_is_a_neighbour_again_once_it_stirs(sharded, stepd):
    sharded.prolog(FIRST)
    run_job(sharded, SECOND, 22)
    sharded.prolog(THIRD)
    stepd(FIRST)
    sharded.epilog(THIRD)
    sharded.epilog(FIRST)
    assert {sharded.card(job)["unmeasured_reason"] for job in (FIRST, THIRD)} == {"shared_card"}


def test_an_attempt_without_an_epilog_ends_at_the_next(sharded):
    sharded.prolog(FIRST)
    sharded.driver.plant(0, 11)
    sharded.prolog(FIRST)
    sharded.driver.plant(0, 22)
    sharded.epilog(FIRST)
    assert [pids(report["cards"][0]) for report in sharded.reports(FIRST)] == [[11], [22]]


def test_a_repeated_epilog_takes_nothing_from_the_next_job(node, stepd):
    run_job(node, FIRST, 11)
    node.prolog(SECOND)
    stepd(SECOND)
    node.driver.plant(0, 22)
    node.epilog(FIRST)
    node.epilog(SECOND)
    assert [pids(report["cards"][0]) for report in node.reports(FIRST)] == [[11], []]
    assert node.reports(FIRST)[1]["cards"][0]["unmeasured_reason"] == "shared_card"
    assert pids(node.card(SECOND)) == [22]


def test_jobs_seen_on_each_others_cards_are_both_unmeasured(node, stepd):
    node.prolog(FIRST, "0")
    node.prolog(SECOND, "3")
    node.driver.plant(3, 11)
    node.driver.plant(0, stepd(SECOND).program_pid, is_running=True)
    node.epilog(FIRST, "0")
    node.epilog(SECOND, "3")
    assert node.card(FIRST)["unmeasured_reason"] == "shared_card"
    assert node.card(SECOND)["unmeasured_reason"] == "unknown_card"


def test_a_jobs_own_running_process_is_no_stranger(node, stepd):
    node.prolog(FIRST)
    pid = stepd(FIRST).program_pid
    node.driver.plant(0, pid, is_running=True)
    node.epilog(FIRST)
    assert pids(node.card(FIRST)) == [pid]
