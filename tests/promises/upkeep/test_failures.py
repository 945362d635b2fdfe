"""After any failure the lake is as before or as after, and a rerun ends as a clean run does."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from joblake.lake.layout import Lake
from tests.support import centre
from tests.support.site import CHECKOUT

CHANGES = "ingest compaction retention retraction erasure rollup publication".split()


def ordeal(name, folder, *prefix, **variables):
    command = [*prefix, sys.executable, "-m", "tests.promises.upkeep.ordeals", name, folder]
    environment = os.environ | variables
    done = subprocess.run(
        command, cwd=CHECKOUT, env=environment, capture_output=True, text=True, timeout=1200
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout), done.stderr


def test_each_write_sync_and_rename_fails_in_turn(tmp_path):
    if not shutil.which("gcc"):
        pytest.skip("needs gcc")
    library, source = tmp_path / "failing_calls.so", Path(__file__).with_name("failing_calls.c")
    subprocess.run(["gcc", "-shared", "-fPIC", "-o", library, source, "-ldl"], check=True)
    met, _ = ordeal("failing_calls", tmp_path, LD_PRELOAD=str(library))
    kinds = {
        name: sorted(kind for kind, count in own.items() if count) for name, own in met.items()
    }
    assert kinds == {name: ["rename", "sync", "write"] for name in CHANGES}


def test_the_disk_is_full_at_every_stage(tmp_path):
    prefix = ["unshare", "--mount", *["--map-root-user"] * bool(os.geteuid())]
    if not shutil.which("unshare") or subprocess.run([*prefix, "true"]).returncode:
        pytest.skip("needs a mount namespace")
    met, _ = ordeal("full_disk", tmp_path, *prefix)
    assert [name for name, count in met.items() if count] == CHANGES


def test_ingests_builds_and_compaction_run_at_once(lake, marts, manifest, tmp_path):
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    exit_codes, said = ordeal("together", tmp_path)
    assert exit_codes == [0] * 5, said
    busy = Lake.open(tmp_path / "busy")
    assert centre.holdings(busy) == centre.holdings(lake)
    assert centre.published(busy) == {"fct_jobs": marts["fct_jobs"]}
