"""Which files hold each table's samples of each UTC day, and which days have lost theirs."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time
from typing import Any

from joblake.lake.commits import Commit
from joblake.lake.layout import Lake
from joblake.rollups.day import DAY_SECONDS, LOOK_BACK_SECONDS
from joblake.rollups.store import Store
from joblake_collectors.telemetry.tables import SAMPLE_TABLES

Part = dict[str, Any]


@dataclass
class SampleDay:
    """A day is frozen once a file that its rollup was made from is gone. Its rollup then stands.

    `late_parts` came after that, and `lost_parts` went before any rollup had them.
    """

    sample_table: str
    day_start: int
    parts: list[str] = field(default_factory=list)
    earlier_parts: list[str] = field(default_factory=list)
    row_count: int = 0
    is_frozen: bool = False
    late_parts: list[str] = field(default_factory=list)
    lost_parts: list[str] = field(default_factory=list)


def sample_days(lake: Lake, commits: Sequence[Commit]) -> list[SampleDay]:
    committed: dict[tuple[str, int], list[Part]] = defaultdict(list)
    for commit in commits:
        for key, part in commit.parts.items():
            table, _, name = key.partition("/")
            if table in SAMPLE_TABLES:
                committed[table, _start(name)].append(part)
    store = Store(lake.root)
    rolled = {
        (table, _start(day)): rollup.parts
        for table in SAMPLE_TABLES
        for day, rollup in store.read(table).items()
    }
    retracted = {path for c in commits for gone in c.retractions for path in gone.sample_paths}
    days = []
    for table, start in sorted({*committed, *rolled}):
        own, made_from = committed.get((table, start), []), set(rolled.get((table, start), []))
        day = SampleDay(table, start, row_count=sum(part["row_count"] for part in own))
        _sort_parts(lake, day, own, made_from, retracted)
        day.earlier_parts = _paths(
            part
            for part in committed.get((table, start - DAY_SECONDS), [])
            if part["last_at"] >= start - LOOK_BACK_SECONDS
        )
        if day.parts or day.is_frozen or day.lost_parts:
            days.append(day)
    return days


def part_name(table: str, day_start: int) -> str:
    return f"{table}/{datetime.fromtimestamp(day_start, UTC).date()}"


def every_path(part: Part) -> list[str]:
    """Where its rows are, and where they have been."""
    return [part["path"], *part.get("former_paths", ())]


def _sort_parts(
    lake: Lake, day: SampleDay, own: list[Part], made_from: set[str], retracted: set[str]
) -> None:
    kept = _paths(part for part in own if "expired_at" not in part)
    present = {path for path in kept if (lake.root / path).exists()}
    summed = [part for part in own if not made_from.isdisjoint(every_path(part))]
    if summed or not made_from.isdisjoint(retracted):
        day.is_frozen = any(part["path"] not in present for part in summed)
    else:
        # With its batches' records lost as well as their files, a rollup is all that is left.
        day.is_frozen = bool(made_from) and not any((lake.root / p).exists() for p in made_from)
    if day.is_frozen:
        day.late_parts = _paths(part for part in own if made_from.isdisjoint(every_path(part)))
    else:
        day.parts, day.lost_parts = sorted(present), sorted(set(_paths(own)) - present)


def _paths(parts: Iterable[Part]) -> list[str]:
    return sorted({part["path"] for part in parts})


def _start(day: str) -> int:
    return int(datetime.combine(date.fromisoformat(day), time(), UTC).timestamp())
