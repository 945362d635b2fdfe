"""Hands tasks to Dask, and waits for each in turn for as long as there is hope of a worker."""

import logging
import pickle
import shutil
import tempfile
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from distributed import Future, KilledWorker

from joblake.config.dask import DaskSettings
from joblake.errors import JoblakeError
from joblake.lake.layout import Lake
from joblake.scale_out import attempt
from joblake.scale_out.clusters import Cluster, opened
from joblake.scale_out.tasks import ClusterError, Done, Task

Result = TypeVar("Result")

_LOOK_SECONDS = 0.5
# Enough that one slow task idles nobody, and few enough that results do not fill the disk.
_TASKS_FOR_A_WORKER = 8

log = logging.getLogger(__name__)


@contextmanager
def dispatching(lake: Lake, settings: DaskSettings) -> Iterator["Dispatcher[Any]"]:
    scratch = ExitStack()
    folder = scratch.enter_context(lake.scratch())
    try:
        with opened(lake, settings, folder) as cluster:
            yield Dispatcher(cluster, folder, settings.wait_minutes)
    finally:
        # A worker that was given up may still be writing there. The next writer clears it.
        with suppress(OSError):
            scratch.close()


@dataclass(frozen=True)
class _Attempt:
    """Unpickling this makes the attempt.

    Sent as bytes, it needs no joblake on the scheduler, and a worker without joblake fails the
    task with an ImportError, where it would otherwise fail to read the scheduler's message.
    """

    folder: Path

    def __reduce__(self) -> tuple[Any, ...]:
        return attempt.attempt, (attempt.versions(), str(self.folder))


@dataclass(frozen=True)
class _Sent:
    name: str
    folder: Path
    future: Future


class Dispatcher(Generic[Result]):
    def __init__(self, cluster: Cluster, folder: Path, wait_minutes: float) -> None:
        self._cluster, self._folder, self._wait_minutes = cluster, folder, wait_minutes
        self._sent: deque[_Sent] = deque()
        self._worker_count = 0

    def submit(self, task: Task[Result]) -> None:
        folder = Path(tempfile.mkdtemp(prefix="task-", dir=self._folder))
        attempt.save(task.packed(self._folder), folder / attempt.TASK_NAME)
        order, key = pickle.dumps(_Attempt(folder)), f"joblake-{self._folder.name}-{folder.name}"
        with self._reaching():
            future = self._cluster.client.submit(pickle.loads, order, key=key)
        self._sent.append(_Sent(task.name, folder, future))
        self._cluster.provide_for(len(self._sent))

    def results(self, is_last_call: bool) -> Iterator[Done[Result]]:
        """Before the last call it waits only while enough tasks are under way."""
        while self._sent and (is_last_call or self._is_full() or self._sent[0].future.done()):
            if (status := self._wait_for(self._sent[0])) != "finished":
                raise self._failure(self._sent[0], status)
            sent = self._sent.popleft()
            folder = sent.folder / attempt.DONE_NAME
            sent.future.release()
            self._cluster.note_progress()
            yield Done(attempt.load(folder / attempt.RESULT_NAME), folder / attempt.FILES_NAME)
            shutil.rmtree(sent.folder, ignore_errors=True)

    def _is_full(self) -> bool:
        return len(self._sent) >= _TASKS_FOR_A_WORKER * max(self._cluster.size, self._worker_count)

    def _wait_for(self, sent: _Sent) -> str:
        """Gives the status, which Dask sets back if the worker dies, even after the task."""
        last_seen = time.monotonic()
        while (status := str(sent.future.status)) not in ("finished", "error", "cancelled"):
            with self._reaching():
                self._worker_count = len(self._cluster.client.nthreads())
            self._cluster.tend(self._worker_count, len(self._sent))
            if self._worker_count:
                last_seen = time.monotonic()
            elif time.monotonic() - last_seen > 60 * self._wait_minutes:
                raise ClusterError(
                    f"there was no Dask worker for {self._wait_minutes:g} minutes. "
                    f"{self._cluster.why_no_worker()} To wait longer, raise wait_minutes in [dask]."
                )
            log.info("Waiting for %s (Dask workers: %d)", sent.name, self._worker_count)
            # Unlike `result`, this does not raise what the task raised.
            with self._reaching(), suppress(TimeoutError, CancelledError):
                sent.future.exception(_LOOK_SECONDS)
        return status

    def _failure(self, sent: _Sent, status: str) -> JoblakeError:
        if status == "cancelled":
            return self._loss(f"{sent.name} was cancelled")
        error = sent.future.exception()
        if isinstance(error, JoblakeError):
            return error
        if isinstance(error, KilledWorker):
            return ClusterError(
                f"every Dask worker that tried {sent.name} died. They probably need more memory, "
                "or as Slurm jobs a longer time limit."
            )
        if isinstance(error, ImportError):
            return ClusterError(
                f"a Dask worker lacks this joblake ({error}). Start the workers from the same "
                "installation."
            )
        return ClusterError(f"{sent.name} failed on a Dask worker: {type(error).__name__}: {error}")

    def _loss(self, cause: object) -> ClusterError:
        return ClusterError(
            f"the Dask scheduler at {self._cluster.address} was lost or restarted ({cause}). What "
            "was stored is kept, so run the command again once it is back."
        )

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Dask has no class for this, and raises even a bare Exception.
            raise self._loss(error) from None
