"""Reads a batch's files through the gate into a scratch folder, here or on a worker."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from joblake.ingest import growth
from joblake.ingest.expired import without_expired
from joblake.ingest.inputs import Input, Outcome, Reading
from joblake.ingest.samples import unless_hopeless
from joblake.ingest.staging import Staging
from joblake.lake.commits import FileRecord
from joblake_collectors.core.prefetch import prefetched
from joblake_collectors.core.reading import Chunk, ReadOptions, UnreadableFileError
from joblake_collectors.core.registry import READERS
from joblake_collectors.core.streams import Source
from joblake_expectations import gate

ProgressListener = Callable[[Input, int], None]

_PREFETCHED_CHUNKS = 12
_GLIMPSE_BYTES = 2**16


def ignore_progress(given: Input, byte_count: int) -> None:
    """The default listener."""


@dataclass(frozen=True)
class Staged:
    """`outcomes` and `records` are in the batch's order, and `refusals` by that position.

    If there is a refusal, `files` have the refused rows too, and are of no use.
    """

    outcomes: list[Outcome]
    records: list[FileRecord]
    refusals: dict[int, str]
    files: dict[str, Path]
    facts: dict[str, dict[str, Any]]
    has_system_error: bool


@dataclass(frozen=True)
class Batch:
    """A task. Its readings stay unread, and a worker that cannot read the files gives None."""

    readings: list[Reading]
    on_progress: ProgressListener = ignore_progress
    expired_days: frozenset[str] = frozenset()

    @property
    def name(self) -> str:
        first, more = self.readings[0].record.name, len(self.readings) - 1
        return f"the reading of {first}" + (f" and {more:,} more" if more else "")

    def run(self, folder: Path) -> Staged:
        gate.warm_up()
        readings = [_afresh(reading) for reading in self.readings]
        with closing(Staging(folder, readings)) as staging:
            errors = _stage(staging, readings, self)
            files = staging.finish()
            implausible = staging.implausible()
        unreadable = {position: reason_of(error) for position, error in errors.items()}
        return Staged(
            [reading.outcome for reading in readings],
            [reading.record for reading in readings],
            _mostly_bad(readings) | implausible | unreadable,
            files,
            staging.days.facts(),
            any(isinstance(error, OSError) and error.strerror for error in errors.values()),
        )

    def packed(self, shared: Path) -> Callable[[Path], Staged | None]:
        parcels = [_Parcel.of(reading) for reading in self.readings]
        return partial(_run_on_worker, parcels, self.expired_days)


@dataclass(frozen=True)
class _Parcel:
    """A reading on its way to a worker, which may have another file or none at that path."""

    outcome: Outcome
    options: ReadOptions
    record: FileRecord
    size: int
    glimpse: str | None

    @classmethod
    def of(cls, reading: Reading) -> "_Parcel":
        given = replace(reading.outcome.input, path=reading.outcome.input.path.absolute())
        try:
            size = given.path.stat().st_size
        except OSError:
            size = 0
        outcome = replace(reading.outcome, input=given)
        return cls(outcome, reading.options, reading.record, size, _glimpse(given.path, size))

    def is_here(self) -> bool:
        return bool(self.glimpse) and self.glimpse == _glimpse(self.outcome.input.path, self.size)

    def reading(self) -> Reading:
        return Reading(self.outcome, READERS[self.record.format], self.options, self.record)


def _glimpse(path: Path, size: int) -> str | None:
    """A hash of both ends of the first `size` bytes, so that the file may have grown since."""
    try:
        if not path.is_file():
            return None
        with path.open("rb") as file:
            head = file.read(min(size, _GLIMPSE_BYTES))
            tail = file.read(size - file.seek(max(size - _GLIMPSE_BYTES, len(head))))
    except OSError:
        return None
    return hashlib.sha256(head + tail).hexdigest()


def _run_on_worker(
    parcels: list[_Parcel], expired_days: frozenset[str], folder: Path
) -> Staged | None:
    """A fault of this node's mounts must not be recorded as a fault of a file."""
    if not all(parcel.is_here() for parcel in parcels):
        return None
    staged = Batch([parcel.reading() for parcel in parcels], expired_days=expired_days).run(folder)
    return None if staged.has_system_error else staged


def _stage(staging: Staging, readings: list[Reading], batch: Batch) -> dict[int, Exception]:
    """What kept each file from being read to its end, by its position."""
    errors: dict[int, Exception] = {}

    def chunks() -> Iterator[tuple[Reading, Chunk]]:
        for position, reading in enumerate(readings):
            try:
                for chunk in _read(reading, batch):
                    yield reading, chunk
            except (UnreadableFileError, OSError) as error:
                errors[position] = error.with_traceback(None)

    with prefetched(chunks(), _PREFETCHED_CHUNKS) as ready:
        for reading, chunk in ready:
            staging.add(reading, chunk)
    return errors


def _read(reading: Reading, batch: Batch) -> Iterator[Chunk]:
    given, span = reading.outcome.input, reading.record.span
    source = Source(given.path, partial(batch.on_progress, given))
    if span:
        source = replace(source, start=span.start, end=span.end, bookmark=dict(span.bookmark))
    chunks = reading.reader.read(source, reading.options)
    if reading.reader.gives_samples:
        chunks = unless_hopeless(chunks)
        if batch.expired_days:
            chunks = without_expired(chunks, reading, batch.expired_days)
    yield from chunks
    if span:
        if not growth.is_intact(given.path, span):
            raise UnreadableFileError("it was rotated while it was being read. Ingest it again.")
        reading.record.span = replace(span, bookmark=source.bookmark)


def _mostly_bad(readings: list[Reading]) -> dict[int, str]:
    # One bad line is a bad line, not a bad file, even if it is the only one.
    shares = [r.record.quarantined_count / max(r.record.record_count, 2) for r in readings]
    refusals = {}
    for finding in gate.judge("files", pa.table({"bad_share": shares})):
        for position in finding.rows:
            record, first = readings[position].record, readings[position].outcome.bad_records[0]
            refusals[position] = (
                f"{finding.rule.problem} ({record.quarantined_count:,} of "
                f"{record.record_count:,}). Line {first.line_number}: {first.reason}."
            )
    return refusals


def _afresh(reading: Reading) -> Reading:
    """A copy of one that has not been read yet."""
    record = reading.record
    identity = (record.file_id, record.name, record.content_sha256, record.format, record.options)
    unread = FileRecord(*identity, pull=record.pull, span=record.span, path=record.path)
    unread.supersedes = record.supersedes
    outcome = replace(reading.outcome, warnings=[], bad_records=[])
    return replace(reading, outcome=outcome, record=unread)


def reason_of(error: Exception) -> str:
    if not isinstance(error, OSError):
        return str(error)
    if error.strerror:
        return f"{error.strerror}. Check the path and its permissions."
    return f"it cannot be decompressed ({error}). If it was cut short, copy or export it again."
