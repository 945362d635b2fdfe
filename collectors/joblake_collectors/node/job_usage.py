"""Each job's CPU time and memory on this node: from its cgroup, or else from /proc."""

import glob
import os
import re
import time
from typing import Dict, List, NamedTuple, Optional, Tuple

from joblake_collectors.node import processes
from joblake_collectors.node.processes import Task, read

_FORGET_AFTER_SECONDS = 86400


class Usage(NamedTuple):
    job_id: int
    cpu_seconds: Optional[float]
    process_memory_bytes: Optional[int]
    accounted_memory_bytes: Optional[int]
    measured_by: str


class StepUsage(NamedTuple):
    job_id: int
    step: str
    start_ticks: int
    cpu_seconds: float
    memory_bytes: int


def read_usage(root: str, node: str) -> Tuple[List[Usage], List[StepUsage]]:
    jobs = _cgroup2(root, node) or _cgroup1(root, node)
    return jobs, [] if jobs else _steps()


class StepTotals:
    """Adds steps up to jobs. /proc forgets a step when it ends, so its CPU time is kept here."""

    def __init__(self) -> None:
        self._cpu_seconds: Dict[int, Dict[Tuple[str, int], float]] = {}
        self._seen_at: Dict[int, float] = {}

    def add(self, steps: List[StepUsage]) -> List[Usage]:
        now = time.monotonic()
        memory: Dict[int, int] = {}
        for step in sorted(steps, key=lambda each: each.start_ticks):
            known = self._cpu_seconds.setdefault(step.job_id, {})
            key = (step.step, step.start_ticks)
            if key not in known and any(name == step.step for name, _ in known):
                known.clear()  # A step's name repeats only in a new attempt.
            known[key] = max(known.get(key, 0), step.cpu_seconds)
            memory[step.job_id] = memory.get(step.job_id, 0) + step.memory_bytes
            self._seen_at[step.job_id] = now
        for job_id, seen_at in list(self._seen_at.items()):
            if now - seen_at > _FORGET_AFTER_SECONDS:
                del self._seen_at[job_id], self._cpu_seconds[job_id]
        return [
            Usage(job_id, round(sum(self._cpu_seconds[job_id].values()), 2), size, None, "proc")
            for job_id, size in sorted(memory.items())
        ]


def _cgroup2(root: str, node: str) -> List[Usage]:
    found = []
    # A slurmd built for several nodes to a host, as Debian's is, adds the node's name.
    scopes = ("slurmstepd.scope", f"{node}_slurmstepd.scope")
    for scope in (os.path.join(parent, name) for parent in _slices(root) for name in scopes):
        for folder in _folders(scope):
            job_id = _job_in_name(folder) or _job_of_stepd(folder)
            microseconds = _total(read(folder + "/cpu.stat"), b"usage_usec")
            if job_id and microseconds is not None:
                own = _total(read(folder + "/memory.stat"), b"anon", b"shmem")
                accounted = _number(folder + "/memory.current")
                found.append(Usage(job_id, microseconds / 1e6, own, accounted, "cgroup2"))
    return found


def _slices(root: str) -> List[str]:
    """CgroupSlice can name any. systemd puts a-b.slice inside a.slice."""
    found = _folders(root)
    for folder in found:
        if folder.endswith(".slice"):
            found += [inner for inner in _folders(folder) if inner.endswith(".slice")]
    return found


def _cgroup1(root: str, node: str) -> List[Usage]:
    found = []
    controller = os.path.join(root, "cpuacct")
    for top in ("slurm", f"slurm_{node}"):
        users = _folders(os.path.join(controller, top))
        for folder in (job for user in users for job in _folders(user)):
            job_id, nanoseconds = _job_in_name(folder), _number(folder + "/cpuacct.usage")
            if job_id and nanoseconds is not None:
                memory = os.path.join(root, "memory") + folder[len(controller) :]
                own = _total(read(memory + "/memory.stat"), b"total_rss", b"total_shmem")
                accounted = _number(memory + "/memory.usage_in_bytes")
                found.append(Usage(job_id, nanoseconds / 1e9, own, accounted, "cgroup1"))
    return found


def _folders(path: str) -> List[str]:
    try:
        return sorted(entry.path for entry in os.scandir(path) if entry.is_dir())
    except OSError:
        return []


def _job_in_name(folder: str) -> Optional[int]:
    match = re.search(r"/job_([0-9]+)$", folder)
    return int(match.group(1)) if match else None


def _job_of_stepd(folder: str) -> Optional[int]:
    """Slurm 26.05 names the folder by an id that is not the job's."""
    for path in glob.iglob(glob.escape(folder) + "/step_*/slurm/cgroup.procs"):
        for pid in read(path).split():
            step = processes.step_of(int(pid))
            if step:
                return step[0]
    return None


def _number(path: str) -> Optional[int]:
    text = read(path).strip()
    return int(text) if text.isdigit() else None


def _total(text: bytes, *names: bytes) -> Optional[int]:
    """None without the first name. Older kernels lack some of the others."""
    matches = [re.search(b"(?m)^" + name + rb"\s+([0-9]+)", text) for name in names]
    return sum(int(match.group(1)) for match in matches if match) if matches[0] else None


def _steps() -> List[StepUsage]:
    tasks = processes.tasks()
    children: Dict[int, List[Task]] = {}
    for task in tasks:
        children.setdefault(task.parent, []).append(task)
    # A stepd's child bears the stepd's title until it has started the user's program.
    stepds = {task.pid: task for task in tasks if task.is_stepd}
    found = []
    for stepd in stepds.values():
        step = None if stepd.parent in stepds else processes.step_of(stepd.pid)
        if step:
            family = [stepd]
            for member in family:
                family += children.pop(member.pid, [])
            seconds = sum(task.cpu_ticks for task in family) / os.sysconf("SC_CLK_TCK")
            memory = sum(_memory_bytes(task.pid) for task in family[1:])
            found.append(StepUsage(step[0], step[1], stepd.start_ticks, seconds, memory))
    return found


def _memory_bytes(pid: int) -> int:
    return 1024 * (_total(read(f"/proc/{pid}/status"), b"RssAnon:", b"RssShmem:") or 0)
