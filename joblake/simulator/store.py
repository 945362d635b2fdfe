"""Keeps each scenario's results under a stamp of all that they depend on."""

import hashlib
import shutil
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.metadata import version
from itertools import groupby
from pathlib import Path

import duckdb
from pydantic import TypeAdapter

from joblake.config.scenarios import PoolSettings, Scenario
from joblake.errors import JoblakeError
from joblake.lake import durable
from joblake.lake.commits import short_hash
from joblake.lake.layout import Lake
from joblake.scale_out.executor import Executor
from joblake.simulator.shapes import SHAPES
from joblake.simulator.sources import Sources
from joblake.simulator.sweeps import Replayed, ReplayTask, tasks_of
from joblake.simulator.tables import Rows, write_problem, write_results


def stored_results(connection: duckdb.DuckDBPyConnection, root: Path, store: Path) -> list[Path]:
    """The folder of each configured scenario, which is made if it is not there."""
    [(timezone,)] = connection.execute("select timezone from settings.lake").fetchall()
    rows = connection.execute("select settings, pools, idle_seconds from settings.scenarios")
    listed = rows.fetchall()
    pools = TypeAdapter(list[PoolSettings]).validate_json(listed[0][1])
    scenarios = [Scenario.model_validate_json(settings) for settings, _, _ in listed]
    sweep = _Sweep(Sources(connection, timezone, pools), listed[0][2], store)
    with Executor[Replayed](Lake.open(root)) as executor:
        # The replays of all scenarios are under way together, since most have only a few.
        done = executor.run(task for scenario in scenarios for task in sweep.tasks(scenario))
        for name, replays in groupby((own.result for own in done), lambda own: own.scenario):
            sweep.keep(name, (own.rows for own in replays))
    return [sweep.folder_of(scenario) for scenario in scenarios]


class _Sweep:
    """A scenario that cannot be run gives a row that says why. It must not stop the other marts."""

    def __init__(self, sources: Sources, idle_seconds: int, store: Path) -> None:
        self._sources, self._idle_seconds, self._store = sources, idle_seconds, store
        self._folders: dict[str, Path] = {}
        self._problems: dict[str, str] = {}

    def tasks(self, scenario: Scenario) -> Iterator[ReplayTask]:
        try:
            folder = self._stamped(scenario, self._sources.fingerprint(scenario))
            self._folders[scenario.name] = folder
            if not _is_whole(folder):
                yield from tasks_of(scenario, self._sources, self._idle_seconds)
        except JoblakeError as error:
            self._problems[scenario.name] = str(error)

    def keep(self, name: str, replays: Iterable[Rows]) -> None:
        draft = _draft_of(self._folders[name])
        write_results(draft, replays)
        # Only now is it known whether all its variants could be made.
        if name not in self._problems:
            _move_into_place(draft, self._folders[name])

    def folder_of(self, scenario: Scenario) -> Path:
        if (problem := self._problems.get(scenario.name)) is None:
            return self._folders[scenario.name]
        draft = _draft_of(folder := self._stamped(scenario, problem))
        write_problem(draft, scenario, problem)
        _move_into_place(draft, folder)
        return folder

    def _stamped(self, scenario: Scenario, fact: str) -> Path:
        inputs = [_code_fingerprint(), scenario.model_dump_json()]
        inputs += [str(self._idle_seconds)] if scenario.flagged_jobs else []
        return self._store / short_hash([*inputs, fact])


def _is_whole(folder: Path) -> bool:
    """A scratch file system's purge deletes old files and leaves their folder."""
    return all((folder / f"{name}.parquet").exists() for name in SHAPES)


def _draft_of(folder: Path) -> Path:
    draft = folder.with_name("draft")
    for leftover in (draft, folder):
        shutil.rmtree(leftover, ignore_errors=True)
    draft.mkdir(parents=True)
    return draft


def _move_into_place(draft: Path, folder: Path) -> None:
    for path in draft.iterdir():
        durable.sync(path)
    durable.move_into_place(draft, folder)


@cache
def _code_fingerprint() -> str:
    """NumPy does not promise that a seed gives the same draws in every release."""
    paths = sorted(p for p in Path(__file__).parent.rglob("*") if p.suffix in (".py", ".sql"))
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in paths))
    return f"{digest.hexdigest()} {version('joblake')} {version('numpy')}"
