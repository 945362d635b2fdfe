"""Commit records. A batch exists once its record does; files that no record names do not.

Ingest writes a record for one batch. Upkeep writes packed records of many, numbered upwards, and of
the records that hold a batch only the last counts.
"""

import gc
import hashlib
import json
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Any

import orjson

from joblake.errors import JoblakeError
from joblake.lake import durable
from joblake.lake.erasures import Erasures
from joblake.lake.layout import Lake

# It sorts after every batch's id, which is hexadecimal.
PACKED_PREFIX = "packed-"

# The batches of the packed records that this process read last, so that a commit need not read
# years of them again while it holds the lock.
_packed_ids: dict[Path, list[str]] = {}


@dataclass(frozen=True)
class Pull:
    """What joblake asked a live source, if a file is its answer. Times are epoch seconds.

    These records are all that a source remembers, so it resumes rightly after a crash, a restore
    or the taking back of a batch.
    """

    source: str
    subject: str
    asked_at: int
    start: int | None = None
    end: int | None = None
    is_backfill: bool = False
    # Of the facts in a snapshot, to tell whether the next one differs.
    fingerprint: str | None = None


@dataclass(frozen=True)
class Span:
    """The range of a growing file's decompressed bytes that a batch holds.

    `next_start` is the end of its last whole line. The hashes are of the file's first bytes and
    the range's last. `bookmark` is what the reader needs to go on from there.
    """

    start: int
    end: int
    next_start: int
    lead_sha256: str
    tail_sha256: str
    bookmark: dict[str, Any]


@dataclass
class FileRecord:
    """One input file of a batch. `file_id` hashes its content and its reading options."""

    file_id: str
    name: str
    content_sha256: str
    format: str
    options: dict[str, str]
    record_count: int = 0
    quarantined_count: int = 0
    # Of a stored record, such as one GPU process of a job.
    quarantined_part_count: int = 0
    row_counts: dict[str, int] = field(default_factory=dict)
    # By raw table: how many rows had each problem that its suite looks for.
    findings: dict[str, dict[str, int]] = field(default_factory=dict)
    pull: Pull | None = None
    # If there is one, `content_sha256` and the counts are of that range alone.
    span: Span | None = None
    # Records of monitoring data without a catalogued metric. They are not in `record_count`.
    passed_over_count: int = 0
    # The id of the file that brought its quarantined records, once they were mended.
    mended_by: str | None = None
    # Absolute, whereas `name` is as it was given. Pipes, pulls and older records have none.
    path: str | None = None
    # The ids of the readings of its content under another time zone or cluster, which it replaces.
    supersedes: list[str] = field(default_factory=list)

    @property
    def waiting_count(self) -> int:
        """What is in quarantine and has not been made up for."""
        return 0 if self.mended_by else self.quarantined_count + self.quarantined_part_count

    @property
    def stored_count(self) -> int:
        return self.record_count - self.quarantined_count

    @property
    def is_bare_header(self) -> bool:
        """The beginning of a growing file that had no record yet. Other files begin alike."""
        has_records = self.record_count or self.passed_over_count or self.row_counts
        return self.span is not None and not (self.span.start or has_records)

    def without_names(self, erasures: Erasures) -> "FileRecord":
        path = self.path and erasures.text(self.path)
        return replace(self, name=erasures.text(self.name), path=path)


@dataclass(frozen=True)
class Retraction:
    """A file that was taken out of its batch, with the files that had held its samples.

    Unless it `is_withheld`, it went only because its samples could not be told from another's, or
    because a newer reading superseded it.
    """

    file: FileRecord
    retracted_at: str
    is_withheld: bool
    sample_paths: list[str]
    # If it was joined from small files, of those that still lay in a source's folder.
    member_sha256s: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Commit:
    """`parts` gives the path in the lake, size and checksum of each table's file.

    Samples have a part for each UTC day, named TABLE/YYYY-MM-DD, which also gives its `row_count`
    and, in epoch seconds, `first_at` and `last_at`. Its `file_rows`, which older records lack,
    count the rows of each input file, in their order.

    After compaction batches share a file, of which each has `row_count` rows from its `first_row`.
    Samples that have moved list their `former_paths`, and those that are gone have `expired_at`.
    A part that a replay has added rows to has `replayed_at`.
    """

    batch_id: str
    committed_at: str
    files: list[FileRecord]
    parts: dict[str, dict[str, Any]]
    retractions: list[Retraction] = field(default_factory=list)


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def absolute_path(path: Path) -> str:
    """The same from any folder. A link keeps its own name, since it may come to lead elsewhere."""
    return str(path.parent.resolve() / path.name)


