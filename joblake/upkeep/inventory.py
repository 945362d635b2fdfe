"""The files that the lake has taken in, and which of them a user means."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from joblake.errors import JoblakeError
from joblake.lake.commits import PACKED_PREFIX, Commit, FileRecord

SHOWN_ID_LENGTH = 10

_SHORTEST_ID = 6
_SHOWN_CHOICES = 8


@dataclass(frozen=True)
class Entry:
    commit: Commit
    file: FileRecord
    is_retracted: bool = False

    @property
    def short_id(self) -> str:
        return self.file.file_id[:SHOWN_ID_LENGTH]

    def describe(self) -> str:
        span = self.file.span
        place = f" from byte {span.start:,}" if span and span.start else ""
        return f"{self.short_id}  {self.file.name}{place} ({options_text(self.file)})"


def options_text(file: FileRecord) -> str:
    return ", ".join([file.format, *(f"{k} {v}" for k, v in sorted(file.options.items()))])


def entries(commits: Iterable[Commit], with_retracted: bool = False) -> list[Entry]:
    """Oldest first."""
    found = []
    for commit in sorted(commits, key=lambda commit: commit.committed_at):
        found += [Entry(commit, file) for file in commit.files]
        found += [Entry(commit, gone.file, True) for gone in commit.retractions if with_retracted]
    return found


def chosen(listed: Sequence[Entry], wanted: str) -> list[Entry]:
    """By the id of a file or a batch, or by a name. A growing file's name gives all its ranges.

    The name of a merged file under raw/ gives all the batches that are in it.
    """
    if wanted.startswith(PACKED_PREFIX) and (held := _held_in(listed, wanted)):
        return held
    if len(wanted) >= _SHORTEST_ID:
        by_file = [one for one in listed if one.file.file_id.startswith(wanted)]
        by_batch = [one for one in listed if one.commit.batch_id.startswith(wanted)]
        ids = {one.file.file_id for one in by_file} | {one.commit.batch_id for one in by_batch}
        if ids:
            return _unless_several(by_file + by_batch, len(ids), wanted)
    names = (wanted, str(Path(wanted)), str(Path(wanted).absolute()))
    named = [one for one in listed if one.file.name in names]
    named = named or [one for one in listed if Path(one.file.name).name == Path(wanted).name]
    if not named:
        raise JoblakeError(
            f'the lake has no file or batch "{wanted}". `joblake upkeep files` lists them.'
        )
    beginnings = sum(not (one.file.span and one.file.span.start) for one in named)
    readings = {(one.file.name, options_text(one.file)) for one in named}
    return _unless_several(named, max(beginnings, len(readings)), wanted)


def _held_in(listed: Sequence[Entry], file_name: str) -> list[Entry]:
    return [
        one
        for one in listed
        if any(part["path"].endswith(f"/{file_name}") for part in one.commit.parts.values())
    ]


def _unless_several(found: list[Entry], count: int, wanted: str) -> list[Entry]:
    if count > 1:
        listed = "\n".join(f"  {one.describe()}" for one in found[-_SHOWN_CHOICES:])
        raise JoblakeError(
            f'"{wanted}" fits {count:,} files. Give the ids of those meant:\n{listed}'
        )
    return found
