"""A small synthetic centre with every kind of task, and all that is made of it."""

import contextlib
import random
from dataclasses import asdict
from pathlib import Path
from unittest.mock import patch

from joblake.ingest import pipeline
from joblake.ingest.inputs import Input
from joblake.ingest.messages import problem_lines, result_line
from joblake.lake.commits import read_commits
from joblake_collectors.core.reading import ReadOptions
from tests.support.fabric import Scenario
from tests.support.made_up_traces import hpc_trace, ml_trace
from tests.support.samples import DAY, START, add_samples, node_snapshot, ran
from tests.support.site import dump

SCENARIOS = """
[hosts]
"10.1.0.7" = "g2"

[[scenarios]]
name = "more"
partitions = "gpu"
extra_gpus = [1, 2]
backfills = "easy"

[[scenarios]]
name = "lost"
trace = "kth"

[[scenarios]]
name = "mixed"
policies = ["fcfs", "wfp3"]
backfills = "easy"
mix = { hpc_trace = "hpc", ml_trace = "ml", job_count = 90, ratios = "1:1", seeds = [1, 2] }
"""
FABRIC = Scenario("switch", seed=1, job_id=100)


def write_files(folder):
    """Jobs run across midnight. One file has a bad line, and one has nothing else."""
    chance, header = random.Random(1), "#Time,Time_usec,ProducerName,gpu_id,gpu_utilization\n"
    jobs = [
        ran(number, start, start + 1500, node, Partition="gpu", Submit=START + start - 900)
        for number, (start, node) in enumerate(
            ((DAY + offset, node) for offset in (-2400, -700, 900) for node in ("g1", "g2")), 1
        )
    ]
    texts = {
        "jobs.txt": dump(*jobs) + "7|cut\n",
        "fabric.txt": dump(*FABRIC.jobs),
        "wrecked.txt": dump(ran(8, 0, 60)) + "9|cut\n" * 5,
        "nodes.txt": node_snapshot("g1", 1) + node_snapshot("g2", 1),
        "topology.conf": FABRIC.topology,
        "hpc.swf": hpc_trace(),
        "ml.csv": ml_trace(),
    }
    for host in ("g1", "10.1.0.7"):
        seconds = range(START + DAY - 2400, START + DAY + 2400, 30)
        rows = (f"{at}.000000,0,{host},0,{chance.randrange(101)}\n" for at in seconds)
        texts[f"dcgm-{host}"] = header + "".join(rows)
    for name, text in texts.items():
        (folder / name).write_text(text)
    return sorted(texts)


def made_by(site):
    """What the user is told, the commits, and every mart. Files are given by relative paths."""
    names, options = write_files(site.folder), ReadOptions(cluster="main")
    with contextlib.chdir(site.folder), patch.object(pipeline, "_BATCH_FILES", 2):
        inputs = [Input(Path(name), name, options) for name in names]
        outcomes = list(pipeline.ingest(site.lake, inputs))
    assert {outcome.input for outcome in outcomes} == set(inputs)
    said = [line for own in outcomes for line in (result_line(own), *problem_lines(own))]
    commits = [asdict(commit) | {"committed_at": None} for commit in read_commits(site.lake)]
    for file in (file for commit in commits for file in commit["files"]):
        file["path"] = Path(file["path"]).name
    add_samples(site, "nic_samples", FABRIC.samples)
    return {
        "messages": [line.replace(str(site.lake.root), "LAKE") for line in said],
        "commits": commits,
        **site.every_mart(),
    }


def assert_same(found, expected):
    differing = [name for name in expected if found[name] != expected[name]]
    assert not differing, differing
    filled = ("fct_job_metrics", "fct_job_timeline", "fct_job_congestion", "fct_simulated_jobs")
    assert [name for name in filled if not expected[name]] == []
    assert len(expected["commits"]) == 4
    assert len(expected["rpt_policy_comparison"]) == 2 + 1 + 4
    assert "wrecked.txt: rejected" in expected["messages"]
