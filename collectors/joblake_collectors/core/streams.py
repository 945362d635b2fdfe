"""Bytes of a file as readers want them: decompressed, without a BOM, with Unix line ends."""

import codecs
import os
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from json import detect_encoding
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from joblake_collectors.core import limits
from joblake_collectors.core.errors import UnreadableFileError
from joblake_collectors.core.text import decode

UNENDED_LINE = "the last line has no line end; if the file was cut short, its last value is wrong"

CUT_LINE = (
    "the last line has no end, so its last value may be cut short. Ingest the whole file, or "
    "end the line if it is whole"
)

BLOCK_BYTES = 16 * 2**20
HEAD_BYTES = 2**19

_PAGE_BYTES = 4096
# A file that shrank more than this is measured at once, since to parse it up to the limit on its
# ratio would take minutes.
_USUAL_RATIO = 50
_COMPRESSIONS = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd"} | {
    b"BZh%d" % level: "bz2" for level in range(1, 10)
}


def decode_array(values: pa.Array) -> pa.Array:
    """`decode` for a binary array, in Python only for the values that are not ASCII."""
    try:
        return values.cast(pa.string())
    except pa.ArrowInvalid:
        suspect = pc.match_substring_regex(values, r"[\x80-\xff]")
        mended = [decode(value).encode() for value in values.filter(suspect).to_pylist()]
        return pc.replace_with_mask(values, suspect, pa.array(mended, values.type)).cast("string")


def compression_of(path: Path) -> str | None:
    with path.open("rb") as file:
        return _codec(file.read(4))


def _codec(magic: bytes) -> str | None:
    return next((codec for start, codec in _COMPRESSIONS.items() if magic.startswith(start)), None)


def _check_unpacked_size(path: Path, codec: str) -> None:
    with path.open("rb") as file:
        size, unpacked = os.fstat(file.fileno()).st_size, 0
        stream = pa.CompressedInputStream(file, codec)
        while block := stream.read(HEAD_BYTES):
            if (unpacked := unpacked + len(block)) > limits.most_unpacked(size):
                what = f"what its {size:,} bytes unpack to"
                raise UnreadableFileError(f"{limits.UNPACKING_RATIO.passed_by(what)}.")


