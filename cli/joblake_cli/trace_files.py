"""Reading the traces that a command is given, and writing its files whole."""

import gzip
import io
import shutil
import sys
import tempfile
import uuid
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from joblake.errors import JoblakeError
from joblake.lake import durable
from joblake_cli.options import checked_zone, valid_text
from joblake_cli.terminal import guarded, tell

if TYPE_CHECKING:
    from joblake.simulator.traces import Trace

_SHOWN_BAD_RECORDS = 3


def opened_trace(path: Path, timezone: str) -> "Trace":
    from joblake.simulator.traces import read_trace

    is_stdin, zone = str(path) == "-", checked_zone(timezone)
    name = "standard input" if is_stdin else str(valid_text(str(path)))
    with ExitStack() as stack:
        if is_stdin or path.is_fifo():  # A reader goes over the start of a file twice.
            copy = stack.enter_context(tempfile.NamedTemporaryFile())
            source = sys.stdin.buffer if is_stdin else stack.enter_context(path.open("rb"))
            shutil.copyfileobj(source, copy)
            copy.flush()
            path = Path(copy.name)
        trace = read_trace(path, zone, name)
    for bad in trace.bad_records[:_SHOWN_BAD_RECORDS]:
        tell(f"{name}:{bad.line_number}: {bad.reason}", "warning")
    if trace.bad_records:
        tell(f"{name}: records left out as unreadable: {len(trace.bad_records):,}", "warning")
    return trace


def check_apart(inputs: Sequence[Path], outputs: Sequence[Path | None]) -> None:
    taken = {path.resolve() for path in inputs}
    for path in filter(None, outputs):
        if path.resolve() in taken:
            raise JoblakeError(
                f"writing {path} would replace another of the files. Name a new one."
            )
        if str(path) == "-" or path.is_dir() or not path.resolve().parent.is_dir():
            raise JoblakeError(f"{path} cannot be written. Name a file in a folder that exists.")
        taken.add(path.resolve())


@contextmanager
def written(path: Path) -> Iterator[TextIO]:
    """Compressed if its name ends in .gz. A file is replaced only once all is written."""
    if path.exists() and not path.is_file():  # Such as a pipe.
        with path.open("w", encoding="utf-8", newline="") as stream:
            yield guarded(stream)
        return
    target = path.resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("wb") as raw:
            # Without a name or a time in it, the same jobs give the same bytes.
            packed = gzip.GzipFile("", "wb", 6, raw, mtime=0) if path.suffix == ".gz" else raw
            with io.TextIOWrapper(packed, encoding="utf-8", newline="") as file:
                yield file
        durable.move_into_place(draft, target)
    finally:
        draft.unlink(missing_ok=True)
