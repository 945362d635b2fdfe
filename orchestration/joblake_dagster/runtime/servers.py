"""Starts Dagster's web server and daemon for a lake, and stops both together.

`dagster dev` would do the same, but it can ignore SIGTERM when started from a script.
"""

import contextlib
import ctypes
import os
import signal
import socket
import subprocess
import sys
import sysconfig
import time
from collections.abc import Callable
from pathlib import Path

from joblake.errors import JoblakeError
from joblake.lake.layout import Lake
from joblake.lake.locks import Lock
from joblake_dagster.runtime.dbt_process import NO_TELEMETRY, DbtProcess
from joblake_dagster.runtime.home import open_instance

_STOP_SECONDS = 20
_PR_SET_PDEATHSIG = 1


def serve(lake: Lake, host: str, port: int, on_ready: Callable[[], None]) -> None:
    """Returns on Ctrl-C or SIGTERM."""
    _check_port_is_free(host, port)
    # Two daemons would each start every scheduled run.
    with Lock(lake.work / "ui.lock", patience_seconds=0).held(), contextlib.ExitStack() as stack:
        open_instance(lake).dispose()
        with DbtProcess(lake.work) as dbt:
            dbt.parsed()
        for stop_signal in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(stop_signal, signal.default_int_handler)
        stack.enter_context(contextlib.suppress(KeyboardInterrupt))
        servers: list[subprocess.Popen[bytes]] = []
        stack.callback(_stop, servers)
        servers.append(_start(lake, "dagster-webserver", "--host", host, "--port", str(port)))
        servers.append(_start(lake, "dagster-daemon", "run"))
        is_ready = False
        while all(server.poll() is None for server in servers):
            if not is_ready and _answers(host, port):
                is_ready = True
                on_ready()
            time.sleep(0.3)
        raise JoblakeError("a Dagster server stopped by itself. Its messages above say why.")


def _start(lake: Lake, program: str, *arguments: str) -> subprocess.Popen[bytes]:
    places = {"JOBLAKE_HOME": str(lake.root), "DAGSTER_HOME": str(lake.dagster_home)}
    levels = ["--log-level", "warning", "--code-server-log-level", "error"]
    return subprocess.Popen(
        [
            Path(sysconfig.get_path("scripts"), program),
            *arguments,
            "--workspace",
            "workspace.yaml",
            *levels,
        ],
        cwd=lake.dagster_home,
        env=os.environ | NO_TELEMETRY | places,
        stdout=sys.stderr,
        start_new_session=True,
        preexec_fn=_stop_with_parent,
    )


def _stop_with_parent() -> None:
    """Else a killed `joblake ui` would leave a daemon running behind a lock that is free."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGINT)


def _stop(servers: list[subprocess.Popen[bytes]]) -> None:
    for stop_signal in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop_signal, signal.SIG_IGN)
    for server in servers:
        server.send_signal(signal.SIGINT)
    for server in servers:
        with contextlib.suppress(subprocess.TimeoutExpired):
            server.wait(_STOP_SECONDS)
        # Its code servers and runs are in its process group.
        with contextlib.suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def _check_port_is_free(host: str, port: int) -> None:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        socket.create_server((host, port), family=family).close()
    except OSError as error:
        raise JoblakeError(
            f"cannot listen on {host} port {port}: {error.strerror}. Choose another with --port."
        ) from None


def _answers(host: str, port: int) -> bool:
    try:
        socket.create_connection((host, port), timeout=1).close()
    except OSError:
        return False
    return True