def split_lines(data: bytes) -> pa.Array:
    """The whole lines of `data` as a binary array, each with its end."""
    starts = np.append(0, np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n")) + 1)
    buffers = [None, pa.py_buffer(starts.astype(np.int32)), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.binary(), len(starts) - 1, buffers)


def _after_hole(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """A file that was emptied under a writer that does not append has zeros for what it held."""
    first = next(blocks, b"")
    if first.startswith(bytes(8)):
        first = next(filter(None, (part.lstrip(b"\0") for part in chain([first], blocks))), b"")
    return chain([first] if first else [], blocks)


def _check_lines(data: bytes, first_line_number: int) -> None:
    """It leaps a whole limit at a time, so it costs nothing."""
    at, most = 0, limits.LINE.most
    while len(data) - at > most:
        if (line_end := data.rfind(b"\n", at, at + most + 1)) < 0:
            number = first_line_number + data.count(b"\n", 0, at)
            raise UnreadableFileError(f"{limits.LINE.passed_by(f'line {number}')}.")
        at = line_end + 1


def _ignore_progress(byte_count: int) -> None:
    """The default listener."""


@dataclass(frozen=True)
class Source:
    """A file on disk. `on_progress` hears how many of its stored bytes have been read.

    `start` and `end` limit it to a range of its decompressed bytes. In `bookmark` a reader finds
    what it knew at the end of the range before, and leaves what the next one needs, fit for JSON.
    """

    path: Path
    on_progress: Callable[[int], None] = _ignore_progress
    block_bytes: int = BLOCK_BYTES
    start: int = 0
    end: int | None = None
    bookmark: dict[str, Any] = field(default_factory=dict)
    # Hears that the last line has no end.
    on_open_end: Callable[[], None] | None = None

    def head(self) -> bytes:
        """The start of the content, for telling formats apart."""
        return next(Source(self.path, block_bytes=HEAD_BYTES).blocks(), b"")

    def text(self) -> str:
        """The whole content, for formats of lines whose files are small."""
        content = self._whole(limits.WHOLE_FILE)
        _check_lines(content, 1)
        return decode(content)

    def document(self, limit: limits.Limit) -> str:
        """The whole content, however long its lines."""
        return decode(self._whole(limit))

    def _whole(self, limit: limits.Limit) -> bytes:
        blocks, size = [], 0
        for block in self.blocks():
            if (size := size + len(block)) > limit.most:
                raise UnreadableFileError(f"{limit.passed_by('its size')}.")
            blocks.append(block)
        return b"".join(blocks)

    def blocks(self) -> Iterator[bytes]:
        """The content in order. A block may end anywhere, even inside a character."""
        line_end = None
        held_return = block = b""
        for block in self._utf8_blocks():
            if line_end is None:
                block = block.removeprefix(codecs.BOM_UTF8)
                is_classic_mac = b"\n" not in block and b"\r" in block[:-1]
                line_end = b"\r" if is_classic_mac else b"\r\n"
            block = held_return + block
            held_return = b"\r" if block.endswith(b"\r") else b""
            block = block.removesuffix(b"\r")
            yield block.replace(line_end, b"\n") if b"\r" in block else block
        if held_return:
            yield b"\n"
        elif self.on_open_end and block[block.rfind(b"\n") + 1 :].strip():
            self.on_open_end()

    def line_blocks(self, on_unfinished_line: Callable[[bytes], None]) -> Iterator[pa.Array]:
        """The content as binary arrays of whole lines."""
        unfinished, line_count = b"", 0
        for block in self.blocks():
            data = unfinished + block
            _check_lines(data, line_count + 1)
            unfinished = data[data.rfind(b"\n") + 1 :]
            if len(lines := split_lines(data)):
                yield pc.binary_replace_slice(lines, -1, len(data), "")
            line_count += len(lines)
        if unfinished:
            on_unfinished_line(unfinished)
            yield pa.array([unfinished], pa.binary())

    def passages(self) -> Iterator[tuple[int, bytes]]:
        """Runs of whole lines, each with its first line's number; then any line without an end."""
        unfinished, line_count = b"", self.bookmark.get("line_count", 0)
        for block in self.blocks():
            if not (cut := block.rfind(b"\n") + 1):
                unfinished += block
                _check_lines(unfinished, line_count + 1)
                continue
            data, unfinished = b"".join((unfinished, memoryview(block)[:cut])), block[cut:]
            _check_lines(data, line_count + 1)
            yield line_count + 1, data
            line_count += int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))
            self.bookmark["line_count"] = line_count
        if unfinished.strip():
            yield line_count + 1, unfinished

    def _utf8_blocks(self) -> Iterator[bytes]:
        """UTF-8 passes untouched, since some readers count its bytes or find blobs in it."""
        blocks = _after_hole(self.decompressed_blocks())
        for first in blocks:
            content = chain([first], blocks)
            if self.start or (encoding := detect_encoding(first)).startswith("utf-8"):
                yield from content
            else:
                yield from map(str.encode, codecs.iterdecode(content, encoding, "replace"))

    def decompressed_blocks(self) -> Iterator[bytes]:
        """The range's bytes, with their encoding and line ends as they are."""
        with self.path.open("rb") as file:
            codec = _codec(file.read(4))
            position = file.seek(0 if codec else self.start)
            stream = pa.CompressedInputStream(file, codec) if codec else file
            size = os.fstat(file.fileno()).st_size
            # A read allocates all that it asks for, which is most of the time for a small file.
            most = self.block_bytes if codec else size + _PAGE_BYTES
            end = sys.maxsize if self.end is None else self.end
            is_measured = False
            while block := stream.read(min(self.block_bytes, most, max(end - position, 0))):
                if codec and not is_measured and position + len(block) > _USUAL_RATIO * file.tell():
                    _check_unpacked_size(self.path, codec)
                    is_measured = True
                if position + len(block) > self.start:
                    yield block[max(self.start - position, 0) :]
                position += len(block)
                self.on_progress(file.tell())
