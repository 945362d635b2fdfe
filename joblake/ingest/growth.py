"""Finds what is new in a file that is appended to.

A file is known by its content, never by its name or inode, so it is recognised after a rename,
a copy or compression, and one that was emptied and begun again is a new file. Each range in the
lake is remembered by hashes of the file's first bytes and of the range's last.
"""

import hashlib
import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from json import detect_encoding
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from joblake.lake.commits import Commit, FileRecord, Span, sha256_of
from joblake_collectors.core.reading import UnreadableFileError
from joblake_collectors.core.streams import Source, compression_of

# After this long without a change, a file's writer is taken to have left it.
QUIET_SECONDS = 86_400

_LEAD_BYTES = 2**20
_SEAM_BYTES = 4096
_SKIP_BYTES = 2**24
_ROTATION = re.compile(r"(?:\.\d{1,3}|-\d{8,10})?(?:\.gz|\.zst|\.bz2)?$")

# Gives the bytes from one offset up to another. Calls must go forwards.
Window = Callable[[int, int], bytes]


@dataclass(frozen=True)
class Growth:
    """`span` is None if no line is new. The hash is then that of the last range in the lake."""

    span: Span | None
    content_sha256: str | None
    has_waiting_line: bool = False
    was_read_otherwise: bool = False
    superseded_ids: tuple[str, ...] = ()


class Predecessor(NamedTuple):
    """The last file of a name. One that a rotator emptied goes on without its header."""

    format: str
    header: str


class _Survey(NamedTuple):
    """The hash and end of what can be read now, the end of its last whole line, and the size."""

    sha256: str
    end: int
    line_end: int
    size: int


class Ranges:
    """The ranges that are in the lake, by how their files begin."""

    def __init__(self, commits: Iterable[Commit]) -> None:
        self._by_lead: dict[str, list[FileRecord]] = defaultdict(list)
        self._predecessors: dict[str, Predecessor] = {}
        for commit in sorted(commits, key=lambda commit: commit.committed_at):
            for record in commit.files:
                if span := record.span:
                    self._by_lead[span.lead_sha256].append(record)
                    if header := span.bookmark.get("header") or span.bookmark.get("first_header"):
                        name = _ROTATION.sub("", record.name)
                        self._predecessors[name] = Predecessor(record.format, header)

    def predecessor(self, name: str) -> Predecessor | None:
        return self._predecessors.get(_ROTATION.sub("", name))

    def growth(
        self,
        path: Path,
        is_alike: Callable[[FileRecord], bool],
        is_corrected: Callable[[FileRecord], bool],
        takes_last_line: bool,
    ) -> Growth:
        lead = _lead(path)
        leads = (_lead_hash(lead, 2**power) for power in range(len(lead).bit_length()))
        known = [record for hashed in leads for record in self._by_lead.get(hashed, ())]
        earlier = _furthest(path, [record for record in known if is_alike(record)])
        before = earlier.span if earlier else None
        start, reached = (before.next_start, before.end) if before else (0, 0)
        new = _survey(path, start, takes_last_line)
        if new.end <= reached:
            return Growth(None, earlier.content_sha256 if earlier else None, new.size > reached)
        if earlier and earlier.is_bare_header and reached <= _LEAD_BYTES:
            # That may have been another file's, and can be retracted with it.
            before, start, new = None, 0, _survey(path, 0, takes_last_line)
        with _window(path) as window:
            hashes = (_lead_hash(lead, new.end), _tail_hash(window, start, new.end))
        span = Span(start, new.end, new.line_end, *hashes, before.bookmark if before else {})
        superseded = _ids_within(path, new.end, list(filter(is_corrected, known)))
        other = None if earlier or superseded else _furthest(path, known)
        was_read = bool(other and other.row_counts)
        return Growth(span, new.sha256, new.size > new.end, was_read, superseded)


def has_plain_lines(path: Path) -> bool:
    """Whether it can be cut after any newline byte."""
    start = next(Source(path, block_bytes=2**16).decompressed_blocks(), b"")
    is_classic_mac = b"\n" not in start and b"\r" in start[:-1]
    # Zeros for what a rotator emptied out are no sign of an encoding.
    is_utf8 = start.startswith(bytes(8)) or detect_encoding(start).startswith("utf-8")
    return is_utf8 and not (start.startswith(b"PAR1") or is_classic_mac)


