"""Finds one file's samples among those of its batch, although a sample has no file's id."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import accumulate

import numpy as np
import pyarrow as pa

from joblake.ingest.inventory import Entry
from joblake.ingest.rereading import NotReplayableError, options_of, read_apart
from joblake.lake.commits import Commit, FileRecord
from joblake.lake.layout import Lake
from joblake.lake.parquet import tables_in
from joblake.lake.rewrite import Part, Rewrite, is_sound

# By a part's name, some of its rows.
Rows = dict[str, list[range]]


def rows_of_files(lake: Lake, commit: Commit, files: Sequence[FileRecord]) -> Rows | None:
    """None if they cannot be told from other files'."""
    found: Rows = {}
    file_ids, unknown = {file.file_id for file in files}, []
    for name, part in commit.parts.items():
        holders = {file.file_id for file in commit.files if _count(file, name)}
        if "/" not in name or holders.isdisjoint(file_ids):
            continue
        if holders <= file_ids:
            found[name] = [range(part["row_count"])]
        elif (counts := file_rows(commit, name)) is not None:
            found[name] = runs(counts, file_ids)
        else:
            unknown.append(name)
    for file in (file for file in files if any(_count(file, name) for name in unknown)):
        if (own := _found_by_reading(lake, Entry(commit, file), unknown)) is None:
            return None
        for name, rows in own.items():
            is_twice = any(_overlap(rows, other) for other in found.setdefault(name, []))
            if is_twice and "expired_at" not in commit.parts[name]:
                return None
            found[name].append(rows)
    return {name: ranges for name, ranges in found.items() if ranges}


def file_rows(commit: Commit, name: str) -> dict[str, int] | None:
    """How many rows each file has in that part, in their order.

    An older record does not say, but it follows if the part has all the table's rows as they came.
    """
    part = commit.parts[name]
    if "file_rows" in part:
        return dict(part["file_rows"])
    counts = {file.file_id: _count(file, name) for file in commit.files if _count(file, name)}
    if len(counts) == 1:
        return dict.fromkeys(counts, part["row_count"])
    is_as_it_came = sum(counts.values()) == part["row_count"] and "replayed_at" not in part
    return counts if is_as_it_came else None


def runs(counts: Mapping[str, int], file_ids: Collection[str]) -> list[range]:
    ends = zip(counts, accumulate(counts.values()), strict=True)
    return [range(end - counts[file_id], end) for file_id, end in ends if file_id in file_ids]


def rows_without(rewrite: Rewrite, part: Part, leaving: Sequence[range]) -> Iterator[pa.Table]:
    is_kept, start = np.ones(part["row_count"], bool), 0
    for rows in leaving:
        is_kept[rows.start : rows.stop] = False
    for table in rewrite.rows_of(part):
        yield table.filter(is_kept[start : start + len(table)])
        start += len(table)


def _count(file: FileRecord, name: str) -> int:
    return file.row_counts.get(name.partition("/")[0], 0)


def _overlap(one: range, other: range) -> bool:
    return one.start < other.stop and other.start < one.stop


def _found_by_reading(lake: Lake, entry: Entry, names: list[str]) -> dict[str, range] | None:
    """If the file is still there and reads as it did, its rows are a run of each part's."""
    found = {}
    with lake.scratch() as folder:
        try:
            trial, again = read_apart(lake, entry, options_of(lake, entry.file, None), folder)
        except NotReplayableError:
            return None
        if again.files[0].row_counts != entry.file.row_counts:
            return None
        for name in again.parts.keys() & names:
            rows = _place_in(lake, entry.commit.parts[name], _read(trial, again.parts[name]))
            if rows is None:
                return None
            found[name] = rows
    return found


def _place_in(lake: Lake, part: Part, own: pa.Table) -> range | None:
    if "expired_at" in part:
        # Only their number matters any more.
        return range(len(own))
    # A replay has added a second run of them.
    if "replayed_at" in part or not is_sound(lake, part):
        return None
    stored = _read(lake, part)
    columns = [name for name in stored.column_names if name in own.column_names]
    is_first = stored["sampled_at"].to_numpy() == own["sampled_at"][:1].to_numpy()[0]
    for start in map(int, np.flatnonzero(is_first)):
        run = stored[start : start + len(own)]
        others = run.drop_columns(columns).columns
        if all(run[name].equals(own[name]) for name in columns) and all(
            column.null_count == len(run) for column in others
        ):
            return range(start, start + len(own))
    return None


def _read(lake: Lake, part: Part) -> pa.Table:
    path = lake.root / part["path"]
    return pa.concat_tables(tables_in(path, part.get("first_row", 0), part["row_count"]))