def short_hash(texts: Iterable[str]) -> str:
    return hashlib.sha256(json.dumps(list(texts)).encode()).hexdigest()[:24]


def record_names(lake: Lake) -> list[str]:
    """They change whenever the batches do."""
    return sorted(path.name for path in lake.commits.glob("[!.]*.json"))


def read_records(
    lake: Lake, known: Mapping[str, list[Commit]] | None = None
) -> dict[str, list[Commit]]:
    """By their names, in order. Superseded ones are among them until they are swept away.

    A record never changes, so those that are `known` from an earlier call are not read again.
    """
    records, names, earlier = dict(known or {}), record_names(lake), None
    while names != earlier:
        for name in names:
            if name not in records and (commits := _read(lake.commits / name)) is not None:
                records[name] = commits
        # A listing made during a rewrite can lack both the old records and the new one.
        earlier, names = names, record_names(lake)
    records = {name: records[name] for name in names if name in records}
    _packed_ids.clear()
    for name in (name for name in records if name.startswith(PACKED_PREFIX)):
        _packed_ids[lake.commits / name] = [commit.batch_id for commit in records[name]]
    return records


def current_records(records: Mapping[str, Sequence[Commit]]) -> dict[str, list[Commit]]:
    """With only the batches of which each is the last record."""
    last = {commit.batch_id: name for name in sorted(records) for commit in records[name]}
    kept = {name: [c for c in own if last[c.batch_id] == name] for name, own in records.items()}
    return {name: commits for name, commits in kept.items() if commits}


def read_commits(lake: Lake) -> list[Commit]:
    commits = (commit for own in current_records(read_records(lake)).values() for commit in own)
    return sorted(commits, key=lambda commit: commit.batch_id)


def write_packed(lake: Lake, commits: Iterable[Commit]) -> str:
    """Gives the record's name. The caller holds the build lock."""
    packed = (name for name in record_names(lake) if name.startswith(PACKED_PREFIX))
    number = max((int(Path(name).stem.removeprefix(PACKED_PREFIX)) for name in packed), default=0)
    batches = list(map(asdict, sorted(commits, key=lambda commit: commit.committed_at)))
    text = json.dumps({"batches": batches}, separators=(",", ":"))
    name = f"{PACKED_PREFIX}{number + 1:010}.json"
    with lake.commit_lock.held():
        durable.write_text(lake.commits / name, text)
    return name


class AlreadyCommittedError(Exception):
    """Another writer committed some of the batch's files first."""

    def __init__(self, file_ids: set[str]) -> None:
        self.file_ids = file_ids


def commit_batch(
    lake: Lake,
    files: list[FileRecord],
    staged: Mapping[str, Path],
    earlier_ids: Collection[str],
    facts: Mapping[str, dict[str, Any]] | None = None,
) -> Commit:
    """Moves the staged Parquet files, and the one under "quarantine", into the lake.

    The caller has checked that the batches of `earlier_ids` hold none of these files. `facts` are
    recorded with the parts of the same names.
    """
    batch_id = short_hash(sorted(file.file_id for file in files))
    # The same files were ingested before, and retracted.
    while batch_id in earlier_ids:
        batch_id = short_hash([batch_id])
    while True:
        erasures = Erasures.read(lake.root)
        learnt = _scrub(files, staged, erasures)
        parts = _parts(lake, batch_id, staged, facts or {})
        with lake.commit_lock.held():
            # Else someone was erased just now, and that erasure has not seen this batch.
            if Erasures.read(lake.root).people == erasures.people:
                if taken := _files_since(lake, earlier_ids) & {file.file_id for file in files}:
                    raise AlreadyCommittedError(taken)
                if learnt.people != erasures.people:
                    learnt.write(lake.root)
                named = [file.without_names(learnt) for file in files]
                # Not before the wait: retention tells by this time which builds lack the batch.
                commit = Commit(batch_id, datetime.now(UTC).isoformat(), named, parts)
                _put_in_place(lake, commit, staged)
                return commit


