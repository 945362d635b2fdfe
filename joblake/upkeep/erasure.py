"""Replaces one person's names by an alias, wherever the lake can reach them."""

import logging
import os
import shutil
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import duckdb

from joblake.errors import JoblakeError
from joblake.exports.files import is_export_folder
from joblake.lake import durable, rejections
from joblake.lake.action_log import ActionLog
from joblake.lake.commits import Commit, read_commits
from joblake.lake.erasures import Erasure, Erasures, words_of
from joblake.lake.layout import Lake
from joblake.lake.locks import Lock
from joblake.lake.parquet import tables_in
from joblake.lake.rewrite import (
    QUARANTINE,
    DamagedFileError,
    Rewrite,
    is_sound,
    quarantine_entries,
    rewriting,
    stored_parts,
    sweep,
)
from joblake.lake.scrubbing import changed_counts, may_name_people, scrubbed, scrubbed_quarantine
from joblake.warehouse import publication
from joblake.warehouse.sources import part_literal

# What builds keep of the marts and the settings.
_DERIVED = ("scenarios", "dbt/last-run")
_LARGEST_SITE_FILE_BYTES = 2**24

log = logging.getLogger(__name__)


@dataclass
class Mentions:
    """`values` counts by TABLE.COLUMN, and `paths` are the Parquet files that have them."""

    values: Counter[str] = field(default_factory=Counter)
    paths: set[str] = field(default_factory=set)
    quarantined_count: int = 0


@dataclass(frozen=True)
class Erased:
    """`site_files` are the site's own, and have a name. `foreign_logs` are another account's."""

    alias: str
    site_files: list[Path]
    foreign_logs: list[Path]


def find_mentions(lake: Lake, names: Sequence[str]) -> Mentions:
    """It changes nothing. The first name is the login."""
    with lake.readers.joined():
        commits = read_commits(lake)
        known = Erasures.read(lake.root)
        return _mentions(lake, commits, known.including(_person(lake, commits, known, names)))


def erase(lake: Lake, names: Sequence[str]) -> Erased:
    """If it is interrupted, builds are refused until it has been run again."""
    with lake.build_lock.held():
        known = Erasures.read(lake.root)
        person = _person(lake, read_commits(lake), known, names)
        erasures = known.including(person)
        # From here on, every batch is scrubbed as it is committed.
        with lake.commit_lock.held():
            erasures.write(lake.root)
        with rewriting(lake) as rewrite:
            _scrub_batches(rewrite, erasures)
        rejections.scrub_rejections(lake, erasures)
        foreign_logs = _scrub_logs(lake)
        publication.withdraw(lake)
        # This waits for any export that still reads the marts.
        sweep(lake, is_thorough=True)
        _remove_copies(lake)
        # One deletion that a power cut undid would be one too many.
        for folder in {lake.root, lake.work, lake.root / "exports", *_data_folders(lake)}:
            durable.sync(folder)
        with lake.commit_lock.held():
            erasures.including(replace(person, is_finished=True)).write(lake.root)
    return Erased(person.alias, list(_site_files_naming(lake, person, known.salt)), foreign_logs)


def left_to_do(lake: Lake, done: Erased) -> Iterator[str]:
    """What an erasure cannot reach."""
    yield from (f"{path} has one of the names. Edit it." for path in done.site_files)
    for folder in done.foreign_logs:
        yield f"{folder} belongs to another account, which rewrites it at its next pass."
    yield "The original files, in inbox/, in sources' folders and elsewhere, and the live sources."
    yield "Backups, until they are brought up to date, and copies of the marts outside the lake."
    if lake.config.export.postgres_env:
        yield "PostgreSQL, until the next export."
    yield f"Runs' logs may quote a bad line. Stop the UI and delete {lake.dagster_home}/history."


