"""A batch is in the lake whole or not at all, whatever fails and whoever else is writing."""

import errno
import itertools
import os
import signal
import subprocess
import sys
import time

import pytest

from joblake.errors import JoblakeError
from joblake.lake.commits import read_commits
from joblake.lake.locks import Lock
from tests.support.site import JOBLAKE, dump, job, step

HOLDER = """
import sys, time
from pathlib import Path
from joblake.lake.layout import Lake
lake = Lake.open(Path(sys.argv[1]))
with lake.scratch(), lake.commit_lock.held():
    print("holding", flush=True)
    time.sleep(60)
"""


@pytest.mark.parametrize("call", ["fsync", "replace"])
def test_a_failure_at_any_sync_or_rename_leaves_the_old_state_or_the_new(
    new_site, monkeypatch, call
):
    real, counts = (
        getattr(os, call),
        "select (from raw.slurm_jobs select count(*)), (from raw.slurm_steps select count(*))",
    )
    text = dump(job(2), step("2.batch")) + "3|cut\n"
    for failing_call in itertools.count():
        site, calls = new_site().add(dump(job(1))), itertools.count()

        def failing(*arguments, calls=calls, failing_call=failing_call):
            if next(calls) == failing_call:
                raise OSError(errno.ENOSPC, "No space left on device")
            return real(*arguments)

        with monkeypatch.context() as patch:
            patch.setattr(os, call, failing)
            try:
                site.offer(text)
            except OSError:
                pass
            else:
                break
        assert site.values(counts) in ([(1, 0)], [(2, 1)])
        site.offer(text)
        assert site.values(counts) == [(2, 1)]
    assert failing_call >= 4


def test_a_held_lock_names_its_holder_and_frees_itself_on_death(site):
    command = [sys.executable, "-c", HOLDER, site.lake.root]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as holder:
        try:
            holder.stdout.readline()
            impatient = Lock(site.lake.commit_lock.path, patience_seconds=0.2)
            with (
                pytest.raises(JoblakeError, match=f"held by process {holder.pid}"),
                impatient.held(),
            ):
                pass
            ingest = [JOBLAKE, "ingest", site.write(dump(job(1))), "--lake", site.lake.root]
            writer = subprocess.Popen(
                ingest, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
            )
            assert (
                f"waiting for the commit lock, held by process {holder.pid}"
                in writer.stderr.readline()
            )
            time.sleep(0.2)
            assert read_commits(site.lake) == []
        finally:
            holder.send_signal(signal.SIGKILL)
    writer.communicate(timeout=60)
    assert writer.returncode == 0
    assert len(site.jobs()) == 1
    assert list((site.lake.work / "scratch").iterdir()) == []


def test_writers_at_once_lose_and_double_nothing(site):
    common = site.write(dump(job(9)))
    commands = [
        [JOBLAKE, "ingest", common, site.write(dump(job(n))), "--lake", site.lake.root]
        for n in (1, 2, 3)
    ]
    writers = [
        subprocess.Popen(c, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) for c in commands
    ]
    assert [writer.wait(120) for writer in writers] == [0, 0, 0]
    assert [row["job_id"] for row in site.jobs()] == ["1", "2", "3", "9"]
