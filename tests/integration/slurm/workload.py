"""Installs the node collector in the lab, and runs jobs that plant synthetic GPU work."""

import shutil
import subprocess
import sys
import time

from tests.integration.slurm.cluster import wait_until
from tests.support import standin
from tests.support.site import CHECKOUT, JOBLAKE

WORK, FARM = "/srv/etc/work", "/srv/etc/farm"
LINGER = (
    "touch /srv/marks/$SLURM_JOB_ID; until [ -e /srv/marks/$SLURM_JOB_ID.go ]; do sleep .3; done"
)
AWKWARD_NAME = "a|b\n99|größe"
KILL_THE_COLLECTOR = """for process in /proc/[0-9]*; do
    grep -qs joblake-nod[e] $process/cmdline && grep -qs NODENAME=gpu08 $process/environ &&
        kill -9 ${process#/proc/}
done; true"""

# The site's own script, which calls the shipped wrapper. It is here that the nodes of one
# machine get a driver each.
HOOK = """#!/bin/sh
export LD_LIBRARY_PATH=/srv/library NVML_STANDIN_DIR=/srv/drivers/$SLURMD_NODENAME
export JOBLAKE_NODE_APP=/srv/joblake-node JOBLAKE_NODE_PYTHON={python}
settings=/srv/node.conf
[ -e $NVML_STANDIN_DIR/no-library ] && unset LD_LIBRARY_PATH
[ -e $NVML_STANDIN_DIR/node.conf ] && settings=$NVML_STANDIN_DIR/node.conf
exec /srv/hooks/{hook}.sh --config $settings
"""
SAMPLER = """export SLURMD_NODENAME=gpu03 LD_LIBRARY_PATH=/srv/library
NVML_STANDIN_DIR=/srv/drivers/gpu03 {python} -I -S /srv/joblake-node sample \\
    --config /srv/sampler.conf </dev/null >/srv/log/sampler.log 2>&1 &
echo $!"""
NODE_SETTINGS = """spool = {disk}/spool
outbox = {disk}/outbox/%n
state = /run/joblake/%n
driver_timeout_seconds = {patience}
file_timeout_seconds = 20
timeout_seconds = 60
"""


def nvml_order(node):
    """Of the minor numbers. Nothing confines the lab's jobs, so it has to agree with gres.conf."""
    return (2, 3, 1, 0) if node > "gpu04" else (0, 1, 2, 3)


def install_collector(folder):
    library = standin.build_library(folder / "library")
    subprocess.run([JOBLAKE, "node", "build", "--out", folder / "joblake-node"], check=True)
    shutil.copytree(CHECKOUT / "deploy" / "slurm", folder / "hooks")
    for hook in ("prolog", "epilog"):
        (folder / "hooks" / hook).write_text(HOOK.format(hook=hook, python=sys.executable))
        (folder / "hooks" / hook).chmod(0o755)
    (folder / "node.conf").write_text(NODE_SETTINGS.format(disk="/srv", patience=20))
    for name in ("spool", "outbox", "small", "drivers", "marks"):
        (folder / name).mkdir()
    (folder / "marks").chmod(0o777)
    nodes = [f"gpu{number:02}" for number in range(1, 10)]
    return {n: standin.Driver(folder / "drivers" / n, library, nvml_order(n)) for n in nodes}


def wait_for_marks(lab, *job_ids):
    marks = [lab.folder / "marks" / job_id for job_id in job_ids]
    wait_until(lambda: all(mark.exists() for mark in marks), f"{job_ids} have done their work")


def let_go(lab, *job_ids):
    for job_id in job_ids:
        (lab.folder / "marks" / f"{job_id}.go").touch()