def _scrub(files: list[FileRecord], staged: Mapping[str, Path], erasures: Erasures) -> Erasures:
    if not erasures.people:
        return erasures
    from joblake.lake.scrubbing import scrub_staged  # Most importers of this module need no Arrow.

    return scrub_staged(staged, erasures, observed_times(files))


def observed_times(files: Iterable[FileRecord]) -> dict[str, str | None]:
    return {file.file_id: file.options.get("observed_at") for file in files}


def _parts(
    lake: Lake, batch_id: str, staged: Mapping[str, Path], facts: Mapping[str, dict[str, Any]]
) -> dict[str, dict[str, Any]]:
    parts = {}
    for table, path in staged.items():
        folder = lake.quarantine if table == "quarantine" else lake.raw / table
        parts[table] = {
            "path": str((folder / f"{batch_id}{path.suffix}").relative_to(lake.root)),
            "bytes": path.stat().st_size,
            "sha256": sha256_of(path),
            **facts.get(table, {}),
        }
        durable.sync(path)  # Here, so that the slow part is not done under the lock.
    return parts


def _put_in_place(lake: Lake, commit: Commit, staged: Mapping[str, Path]) -> None:
    for table, path in staged.items():
        target = lake.root / str(commit.parts[table]["path"])
        target.parent.mkdir(parents=True, exist_ok=True)
        durable.move_into_place(path, target)
    for table in {name.partition("/")[0] for name in staged if "/" in name}:
        durable.sync(lake.raw / table)
    durable.sync(lake.raw)
    text = json.dumps(asdict(commit), indent=1)
    durable.write_text(lake.commits / f"{commit.batch_id}.json", text)


def _files_since(lake: Lake, earlier_ids: Collection[str]) -> set[str]:
    """The caller holds the commit lock, so no record comes or goes."""
    paths = (lake.commits / name for name in record_names(lake))
    new = (p for p in paths if not all(b in earlier_ids for b in _packed_ids.get(p, [p.stem])))
    held = (_files_in(path, path.stat().st_mtime_ns) for path in new)
    return {f for own in held for b, files in own.items() if b not in earlier_ids for f in files}


@lru_cache(maxsize=1024)
def _files_in(path: Path, modified_at: int) -> dict[str, list[str]]:
    """By batch. A long ingest would otherwise read every packed record for each of its own."""
    return {
        c.batch_id: [f.file_id for f in (*c.files, *(gone.file for gone in c.retractions))]
        for c in _read(path) or ()
    }


def _read(path: Path) -> list[Commit] | None:
    """None if a rewrite has just removed it."""
    try:
        with _without_collection():
            record = _parsed(path.read_bytes())
            is_packed = path.name.startswith(PACKED_PREFIX)
            return list(map(_commit, record["batches"] if is_packed else [record]))
    except FileNotFoundError:
        return None
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise JoblakeError(
            f"{path} is damaged ({error}). Restore it from a backup, or delete it and ingest "
            "its files again."
        ) from None


@contextmanager
def _without_collection() -> Iterator[None]:
    """Records hold no cycles, and the search for some would take longer than the parsing."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _parsed(content: bytes) -> Any:
    try:
        return orjson.loads(content)
    except orjson.JSONDecodeError:
        return json.loads(content)  # It also takes a file's name that is not UTF-8.


def _commit(record: dict[str, Any]) -> Commit:
    gone = [Retraction(**r | {"file": _file(r["file"])}) for r in record.get("retractions", ())]
    return Commit(**record | {"files": list(map(_file, record["files"])), "retractions": gone})


def _file(file: dict[str, Any]) -> FileRecord:
    pull, span = file.get("pull"), file.get("span")
    return FileRecord(**file | {"pull": pull and Pull(**pull), "span": span and Span(**span)})
