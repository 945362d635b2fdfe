"""`check` names each fault, and its remedy."""

import pytest


def test_a_sound_node_passes_and_is_left_as_it_was(node):
    status, output = node.run("check")
    assert status == 0 and "problem" not in output
    assert "from gres.conf" in output and "0: /dev/nvidia0, NVML index 3, GPU-gpu01-0" in output
    assert output.count("has accounting off") == node.run("check")[1].count("accounting off") == 4
    assert [*node.spool.iterdir(), *node.outbox.iterdir()] == []


def without(node, line):
    path = node.folder / "slurm.conf"
    path.write_text(path.read_text().replace(line, ""))


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda n: n.configure(sample_seconds="often"), "node.conf:10: sample_seconds is 'often'"),
        (lambda n: n.configure(spoool="/x"), "node.conf:10: there is no setting 'spoool'"),
        (lambda n: n.driver.fail("nvmlInitWithFlags", 9), "Load NVIDIA's driver"),
        (lambda n: n.driver.fail("nvmlDeviceGetUUID", 15, minor=0), "card 3 does not answer"),
        (lambda n: n.driver.set(2, persistence=0), "nvidia-persistenced"),
        (lambda n: n.slurm(""), "Set card_order"),
        (lambda n: n.slurm("Name=gpu File=/dev/nvidia[0-3]", is_confined=False), "Constrain"),
        (lambda n: without(n, "PrologFlags=Alloc"), "Add Alloc"),
        (lambda n: without(n, "Epilog=/e/*"), "names no Epilog"),
        (lambda n: n.spool.rmdir(), "The spool cannot be written"),
        (lambda n: n.configure(spool=None), "spool is not set"),
        (lambda n: n.spool.chmod(0o777), "forge"),
        (lambda n: n.configure(outbox=n.conf / "outbox"), "The outbox folder cannot be written"),
    ],
)
def test_a_problem_is_named(node, spoil, words):
    spoil(node)
    status, output = node.run("check")
    assert status == 1 and words in output and "Problems found: 1." in output


def test_mig_and_what_waits_are_named(node):
    node.configure(spool=node.folder / "absent")
    node.driver.set(3, mig=1)
    node.driver.fail("nvmlInitWithFlags", 999)
    node.epilog(77)
    node.driver.mend()
    output = node.run("check")[1]
    assert "MIG mode" in output and "not been read: 77." in output and "outbox: 1." in output
