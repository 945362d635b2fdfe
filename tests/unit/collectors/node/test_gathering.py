"""The driver keeps 128 finished processes a card. The sampler gathers them before they go."""

import subprocess
import time

import pytest

from tests.support.node_rig import pids, wait_until

JOB = 9_300_001


@pytest.fixture
def sampler(node, start):
    node.configure(sample_seconds=600, rotate_seconds=600, gather_seconds=0.05)
    return start


def end_and_be_seen(node, pid, count=1, **facts):
    """Returns once the sampler has looked at the card."""
    start = node.driver.plant(0, pid, count=count, **facts)
    wait_until(lambda: (pid + count - 1, start) in node.gathered())
    return start


def outcome(node):
    node.epilog(JOB)
    card = node.card(JOB)
    return pids(card), card["is_wrapped"], card["lost_count"]


@pytest.mark.parametrize(
    ("leftover_count", "own_count", "kept_count", "is_wrapped"),
    [
        (0, 127, 127, False),
        (0, 128, 128, True),
        (0, 1000, 128, True),
        (500, 127, 127, False),
        (500, 129, 128, True),
    ],
)
def test_without_the_sampler_a_full_list_is_flagged(
    node, leftover_count, own_count, kept_count, is_wrapped
):
    node.driver.set(0, accounting=1)
    node.driver.plant(0, 10, start=time.time() - 60, count=leftover_count)
    node.prolog(JOB)
    node.driver.plant(0, 1000, count=own_count)
    last = 1000 + own_count
    assert outcome(node) == (list(range(last - kept_count, last)), is_wrapped, 0)


def test_a_leftover_that_ended_during_the_job_proves_nothing(node):
    node.driver.set(0, accounting=1)
    start = node.driver.plant(0, 10, start=time.time() - 60, is_running=True)
    node.prolog(JOB)
    node.driver.plant(0, 1000, count=200)
    node.driver.plant(0, 10, start=start / 1e6, milliseconds=round(time.time() * 1e3 - start / 1e3))
    assert outcome(node) == (list(range(1073, 1200)), True, 0)


def test_running_processes_do_not_fill_the_list_of_finished_ones(node):
    node.prolog(JOB)
    node.driver.plant(0, 4_000_000, count=300, is_running=True)
    assert outcome(node) == (list(range(4_000_000, 4_000_300)), False, 0)


def test_a_thousand_processes_are_all_reported_across_a_restart_of_the_sampler(node, sampler):
    first = sampler()
    node.prolog(JOB)
    for function in ("nvmlDeviceClearAccountingPids", "nvmlDeviceSetAccountingMode"):
        node.driver.fail(function, "hang")
    began = end_and_be_seen(node, 4_000_000, gpu=10, is_running=True)
    for pid in range(1000, 1900, 100):
        end_and_be_seen(node, pid, 100, gpu=95)
        if pid == 1200:
            node.driver.plant(0, 4_000_000, gpu=20, start=began / 1e6, milliseconds=7)
        if pid == 1400:
            first.kill()
            first.communicate()
            with next(node.state.glob("*.gathered")).open("a") as journal:
                journal.write("\n[false,[[15")  # It died while writing.
            sampler()
    assert node.driver.hang_count() == 0, "the sampler must only read"
    node.driver.mend()
    node.driver.plant(0, 1900, count=100, gpu=95)
    assert outcome(node) == ([*range(1000, 1300), 4_000_000, *range(1300, 2000)], False, 0)
    others = node.card(JOB)["processes"]
    assert node.card(JOB)["gathered_count"] == 1001 - 128
    assert others.pop(300) == [4_000_000, began, 7, 20, 10, 2**20, 0]
    assert {process[3] for process in others} == {95}
    wait_until(lambda: not list(node.state.glob("*.gathered")))


def test_a_burst_between_two_looks_is_flagged_and_the_rest_is_kept(node, sampler):
    node.prolog(JOB)
    running = sampler()
    end_and_be_seen(node, 1000, 100)
    running.kill()
    running.communicate()
    node.driver.plant(0, 2000, count=129)
    sampler()
    wait_until(lambda: len(node.gathered()) == 228)
    end_and_be_seen(node, 3000, 100)
    assert outcome(node) == ([*range(1000, 1100), *range(2001, 2129), *range(3000, 3100)], True, 0)


