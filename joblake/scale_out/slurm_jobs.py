"""Workers as Slurm jobs, one in each. dask-jobqueue writes and submits their scripts.

Its SLURMCluster is not used, since that only logs a refusal by sbatch, and does not notice a job
that ends before its worker has connected.
"""

import asyncio
import logging
import math
import os
import shlex
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from dask_jobqueue.slurm import SLURMJob

from joblake.config.dask import DaskSlurmSettings
from joblake.config.loading import Config
from joblake.scale_out.launchers import end_of_log
from joblake.scale_out.tasks import ClusterError

JOB_NAME = "joblake-dask"

_COMMAND_SECONDS = 120
_SECONDS_BETWEEN_LOOKS = 15
# Python, Arrow and Great Expectations, beside what DuckDB may take.
_SPARE_GIB = 2.75

log = logging.getLogger(__name__)


class SlurmLauncher:
    def __init__(
        self,
        config: Config,
        settings: DaskSlurmSettings,
        address: str,
        arguments: list[str],
        folder: Path,
    ) -> None:
        self._config, self._settings, self._folder = config, settings, folder
        self._address, self._arguments = address, arguments
        self._job_ids: list[str] = []
        self._started_count, self._last_ended = 0, ""
        self._looked_at = time.monotonic()

    @property
    def count(self) -> int:
        return len(self._job_ids)

    def start_one(self) -> None:
        self._started_count += 1
        try:
            self._job_ids.append(asyncio.run(asyncio.wait_for(self._submit(), _COMMAND_SECONDS)))
        except (OSError, RuntimeError, ValueError) as error:
            said = " ".join(str(error).rpartition("stderr:")[2].split()) or "it gave no answer"
            raise ClusterError(
                f"sbatch did not take a Dask worker: {said.rstrip('.')}. Check [dask.slurm]."
            ) from None

    async def _submit(self) -> str:
        settings = self._settings
        gib = settings.memory_gib or self._config.build.memory_limit_gib + _SPARE_GIB
        job = SLURMJob(
            self._address,
            name=f"{JOB_NAME}-{self._started_count}",
            job_name=JOB_NAME,
            cores=1,
            processes=1,
            nanny=False,
            memory=f"{gib}GiB",
            job_cpu=settings.cpus,
            job_mem=f"{math.ceil(gib * 1024)}M",
            walltime=str(settings.time_limit_minutes),
            job_script_prologue=settings.setup,
            # It quotes nothing itself.
            python=shlex.join(["exec", str(settings.python or sys.executable), "-P"]),
            worker_extra_args=[shlex.quote(argument) for argument in self._arguments],
        )
        job.submit_command = shlex.join(self._sbatch())
        await job.start()
        return str(job.job_id)

    def _sbatch(self) -> list[str]:
        """Slurm can keep a job's environment in its database, so the secrets are taken out."""
        settings, logs = self._settings, f"{str(self._folder).replace('%', '%%')}/slurm-%j.log"
        chosen = {"partition": settings.partition, "account": settings.account}
        return [
            *("env", *(f"--unset={name}" for name in _secret_names(self._config.model_dump()))),
            *(self._program("sbatch"), "--parsable", "--no-requeue", f"--chdir={self._folder}"),
            *(f"--{name}={value}" for name, value in chosen.items() if value),
            *(*settings.sbatch_options, f"--output={logs}", f"--error={logs}"),
        ]

    def forget_ended(self) -> int:
        if time.monotonic() - self._looked_at < _SECONDS_BETWEEN_LOOKS:
            return 0
        # A controller that does not answer says nothing of the jobs.
        queued, self._looked_at = self._queued(), time.monotonic()
        ended = [own for own in self._job_ids if queued is not None and own not in queued]
        for self._last_ended in ended:
            self._job_ids.remove(self._last_ended)
        return len(ended)

    def last_words(self) -> str:
        if (path := self._folder / f"slurm-{self._last_ended}.log").exists():
            return f"Check [dask.slurm]. {end_of_log(path)}"
        return (
            f"The last, job {self._last_ended}, left no log in {self._folder}. Either it was "
            "cancelled, or its node does not have the lake mounted for writing at that path."
        )

    def why_no_worker(self) -> str:
        queued = self._queued() or {}
        states = ", ".join(f"{own} {queued.get(own, 'unknown')}" for own in self._job_ids[:5])
        return (
            f"Its Slurm jobs ({states}) are cancelled. If they ran, the nodes could not reach "
            f"{self._address}: set host and port in [dask.slurm]."
        )

    def stop(self) -> None:
        if self._job_ids and self._ask("scancel", "--quiet", *self._job_ids) is None:
            log.warning(
                "scancel failed for the Dask workers %s. Each ends by itself once it runs",
                ", ".join(self._job_ids),
            )

    def _queued(self) -> dict[str, str] | None:
        """By job id, its state and the reason for that."""
        chosen = ("--all", f"--user={os.getuid()}", "--noheader", "--format=%A %T %r")
        if (text := self._ask("squeue", *chosen)) is None:
            return None
        rows = (line.strip().partition(" ") for line in text.splitlines())
        return {job_id: state.removesuffix(" None") for job_id, _, state in rows}

    def _ask(self, name: str, *arguments: str) -> str | None:
        # These variables hold a person's own filters, which could hide the jobs.
        kept = {k: v for k, v in os.environ.items() if not k.startswith(("SQUEUE_", "SCANCEL_"))}
        try:
            return subprocess.run(
                [self._program(name), *arguments],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                env=kept,
                errors="replace",
                timeout=_COMMAND_SECONDS,
                check=True,
            ).stdout
        except (OSError, subprocess.SubprocessError):
            return None

    def _program(self, name: str) -> str:
        return str(self._settings.bin_dir / name) if self._settings.bin_dir else name


def _secret_names(settings: object) -> Iterator[str]:
    """The variables that the settings ending in _env name."""
    if isinstance(settings, list):
        for entry in settings:
            yield from _secret_names(entry)
    elif isinstance(settings, dict):
        for name, value in settings.items():
            is_secret = str(name).endswith("_env") and isinstance(value, str)
            yield from [value] if is_secret else _secret_names(value)
