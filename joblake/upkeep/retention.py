"""Deletes the raw samples of old days, once their rollups are known to hold all of them."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

import duckdb

from joblake.lake.commits import Commit, read_commits
from joblake.lake.layout import Lake
from joblake.lake.rewrite import Part, rewriting, stored_parts
from joblake.rollups.day import DAY_SECONDS, LOOK_BACK_SECONDS
from joblake.rollups.store import Rollup, Store
from joblake.warehouse.publication import published_build_started_at
from joblake.warehouse.sample_days import SampleDay, part_name, sample_days
from joblake.warehouse.sql import parquet_scan

_STARTS = {
    "slurm_jobs": "started_at",
    "node_cards": "prolog_at",
    "slurm_placements": "job_started_at",
}


@dataclass(frozen=True)
class OldDay:
    """`name` is TABLE/YYYY-MM-DD. With an `obstacle` its samples stay for now."""

    name: str
    row_count: int
    byte_count: int
    obstacle: str | None


def old_days(lake: Lake, now: datetime) -> list[OldDay]:
    """Those past keep_samples_days that still have their samples."""
    with lake.build_lock.held():
        return list(_old_days(lake, read_commits(lake), now))


def expire(lake: Lake, now: datetime, only: Collection[str] | None = None) -> list[OldDay]:
    """Gives the old days. Those without an obstacle are gone. `only` limits it to some names."""
    with lake.build_lock.held(), rewriting(lake) as rewrite:
        commits = list(rewrite.commits.values())
        days = [day for day in _old_days(lake, commits, now) if only is None or day.name in only]
        going = {day.name for day in days if not day.obstacle}
        for commit, name, part in stored_parts(commits):
            if name in going:
                rewrite.set_part(commit.batch_id, name, part | {"expired_at": now.isoformat()})
        rewrite.commit()
    return days


def _old_days(lake: Lake, commits: Sequence[Commit], now: datetime) -> Iterator[OldDay]:
    if (keep_days := lake.config.upkeep.keep_samples_days) is None:
        return
    watch = lake.config.watch
    watched = watch.seconds("long_window") + watch.seconds("max_sample_age") + 2 * LOOK_BACK_SECONDS
    until = now.timestamp() - max(keep_days * DAY_SECONDS, watched)
    parts: dict[str, list[tuple[Commit, Part]]] = defaultdict(list)
    for commit, name, part in stored_parts(commits):
        parts[name].append((commit, part))
    rollups = {f"{p.parent.name}/{p.stem}": r for p, r in Store(lake.root).everything().items()}
    unbuilt_from = _first_unbuilt_second(lake, commits)
    days = {part_name(d.sample_table, d.day_start): d for d in sample_days(lake, commits)}
    for name, day in days.items():
        if day.is_frozen or day.day_start + DAY_SECONDS > until:
            continue
        own, next_name = parts[name], part_name(day.sample_table, day.day_start + DAY_SECONDS)
        arrived_at = max((datetime.fromisoformat(c.committed_at) for c, _ in own), default=now)
        # The next day's counters start from this one's last samples, so it must be done too.
        is_behind = any(_is_behind(days.get(n), rollups.get(n)) for n in (name, next_name))
        if day.lost_parts:
            obstacle = "some of its samples are lost, as `joblake doctor` says"
        elif now - arrived_at < timedelta(days=lake.config.upkeep.settle_days):
            obstacle = "it got samples within settle_days, and more may come"
        elif is_behind or day.day_start + 2 * DAY_SECONDS > unbuilt_from:
            obstacle = "a run has yet to take in the latest samples or jobs"
        elif rollups[name].damaged_paths():
            obstacle = "its rollup is damaged, as `joblake doctor --verify` says"
        else:
            obstacle = None
        sizes = {part["path"]: part["bytes"] for _, part in own}
        yield OldDay(name, day.row_count, sum(sizes.values()), obstacle)


def _is_behind(day: SampleDay | None, rollup: Rollup | None) -> bool:
    return day is not None and not day.is_frozen and day.parts != (rollup.parts if rollup else [])


def _last_got_rows_at(commit: Commit) -> datetime:
    moments = (part.get("replayed_at") for part in commit.parts.values())
    return max(map(datetime.fromisoformat, [commit.committed_at, *filter(None, moments)]))


def _first_unbuilt_second(lake: Lake, commits: Sequence[Commit]) -> float:
    """From then on the marts lack something, which would miss its exact figures without samples."""
    if (built_at := published_build_started_at(lake)) is None:
        return float("-inf")
    # Whose samples those are is open until the files have come again, or a run has done without.
    retracted = (gone.retracted_at for commit in commits for gone in commit.retractions)
    if any(datetime.fromisoformat(moment) >= built_at for moment in retracted):
        return float("-inf")
    unbuilt = [commit for commit in commits if _last_got_rows_at(commit) >= built_at]
    seconds = [p["first_at"] for _, _, p in stored_parts(unbuilt) if "first_at" in p]
    file_ids = [file.file_id for commit in unbuilt for file in commit.files]
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
        for table, column in _STARTS.items():
            if paths := {lake.root / c.parts[table]["path"] for c in unbuilt if table in c.parts}:
                scan = parquet_scan(sorted(paths))
                query = f"select epoch(min({column})) from {scan} where file_id in ?"
                seconds += connection.execute(query, [file_ids]).fetchall()[0]
    return float(min((second for second in seconds if second is not None), default="inf"))
