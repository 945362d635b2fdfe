"""Real Dask workers make what one machine makes."""

import errno
import json
import os
import pickle
import re
import subprocess
import sys
from dataclasses import replace
from unittest.mock import Mock, patch

import pyarrow.parquet as pq
import pytest
from distributed import LocalCluster

from joblake.ingest import batches, pipeline
from joblake.lake.commits import read_commits
from joblake.scale_out import attempt, clusters, dispatch
from joblake.scale_out.executor import Executor
from joblake.scale_out.keys import throw_away_keys
from joblake.scale_out.tasks import ClusterError
from tests.integration.scale_out.centre import SCENARIOS, assert_same, made_by
from tests.integration.scale_out.probes import Probe
from tests.integration.slurm.cluster import Lab, wait_until, why_it_cannot_run
from tests.support.site import CHECKOUT, dump, job


@pytest.fixture(scope="module")
def expected(new_site):
    return made_by(new_site(settings=SCENARIOS))


@pytest.fixture(scope="module")
def deaths(tmp_path_factory):
    return tmp_path_factory.mktemp("deaths")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, deaths):
    """A site's own: Dask's stock scheduler, and two processes that it restarts."""
    folder = tmp_path_factory.mktemp("cluster")
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "memory_limit": 0,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "worker_dashboard_address": "127.0.0.1:0",
        "security": throw_away_keys(folder),
        "local_directory": folder,
        "preload": ["tests.integration.scale_out.killer"],
    }
    # Dask leaves its workers' limits on threads in this process's environment.
    with patch.dict(os.environ, DEATHS=str(deaths)), LocalCluster(**options) as running:
        yield running


@pytest.fixture(scope="module")
def addressed(cluster):
    tls = cluster.security.get_tls_config_for_role("client")
    files = {
        "tls_ca_file": tls["ca_file"],
        "tls_cert_file": tls["cert"],
        "tls_key_file": tls["key"],
    }
    said = files | {"address": cluster.scheduler_address, "min_tasks": 1}
    return "[dask]\n" + "".join(f"{name} = {json.dumps(value)}\n" for name, value in said.items())


def test_two_workers_give_the_same_marts_though_killed_part_way(
    new_site, addressed, deaths, expected, monkeypatch
):
    site, names, real = new_site(settings=SCENARIOS + addressed), [], attempt.load
    monkeypatch.setattr(attempt, "load", lambda path: names.append(path.name) or real(path))
    assert_same(made_by(site), expected)
    assert sorted(path.name for path in deaths.iterdir()) == ["ingest", "rollup"]
    batch_count, day_count, job_day_count, replay_count = 5, 3, 2, 6
    assert len(names) == batch_count + day_count + job_day_count + replay_count
    assert list((site.lake.work / "scratch").iterdir()) == []

    monkeypatch.setattr(clusters, "Client", lambda *_, **__: pytest.fail("nothing is to be done"))
    assert site.offer(site.folder / "hpc.swf", cluster="main")[0].is_duplicate
    assert site.values("from fct_job_metrics order by all") == expected["fct_job_metrics"]


@pytest.mark.parametrize("on_the_node", [None, dump(job(2))])
def test_a_file_that_a_worker_lacks_is_read_by_the_writer(
    new_site, addressed, on_the_node, monkeypatch
):
    site, real = new_site(settings=addressed), batches._Parcel.of
    elsewhere = site.write(on_the_node) if on_the_node else site.folder / "absent"

    def as_the_node_sees_it(reading):
        parcel = real(reading)
        parcel.outcome.input = replace(parcel.outcome.input, path=elsewhere)
        return parcel

    monkeypatch.setattr(batches._Parcel, "of", as_the_node_sees_it)
    monkeypatch.setattr(pipeline, "log", log := Mock())
    [commit] = read_commits(site.add(dump(job(1))).lake)
    stored = pq.read_table(site.lake.root / commit.parts["slurm_jobs"]["path"])
    assert stored["job_id"].to_pylist() == ["1"]
    assert "is done on this machine" in log.warning.call_args.args[0]


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("version", r"has joblake 0\.\S+, and this machine has 0\.0\.1"),
        ("lake", "cannot use the lake .*No such file.*at the same path"),
        ("package", "lacks this joblake .*No module named 'joblake_of_tomorrow'"),
        ("disk", "probe 1 failed on a Dask worker: OSError: .*No space left"),
    ],
)
def test_an_unfit_worker_is_explained(new_site, addressed, fault, message, monkeypatch):
    lake, task = new_site(settings=addressed).lake, Probe(1)
    if fault == "version":
        monkeypatch.setattr(attempt, "versions", lambda: {"joblake": "0.0.1"})
    elif fault == "lake":
        real = dispatch._Attempt
        monkeypatch.setattr(dispatch, "_Attempt", lambda folder: real(folder / "unmounted"))
    elif fault == "package":
        monkeypatch.setitem(sys.modules, "joblake_of_tomorrow", attempt)
        monkeypatch.setattr(attempt.attempt, "__module__", "joblake_of_tomorrow")
    else:
        task = Probe(1, error=OSError(errno.ENOSPC, "No space left on device"))
    with pytest.raises(ClusterError, match=message), Executor(lake) as executor:
        list(executor.run([task]))
    assert list((lake.work / "scratch").iterdir()) == []


def test_workers_that_slurm_starts_give_the_same_marts(tmp_path_factory, manifest, expected):
    if reason := why_it_cannot_run():
        pytest.skip(reason)
    folder = tmp_path_factory.mktemp("on slurm's 100%j")
    (folder / "manifest.json").write_text(json.dumps(manifest))
    with Lab(tmp_path_factory.mktemp("lab")) as lab:
        python = ["env", f"PYTHONPATH={CHECKOUT}", "SECRET_KEY=hush", sys.executable]
        command = [*lab.prefix, *python, "-m", "tests.integration.scale_out.in_the_lab", folder]
        done = subprocess.run(command, capture_output=True, text=True, timeout=900)
        assert (done.returncode, done.stderr) == (0, "")
        wait_until(lambda: not lab.run("squeue -h"), "no worker is left")
        jobs = lab.run("squeue -h --states=all --format=%j|%T|%c|%m|%l|%k").splitlines()
    made, errors = pickle.loads((folder / "found.pickle").read_bytes())
    assert_same(made, expected)
    assert jobs.count("joblake-dask|CANCELLED|2|1G|30:00|two words") == 3  # One for each kind.
    assert jobs.count("joblake-dask|CANCELLED|4|5G|2:00:00|(null)") == 2  # The held ones.
    environments = [path.read_text() for path in folder.glob("environment-*")]
    assert environments
    assert [text for text in environments if "hush" in text or "SLURM_JOB_ID" not in text] == []
    assert "sbatch did not take a Dask worker" in errors["refused"]
    assert "invalid partition specified: nowhere" in errors["refused"]
    assert re.search(r"no Dask worker for 0.01 minutes.*PENDING JobHeld.*cancelled", errors["held"])
    assert re.search(r"2 Dask workers in a row ended(?s:.*)/no/python", errors["broken"])
