"""Finds the rest of a record that a rotation, or the last ingest of a growing file, cut in two.

The pieces are looked up in the files, not kept in the lake, because any of them may hold secrets.
Either file can so complete the record, and if both do, the two sightings merge like any others.
"""

import contextlib
import re
from collections import deque
from collections.abc import Iterator
from pathlib import Path

from joblake_collectors.core.errors import UnreadableFileError
from joblake_collectors.core.streams import Source, compression_of
from joblake_collectors.xalt.pieces import TAG, Pieces, parse

_EDGE_BYTES = 16 * 2**20
_NEAREST_FILES = 4


def complete(cut: list[Pieces], source: Source) -> None:
    """Adds to each record what the edges of the files beside this one have of it."""
    lacking = {pieces.identity: pieces for pieces in cut}
    edges = _edges(source, lacks_start=any(0 not in pieces.values for pieces in cut))
    while lacking and (edge := next(edges, None)) is not None:
        keys = {identity.key for identity in lacking}
        # An edge's last line is empty, or cut.
        for line in edge.split(b"\n")[:-1]:
            key = line.partition(b" key:")[2].partition(b" ")[0]
            with contextlib.suppress(ValueError):
                if key in keys and (piece := parse(line)) and piece[0] in lacking:
                    lacking[piece[0]].fill(*piece[1:])
        lacking = {i: p for i, p in lacking.items() if not (p.is_whole or p.is_ambiguous)}


def _edges(source: Source, lacks_start: bool) -> Iterator[bytes]:
    if source.start:
        yield _range(source.path, max(source.start - _EDGE_BYTES, 0), source.start)
    for path in _neighbours(source.path):
        with contextlib.suppress(OSError, UnreadableFileError):
            if TAG in Source(path).head():
                yield _range(path, 0, _EDGE_BYTES)
                if lacks_start:
                    yield _end(path)


def _range(path: Path, start: int, end: int | None) -> bytes:
    return b"".join(Source(path, start=start, end=end).blocks())


def _end(path: Path) -> bytes:
    if compression_of(path):
        return b"".join(deque(Source(path, block_bytes=_EDGE_BYTES).blocks(), maxlen=2))
    return _range(path, max(path.stat().st_size - _EDGE_BYTES, 0), None)


def _neighbours(own: Path) -> list[Path]:
    """The nearest by name and by time, since rotators go by either and copying loses times."""
    times = {}
    with contextlib.suppress(OSError):
        for path in own.parent.iterdir():
            with contextlib.suppress(OSError):
                if path.is_file():
                    times[path] = path.stat().st_mtime
    if own not in times:
        return []
    by_name = sorted(times, key=lambda p: re.sub(r"\d+", lambda n: n[0].zfill(20), p.name))
    by_time = sorted(by_name, key=times.__getitem__)
    # Around the ends too: the live file sorts first, and the last one dated comes before it.
    nearest = (
        order[(order.index(own) + way * distance) % len(order)]
        for distance in range(1, _NEAREST_FILES + 1)
        for order in (by_time, by_name)
        for way in (-1, 1)
    )
    return [path for path in dict.fromkeys(nearest) if path != own]
