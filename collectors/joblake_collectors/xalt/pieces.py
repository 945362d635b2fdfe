"""The lines into which XALT cuts a record for syslog, and how they are put together again."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from joblake_collectors.core import limits

TAG = b"XALT_LOGGING"

# Between two pieces of a record come other nodes' lines, but not this many.
_PATIENCE_LINES = 100_000
_LISTED_LINES = 1000
_INDEX = re.compile(rb" idx:(\d{1,9})\b")
_FIELD = re.compile(rb" (V|nb|key|syshost|crc|crcStr):(\S+)")
_HOST = re.compile(rb"(?:^|\s)([A-Za-z][\w.-]*|\d+(?:\.\d+){3})\s+$")


class Identity(NamedTuple):
    """What the pieces of one record share. UUIDs collide, so the key alone would not do."""

    host: bytes
    syshost: bytes
    key: bytes
    checksum: bytes
    version: int
    piece_count: int


def parse(line: bytes) -> tuple[Identity, int, bytes] | None:
    """A line's record, index and value; None for another program's line."""
    before, tag, message = line.partition(TAG)
    if not tag or message.startswith(b"_ERROR"):
        return None
    heading, found, value = message.partition(b" value:")
    if not found or not (index := _INDEX.search(heading)):
        raise ValueError("the line has no idx: or no value:, as those of V:2 to V:4 have")
    host = before.rstrip().rpartition(b" ")[2]
    identity = _identity(host, heading[: index.start()] + heading[index.end() :])
    if int(index[1]) >= identity.piece_count:
        raise ValueError(f"idx is {int(index[1])}, but nb is {identity.piece_count}")
    return identity, int(index[1]), value


@lru_cache(maxsize=4096)
def _identity(last_word: bytes, heading: bytes) -> Identity:
    fields = dict(_FIELD.findall(heading))
    version, count = fields.get(b"V", b"none"), fields.get(b"nb", b"")
    if version not in (b"2", b"3", b"4"):
        raise ValueError(f"its version is {version[:8].decode('latin-1')}, expected V:2, 3 or 4")
    if b"key" not in fields or not count.isdigit() or not float(count):
        raise ValueError("the line has no key:, or no count of chunks in nb:")
    if float(count) > limits.SYSLOG_PIECES.most:
        raise ValueError(limits.SYSLOG_PIECES.passed_by(f"nb:{count[:20].decode()}"))
    host = _HOST.search(last_word + b" ")
    checksum = fields.get(b"crc") or fields.get(b"crcStr", b"")
    syshost = fields.get(b"syshost", b"")
    return Identity(
        host[1] if host else b"", syshost, fields[b"key"], checksum, int(version), int(count)
    )


class Pieces:
    """Those seen of one record."""

    def __init__(self, identity: Identity, line_number: int) -> None:
        self.identity = identity
        self.values: dict[int, bytes] = {}
        self.line_numbers: list[int] = []
        self.first_line = self.last_line = line_number
        self.line_count = 0
        self.is_in_order = True
        self.is_ambiguous = False

    def add(self, index: int, value: bytes, line_number: int) -> None:
        self.fill(index, value)
        self.is_in_order &= index == self.line_count
        self.last_line = line_number
        self.line_count += 1
        if self.line_count <= _LISTED_LINES:
            self.line_numbers.append(line_number)

    def fill(self, index: int, value: bytes) -> None:
        if self.values.setdefault(index, value) != value:
            self.is_ambiguous = True

    @property
    def is_whole(self) -> bool:
        return len(self.values) == self.identity.piece_count and not self.is_ambiguous

    def payload(self) -> bytes:
        """Joined as bytes, since a cut can fall inside a character."""
        values = [self.values[index] for index in range(self.identity.piece_count)]
        # No record ends in a space, so those after the last piece were put after every line.
        if padding := values[-1][len(values[-1].rstrip(b" ")) :]:
            values = [value.removesuffix(padding) for value in values]
        return b"".join(values)


class Assembly:
    """Holds the records that are under way, and no more than a window of lines."""

    def __init__(self) -> None:
        self._open: dict[Identity, Pieces] = {}

    def add(self, identity: Identity, index: int, value: bytes, line_number: int) -> Pieces | None:
        """The record that this piece completes."""
        if (pieces := self._open.get(identity)) is None:
            pieces = self._open[identity] = Pieces(identity, line_number)
        pieces.add(index, value, line_number)
        # A piece out of turn may be a relay's doing, or part of a twin that differs later on.
        # Such a record waits until no more of its pieces come.
        if pieces.is_in_order and pieces.line_count == identity.piece_count:
            return self._open.pop(identity)
        return None

    def given_up(self, line_number: int | None = None) -> Iterator[Pieces]:
        """The records that got no piece for long before this line; without one, all."""
        for identity, pieces in list(self._open.items()):
            if line_number is None or pieces.last_line < line_number - _PATIENCE_LINES:
                yield self._open.pop(identity)
