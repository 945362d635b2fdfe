"""Brings the rollups up to date, doing only the days whose samples or jobs have changed."""

import hashlib
import json
import shutil
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import duckdb

from joblake.errors import JoblakeError
from joblake.lake.layout import Lake
from joblake.rollups.day import NICS, Day, finish_jobs, roll_up, share_out_again
from joblake.rollups.queries import rollup_fingerprint
from joblake.rollups.session import Session
from joblake.rollups.store import FINISHED_JOBS, Rollup, Store
from joblake.rollups.tasks import RollupTask, Work

if TYPE_CHECKING:
    from joblake.scale_out.executor import Executor


def refresh(
    connection: duckdb.DuckDBPyConnection, lake: Lake, holdings: str, links: str
) -> list[Rollup]:
    """From those two relations of the build. It gives all the rollups that there then are."""
    with closing(Session(connection)) as session, ExitStack() as stack:
        session.view("all_holdings", f"from {holdings}")
        session.view("all_links", f"from {links}")
        rollups = _Refresh(session, lake, stack)
        days = rollups.of_days()
        return [*days.values(), *rollups.of_jobs(days)]


@dataclass(frozen=True)
class _Due:
    """A rollup that is to be made, and what its record will say."""

    subject: str
    day: str
    stamp: str
    parts: list[str]
    inputs: Mapping[str, str]
    work: Work


class _Refresh:
    def __init__(self, session: Session, lake: Lake, stack: ExitStack) -> None:
        self._session, self._lake, self._root = session, lake, lake.root
        self._store, self._stack, self._formulas = Store(lake.root), stack, rollup_fingerprint()

    def of_days(self) -> dict[tuple[str, int], Rollup]:
        jobs = self._sums_by_day("day_stamp // (1 + has_namesake::ubigint)", "all_holdings")
        links = self._sums_by_day("md5_number_lower(all_links::varchar)", "all_links")
        listed = self._rows(
            "select sample_table, day_start, parts, earlier_parts, row_count, is_frozen "
            "from raw.sample_days order by all"
        )
        stored = {table: self._store.read(table) for table in self._store.tables()}
        sites = {table: self._settings_of(table) for table in {row[0] for row in listed}}
        due = []
        for table, start, parts, earlier_parts, row_count, is_frozen in listed:
            earlier = stored.get(table, {}).pop(_name(start), None)
            # A frozen day has the samples that it was made from, whatever came or went since.
            parts = earlier.parts if earlier and is_frozen else parts
            before = [path for path in map(self._root.joinpath, earlier_parts) if path.exists()]
            day = Day(table, start, [self._root / part for part in parts], before, row_count)
            own_links = links.get(start) if table == NICS else None
            rest = _stamp([self._formulas, sites[table], jobs.get(start), own_links])
            stamp = f"{_stamp([parts, earlier_parts])}.{rest}"
            if earlier and is_frozen:
                # What is shared out without the samples is done again if they are restored.
                stamp = earlier.stamp if earlier.stamp.endswith(rest) else f"expired.{rest}"
            if not (earlier and earlier.stamp == stamp and earlier.is_whole()):
                due.append(_due_day(day, stamp, parts, earlier if is_frozen else None))
        self._make(due)
        # What is left is of batches that were taken back.
        for table, left in stored.items():
            for name in left:
                self._store.remove(table, name)
        current = {table: self._store.read(table) for table in self._store.tables()}
        return {(table, start): current[table][_name(start)] for table, start, *_ in listed}

    def _sums_by_day(self, stamp: str, relation: str) -> dict[int, int]:
        return dict(self._rows(f"select day_start, sum({stamp}) from {relation} group by all"))

    def _settings_of(self, table: str) -> list[tuple[Any, ...]]:
        self._session.set(sample_table=table)
        return self._session.rows("site")

    def of_jobs(self, days: Mapping[tuple[str, int], Rollup]) -> list[Rollup]:
        """Each job's figures are put together under the last of its days that has samples."""
        self._session.view(
            "all_jobs",
            "select distinct job_key, job_start_second as start_second, "
            "job_end_second as end_second, job_gpu_count as gpu_count, job_cpu_count as cpu_count, "
            "first_day, last_day from all_holdings",
        )
        [(short, long)] = self._rows("select short_seconds, long_seconds from settings.lake")
        stored, due = self._store.read(FINISHED_JOBS), []
        for first, last, jobs in self._rows(
            "select min(first_day), last_day, sum(job_stamp) from all_holdings group by all"
        ):
            spanned = [rollup for (_, start), rollup in days.items() if first <= start <= last]
            stamp = _stamp([jobs, short, long, [rollup.folder.name for rollup in spanned]])
            earlier = stored.pop(_name(last), None)
            if not (earlier and earlier.stamp == stamp and earlier.is_whole()):
                inputs = {"jobs": f"from all_jobs where last_day = {last}"}
                work = partial(finish_jobs, days=spanned, short_seconds=short, long_seconds=long)
                due.append(_Due(FINISHED_JOBS, _name(last), stamp, [], inputs, work))
        self._make(due)
        for name in stored:
            self._store.remove(FINISHED_JOBS, name)
        return list(self._store.read(FINISHED_JOBS).values())

    def _make(self, due: Sequence[_Due]) -> None:
        if not due:
            return
        tasks = (
            RollupTask(
                f"the rollup of {own.subject} for {own.day}", self._session, own.inputs, own.work
            )
            for own in due
        )
        for done, own in zip(self._executor.run(tasks), due, strict=True):
            with self._store.writing(own.subject, own.day, own.stamp, own.parts) as folder:
                for path in list(done.folder.iterdir()):
                    shutil.move(path, folder)

    @cached_property
    def _executor(self) -> "Executor[None]":
        """A build with nothing to roll up imports none of this."""
        from joblake.scale_out.executor import Executor

        return self._stack.enter_context(Executor[None](self._lake))

    def _rows(self, query: str) -> list[tuple[Any, ...]]:
        return self._session.connection.execute(query).fetchall()


def _due_day(day: Day, stamp: str, parts: list[str], frozen: Rollup | None) -> _Due:
    if frozen and not frozen.is_whole():
        raise JoblakeError(
            f"{frozen.folder} lacks files, and its day's samples are gone. Restore it from a "
            f"backup, or delete {_name(day.start)}.json beside it to go on without that day."
        )
    inputs = {
        "holdings": f"from all_holdings where day_start = {day.start}",
        "links": f"from all_links where day_start = {day.start} and {day.table == NICS}",
    }
    work = (
        partial(share_out_again, day=day, earlier=frozen) if frozen else partial(roll_up, day=day)
    )
    return _Due(day.table, _name(day.start), stamp, parts, inputs, work)


def _name(day_start: int) -> str:
    return datetime.fromtimestamp(day_start, UTC).date().isoformat()


def _stamp(facts: object) -> str:
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:24]
