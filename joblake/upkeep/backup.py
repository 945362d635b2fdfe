"""Copies what a lake cannot make again. The copy is a lake itself, at every moment.

Files go first, then the records that name them, and what is no longer named goes last.
"""

import json
import logging
import os
import shutil
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from joblake.errors import JoblakeError
from joblake.ingest.folders import folder_sources
from joblake.lake import durable
from joblake.lake.commits import current_records, read_commits, read_records, sha256_of
from joblake.lake.erasures import erasures_path
from joblake.lake.layout import FORMAT_NAME, Lake, is_lake
from joblake.lake.rejections import folder as rejected_folder
from joblake.lake.rewrite import QUARANTINE, stored_parts
from joblake.rollups.store import Store
from joblake.warehouse.sample_days import part_name, sample_days

BACKUP_MARK = "backup.json"

_RESTORE_MARK = "restoring.mark"
_INCOMING = ".incoming"
# These belong to the file system, where the folder is a volume or a fileset.
_SYSTEM_FOLDERS = ("lost+found", ".snapshot", ".snapshots", ".snap", ".zfs")
_NOT_COPIED = ("work", "dagster", "inbox", "exports", *_SYSTEM_FOLDERS, BACKUP_MARK, _RESTORE_MARK)
# Without it a spool's small files would be joined anew, and stored again even if retracted.
_SEEN_FILES = "work/seen-files.json"
_NAMED_BY_RECORDS = ("raw", "rollups", "quarantine")

log = logging.getLogger(__name__)


@dataclass
class Copied:
    """`unreadable` are folders and files that were left out for lack of permission."""

    file_count: int = 0
    copied_count: int = 0
    copied_bytes: int = 0
    unreadable: list[Path] = field(default_factory=list)


def back_up(lake: Lake, target: Path, now: datetime) -> Copied:
    """Brings an earlier backup up to date. Ingest goes on meanwhile, and builds wait."""
    with lake.build_lock.held():
        _claim(lake, target, BACKUP_MARK, "a backup")
        _check_is_of(lake, target)
        copied = _Mirror(lake, target).run()
        record = {"lake": str(lake.root), "finished_at": now.isoformat()}
        durable.write_text(target / BACKUP_MARK, json.dumps(record) + "\n")
    return copied


def restore(source: Path, root: Path) -> Copied:
    """Into a new or empty folder. The backup is only read, so it may be on a read-only disk."""
    if not is_lake(source):
        raise JoblakeError(f"{source} is not a whole backup. Name one that `backup` has made.")
    backup = Lake.open(source)
    _claim(backup, root, _RESTORE_MARK, "an interrupted restore")
    copied = _Mirror(backup, root).run()
    (root / _RESTORE_MARK).unlink()
    Lake.open(root).make_folders()
    return copied


def _claim(source: Lake, target: Path, mark: str, meaning: str) -> None:
    """Whatever else is in the target gets deleted, so it must be known to be ours."""
    if target.is_relative_to(source.root) or source.root.is_relative_to(target):
        raise JoblakeError(f"{target} and {source.root} lie in one another. Name another folder.")
    target.mkdir(parents=True, exist_ok=True)
    if not (target / mark).exists():
        if others := [p.name for p in target.iterdir() if p.name not in _SYSTEM_FOLDERS]:
            raise JoblakeError(
                f"{target} has files, such as {min(others)}, and is not {meaning}. Name a new or "
                "empty folder."
            )
        target.chmod(0o700)
        (target / mark).touch()


def _check_is_of(lake: Lake, target: Path) -> None:
    """A loss must not be copied over its remedy. A lake forgets no batch, even if retracted."""
    theirs = {commit.batch_id for commit in read_commits(Lake(target, lake.config))}
    commits = read_commits(lake)
    if lacking := theirs - {commit.batch_id for commit in commits}:
        raise JoblakeError(
            f"{target} has batches that {lake.root} lacks, such as {min(lacking)}. It is another "
            "lake's backup, or this one has lost them. Restore it, or name a new folder."
        )
    for day in (day for day in sample_days(lake, commits) if day.lost_parts):
        name = part_name(day.sample_table, day.day_start)
        if name.partition("/")[2] in Store(target).read(day.sample_table):
            raise JoblakeError(
                f"{lake.root} has lost the rollup of {name}, of which {target} has the only copy. "
                "Restore it, or name a new folder."
            )


