"""What is done around every reader, so that no file stops an ingest or fails without a cause."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from joblake_collectors.core.errors import ReaderFaultError, UnreadableFileError
from joblake_collectors.core.reading import BadRecord, Chunk, Reader, ReadOptions
from joblake_collectors.core.streams import CUT_LINE, Source
from joblake_collectors.core.text import decode

_OPEN_END = "the last line has no line end, so the file may have been cut short"
_COMMENT = 'It begins with "#", as a comment does. Remove the comments from the file'

# A message that quoted these would seem to quote a sound value.
_UNSEEN = {
    "\N{NO-BREAK SPACE}": "no-break spaces, as text copied from a web page does",
    "\x1b[": "a terminal's colour codes",
}


def guarded(reader: Reader) -> Reader:
    return replace(reader, recognises=partial(_recognises, reader), read=partial(_read, reader))


def _recognises(reader: Reader, head: bytes, options: ReadOptions) -> bool:
    try:
        return reader.recognises(head, options)
    except Exception:
        # Entered only now, since each of many small files is shown to many readers.
        with _faults_refused(reader):
            raise


def _read(reader: Reader, source: Source, options: ReadOptions) -> Iterator[Chunk]:
    notes, is_cut = set[str](), False
    # A reader of samples sets such a line aside itself.
    if reader.ends_lines and not reader.gives_samples:
        source = replace(source, on_open_end=lambda: notes.add(_OPEN_END))
    try:
        with _faults_refused(reader):
            for chunk in reader.read(source, options):
                is_cut |= any(bad.reason == CUT_LINE for bad in chunk.bad_records)
                chunk.bad_records = [_explained(reader, bad) for bad in chunk.bad_records]
                yield chunk
    except UnreadableFileError as error:
        error.args = (f"{error}{unseen_hint(source.head())}",)
        raise
    if notes and not is_cut:
        yield Chunk(notes=list(notes))


@contextmanager
def _faults_refused(reader: Reader) -> Iterator[None]:
    try:
        yield
    except (UnreadableFileError, OSError, MemoryError):
        raise
    except Exception as error:
        # Not the error's own words, which may quote one of XALT's secrets.
        frames = traceback.extract_tb(error.__traceback__)
        package = str(Path(__file__).parents[1])
        own = [frame for frame in frames if frame.filename.startswith(package)]
        raise ReaderFaultError(
            f"joblake's reader of {reader.name} failed on it ({type(error).__name__} at "
            f"{Path(own[-1].filename).name}:{own[-1].lineno}). The file may be damaged. Report "
            "this as a bug."
        ) from error


def unseen_hint(head: bytes) -> str:
    """A sentence to put after a file's refusal, or nothing."""
    unseen = b"\0" not in head and _unseen_in(decode(head))
    return f"\n{unseen}." if unseen else ""


def _explained(reader: Reader, bad: BadRecord) -> BadRecord:
    # Among samples it is a header that begins so.
    is_comment = bad.text.lstrip().startswith("#") and not reader.gives_samples
    cause = _COMMENT if is_comment else _unseen_in(bad.text)
    return replace(bad, reason=f"{bad.reason}. {cause}") if cause else bad


def _unseen_in(text: str) -> str | None:
    return next((f"It holds {what}" for mark, what in _UNSEEN.items() if mark in text), None)
