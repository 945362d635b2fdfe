"""Gives quarantined lines another chance, by reading their file again as it was read before."""

import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from joblake.errors import JoblakeError
from joblake.ingest.inputs import Input, Outcome
from joblake.ingest.pipeline import ingest
from joblake.lake.commits import Commit, FileRecord, read_commits, write_packed
from joblake.lake.erasures import Erasures
from joblake.lake.layout import Lake
from joblake.lake.parquet import tables_in
from joblake.lake.rewrite import QUARANTINE, Rewrite, quarantine_entries, rewriting
from joblake.lake.scrubbing import scrub_staged
from joblake.upkeep.inventory import Entry
from joblake.upkeep.retraction import without_files
from joblake.warehouse.sample_days import part_name, sample_days
from joblake_collectors.reading import ReadOptions, UnreadableFileError
from joblake_collectors.streams import Source
from joblake_collectors.telemetry.mapping import ColumnMapping, MappingError, load_mapping
from joblake_collectors.telemetry.tables import SAMPLE_TABLES

_PARSERS = {
    "observed_at": datetime.fromisoformat,
    "start": datetime.fromisoformat,
    "interval_seconds": float,
}


@dataclass(frozen=True)
class Replayed:
    """With a `problem`, nothing has changed."""

    entry: Entry
    recovered_count: int = 0
    problem: str | None = None


def quarantined_lines(lake: Lake, entry: Entry) -> list[dict[str, Any]]:
    lines = quarantine_entries(lake, entry.commit.parts.get(QUARANTINE))
    return [line for line in lines if line["file"] == entry.file.name]


def replay(lake: Lake, entry: Entry, mapping: Path | None = None) -> Replayed:
    """If the file is unchanged and fewer of its lines fail now, this reading replaces the last."""
    try:
        with lake.scratch() as folder:
            trial, commit = _read_apart(lake, entry, _options(lake, entry.file, mapping), folder)
            recovered_count = entry.file.waiting_count - commit.files[0].waiting_count
            if recovered_count <= 0 or commit.files[0].stored_count < entry.file.stored_count:
                return Replayed(entry)
            with lake.build_lock.held(), rewriting(lake) as rewrite:
                _adopt(rewrite, entry, trial, commit)
            return Replayed(entry, recovered_count)
    except _NotReplayableError as error:
        return Replayed(entry, problem=str(error))


def replay_mended(
    lake: Lake, entry: Entry, path: Path, mapping: Path | None = None
) -> tuple[Outcome, bool]:
    """Ingests a mended copy, or only the mended lines, with the options of the original.

    It also tells whether that makes up for the quarantined lines.
    """
    try:
        options = _options(lake, entry.file, mapping)
    except _NotReplayableError as error:
        raise JoblakeError(f"{entry.file.name}: {error}") from None
    [outcome] = ingest(lake, [Input(path, str(path), options, entry.file.format)])
    with lake.build_lock.held(), rewriting(lake) as rewrite:
        files = (file for commit in rewrite.commits.values() for file in commit.files)
        copy = next((f for f in files if f.content_sha256 == outcome.content_sha256), None)
        if not (copy and _makes_up_for(copy, entry.file)):
            return outcome, False
        for commit in list(rewrite.commits.values()):
            # Earlier tries with this copy have quarantined the same lines once more.
            is_later = commit.committed_at > entry.commit.committed_at
            tries = [
                f for f in commit.files if is_later and f.name == copy.name and f.waiting_count
            ]
            marked = [
                replace(f, mended_by=copy.file_id) if f in (entry.file, *tries) else f
                for f in commit.files
            ]
            if marked != commit.files:
                rewrite.commits[commit.batch_id] = replace(commit, files=marked)
        rewrite.commit()
    return outcome, True


def _makes_up_for(copy: FileRecord, original: FileRecord) -> bool:
    return not copy.waiting_count and copy.stored_count >= max(original.quarantined_count, 1)


class _NotReplayableError(Exception):
    """The message says what to do instead."""


def _options(lake: Lake, file: FileRecord, mapping: Path | None) -> ReadOptions:
    stated: dict[str, Any] = {
        field.name: _PARSERS.get(field.name, str)(file.options[field.name])  # type: ignore[operator]
        for field in fields(ReadOptions)
        if field.name in file.options
    }
    if "mapping" in stated:
        found = (m for m in _mappings(lake, mapping) if str(m) == stated["mapping"])
        stated["mapping"] = next(found, None)
        if stated["mapping"] is None:
            raise _NotReplayableError("give the mapping that it was read with, with --mapping.")
    return ReadOptions(**stated)


def _mappings(lake: Lake, given: Path | None) -> Iterator[ColumnMapping]:
    of_sources = (lake.root / s.mapping.expanduser() for s in lake.config.sources if s.mapping)
    try:
        yield from map(load_mapping, [given] if given else of_sources)
    except MappingError as error:
        raise _NotReplayableError(str(error)) from None


