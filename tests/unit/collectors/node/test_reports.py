"""What the epilog reports is what ran on the job's own cards, while it held them."""

import json
import re
import shutil
import time

import pytest

from tests.support.node_rig import pids


def test_a_report_has_the_agreed_form(node):
    before = time.time()
    node.prolog(4711, "1")
    start = node.driver.plant(1, 900, gpu=95, memory=40, peak=4551 * 2**20, milliseconds=11318)
    node.epilog(4711, "1")

    (path,) = node.spool.glob("jobs/*/*.json")
    assert re.fullmatch(
        r"jobs/\d{4}-\d\d-\d\d/demo\.4711\.gpu01\.\d{16}\.json", str(path.relative_to(node.spool))
    )
    text = path.read_text()
    assert text.startswith('{"joblake_node":1,') and text.count("\n") == 1
    report = json.loads(text)
    assert before < report["prolog_at"] < start / 1e6 < report["epilog_at"] <= report["read_at"]
    assert [report[key] for key in ("kind", "cluster", "node", "job_id_raw")] == [
        *("epilog", "demo", "gpu01", 4711)
    ]
    card = {
        "slurm_index": 1,
        "uuid": "GPU-gpu01-1",
        "serial": "132001",
        "minor": 1,
        "nvml_index": 2,
        "model": "NVIDIA A100-SXM4-40GB",
        "memory_bytes": 42949672960,
        "matched_by": "gres_conf",
        "has_order_doubt": False,
        "unmeasured_reason": None,
        "recording_since": report["prolog_at"],
        "gathered_count": 0,
        "is_wrapped": False,
        "lost_count": 0,
        "leftover_count": 0,
        "processes": [[900, start, 11318, 95, 40, 4772069376, 0]],
    }
    assert report["cards"] == [card]
    nothing_yet = {"epilog_at": None, "read_at": None, "cards": [card | {"processes": []}]}
    assert node.reports(4711, "started/") == [report | {"kind": "prolog"} | nothing_yet]
    assert node.driver.pids(1) == [] and node.waiting() == []


def test_no_process_is_measured_idle(node):
    node.prolog(1)
    node.epilog(1)
    card = node.card(1)
    assert (card["unmeasured_reason"], card["processes"], card["lost_count"]) == (None, [], 0)


def test_a_job_without_cards_touches_nothing(node):
    shutil.rmtree(node.state)
    node.prolog(1, "")
    node.epilog(1, "")
    assert not any(node.spool.iterdir()) and not node.state.exists() and not node.outbox.exists()


def test_jobs_that_start_and_end_together_keep_to_their_own_cards(node):
    def all_at_once(hook):
        started = [node.start(hook, **node.job(10 + index, str(index))) for index in range(4)]
        assert [process.communicate()[0] for process in started] == [""] * 4

    shutil.rmtree(node.state)  # As after a reboot.
    all_at_once("prolog")
    for minor in range(4):
        node.driver.plant(minor, 100 + minor)
    all_at_once("epilog")
    assert [pids(node.card(job)) for job in (10, 11, 12, 13)] == [[100], [101], [102], [103]]


def test_an_epilog_leaves_the_buffer_of_its_neighbour(node):
    node.prolog(1, "0,1")
    node.prolog(2, "2")
    node.driver.plant(1, 11)
    node.driver.plant(2, 22)
    node.epilog(1, "0,1")
    assert [pids(card) for card in node.reports(1)[0]["cards"]] == [[], [11]]
    assert node.driver.pids(2) == [22]


def test_each_node_of_a_job_reports_for_itself(new_node):
    first, second = new_node(), new_node()
    second.configure(spool=first.spool)
    first.prolog(1)
    second.prolog(1, SLURMD_NODENAME="gpu02")
    first.driver.plant(0, 11)
    first.epilog(1)
    assert [report["node"] for report in first.reports(1, "started/")] == ["gpu01", "gpu02"]
    assert [report["node"] for report in first.reports(1)] == ["gpu01"]
    second.epilog(1, SLURMD_NODENAME="gpu02")
    assert [pids(report["cards"][0]) for report in first.reports(1)] == [[11], []]


def test_each_attempt_of_a_requeued_job_has_its_report(node):
    for pid in (11, 22):
        node.prolog(1)
        node.driver.plant(0, pid)
        node.epilog(1)
    assert [pids(report["cards"][0]) for report in node.reports(1)] == [[11], [22]]


