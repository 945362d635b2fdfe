"""Connects to the cluster that [dask] names, or starts one for as long as it is needed."""

import logging
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import dask
from distributed import Client, Security, SpecCluster
from distributed.utils import silence_logging_cmgr

from joblake.config.dask import DaskSettings
from joblake.lake.layout import Lake
from joblake.scale_out.keys import throw_away_keys
from joblake.scale_out.launchers import Launcher, LocalLauncher
from joblake.scale_out.servers import BareScheduler, worker_arguments
from joblake.scale_out.tasks import ClusterError

_CONNECT_SECONDS = 60
_ENDINGS_FOR_A_WORKER = 4


class Cluster:
    """One that somebody else runs."""

    size = 1

    def __init__(self, client: Client, address: str) -> None:
        self.client, self.address = client, address

    def provide_for(self, task_count: int) -> None:
        """Hears how many tasks are under way."""

    def tend(self, connected_count: int, task_count: int) -> None:
        """Called again and again while a task is awaited."""

    def note_progress(self) -> None:
        """Hears that a task has finished."""

    def why_no_worker(self) -> str:
        return f"Start some for the scheduler at {self.address}."


class OwnCluster(Cluster):
    """It has no more workers than tasks, and replaces those that end while that does any good."""

    def __init__(self, client: Client, address: str, launcher: Launcher, size: int) -> None:
        super().__init__(client, address)
        self.size, self._launcher = size, launcher
        self._ending_count = 0

    def provide_for(self, task_count: int) -> None:
        wanted = min(task_count, self.size)
        if self._ending_count < _ENDINGS_FOR_A_WORKER * wanted:
            for _ in range(wanted - self._launcher.count):
                self._launcher.start_one()

    def tend(self, connected_count: int, task_count: int) -> None:
        if connected_count < self._launcher.count:
            self._ending_count += self._launcher.forget_ended()
        self.provide_for(task_count)
        if not self._launcher.count:
            raise ClusterError(
                f"{self._ending_count} Dask workers in a row ended without finishing a task. "
                f"{self._launcher.last_words()}"
            )

    def note_progress(self) -> None:
        self._ending_count = 0

    def why_no_worker(self) -> str:
        return self._launcher.why_no_worker()


@contextmanager
def opened(lake: Lake, settings: DaskSettings, folder: Path) -> Iterator[Cluster]:
    """`folder` is scratch that only the lake's owner can enter."""
    with ExitStack() as stack:
        # Dask tells of every connection. What matters of that comes back as an error.
        stack.enter_context(silence_logging_cmgr(logging.CRITICAL))
        if address := settings.address:
            yield Cluster(stack.enter_context(_client(address, _given(lake, settings))), address)
            return
        security = throw_away_keys(folder)
        address = stack.enter_context(_scheduler(settings, security, folder)).scheduler_address
        client = stack.enter_context(_client(address, security))
        launcher = _launcher(lake, settings, address, worker_arguments(security, folder), folder)
        stack.callback(launcher.stop)
        size = settings.slurm.workers if settings.slurm else settings.local_workers
        yield OwnCluster(client, address, launcher, size or 1)


def _launcher(
    lake: Lake, settings: DaskSettings, address: str, arguments: list[str], folder: Path
) -> Launcher:
    if settings.slurm is None:
        return LocalLauncher(address, arguments, folder)
    from joblake.scale_out.slurm_jobs import SlurmLauncher

    return SlurmLauncher(lake.config, settings.slurm, address, arguments, folder)


def _scheduler(settings: DaskSettings, security: Security, folder: Path) -> SpecCluster:
    slurm = settings.slurm
    host = (slurm.host or socket.gethostname()) if slurm else "127.0.0.1"
    options = {"port": (slurm and slurm.port) or 0, "protocol": "tls", "security": security}
    try:
        options["host"] = socket.gethostbyname(host)
        with dask.config.set(temporary_directory=str(folder)):
            scheduler = {"cls": BareScheduler, "options": options | {"dashboard": False}}
            return SpecCluster(scheduler=scheduler, security=security)
    except (OSError, RuntimeError) as error:
        raise ClusterError(
            f"Dask's scheduler cannot listen on {host} ({_root_cause(error)}). In "
            "[dask.slurm], host must be an address of this machine, and port a free one."
        ) from None


def _client(address: str, security: Security) -> Client:
    try:
        return Client(address, security=security, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, RuntimeError) as error:
        raise ClusterError(
            f"the Dask scheduler at {address} cannot be reached ({_root_cause(error)}). "
            "Check that it runs, and the address and certificates in [dask]."
        ) from None


def _given(lake: Lake, settings: DaskSettings) -> Security:
    if not settings.tls_ca_file:
        return Security()
    ca, cert, key = (
        str(lake.root / path.expanduser()) if path else None
        for path in (settings.tls_ca_file, settings.tls_cert_file, settings.tls_key_file)
    )
    security = Security(True, tls_ca_file=ca, tls_client_cert=cert, tls_client_key=key)
    try:
        security.get_connection_args("client")
    except OSError as error:
        raise ClusterError(
            f"the certificates of [dask] cannot be used ({error}). Check that "
            f"{', '.join(filter(None, (ca, cert, key)))} are readable PEM files."
        ) from None
    return security


def _root_cause(error: BaseException) -> str:
    """A time-out has no words of its own."""
    return (_root_cause(error.__cause__) if error.__cause__ else "") or str(error)
