"""A watch with a clock that tests set, over scripts that answer as Slurm's commands do.

tests/integration/slurm/test_watch.py runs it on real Slurm.
"""

import json
import os
import pwd

from joblake.lake.action_log import WATCH, ActionLog
from joblake.watch.passes import run_pass
from tests.support.samples import START, add_samples, node_snapshot, placed, ran, sample
from tests.support.site import dump

MINUTE, HOUR = 60, 3600
ME = pwd.getpwuid(os.geteuid()).pw_name
CANCELLING = f'warn = true\ncancel = true\nservice_account = "{ME}"\n'

_SCRIPTS = {
    "sacctmgr": 'case "$*" in *cluster*) echo main;; esac',
    "sacct": 'case "$*" in *helpformat*) echo JobID;; *--state*) cat sacct.txt;; esac',
    "scontrol": 'for last; do :; done; cat "$last.txt"',
    "squeue": 'for word; do case $word in --jobs=*) grep "^${word#*=}," queue.txt;; esac; done; :',
    "scancel": 'echo "$*" >>cancelled.txt; [ -e ignore ] && exit\n'
    'for id; do :; done; sed -i "/^$id,/s/RUNNING/CANCELLED/" queue.txt',
}


def idle(_second):
    return 0.0


class Rig:
    """Times are seconds from START. `load` gives a job's at each, or None for no sample."""

    def __init__(self, new_site, folder, mailbox, watch=CANCELLING, numbering="nvml", more=""):
        self.folder, self.jobs, self.now, self.sampled_until = folder, {}, 0, 0
        folder.mkdir(exist_ok=True)
        for name, script in _SCRIPTS.items():
            (folder / name).write_text(f"#!/bin/sh\ncd {folder}\n{script}\n")
            (folder / name).chmod(0o755)
        settings = (
            f'[[slurm]]\ncluster = "main"\nretries = 0\nbin_dir = {json.dumps(str(folder))}\n'
        )
        settings += f'[clusters.main]\ngpu_numbering = "{numbering}"\n' if numbering else ""
        self.site = new_site(settings=f"{settings}[watch]\n{watch}{mailbox.settings()}{more}")
        self.site.save_compiled()
        self.lake = self.site.lake

    def start(self, job_id, load=idle, at=0, node=None, cards=(0,), **fields):
        own = {"load": load, "at": at, "node": node or f"g{job_id}", "cards": cards}
        self.jobs[job_id] = own | {"fields": {"JobIDRaw": job_id, "UID": 1001} | fields}

    def cancelled(self):
        path = self.folder / "cancelled.txt"
        return (
            [int(line.split()[-1]) for line in path.read_text().splitlines()]
            if path.exists()
            else []
        )

    def advance(self, now):
        since = max(self.sampled_until, min(job["at"] for job in self.jobs.values()))
        rows = [
            sample(at, job["node"], gpu_index=card, gpu_utilization_ratio=load)
            for at in range(-(-since // MINUTE) * MINUTE, now, MINUTE)
            for job in self.jobs.values()
            for card in job["cards"]
            if at >= job["at"] and (load := job["load"](at)) is not None
        ]
        if rows:
            add_samples(self.site, "gpu_samples", rows)
        self.now = self.sampled_until = now
        gone = [] if (self.folder / "ignore").exists() else self.cancelled()
        running = {
            key: job for key, job in self.jobs.items() if key not in gone and job["at"] < now
        }
        queue = (f"{k},{k},1001,{START + job['at']},RUNNING\n" for k, job in running.items())
        places = (
            placed(k, j["at"], [(j["node"], [k % 8], j["cards"])]) for k, j in running.items()
        )
        texts = {
            "sacct": dump(*map(self._row, running)) if running else "JobID|Start|State\n",
            "jobs": "".join(places) or "No jobs in the system\n",
            "nodes": "".join(map(node_snapshot, {job["node"] for job in self.jobs.values()})),
            "queue": "".join(queue) + "".join(f"{k},{k},1001,{START},CANCELLED\n" for k in gone),
        }
        for name, text in texts.items():
            (self.folder / f"{name}.txt").write_text(text)

    def _row(self, job_id):
        job = self.jobs[job_id]
        minutes, second = divmod(self.now - job["at"], 60)
        elapsed = f"{minutes // 60}:{minutes % 60:02}:{second:02}"
        row = ran(job_id, job["at"], 0, job["node"], len(job["cards"]), State="RUNNING")
        return row | {"End": "Unknown", "Elapsed": elapsed} | job["fields"]

    def run(self, **options):
        return run_pass(
            self.lake, **{"may_cancel": True, "clock": lambda: START + self.now} | options
        )

    def pass_at(self, now, **options):
        """By job, what came of it or else why it was left."""
        self.advance(now)
        done = self.done = self.run(**options)
        self.problems = done.problems
        return {
            int(step.finding.job["job_id_raw"]): done.outcomes.get(step.finding.key) or step.reason
            for step in done.steps
        }

    def log(self):
        return list(ActionLog(self.lake.root, WATCH).entries())

    def events(self):
        return [entry["event"] for entry in self.log() if entry["event"] != "confirmed"]