class _Mirror:
    def __init__(self, source: Lake, target: Path) -> None:
        self._source, self._target = source, target
        self._done, self._kept = Copied(), set[Path]()

    def run(self) -> Copied:
        lake = self._source
        records, rollups = current_records(read_records(lake)), Store(lake.root).everything()
        for _, name, part in stored_parts(commit for own in records.values() for commit in own):
            if (lake.root / part["path"]).exists() or not (name == QUARANTINE or "/" in name):
                self._copy_checked(lake.root / part["path"], part["sha256"])
            elif self._place_of(lake.root / part["path"]).exists():
                # Upkeep did not delete it, so it may be missed yet.
                self._kept.add(self._place_of(lake.root / part["path"]))
        for rollup in rollups.values():
            for name in rollup.files:
                self._copy_checked(rollup.folder / name, rollup.sha256.get(name))
        self._copy_all([*self._site_files(), *rejected_folder(lake).glob("[!.]*")])
        self._copy_all([erasures_path(lake.root), lake.root / _SEEN_FILES, *rollups])
        self._copy_all([*(lake.commits / name for name in records), lake.root / FORMAT_NAME])
        self._remove_the_rest()
        self._done.file_count = len(self._kept)
        return self._done

    def _site_files(self) -> Iterator[Path]:
        """Its settings, its logs and whatever else the site keeps in the lake."""
        lake = self._source
        left_out = {lake.root / name for name in (*_NOT_COPIED, *_NAMED_BY_RECORDS, FORMAT_NAME)}
        left_out |= {source.path for source in folder_sources(lake)}
        left_out |= {lake.published, Path(f"{lake.published}.wal")}
        walk = os.walk(lake.root, onerror=lambda e: self._done.unreadable.append(Path(e.filename)))
        for parent, folders, names in walk:
            folders[:] = [name for name in folders if Path(parent, name) not in left_out]
            paths = (Path(parent, name) for name in names if not name.startswith("."))
            yield from (p for p in paths if p not in left_out and p.suffix != ".lock")

    def _copy_checked(self, path: Path, sha256: str | None) -> None:
        """Such a file never changes, so one that the target has is not read again."""
        place = self._place_of(path)
        if place in self._kept:
            return
        if not path.exists():
            raise _damaged(path)
        if not (place.exists() and place.stat().st_size == path.stat().st_size):
            self._copy(path, place, sha256 or "")
        self._kept.add(place)

    def _copy_all(self, paths: Iterable[Path]) -> None:
        for path in filter(Path.is_file, paths):
            place = self._place_of(path)
            try:
                if not (place.exists() and sha256_of(place) == sha256_of(path)):
                    self._copy(path, place)
                elif place.stat().st_mode & 0o777 != _mode_of(path):
                    _set_mode(place, path)
            except FileNotFoundError:
                continue  # A rejection has just been cleared.
            except PermissionError as error:
                if error.filename != str(path):
                    raise
                self._done.unreadable.append(path)
            self._kept.add(place)

    def _copy(self, path: Path, place: Path, sha256: str | None = None) -> None:
        log.info("Copying %s", path)
        new_folders = [folder for folder in place.parents if not folder.exists()]
        for folder in reversed(new_folders):
            folder.mkdir(mode=0o700)
            durable.sync(folder.parent)
        incoming = shutil.copyfile(path, self._target / _INCOMING)
        if sha256 is not None and sha256_of(incoming) != sha256:
            raise _damaged(path)
        _set_mode(incoming, path)
        durable.move_into_place(incoming, place)
        self._done.copied_count += 1
        self._done.copied_bytes += place.stat().st_size

    def _place_of(self, path: Path) -> Path:
        return self._target / path.relative_to(self._source.root)

    def _remove_the_rest(self) -> None:
        spared = {*map(self._place_of, self._done.unreadable)}
        spared |= {self._target / name for name in _NOT_COPIED}
        extra: list[Path] = []
        for parent, folders, names in os.walk(self._target):
            folders[:] = [name for name in folders if Path(parent, name) not in spared]
            paths = (Path(parent, name) for name in (*folders, *names))
            extra += (path for path in paths if path not in spared and path not in self._kept)
        # Records before the files that they name, and files before their folders.
        for path in sorted(extra, key=lambda p: (p.suffix != ".json", -len(p.parts))):
            if path.is_symlink() or not path.is_dir():
                path.unlink()
            elif not any(path.iterdir()):
                path.rmdir()


def _set_mode(copy: Path, original: Path) -> None:
    """A group may enter a restored lake, and must find a key in there as private as it was."""
    # Some file systems that hold backups have no modes, and refuse this.
    with suppress(OSError):
        copy.chmod(_mode_of(original))


def _mode_of(original: Path) -> int:
    return original.stat().st_mode & 0o666 | stat.S_IRUSR | stat.S_IWUSR


def _damaged(path: Path) -> JoblakeError:
    return JoblakeError(
        f"{path} is missing or does not match its checksum, so the copy was stopped. "
        "`joblake doctor --verify` says how to mend it."
    )
