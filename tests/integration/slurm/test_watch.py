"""`joblake watch --cancel` on real Slurm and a real SMTP server, with windows of seconds.

The samples are synthetic: the test writes what a sampler would have seen of each job's card.
"""

import os
import re
import time

from joblake.lake.action_log import WATCH, ActionLog
from tests.integration.slurm.cluster import Lab, wait_until
from tests.support.mail import mail_server
from tests.support.site import in_process

GRACE_SECONDS = 12
SETTINGS = f"""
[clusters.demo]
gpu_numbering = "nvml"

[watch]
warn = true
cancel = true
service_account = "root"
short_window_minutes = 0.35
long_window_minutes = 0.5
grace_minutes = {GRACE_SECONDS / 60}
max_sample_age_minutes = 0.5
"""
RULES = """
exemptions:
  staff: {when: {user_name: bob}}
  marked: {when: {user_comment: {like: "*keep it"}}}
"""
NAME = "idle\nBcc: eve@evil.example; $(reboot)"


def submit_all(lab):
    """By role: the job's id, its node and its card."""

    def submit(node, options="", user="alice"):
        return lab.submit(f"-w {node} --gres=gpu:1 {options}", "sleep 900", user)

    # The last task has the array's own raw id, by which scancel would end its neighbour too.
    array = submit("gpu01", f"--array=1-2 -J '{NAME}'")
    ids = {"neighbour": f"{array}_1", "idle": f"{array}_2", "recovers": submit("gpu02")}
    ids |= {"exempt": submit("gpu03", user="bob"), "silent": submit("gpu04")}
    # sacct has no comment of a running job.
    ids["marked"] = submit("gpu05", "--comment='slow,\nso keep it'")
    jobs = {}
    for role, job_id in ids.items():
        lab.wait_for_state(job_id, "RUNNING")
        shown = lab.run(f"scontrol -d show job {job_id}")
        jobs[role] = (job_id, *re.search(r" Nodes=(\w+) .*IDX:(\d)", shown).groups())
    return jobs


def test_an_idle_job_is_warned_and_cancelled_and_the_others_survive(new_site, tmp_path):
    with Lab(tmp_path) as lab, mail_server() as mailbox:
        site = new_site(cluster="demo", settings=lab.settings() + SETTINGS + mailbox.settings())
        site.write_rules(RULES).save_compiled()
        os.chown(site.lake.root, 65_534, -1)
        log, sampled_until = ActionLog(site.lake.root, WATCH), int(time.time())
        jobs = submit_all(lab)

        def events(role):
            return [entry for entry in log.entries() if entry.get("job_id") == jobs[role][0]]

        def sample_and_watch():
            nonlocal sampled_until
            seconds = range(sampled_until, int(time.time()))
            sampled_until = seconds.stop
            percents = {"neighbour": 80, "recovers": 50 * bool(events("recovers"))}
            lines = [
                f"{second},{node},{card},{percents.get(role, 0)}\n"
                for second in seconds
                for role, (_, node, card) in jobs.items()
                if not (role == "silent" and events(role))
            ]
            if lines:
                site.add("#Time,ProducerName,gpu_id,gpu_utilization\n" + "".join(lines))
            return in_process("watch", "--cancel", lake=site.lake)

        def is_past_every_deadline():
            sample_and_watch()
            names = [entry["event"] for entry in events("idle")]
            last = max((e["at"] for e in log.entries() if e["event"] == "warned"), default=0)
            return "told" in names and events("silent") and time.time() > last + GRACE_SECONDS

        time.sleep(15)
        wait_until(is_past_every_deadline, "the idle job is cancelled", 240)
        output = sample_and_watch()
        states = {role: lab.state_of(job_id) for role, (job_id, _, _) in jobs.items()}
    assert states == dict.fromkeys(jobs, "RUNNING") | {"idle": "CANCELLED"}
    *_, warned, begun, cancelled, _ = events("idle")
    assert [e["event"] for e in (warned, begun, cancelled)] == ["warned", "cancelling", "cancelled"]
    assert begun["at"] >= warned["at"] + GRACE_SECONDS
    assert events("recovers")[-1]["reason"] == "it recovered"
    assert events("silent")[-1]["event"] == "warned"
    assert events("neighbour") == events("exempt") == [] and "exempt: staff" in output
    assert events("marked") == [] and "exempt: marked" in output
    assert {address for to, _ in mailbox.received for address in to} == {"alice@example.edu"}
    assert ("alice@example.edu", f"Job {jobs['idle'][0]} was cancelled") in mailbox.subjects()
    assert "idle\\nBcc: eve@evil.example; $(reboot)" in mailbox.bodies()[-1]
