"""Removes the rows of some files from their batches, for a retraction or for a newer reading."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from joblake.ingest.inventory import Entry, entries
from joblake.ingest.sample_rows import Rows, file_rows, rows_of_files, rows_without
from joblake.lake.commits import Commit, FileRecord, Retraction
from joblake.lake.layout import Lake
from joblake.lake.rewrite import QUARANTINE, Part, Rewrite
from joblake.rollups.sample_days import every_path, part_name, sample_days
from joblake_collectors.telemetry.tables import SAMPLE_TABLES


@dataclass(frozen=True)
class Plan:
    """What a retraction takes. `sample_rows` are by batch.

    `companions` share a batch with one of the files, and its record does not say whose samples are
    whose.
    `mixed_days` are those whose expired samples were summed up together with other files'.
    `mended_copies` were read with the options of one of the files, and stay.
    """

    files: list[Entry]
    companions: list[Entry]
    sample_rows: dict[str, Rows]
    mixed_days: list[str]
    mended_copies: list[Entry] = field(default_factory=list)

    @property
    def file_ids(self) -> set[str]:
        return {one.file.file_id for one in (*self.files, *self.companions)}


def plan_retraction(lake: Lake, commits: Sequence[Commit], file_ids: Collection[str]) -> Plan:
    files = [one for one in entries(commits) if one.file.file_id in file_ids]
    companions, leaving = [], {}
    for batch_id, commit in {one.commit.batch_id: one.commit for one in files}.items():
        going = [file for file in commit.files if file.file_id in file_ids]
        if (rows := rows_of_files(lake, commit, going)) is None:
            others = _companions(commit, file_ids)
            companions += [Entry(commit, file) for file in others]
            rows = rows_of_files(lake, commit, [*going, *others])
        leaving[batch_id] = rows or {}
    plan = Plan(files, companions, leaving, _mixed_days(lake, commits, leaving))
    copy_ids = {one.file.mended_by for one in (*files, *companions)} - plan.file_ids
    return replace(plan, mended_copies=[e for e in entries(commits) if e.file.file_id in copy_ids])


def take_out(
    rewrite: Rewrite,
    plan: Plan,
    now: datetime,
    withheld_ids: Collection[str],
    members: Mapping[str, list[str]],
) -> None:
    """The caller commits. `members` are by the hash of the file that they were joined into."""
    commits, file_ids = list(rewrite.commits.values()), plan.file_ids
    _drop_days(rewrite, plan.mixed_days)
    for commit in commits:
        if not (going := [file for file in commit.files if file.file_id in file_ids]):
            continue
        paths = _take_samples_out(rewrite, commit, plan.sample_rows[commit.batch_id], going)
        _take_records_out(rewrite, commit, going)
        gone = [
            Retraction(
                f, now.isoformat(), f.file_id in withheld_ids, [], members.get(f.content_sha256, [])
            )
            for f in going
        ]
        # Once is enough for the paths, which are the batch's.
        gone[0] = replace(gone[0], sample_paths=paths)
        rewrite.commits[commit.batch_id] = replace(
            rewrite.commits[commit.batch_id],
            files=[file for file in commit.files if file.file_id not in file_ids],
            retractions=[*commit.retractions, *gone],
        )
    _forget_mendings(rewrite, file_ids)


def _sample_tables(files: Iterable[FileRecord]) -> set[str]:
    return {table for file in files for table in file.row_counts if table in SAMPLE_TABLES}


def _companions(commit: Commit, file_ids: Collection[str]) -> list[FileRecord]:
    tables = _sample_tables(file for file in commit.files if file.file_id in file_ids)
    while True:
        mixed = [file for file in commit.files if tables & _sample_tables([file])]
        if _sample_tables(mixed) == tables:
            return [file for file in mixed if file.file_id not in file_ids]
        tables = _sample_tables(mixed)


def summed_batches(lake: Lake, commits: Sequence[Commit]) -> dict[str, set[str]]:
    """Of each day whose samples are gone, the batches that its rollup holds."""
    frozen = (day for day in sample_days(lake, commits) if day.is_frozen)
    late = {part_name(day.sample_table, day.day_start): day.late_parts for day in frozen}
    summed = defaultdict(set)
    for commit in commits:
        for name, part in commit.parts.items():
            if name in late and part["path"] not in late[name]:
                summed[name].add(commit.batch_id)
    return summed


def _mixed_days(lake: Lake, commits: Sequence[Commit], leaving: dict[str, Rows]) -> list[str]:
    parts = {commit.batch_id: commit.parts for commit in commits}

    def is_mixed(name: str, batch_ids: set[str]) -> bool:
        count = sum(len(rows) for b in batch_ids for rows in leaving.get(b, {}).get(name, ()))
        return 0 < count < sum(int(parts[b][name]["row_count"]) for b in batch_ids)

    summed = summed_batches(lake, commits)
    return sorted(name for name, batch_ids in summed.items() if is_mixed(name, batch_ids))


def _drop_days(rewrite: Rewrite, names: list[str]) -> None:
    """Without these parts, the next build removes the days' rollups."""
    summed = summed_batches(rewrite.lake, list(rewrite.commits.values())) if names else {}
    for name in names:
        for batch_id in summed[name]:
            rewrite.set_part(batch_id, name, None)


