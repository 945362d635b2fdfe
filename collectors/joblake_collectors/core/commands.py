"""Runs a live system's command into a file, with a time limit and retries."""

import contextlib
import os
import re
import signal
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from joblake_collectors.core.failures import AnswerTooLargeError, SourceError, with_retries

_SHOWN_ERROR_CHARACTERS = 600


@dataclass(frozen=True)
class Runner:
    """`failure` matches what a command prints when it has failed and yet exits with 0."""

    timeout_seconds: float
    retries: int
    failure: re.Pattern[str]
    too_large: re.Pattern[str]
    first_pause_seconds: float = 2

    def run(
        self, name: str, command: Sequence[str], output: Path, can_shrink: bool = False
    ) -> None:
        """With `can_shrink` the caller asks for less, so the same question is not put again."""
        with_retries(
            lambda: self._run_once(name, command, output),
            self.retries,
            lambda error: not (can_shrink and isinstance(error, AnswerTooLargeError)),
            self.first_pause_seconds,
        )

    def _run_once(self, name: str, command: Sequence[str], output: Path) -> None:
        with output.open("wb") as stdout, tempfile.TemporaryFile() as stderr:
            try:
                process = subprocess.Popen(
                    command,
                    stdin=subprocess.DEVNULL,
                    stdout=stdout,
                    stderr=stderr,
                    start_new_session=True,
                )
            except OSError as error:
                raise SourceError(f"{command[0]} cannot be run: {error.strerror}.") from None
            status = self._wait(process)
            stderr.seek(0)
            complaint = " ".join(stderr.read().decode(errors="replace").split())
        shown = complaint[-_SHOWN_ERROR_CHARACTERS:].rstrip(".")
        if status is None:
            said = f" It said: {shown}." if shown else ""
            raise AnswerTooLargeError(f"{name} gave no answer in {self.timeout_seconds:g} s.{said}")
        if self.too_large.search(complaint):
            raise AnswerTooLargeError(f"{name} failed: {shown}.")
        if status or self.failure.search(complaint):
            raise SourceError(f"{name} failed: {shown or f'it exited with {status}'}.")

    def _wait(self, process: subprocess.Popen[bytes]) -> int | None:
        try:
            return process.wait(self.timeout_seconds)
        except subprocess.TimeoutExpired:
            return None
        finally:
            if process.poll() is None:
                _end(process)


def _end(process: subprocess.Popen[bytes]) -> None:
    """Gently first: sudo passes SIGTERM on to a command that this user may not kill."""
    for stop_signal in (signal.SIGTERM, signal.SIGKILL):
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, stop_signal)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(2)
