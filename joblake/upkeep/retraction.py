"""Takes files back out of the lake, as if they had never been ingested."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

import pyarrow as pa
import pyarrow.compute as pc

from joblake.errors import JoblakeError
from joblake.lake.commits import Commit, FileRecord, Retraction
from joblake.lake.layout import Lake
from joblake.lake.rewrite import QUARANTINE, Rewrite, rewriting
from joblake.upkeep.inventory import Entry, entries
from joblake.warehouse.sample_days import every_path, part_name, sample_days
from joblake_collectors.telemetry.tables import SAMPLE_TABLES


@dataclass(frozen=True)
class Plan:
    """Samples do not say which file of a batch they came from, so `companions` go too.

    `mixed_days` are those whose expired samples were summed up together with other batches'.
    `mended_copies` were read with the options of one of the files, and stay.
    """

    files: list[Entry]
    companions: list[Entry]
    mixed_days: list[str]
    mended_copies: list[Entry] = field(default_factory=list)

    @property
    def file_ids(self) -> set[str]:
        return {one.file.file_id for one in (*self.files, *self.companions)}


def plan_retraction(lake: Lake, commits: Sequence[Commit], file_ids: Collection[str]) -> Plan:
    files = [one for one in entries(commits) if one.file.file_id in file_ids]
    holding = {one.commit.batch_id: one.commit for one in files}.values()
    companions = [Entry(c, file) for c in holding for file in _companions(c, file_ids)]
    leaving = {
        (one.commit.batch_id, name)
        for one in (*files, *companions)
        for name in _sample_parts(one.commit, [one.file])
    }
    plan = Plan(files, companions, _mixed_days(lake, commits, leaving))
    copy_ids = {one.file.mended_by for one in (*files, *companions)} - plan.file_ids
    return replace(plan, mended_copies=[e for e in entries(commits) if e.file.file_id in copy_ids])


def retract(lake: Lake, plan: Plan, now: datetime, drops_mixed_days: bool = False) -> None:
    """The plan is made again under the lock, and must come out as it was shown."""
    wanted = {one.file.file_id for one in plan.files}
    with lake.build_lock.held(), rewriting(lake) as rewrite:
        commits = list(rewrite.commits.values())
        fresh = plan_retraction(lake, commits, wanted)
        if (fresh.file_ids, fresh.mixed_days) != (plan.file_ids, plan.mixed_days):
            raise JoblakeError("the lake has changed meanwhile. Run the command again.")
        if fresh.mixed_days and not drops_mixed_days:
            raise JoblakeError(mixed_days_message(fresh))
        _drop_days(rewrite, fresh.mixed_days)
        file_ids = fresh.file_ids
        for commit in commits:
            if going := [file for file in commit.files if file.file_id in file_ids]:
                _take_out(rewrite, commit, going, wanted, now)
        _forget_mendings(rewrite, file_ids)
        rewrite.commit()


def mixed_days_message(plan: Plan) -> str:
    more = f" and {len(plan.mixed_days) - 1:,} more days" if plan.mixed_days[1:] else ""
    return (
        f"the samples of {plan.mixed_days[0]}{more} have expired, and their sums cannot be told "
        "from those of other files. With --drop-expired-days, all sums of those days go too."
    )


def _sample_tables(files: Iterable[FileRecord]) -> set[str]:
    return {table for file in files for table in file.row_counts if table in SAMPLE_TABLES}


def _sample_parts(commit: Commit, files: Iterable[FileRecord]) -> list[str]:
    tables = _sample_tables(files)
    return [name for name in commit.parts if name.partition("/")[0] in tables]


def _companions(commit: Commit, file_ids: Collection[str]) -> list[FileRecord]:
    tables = _sample_tables(file for file in commit.files if file.file_id in file_ids)
    while True:
        mixed = [file for file in commit.files if tables & _sample_tables([file])]
        if _sample_tables(mixed) == tables:
            return [file for file in mixed if file.file_id not in file_ids]
        tables = _sample_tables(mixed)


def _summed_batches(lake: Lake, commits: Sequence[Commit]) -> dict[str, set[str]]:
    """Of each day whose samples are gone, the batches that its rollup holds."""
    frozen = (day for day in sample_days(lake, commits) if day.is_frozen)
    late = {part_name(day.sample_table, day.day_start): day.late_parts for day in frozen}
    summed = defaultdict(set)
    for commit in commits:
        for name, part in commit.parts.items():
            if name in late and part["path"] not in late[name]:
                summed[name].add(commit.batch_id)
    return summed


def _mixed_days(lake: Lake, commits: Sequence[Commit], leaving: set[tuple[str, str]]) -> list[str]:
    return sorted(
        name
        for name, batch_ids in _summed_batches(lake, commits).items()
        if {(batch_id, name) in leaving for batch_id in batch_ids} == {True, False}
    )


def _drop_days(rewrite: Rewrite, names: list[str]) -> None:
    """Without these parts, the next build removes the days' rollups."""
    summed = _summed_batches(rewrite.lake, list(rewrite.commits.values())) if names else {}
    for name in names:
        for batch_id in summed[name]:
            rewrite.set_part(batch_id, name, None)


def _take_out(
    rewrite: Rewrite, commit: Commit, going: list[FileRecord], wanted: set[str], now: datetime
) -> None:
    batch_id, file_ids = commit.batch_id, {file.file_id for file in going}
    staying = [file for file in commit.files if file.file_id not in file_ids]
    samples = _sample_parts(commit, going)
    for name in commit.parts:
        if name in samples or not staying:
            rewrite.set_part(batch_id, name, None)
        elif name == QUARANTINE:
            names = {file.name for file in going} - {file.name for file in staying}
            kept = [entry for entry in rewrite.quarantined(batch_id) if entry["file"] not in names]
            rewrite.set_quarantined(batch_id, kept)
        elif any(name in file.row_counts for file in going):
            part = commit.parts[name]
            rows = (without_files(table, file_ids) for table in rewrite.rows_of(part))
            rewrite.write(name, [rewrite.schema_of(part)], [(batch_id, rows)])
    paths = [path for name in samples for path in every_path(commit.parts[name])]
    gone = [
        # Once is enough for the paths, which are the batch's.
        Retraction(file, now.isoformat(), file.file_id in wanted, [] if at else paths)
        for at, file in enumerate(going)
    ]
    rewrite.commits[batch_id] = replace(
        rewrite.commits[batch_id], files=staying, retractions=[*commit.retractions, *gone]
    )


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