def test_leftovers_are_left_out_even_if_they_still_run(node):
    node.driver.set(0, accounting=1)
    node.driver.plant(0, 10)
    node.driver.plant(0, 11, is_running=True)
    node.prolog(1)
    node.driver.plant(0, 12)
    node.epilog(1)
    card = node.card(1)
    assert (pids(card), card["leftover_count"], card["lost_count"]) == ([12], 2, 0)


def test_a_reused_pid_is_a_loss_only_if_its_record_cannot_be_read(node):
    node.driver.set(0, accounting=1)
    node.driver.plant(0, 10)
    node.prolog(1)
    node.driver.plant(0, 10, gpu=30)
    node.driver.plant(0, 20, gpu=40)
    node.driver.plant(0, 20, gpu=60, is_running=True)
    node.epilog(1)
    card = node.card(1)
    assert [(process[0], process[3]) for process in card["processes"]] == [(10, 30), (20, 40)]
    assert card["lost_count"] == 1


def test_a_clock_set_back_does_not_make_the_job_idle(node):
    node.prolog(1)
    node.driver.plant(0, 10, start=time.time() - 3600)
    node.epilog(1)
    assert node.card(1)["lost_count"] == 1


def test_a_running_process_is_reported_once_and_marked(node):
    node.prolog(1)
    start = node.driver.plant(0, 4_000_001, milliseconds=5000, is_running=True)
    node.epilog(1)
    node.prolog(2)
    node.epilog(2)
    assert node.card(1)["processes"] == [[4_000_001, start, 0, 50, 10, 2**20, 1]]
    assert (pids(node.card(2)), node.card(2)["leftover_count"]) == ([], 1)


def test_unavailable_values_are_null_and_spare_the_rest(node):
    node.driver.fail("nvmlDeviceGetSerial", 3)
    node.prolog(1)
    first = node.driver.plant(0, 10, gpu=80, peak="-")
    second = node.driver.plant(0, 11, gpu="-", memory="-")
    node.epilog(1)
    assert node.card(1)["serial"] is None
    assert node.card(1)["processes"] == [
        [10, first, 1, 80, 10, None, 0],
        [11, second, 1, None, None, 2**20, 0],
    ]


def test_without_a_prolog_nothing_is_ruled_out_and_nothing_is_promised(node):
    node.driver.set(0, accounting=1)
    node.driver.plant(0, 10, start=time.time() - 3600)
    node.driver.plant(0, 11)
    node.epilog(1)
    assert node.reports(1)[0]["prolog_at"] is None
    assert (pids(node.card(1)), node.card(1)["recording_since"]) == ([10, 11], None)


def test_without_a_prolog_the_job_before_bounds_the_records(node):
    node.prolog(1)
    node.driver.plant(0, 4_000_001, is_running=True)
    node.epilog(1)
    node.driver.plant(0, 11)
    node.epilog(2)
    assert pids(node.card(2)) == [11]
    assert node.card(2)["recording_since"] == node.reports(1)[0]["epilog_at"]


def test_a_card_that_was_not_recording_is_not_idle(node):
    node.epilog(1)
    assert node.card(1)["unmeasured_reason"] == "accounting_off"


def test_a_break_in_accounting_is_not_hidden_by_the_next_prolog(node):
    node.prolog(1)
    node.driver.plant(0, 10)
    node.driver.set(0, accounting=0)  # The driver was unloaded.
    node.prolog(2, "1")
    node.epilog(1)
    assert node.card(1)["unmeasured_reason"] == "accounting_off"


def test_accounting_that_cannot_be_turned_on_is_reported(node):
    node.driver.fail("nvmlDeviceSetAccountingMode", 4)
    node.prolog(1)
    node.epilog(1)
    assert node.reports(1, "started/")[0]["cards"][0]["unmeasured_reason"] == "accounting_off"
    assert node.card(1)["unmeasured_reason"] == "accounting_off"


@pytest.mark.parametrize("visible", ["MIG-5c89852c", "0"])
def test_a_mig_slice_is_unmeasured(node, visible):
    node.driver.set(0, mig=1)
    node.prolog(1, CUDA_VISIBLE_DEVICES=visible)
    node.epilog(1, CUDA_VISIBLE_DEVICES=visible)
    assert node.card(1)["unmeasured_reason"] == "mig_slice"
