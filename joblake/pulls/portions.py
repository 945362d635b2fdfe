"""Fetches a window of samples in portions that the server will give and memory can hold."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from joblake.pulls.answers import Answers
from joblake.pulls.sample_windows import first_window
from joblake.pulls.windows import Span
from joblake_collectors.core.failures import AnswerTooLargeError
from joblake_collectors.telemetry.monitor import LARGEST_ANSWER_BYTES, Monitor

# Few, so that a large centre's server is never asked for everything at once.
_FIRST_TARGETS = 8
# Their names must fit in a URL.
_MOST_TARGETS = 128
_SMALL_ANSWER_BYTES = LARGEST_ANSWER_BYTES // 6
_SHORTEST_WINDOW_SECONDS = 30


@dataclass(frozen=True)
class Fetched:
    span: Span
    paths: list[Path]
    sample_count: int

    def discard(self) -> None:
        for path in self.paths:
            path.unlink()


class Portions:
    """Splits by target first, since a short window repeats every series' labels for few samples.

    Never by metric: those of one device must meet in one file to become one row.
    """

    def __init__(self, monitor: Monitor, answers: Answers, window_seconds: int) -> None:
        self._monitor, self._answers, self._window_seconds = monitor, answers, window_seconds
        self._target_count, self._most_targets = _FIRST_TARGETS, _MOST_TARGETS

    def window_of(self, span: Span) -> Span:
        return first_window(span, self._window_seconds)

    def first_of(self, span: Span) -> Fetched:
        """As much of the span's beginning as one window holds; all of that, or an error."""
        window = self.window_of(span)
        # Outside the loop, so that a server which hangs is not asked again for every halving.
        targets = self._monitor.targets(*window)
        while True:
            try:
                return self._fetch(window, targets)
            except AnswerTooLargeError:
                if window.end - window.start < 2 * _SHORTEST_WINDOW_SECONDS:
                    raise
                self._window_seconds = (window.end - window.start) // 2
                window = self.window_of(span)

    def _fetch(self, window: Span, targets: list[str]) -> Fetched:
        # The last stands for the series that lack the label.
        everyone = [*targets, ""]
        paths, sample_count, done = [], 0, 0
        with contextlib.ExitStack() as on_failure:
            while some := everyone[done : done + self._target_count]:
                path = self._answers.new_path()
                on_failure.callback(partial(path.unlink, missing_ok=True))
                count = self._try(path, window, some, is_everyone=len(some) == len(everyone))
                if count:
                    paths.append(path)
                    sample_count += count
                else:
                    path.unlink(missing_ok=True)
                done += 0 if count is None else len(some)
            on_failure.pop_all()
        return Fetched(window, paths, sample_count)

    def _try(self, path: Path, window: Span, some: Sequence[str], is_everyone: bool) -> int | None:
        """The count of samples, or None if fewer targets must be asked for."""
        try:
            count = self._monitor.write_samples(path, *window, None if is_everyone else some)
        except AnswerTooLargeError:
            if len(some) == 1:
                raise
            self._target_count = self._most_targets = len(some) // 2
            return None
        if count and len(some) == self._target_count and path.stat().st_size < _SMALL_ANSWER_BYTES:
            self._target_count = min(2 * self._target_count, self._most_targets)
        return count