def run_ordinary_jobs(lab):
    """Each job's id, and the percent planted on each card of each of its attempts."""
    submit, planted = lab.submit, {}
    planted[submit("-J beside1 -w gpu01 --gres=gpu:1", f"{WORK} 80")] = [[80]]
    planted[submit("-J beside2 -w gpu01 --gres=gpu:2", f"{WORK} 30 none", "bob")] = [[30, 0]]
    planted[submit("-J idle -w gpu01 --gres=gpu:1", f"{WORK} none")] = [[0]]
    both = "-N2 -w gpu02,gpu03 --gres=gpu:2"
    by_node = f"srun sh -c '{WORK} $((40 + SLURM_NODEID * 25)) 10'"
    planted[submit(f"-J multi-node {both}", by_node)] = [[40, 10, 65, 10]]
    planted[submit(f"-J unused-node {both}", f"{WORK} 90 70", "bob")] = [[90, 70, 0, 0]]
    array = submit("--array=1-3%2 -w gpu04 --gres=gpu:1", f"{WORK} $((SLURM_ARRAY_TASK_ID * 11))")
    planted |= {f"{array}_{task}": [[task * 11]] for task in (1, 2, 3)}
    twice = f'[ -n "$SLURM_RESTART_COUNT" ] && exec {WORK} 95; {WORK} 20; {LINGER}'
    requeued = submit("-J requeued -w gpu04 --gres=gpu:1", twice)
    cancelled = submit("-J cancelled -w gpu04 --gres=gpu:1", f"{WORK} 55; {LINGER}")
    planted |= {requeued: [[20], [95]], cancelled: [[55]]}
    submit("-J shard -w gpu09 --gres=shard:2", f"{WORK} 60")
    submit(f"-J '{AWKWARD_NAME}' -w cpu01 -c 3", "sleep 2", "bob")
    submit("-J far -M other -c 2", "sleep 2")
    lab.run(f"scancel {submit('-J never-ran -w gpu04 --gres=gpu:4', 'true')}")
    wait_for_marks(lab, requeued, cancelled)
    lab.run(f"scancel {cancelled}")
    lab.run(f"scontrol requeue {requeued}")
    lab.wait_for_state(requeued, "PENDING")
    # The node refuses a launch in the second in which it revoked the first attempt's credential.
    time.sleep(3)
    lab.run(f"scontrol update jobid={requeued} StartTime=now")
    return planted


def run_task_farms(lab):
    """The same work on a node with the sampler and on one without. Its samples go to no lake, so
    that the figure can come from the process records alone."""
    (lab.folder / "samples").mkdir()
    settings = NODE_SETTINGS.format(disk="/srv/samples", patience=20)
    (lab.folder / "sampler.conf").write_text(
        settings + "retry_seconds = 3600\ngather_seconds = 0.2\n"
    )
    sampler = lab.run(["sh", "-c", SAMPLER.format(python=sys.executable)]).strip()
    lab.submit("-J farm-alone -w gpu02 --gres=gpu:1", FARM)
    job_id = lab.submit("-J farm-gathered -w gpu03 --gres=gpu:1", f"{FARM} gathered")
    for pid in range(100_099, 101_000, 100):
        look = ["sh", "-c", f"grep -ls '.{pid},' /run/joblake/gpu03/*.gathered; true"]
        wait_until(lambda look=look: lab.run(look), f"the sampler has gathered {pid}")
        (lab.folder / "marks" / f"gathered.{pid}").touch()
    lab.wait_for_state(job_id, "COMPLETED")
    lab.run(["sh", "-c", f"kill {sampler}"])


def run_jobs_whose_epilog_suffers(lab, drivers):
    """Each fault is mended afterwards, and the node's next job brings the record out."""
    (drivers["gpu05"].folder / "no-library").touch()
    lab.submit("-J no-driver -w gpu05 --gres=gpu:1", f"{WORK} 50")
    drivers["gpu09"].upgrade(570)  # The lab has a PID namespace of its own.
    lab.submit("-J in-container -w gpu09 --gres=gpu:1", f"{WORK} 50")
    percents = {"gpu06": 61, "gpu07": 62, "gpu08": 63}
    job_ids = {
        node: lab.submit(f"-J suffers -w {node} --gres=gpu:1", f"{WORK} {percent}; {LINGER}")
        for node, percent in percents.items()
    }
    wait_for_marks(lab, *job_ids.values())
    for node in ("gpu06", "gpu08"):
        drivers[node].fail("nvmlDeviceGetAccountingPids", "hang")
    (drivers["gpu06"].folder / "node.conf").write_text(
        NODE_SETTINGS.format(disk="/srv", patience=1)
    )
    lab.run("mount -t tmpfs -o size=16k tmpfs /srv/small")
    lab.run("sh -c 'mkdir /srv/small/spool; cat /dev/zero >/srv/small/filler; true'")
    full = NODE_SETTINGS.format(disk="/srv/small", patience=20)
    (drivers["gpu07"].folder / "node.conf").write_text(full)
    let_go(lab, *job_ids.values())
    wait_until(drivers["gpu08"].hang_count, "the epilog is reading the card")
    lab.run(["sh", "-c", KILL_THE_COLLECTOR])
    for node, job_id in job_ids.items():
        lab.wait_for_state(job_id, "COMPLETED")
        assert drivers[node].pids(2), "the unsaved record must still be in the driver"
        drivers[node].mend()
        (drivers[node].folder / "node.conf").unlink(missing_ok=True)
    planted = {job_ids[node]: [[percent]] for node, percent in percents.items()}
    for node in job_ids:
        planted[lab.submit(f"-J next -w {node} --gres=gpu:1", f"{WORK} 7")] = [[7]]
    return planted
