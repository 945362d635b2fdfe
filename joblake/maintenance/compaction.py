"""Merges small files, and packs their batches' records. No row and no batch changes."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from joblake.build.publication import check_no_erasure_is_unfinished
from joblake.lake.commits import Commit, record_names
from joblake.lake.layout import Lake
from joblake.lake.rewrite import (
    QUARANTINE,
    DamagedFileError,
    Rewrite,
    rewriting,
    stored_parts,
    sweep,
)
from joblake.rollups.day import DAY_SECONDS
from joblake.rollups.sample_days import part_name, sample_days

# A file of this size is left alone, so each row is copied a bounded number of times.
_SMALL_BYTES = 32 * 2**20
_MERGED_BYTES = 128 * 2**20

log = logging.getLogger(__name__)


@dataclass
class Compaction:
    merged_count: int = 0
    written_count: int = 0
    record_count_before: int = 0
    record_count_after: int = 0
    problems: list[str] = field(default_factory=list)


def compact(lake: Lake) -> Compaction:
    """Batches are packed by the UTC month of their commit, so an old month is never done again."""
    done, months = Compaction(), defaultdict(set)
    with lake.build_lock.held():
        check_no_erasure_is_unfinished(lake)
        sweep(lake)
        done.record_count_before = len(record_names(lake))
        with rewriting(lake) as rewrite:
            for commit in rewrite.commits.values():
                months[commit.committed_at[:7]].add(commit.batch_id)
            held_still = _held_still(lake, list(rewrite.commits.values()))
            for month, batch_ids in sorted(months.items()):
                log.info("Compacting the batches of %s", month)
                _compact_month(rewrite, batch_ids, held_still, done)
        done.record_count_after = len(record_names(lake))
    return done


def _held_still(lake: Lake, commits: list[Commit]) -> set[str]:
    """Moving samples has their day and the next summed up again, which needs the day before."""
    days = (day for day in sample_days(lake, commits) if day.is_frozen or day.lost_parts)
    shifts = (0, DAY_SECONDS)
    return {part_name(d.sample_table, d.day_start + shift) for d in days for shift in shifts}


def _compact_month(
    rewrite: Rewrite, batch_ids: set[str], held_still: set[str], done: Compaction
) -> None:
    small: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    commits = sorted(map(rewrite.commits.__getitem__, batch_ids), key=lambda c: c.committed_at)
    for commit, name, part in stored_parts(commits):
        if name != QUARANTINE and name not in held_still and part["bytes"] < _SMALL_BYTES:
            small[name][part["path"]].append(commit.batch_id)
    written_count = done.written_count
    for name, users in small.items():
        for group in _groups(rewrite, name, list(users.values()), done.problems):
            if len(group) > 1:
                rewrite.merge(name, [batch_id for own in group for batch_id in own])
                done.merged_count += len(group)
                done.written_count += 1
    # An expiry or a repair packs all the months that it touches into one record. Left so, that
    # would come to hold the whole history, and be written and backed up again every day.
    if done.written_count > written_count or not rewrite.is_packed(batch_ids):
        rewrite.commit(batch_ids, is_apart=True)


def _groups(
    rewrite: Rewrite, name: str, files: list[list[str]], problems: list[str]
) -> Iterator[list[list[str]]]:
    """Each file is given by the batches that it holds. A damaged one is left as it is."""
    group: list[list[str]] = []
    byte_count = 0
    for batch_ids in files if len(files) > 1 else ():
        part = rewrite.commits[batch_ids[0]].parts[name]
        try:
            rewrite.path_of(part)
        except DamagedFileError as error:
            problems.append(str(error))
            continue
        if byte_count + part["bytes"] > _MERGED_BYTES:
            yield group
            group, byte_count = [], 0
        group.append(batch_ids)
        byte_count += part["bytes"]
    yield group