def _read_apart(
    lake: Lake, entry: Entry, options: ReadOptions, folder: Path
) -> tuple[Lake, Commit]:
    """In a lake of its own, where it is not a repeat."""
    file, path = entry.file, Path(entry.file.path or entry.file.name)
    if file.pull:
        raise _NotReplayableError(
            "it is a live source's answer. Ask again with `joblake backfill`."
        )
    advice = "Give a mended copy, or the mended lines, with --from."
    if not path.is_file():
        raise _NotReplayableError(f"it is no longer there. {advice}")
    trial = Lake.create(folder / "lake", lake.config.timezone)
    if file.span:
        write_packed(trial, _earlier_ranges(read_commits(lake), entry))
        path = _as_it_was(path, file.span.end, folder)
    [outcome] = ingest(trial, [Input(path, file.name, options, file.format)])
    if outcome.content_sha256 != file.content_sha256:
        raise _NotReplayableError(f"it has changed since it was ingested. {advice}")
    if outcome.record is None or outcome.record.file_id != file.file_id:
        raise _NotReplayableError(outcome.rejection or f"it is read in another way now. {advice}")
    [commit] = (c for c in read_commits(trial) if outcome.record.file_id in _ids(c))
    return trial, commit


def _ids(commit: Commit) -> list[str]:
    return [file.file_id for file in commit.files]


def _earlier_ranges(commits: Sequence[Commit], entry: Entry) -> Iterator[Commit]:
    """From which a growing file's reader learns where it stood, and under which header."""
    for commit in commits:
        files = [f for f in commit.files if f.span and f.format == entry.file.format]
        if files and commit.committed_at < entry.commit.committed_at:
            yield Commit(commit.batch_id, commit.committed_at, files, {})


def _as_it_was(path: Path, end: int, folder: Path) -> Path:
    """A finished copy of a file that may have grown, beside links to what its reader may want."""
    (copy := folder / "files" / path.name).parent.mkdir()
    for neighbour in path.absolute().parent.iterdir():
        if neighbour.name != path.name:
            (copy.parent / neighbour.name).symlink_to(neighbour)
    try:
        with copy.open("wb") as file:
            file.writelines(Source(path, end=end).decompressed_blocks())
    except UnreadableFileError as error:
        raise _NotReplayableError(str(error)) from None
    os.utime(copy, (0, 0))
    return copy


def _adopt(rewrite: Rewrite, entry: Entry, trial: Lake, new: Commit) -> None:
    lake, old = rewrite.lake, rewrite.commits[entry.commit.batch_id]
    if entry.file not in old.files:
        raise _NotReplayableError("the lake has changed meanwhile. Run the command again.")
    days = sample_days(lake, list(rewrite.commits.values()))
    if {part_name(d.sample_table, d.day_start) for d in days if d.is_frozen} & new.parts.keys():
        raise _NotReplayableError("its days' samples have expired, so more could not be used.")
    staged = {name: trial.root / part["path"] for name, part in new.parts.items()}
    if (erasures := Erasures.read(lake.root)).people:
        scrub_staged(staged, erasures)
    for name in sorted({*new.parts, *entry.file.row_counts} - {QUARANTINE, *SAMPLE_TABLES}):
        _replace_rows(rewrite, entry, name, staged.get(name), new.parts.get(name, {}))
    lines = [line for line in rewrite.quarantined(old.batch_id) if line["file"] != entry.file.name]
    left = staged[QUARANTINE].read_bytes().splitlines() if QUARANTINE in staged else []
    rewrite.set_quarantined(old.batch_id, [*lines, *map(json.loads, left)])
    # The next range of a growing file goes on from where the first reading left off.
    again = replace(new.files[0], name=entry.file.name, path=entry.file.path, span=entry.file.span)
    files = [again if file == entry.file else file for file in old.files]
    rewrite.commits[old.batch_id] = replace(rewrite.commits[old.batch_id], files=files)
    rewrite.commit()


def _replace_rows(
    rewrite: Rewrite, entry: Entry, name: str, path: Path | None, facts: dict[str, Any]
) -> None:
    """Where its samples are mixed with another file's they repeat, and a repeat counts once."""
    commit = rewrite.commits[entry.commit.batch_id]
    table, part = name.partition("/")[0], commit.parts.get(name)
    schemas, rows = ([pq.read_schema(path)], tables_in(path)) if path else ([], iter(()))
    if part and any(table in file.row_counts for file in commit.files if file != entry.file):
        kept = rewrite.rows_of(part)
        if table not in SAMPLE_TABLES:
            kept = (without_files(group, [entry.file.file_id]) for group in kept)
        schemas, rows = [rewrite.schema_of(part), *schemas], chain(kept, rows)
    if not schemas:
        rewrite.set_part(commit.batch_id, name, None)
        return
    rewrite.write(name, schemas, [(commit.batch_id, rows)])
    # The batch keeps its time, so only this tells retention that the marts lack these rows.
    times: dict[str, Any] = {"replayed_at": datetime.now(UTC).isoformat()}
    if table in SAMPLE_TABLES:
        both = (facts, part or facts)
        times["first_at"] = min(p["first_at"] for p in both)
        times["last_at"] = max(p["last_at"] for p in both)
    if written := rewrite.commits[commit.batch_id].parts.get(name):
        rewrite.set_part(commit.batch_id, name, written | times)