@pytest.mark.parametrize(("missed_count", "is_wrapped"), [(127, False), (200, True)])
@pytest.mark.parametrize("absence", ["began late", "ended early"])
def test_an_absent_sampler_matters_only_if_the_list_overran(
    node, sampler, absence, missed_count, is_wrapped
):
    node.prolog(JOB)
    if absence == "began late":
        node.driver.plant(0, 2000, count=missed_count)
    running = sampler()
    wait_until(lambda: absence != "began late" or node.gathered())
    end_and_be_seen(node, 1000, 100)
    running.kill()
    running.communicate()
    if absence == "ended early":
        node.driver.plant(0, 2000, count=missed_count)
    found, *flags = outcome(node)
    assert (len(found), *flags) == (100 + min(missed_count, 128), is_wrapped, 0)


def test_a_pid_that_returns_while_the_driver_has_its_record_may_hide_a_third_holder(node, sampler):
    node.prolog(JOB)
    sampler()
    end_and_be_seen(node, 1000, 2)
    end_and_be_seen(node, 1000)
    assert outcome(node) == ([1000, 1001, 1000], False, 1)


def test_a_pid_that_returns_much_later_is_just_another_process(node, sampler):
    node.prolog(JOB)
    sampler()
    for pid in (1000, 1100, 1200, 1000):
        end_and_be_seen(node, pid, 100)
    assert outcome(node) == ([*range(1000, 1300), *range(1000, 1100)], False, 0)


def test_a_process_whose_end_nobody_saw_is_lost_and_not_taken_to_have_run_on(node, sampler):
    node.prolog(JOB)
    running = sampler()
    start = end_and_be_seen(node, 1000, is_running=True)
    running.kill()
    running.communicate()
    node.driver.plant(0, 1000, start=start / 1e6)
    node.driver.plant(0, 1000)
    assert outcome(node) == ([1000], False, 1)


def test_a_tool_that_clears_the_card_does_not_make_the_job_idle(node, sampler):
    node.prolog(JOB)
    sampler()
    end_and_be_seen(node, 1000, 3)
    (node.driver.folder / "nvidia0/processes").write_text("")
    assert outcome(node) == ([1000, 1001, 1002], True, 0)


def test_what_was_gathered_goes_to_its_own_job_and_card(node, sampler):
    sampler()
    node.prolog(JOB + 1, "0,1")
    node.driver.plant(1, 500)
    end_and_be_seen(node, 1000, 100)
    node.driver.fail("nvmlDeviceClearAccountingPids", 999)
    node.epilog(JOB + 1, "0,1")
    node.prolog(JOB)
    end_and_be_seen(node, 2000, 100)
    assert outcome(node) == (list(range(2000, 2100)), False, 0)
    assert [len(card["processes"]) for card in node.reports(JOB + 1)[0]["cards"]] == [100, 1]


@pytest.mark.parametrize(
    ("version", "expected"), [(565, (None, [10])), (570, ("pid_namespace", []))]
)
def test_a_hook_from_which_the_driver_hides_finished_processes_is_not_told_idle(
    node, version, expected
):
    node.prefix = ["unshare", "--user", "--map-current-user", "--pid", "--fork"]
    if subprocess.run([*node.prefix, "true"], capture_output=True).returncode:
        pytest.skip("needs leave to make namespaces, which this container does not give")
    node.driver.upgrade(version)
    node.prolog(JOB)
    node.driver.plant(0, 10)
    node.epilog(JOB)
    assert (node.card(JOB)["unmeasured_reason"], pids(node.card(JOB))) == expected
    is_hidden = bool(expected[0])
    assert node.driver.pids(0) == [10] * is_hidden, "what was not reported must stay"
    status, output = node.run("check")
    assert (status, "PID namespace" in output) == (is_hidden, is_hidden)