def is_finished(path: Path) -> bool:
    return bool(compression_of(path)) or path.stat().st_mtime < time.time() - QUIET_SECONDS


def is_intact(path: Path, span: Span) -> bool:
    """Whether the file still has the range, and was not rotated while that was being read."""
    if compression_of(path):
        return True
    with _window(path) as window:
        return _tail_hash(window, span.start, span.end) == span.tail_sha256


def has_content(path: Path, file: FileRecord) -> bool:
    """Whether it has the records that were ingested, which for a growing file are one range."""
    span, digest = file.span, hashlib.sha256()
    try:
        if span is None:
            return sha256_of(path) == file.content_sha256
        if file.is_bare_header or not is_intact(path, span):
            return False
        for block in Source(path, start=span.start, end=span.end).decompressed_blocks():
            digest.update(block)
    except (UnreadableFileError, OSError):
        return False
    return digest.hexdigest() == file.content_sha256


def _lead(path: Path) -> bytes:
    return b"".join(Source(path, end=_LEAD_BYTES).decompressed_blocks())


def _lead_hash(lead: bytes, end: int) -> str:
    """Of a power of two of bytes, so that a longer file has few lengths to try."""
    return hashlib.sha256(lead[: 1 << (min(end, _LEAD_BYTES).bit_length() - 1)]).hexdigest()[:24]


def _tail_hash(window: Window, start: int, end: int) -> str:
    """A file has one first range, which is checked widely, and may have thousands of others."""
    length = _SEAM_BYTES if start else _LEAD_BYTES
    return hashlib.sha256(window(max(end - length, start), end)).hexdigest()[:24]


def _furthest(path: Path, records: list[FileRecord]) -> FileRecord | None:
    """The last of the ranges that join up from the file's start. One may have been taken back."""
    furthest, reached = None, 0
    spans = sorted(((r.span, r) for r in records if r.span), key=lambda pair: pair[0].end)
    with _window(path) as window:
        for span, record in spans:
            if (
                span.start <= reached
                and _tail_hash(window, span.start, span.end) == span.tail_sha256
            ):
                furthest, reached = record, span.next_start
    return furthest


def _ids_within(path: Path, end: int, records: list[FileRecord]) -> tuple[str, ...]:
    """Of the ranges that the file has before that offset. A bare header may be another file's."""
    own = ((r.span, r) for r in records if r.span and r.span.end <= end and not r.is_bare_header)
    with _window(path) as window:
        return tuple(
            record.file_id
            for span, record in sorted(own, key=lambda pair: pair[0].end)
            if _tail_hash(window, span.start, span.end) == span.tail_sha256
        )


@contextmanager
def _window(path: Path) -> Iterator[Window]:
    codec = compression_of(path)
    with path.open("rb") as file:
        stream = pa.CompressedInputStream(file, codec) if codec else None
        recent, position = b"", 0

        def window(start: int, end: int) -> bytes:
            nonlocal recent, position
            if stream is None:
                file.seek(start)
                return file.read(end - start)
            while position < end and (block := stream.read(min(end - position, _SKIP_BYTES))):
                recent, position = (recent + block)[-_LEAD_BYTES:], position + len(block)
            return recent[start - end :] if position == end else b""

        yield window


def _survey(path: Path, start: int, takes_last_line: bool) -> _Survey:
    # A writer that is faster than this must not keep it going for ever.
    size = None if compression_of(path) else path.stat().st_size
    digest, position = hashlib.sha256(), start
    of_lines, line_end = digest.copy(), start
    for block in Source(path, block_bytes=2**20, start=start, end=size).decompressed_blocks():
        if cut := block.rfind(b"\n") + 1:
            digest.update(memoryview(block)[:cut])
            of_lines, line_end = digest.copy(), position + cut
        digest.update(block[cut:])
        position += len(block)
    if takes_last_line:
        return _Survey(digest.hexdigest(), position, line_end, position)
    return _Survey(of_lines.hexdigest(), line_end, line_end, position)