def _person(lake: Lake, commits: list[Commit], known: Erasures, names: Sequence[str]) -> Erasure:
    for name in names:
        if words_of(name)[:1] in ([], ["erased"]):
            raise JoblakeError(f'"{name}" is not a name that can be erased. Give a login.')
    holding = {c.parts["slurm_jobs"]["path"]: c for c in commits if "slurm_jobs" in c.parts}
    for path, commit in holding.items():
        if not is_sound(lake, commit.parts["slurm_jobs"]):
            raise DamagedFileError(lake.root / path)
    paths = [part_literal(lake, commit, "slurm_jobs") for commit in holding.values()]
    query = f"""
        select distinct cluster, user_id
        from read_parquet([{", ".join(paths)}], union_by_name = true, hive_partitioning = false)
        where lower(user_name) in ? and user_id is not null
    """
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
        logins = [name.strip().lower() for name in names]
        return known.person(names, connection.execute(query, [logins]).fetchall() if paths else [])


def _mentions(lake: Lake, commits: Sequence[Commit], erasures: Erasures) -> Mentions:
    found = Mentions()
    files = {part["path"]: (name, part) for _, name, part in stored_parts(commits)}
    for number, (path, (name, part)) in enumerate(files.items()):
        log.info("Searching file %d of %d", number + 1, len(files))
        if name == QUARANTINE:
            lines = quarantine_entries(lake, part)
            found.quarantined_count += sum(scrubbed_quarantine(e, erasures) != e for e in lines)
        if not may_name_people(name):
            continue
        if not is_sound(lake, part):
            raise DamagedFileError(lake.root / path)
        for table in tables_in(lake.root / path):
            for column, count in changed_counts(table, scrubbed(table, erasures)).items():
                found.values[f"{name}.{column}"] += count
                found.paths.add(path)
    return found


def _scrub_batches(rewrite: Rewrite, erasures: Erasures) -> None:
    commits, users = list(rewrite.commits.values()), defaultdict(list)
    paths = _mentions(rewrite.lake, commits, erasures).paths
    for commit, name, part in stored_parts(commits):
        if part["path"] in paths:
            users[name, part["path"]].append(commit.batch_id)
    for number, ((name, _), batch_ids) in enumerate(users.items()):
        log.info("Rewriting file %d of %d", number + 1, len(users))
        rewrite.merge(name, batch_ids, partial(scrubbed, erasures=erasures))
    for batch_id in list(rewrite.commits):
        lines = rewrite.quarantined(batch_id)
        if (clean := [scrubbed_quarantine(line, erasures) for line in lines]) != lines:
            rewrite.set_quarantined(batch_id, clean)
        if (renamed := _renamed(rewrite.commits[batch_id], erasures)) != rewrite.commits[batch_id]:
            rewrite.commits[batch_id] = renamed
    rewrite.commit()


def _renamed(commit: Commit, erasures: Erasures) -> Commit:
    gone = [replace(one, file=one.file.without_names(erasures)) for one in commit.retractions]
    files = [file.without_names(erasures) for file in commit.files]
    return replace(commit, files=files, retractions=gone)


def _scrub_logs(lake: Lake) -> list[Path]:
    """Gives those of another account, which scrubs each when it next holds it."""
    foreign = []
    for folder in sorted((lake.root / "actions").glob("*/")):
        if folder.stat().st_uid != os.geteuid():
            foreign.append(folder)
            continue
        with ActionLog(lake.root, folder.name).held():
            pass
    return foreign


def _remove_copies(lake: Lake) -> None:
    for name in _DERIVED:
        with suppress(FileNotFoundError):
            shutil.rmtree(lake.work / name)
    exports = lake.root / "exports"
    with Lock(exports / ".export.lock", patience_seconds=3600).held():
        for path in sorted(exports.iterdir()):
            if path.is_symlink():
                if is_export_folder(str(path.readlink())):
                    path.unlink()
            elif is_export_folder(path.name):
                shutil.rmtree(path)


def _data_folders(lake: Lake) -> Iterator[Path]:
    for top in (lake.raw, lake.quarantine):
        yield from (top, *top.glob("*/"))


def _site_files_naming(lake: Lake, person: Erasure, salt: str) -> Iterator[Path]:
    erasures = Erasures(salt, [person])
    for path in sorted([*lake.root.iterdir(), *(lake.root / "templates").glob("*")]):
        if path.is_file() and path.stat().st_size < _LARGEST_SITE_FILE_BYTES:
            text = path.read_bytes().replace(b"\0", b"").decode(errors="replace")
            if erasures.text(text) != text:
                yield path
