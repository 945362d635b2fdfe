"""Gathers a source's answers as files, and ingests them a batch at a time."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

from joblake.ingest.inputs import Input, Outcome
from joblake.ingest.pipeline import ingest
from joblake.lake.commits import Pull
from joblake.lake.layout import CONFIG_NAME, Lake
from joblake_collectors.core.reading import ReadOptions

# Enough to share the fixed cost of a batch, and little enough to lose to a crash.
_BATCH_BYTES = 32 * 2**20
_BATCH_FILES = 100


class Answers:
    def __init__(self, lake: Lake, folder: Path, options: ReadOptions) -> None:
        self._lake, self._folder, self._options = lake, folder, options
        self._numbers = itertools.count()
        self._waiting: list[Input] = []

    def new_path(self) -> Path:
        return self._folder / f"answer-{next(self._numbers)}"

    def fetch(self, write: Callable[[Path], None]) -> Path:
        path = self.new_path()
        write(path)
        return path

    def keep(self, path: Path, format: str, pull: Pull) -> None:
        options = self.options(pull.asked_at)
        name = _name(pull, options.timezone)
        self._waiting.append(Input(path, name, options, format, is_piped=True, pull=pull))

    def options(self, asked_at: int) -> ReadOptions:
        return replace(self._options, observed_at=datetime.fromtimestamp(asked_at, UTC))

    def store_if_full(self) -> Iterator[Outcome]:
        byte_count = sum(given.path.stat().st_size for given in self._waiting)
        if byte_count >= _BATCH_BYTES or len(self._waiting) >= _BATCH_FILES:
            yield from self.store()

    def store(self) -> Iterator[Outcome]:
        inputs, self._waiting = self._waiting, []
        yield from ingest(self._lake, inputs)
        for given in inputs:
            given.path.unlink()


def failure(name: str, section: str, error: Exception) -> Outcome:
    advice = f"If that lasts, check [[{section}]] in {CONFIG_NAME}; the next pull catches up."
    return Outcome(Input(Path(), name, ReadOptions()), rejection=f"{error} {advice}")


def notice(name: str, warning: str) -> Outcome:
    return Outcome(Input(Path(), name, ReadOptions()), warnings=[warning])


def local_times(moments: Iterable[int], timezone: str) -> str:
    zone = ZoneInfo(timezone)
    return " to ".join(f"{datetime.fromtimestamp(at, zone):%Y-%m-%d %H:%M}" for at in moments)


def _name(pull: Pull, timezone: str) -> str:
    moments = (pull.asked_at,) if pull.start is None or pull.end is None else (pull.start, pull.end)
    return f"{pull.source} {pull.subject} ({local_times(moments, timezone)})"
