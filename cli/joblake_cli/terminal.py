"""Results go to stdout; progress and warnings go to stderr."""

import io
import logging
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.status import Status
from rich.text import Text

from joblake.formatting import printable, printable_lines

_SECONDS_BETWEEN_LOGGED_UPDATES = 5

_stderr = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


class _Terminal(io.TextIOWrapper):
    def write(self, text: str) -> int:
        super().write(printable_lines(text))
        return len(text)


def guarded(stream: io.TextIOWrapper) -> io.TextIOWrapper:
    """A terminal shows control characters as text. A pipe or a file gets them as they are."""
    if not stream.isatty():
        return stream
    return _Terminal(stream.buffer, stream.encoding, stream.errors, line_buffering=True)


def guard_streams() -> None:
    """For all that a command or a library prints from here on."""
    _stderr.file = sys.stderr  # It alone writes colours, around text that `tell` has made safe.
    for name in ("stdout", "stderr"):
        if isinstance(stream := getattr(sys, name), io.TextIOWrapper):
            # Under cron the locale may be ASCII, and a job name may not be.
            stream.reconfigure(errors="backslashreplace")
            setattr(sys, name, guarded(stream))


def show(lines: Iterable[str]) -> None:
    for line in lines:
        print(printable(line))


def tell(message: str, label: str = "") -> None:
    style = {"error": "bold red", "warning": "yellow"}.get(label, "")
    _stderr.print(Text.assemble((f"{label}: " if label else "", style), printable_lines(message)))


class Progress(logging.Handler):
    """A spinner on a terminal, and a line now and then in a log file."""

    def __init__(self, status: Status | None) -> None:
        super().__init__()
        self._status = status
        self._last_told = time.monotonic()

    def update(self, message: str) -> None:
        if self._status:
            self._status.update(Text(printable(message)))
        elif time.monotonic() - self._last_told > _SECONDS_BETWEEN_LOGGED_UPDATES:
            self._last_told = time.monotonic()
            tell(message)

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING:
            tell(record.getMessage(), "warning")
        else:
            self.update(record.getMessage())


@contextmanager
def progress(message: str) -> Iterator[Progress]:
    """Shows what the library logs while the block runs."""
    status = _stderr.status(Text(message)) if sys.stderr.isatty() and sys.stdout.isatty() else None
    handler, logger = Progress(status), logging.getLogger("joblake")
    logger.setLevel(logging.INFO)
    logger.propagate = False
    logger.addHandler(handler)
    if status:
        status.start()
    try:
        yield handler
    finally:
        logger.removeHandler(handler)
        if status:
            status.stop()