def _take_samples_out(
    rewrite: Rewrite, commit: Commit, leaving: Rows, going: list[FileRecord]
) -> list[str]:
    """Gives the files that have held them."""
    batch_id, file_ids = commit.batch_id, {file.file_id for file in going}
    for name in leaving.keys() & rewrite.commits[batch_id].parts.keys():
        part = commit.parts[name]
        if sum(map(len, leaving[name])) == part["row_count"]:
            rewrite.set_part(batch_id, name, None)
            continue
        rows = rows_without(rewrite, part, leaving[name])
        rewrite.write(name, [rewrite.schema_of(part)], [(batch_id, rows)])
        written = rewrite.commits[batch_id].parts[name]
        instants = pq.read_table(
            rewrite.path_of(written), columns=["sampled_at"], partitioning=None
        )
        seconds = instants["sampled_at"].cast(pa.int64()).to_numpy() / 1e6
        facts: Part = {"first_at": float(seconds.min()), "last_at": float(seconds.max())}
        if counts := file_rows(commit, name):
            facts["file_rows"] = {key: n for key, n in counts.items() if key not in file_ids}
        rewrite.set_part(batch_id, name, written | facts)
    return [path for name in leaving for path in every_path(commit.parts[name])]


def _take_records_out(rewrite: Rewrite, commit: Commit, going: list[FileRecord]) -> None:
    batch_id, file_ids = commit.batch_id, {file.file_id for file in going}
    staying = [file for file in commit.files if file.file_id not in file_ids]
    for name, part in commit.parts.items():
        if not staying:
            rewrite.set_part(batch_id, name, None)
        elif name == QUARANTINE:
            names = {file.name for file in going} - {file.name for file in staying}
            kept = [entry for entry in rewrite.quarantined(batch_id) if entry["file"] not in names]
            rewrite.set_quarantined(batch_id, kept)
        elif any(name in file.row_counts for file in going):
            rows = (without_files(table, file_ids) for table in rewrite.rows_of(part))
            rewrite.write(name, [rewrite.schema_of(part)], [(batch_id, rows)])


def _forget_mendings(rewrite: Rewrite, copy_ids: set[str]) -> None:
    """The lines that those copies made up for are missing again."""
    for commit in list(rewrite.commits.values()):
        if any(file.mended_by in copy_ids for file in commit.files):
            files = [
                replace(f, mended_by=None) if f.mended_by in copy_ids else f for f in commit.files
            ]
            rewrite.commits[commit.batch_id] = replace(commit, files=files)


def without_files(table: pa.Table, file_ids: Collection[str]) -> pa.Table:
    return table.filter(pc.invert(pc.is_in(table["file_id"], pa.array(file_ids, pa.string()))))
