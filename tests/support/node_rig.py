"""A compute node in a folder, on which the real zipapp runs as slurmd would run it."""

import csv
import gzip
import json
import os
import re
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from tests.support.standin import Driver

# Far above any limit that a test sets: only a process that does not give up reaches it.
PATIENCE_SECONDS = 60


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.02)


def stop(sampler: subprocess.Popen[str]) -> None:
    sampler.terminate()
    try:
        assert (sampler.communicate(timeout=PATIENCE_SECONDS)[0], sampler.returncode) == ("", 0)
    except subprocess.TimeoutExpired:
        sampler.kill()
        raise


def pids(card: dict[str, Any]) -> list[int]:
    return [process[0] for process in card["processes"]]


class Node:
    """Slurm's index is the minor number. By default NVML counts the other way round."""

    def __init__(
        self, folder: Path, app: Path, library: Path, minors: Sequence[int] = (3, 2, 1, 0)
    ) -> None:
        self.folder, self.app, self.python = folder, app, sys.executable
        self.driver = Driver(folder / "gpu01", library, minors)
        self.spool, self.outbox, self.state = folder / "spool", folder / "outbox", folder / "state"
        self.spool.mkdir(mode=0o750)
        self.conf = folder / "node.conf"
        self.environment = self.driver.environment | {"SLURM_CONF": str(folder / "slurm.conf")}
        self.prefix: list[str] = []
        self._syslog: socket.socket | None = None
        self._settings: dict[str, object] = {}
        self.configure(spool=self.spool, outbox=self.outbox, state=self.state, node="gpu01")
        self.configure(timeout_seconds=50, driver_timeout_seconds=20, file_timeout_seconds=20)
        self.configure(syslog_socket=folder / "log", cgroup_root=folder / "cgroup")
        self.slurm(f"Name=gpu File=/dev/nvidia[0-{len(minors) - 1}]", f"gpu:{len(minors)}")

    def configure(self, **settings: object) -> None:
        self._settings |= settings
        lines = (f"{name} = {value}\n" for name, value in self._settings.items() if value)
        self.conf.write_text("".join(lines))

    def slurm(
        self,
        gres_conf: str,
        gres: str = "gpu:4",
        types: str = "gpu",
        is_confined: bool = True,
        more: str = "",
    ) -> None:
        (self.folder / "gres.conf").write_text(gres_conf + "\n")
        (self.folder / "cgroup.conf").write_text("ConstrainDevices=yes\n" if is_confined else "")
        (self.folder / "slurm.conf").write_text(
            f"ClusterName=demo\nGresTypes={types}\nTaskPlugin=task/cgroup\nPrologFlags=Alloc\n"
            f"Prolog=/p/*\nEpilog=/e/*\nNodeName=gpu[01-02] Gres={gres}\n{more}\n"
        )

    def command(self, name: str) -> list[str]:
        program = [*self.prefix, self.python, "-I", "-S", str(self.app)]
        return [*program, name, "--config", str(self.conf)]

    def start(self, name: str, **environment: str) -> subprocess.Popen[str]:
        return subprocess.Popen(
            self.command(name),
            env=self.environment | environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )

    def run(self, name: str, **environment: str) -> tuple[int, str]:
        """Like slurmd, it waits for the pipes to close as well as for the process."""
        process = self.start(name, **environment)
        output, _ = process.communicate(timeout=PATIENCE_SECONDS)
        return process.returncode, output

    def job(self, job_id: int, gpus: str) -> dict[str, str]:
        return {
            "SLURM_CLUSTER_NAME": "demo",
            "SLURMD_NODENAME": "gpu01",
            "SLURM_JOB_ID": str(job_id),
            "SLURM_JOB_GPUS": gpus,
            "CUDA_VISIBLE_DEVICES": gpus,
        }

    def prolog(self, job_id: int, gpus: str = "0", **environment: str) -> None:
        assert self.run("prolog", **self.job(job_id, gpus) | environment) == (0, "")

    def epilog(self, job_id: int, gpus: str = "0", **environment: str) -> None:
        assert self.run("epilog", **self.job(job_id, gpus) | environment) == (0, "")

    def reports(self, job_id: int, folder: str = "") -> list[dict[str, Any]]:
        paths = sorted(self.spool.glob(f"jobs/*/{folder}demo.{job_id}.*.json"))
        return [json.loads(path.read_text()) for path in paths]

    def card(self, job_id: int) -> dict[str, Any]:
        """The one card of the job's one report."""
        ((card,),) = (report["cards"] for report in self.reports(job_id))
        return dict(card)

    def samples(self, kind: str) -> list[dict[str, str]]:
        paths = sorted(self.spool.glob(f"samples/*/demo.gpu01.{kind}.*.csv.gz"))
        texts = (gzip.decompress(path.read_bytes()).decode() for path in paths)
        return [row for text in texts for row in csv.DictReader(text.splitlines())]

    def gathered(self) -> set[tuple[int, int]]:
        """The pid and start of each process that the sampler has noted so far."""
        text = "".join(path.read_text() for path in self.state.glob("*.gathered"))
        return {(int(pid), int(start)) for pid, start in re.findall(r"\[(\d+),(\d+),", text)}

    def waiting(self) -> list[str]:
        return sorted(path.name for path in self.outbox.glob("[!.]*"))

    def block_delivery(self) -> Path:
        """Makes the write of the oldest waiting file hang, until the returned pipe is removed."""
        target = self.spool / self.waiting()[0].replace("+", "/")
        target.parent.mkdir(parents=True, exist_ok=True)
        pipe = target.with_name(f".{target.name}.tmp")
        os.mkfifo(pipe)
        return pipe

    def listen(self) -> None:
        self._syslog = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._syslog.bind(str(self.folder / "log"))
        self._syslog.setblocking(False)

    def logged(self) -> str:
        assert self._syslog
        lines = []
        while True:
            try:
                lines.append(self._syslog.recv(4096).decode())
            except BlockingIOError:
                return "\n".join(lines)

    def close(self) -> None:
        self.driver.mend()
        if self._syslog:
            self._syslog.close()


class Stepd:
    """A process with slurmstepd's name and title. Its child uses CPU and memory, and then waits."""

    def __init__(self, folder: Path, title: str, cpu_seconds: float, memory_bytes: int) -> None:
        shell = folder / "slurmstepd"
        if not shell.exists():
            shell.symlink_to("/bin/sh")
        program = (
            f"import os, sys, time\nheld = b'x' * {memory_bytes}\n"
            f"while time.process_time() < {cpu_seconds}: pass\n"
            "print(os.getpid(), flush=True)\nsys.stdin.read()"
        )
        self.process = subprocess.Popen(
            [f"slurmstepd: [{title}]", "-c", '"$0" -S -c "$1"; exit', sys.executable, program],
            executable=shell,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self.process.stdout
        self.program_pid = int(self.process.stdout.readline())

    def end(self) -> None:
        if self.process.returncode is None:
            self.process.communicate()
