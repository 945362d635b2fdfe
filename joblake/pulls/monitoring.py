"""Pulls samples from the configured Prometheus and InfluxDB servers."""

import logging
import time
from collections.abc import Iterator, Sequence
from datetime import date

from joblake.config.monitoring import MonitoringSource
from joblake.ingest.inputs import Outcome
from joblake.lake.commits import Commit, read_commits
from joblake.lake.layout import Lake
from joblake.lake.locks import Lock
from joblake.pulls.answers import Answers, failure, local_times, notice
from joblake.pulls.choice import chosen_monitors, cluster_of
from joblake.pulls.monitors import connect, read_options
from joblake.pulls.portions import Fetched, Portions
from joblake.pulls.sample_windows import (
    Window,
    due_for_recount,
    records_of,
    stored_windows,
)
from joblake.pulls.windows import Clock, Span, gaps_in, is_due, span_of_days, wanted_since
from joblake_collectors.core.failures import AnswerTooLargeError, PartialAnswerError, SourceError
from joblake_collectors.telemetry.monitor import Monitor
from joblake_expectations import gate

NO_METRICS_ADVICE = "Check match, match_pattern and exclude, and that exporters report there."

# Between two runs in a row there may well be no sample.
_NOTABLE_SILENCE_SECONDS = 900

log = logging.getLogger("joblake.pull")


def pull_lock(lake: Lake) -> Lock:
    """Not Slurm's, which a long catching up with samples would keep waiting."""
    lake.make_folders()
    return Lock(lake.work / "monitoring.lock", lake.pull_lock.patience_seconds)


def _windows_of(
    lake: Lake, commits: Sequence[Commit], source: MonitoringSource, now: float
) -> list[Window]:
    """Without those asked for while the clock was ahead."""
    stored = stored_windows(commits, source.full_name, cluster_of(lake, source))
    return [window for window in stored if window.asked_at <= now]


def pulled_until(
    lake: Lake, commits: Sequence[Commit], source: MonitoringSource, now: float
) -> int | None:
    return max((w.span.end for w in _windows_of(lake, commits, source, now)), default=None)


def _first_asked_at(
    lake: Lake, commits: Sequence[Commit], source: MonitoringSource, now: int
) -> int:
    """Also under an earlier cluster, so that correcting it fetches the same time again."""
    others = {other.full_name for other in chosen_monitors(lake)} - {source.full_name}
    pulls = (file.pull for commit in commits for file in commit.files if file.pull)
    own = (pull for pull in pulls if pull.source not in others and source.has_had(pull.source))
    return min([now, *(pull.asked_at for pull in own if not pull.is_backfill)])


def due_sources(
    lake: Lake, sources: Sequence[MonitoringSource], now: float
) -> list[MonitoringSource]:
    commits = read_commits(lake) if sources else []
    ends = ((s, pulled_until(lake, commits, s, now) or 0) for s in sources)
    return [s for s, end in ends if is_due(now - s.lag_minutes * 60 - end, s.every_minutes)]


def pull(
    lake: Lake,
    sources: Sequence[MonitoringSource],
    days: tuple[date, date] | None = None,
    clock: Clock = time.time,
) -> Iterator[Outcome]:
    """What is due, or else all of the days from the first to the last.

    A source that fails is a rejected outcome, and keeps the whole windows that it gave until then.
    """
    for source in sources:
        gate.warm_up()
        with pull_lock(lake).held(), lake.scratch() as folder:
            answers = None
            try:
                answers = Answers(lake, folder, read_options(lake, source))
                with connect(lake, source) as monitor:
                    yield from _SourcePull(lake, source, monitor, answers, clock, days).run()
            except SourceError as error:
                yield failure(source.full_name, source.kind, error)
            yield from answers.store() if answers else ()


class _SourcePull:
    def __init__(
        self,
        lake: Lake,
        source: MonitoringSource,
        monitor: Monitor,
        answers: Answers,
        clock: Clock,
        days: tuple[date, date] | None,
    ) -> None:
        self._source, self._monitor, self._answers = source, monitor, answers
        self._clock, self._days, self._zone = clock, days, lake.config.timezone
        self._portions = Portions(monitor, answers, source.window_minutes * 60)
        # A backfill goes by nothing that the lake has.
        commits, self._now = [] if days else read_commits(lake), int(clock())
        self._stored = _windows_of(lake, commits, source, self._now)
        self._first_asked_at = _first_asked_at(lake, commits, source, self._now)
        self._sampled_until = max((w.span.end for w in self._stored if w.sample_count), default=0)
        # Empty windows after the last sample. Recording them would make a wrong setting, or
        # writers that have not yet sent their backlog, into a gap that is never filled.
        self._silences: list[Window] = []
        self._partial: list[tuple[Span, PartialAnswerError]] = []

    def run(self) -> Iterator[Outcome]:
        now = self._now
        for span in gaps_in(self._wanted(now), (window.span for window in self._stored)):
            yield from self._pull(span)
        late_seconds = [round(hours * 3600) for hours in self._source.late_hours]
        for window in due_for_recount(self._stored, late_seconds, now):
            yield from self._recount(window)
        yield from self._report_partial()
        yield from self._report_silence()

    def _wanted(self, now: int) -> Span:
        end = now - round(self._source.lag_minutes * 60)
        if self._days:
            return span_of_days(*self._days, end, self._zone)
        # Counted from the first pull's time, since it may have left out its first windows.
        return Span(wanted_since(self._source.since, (), self._first_asked_at, self._zone), end)

    def _pull(self, span: Span, known: Window | None = None) -> Iterator[Outcome]:
        while span.start < span.end:
            asked_at = int(self._clock())
            since = local_times([span.start], self._zone)
            log.info("Pulling %s from %s", self._source.full_name, since)
            try:
                fetched = self._portions.first_of(span)
            except PartialAnswerError as error:
                # The store that is down may hold only old samples, and the newer ones expire.
                fetched = Fetched(self._portions.window_of(span), [], 0)
                self._partial.append((fetched.span, error))
            else:
                if (
                    known
                    and known.span == fetched.span
                    and known.sample_count >= fetched.sample_count
                ):
                    fetched.discard()
                    self._record_without_samples(known._replace(asked_at=asked_at))
                else:
                    self._accept(fetched, asked_at)
                yield from self._answers.store_if_full()
            span = Span(fetched.span.end, span.end)

    def _accept(self, fetched: Fetched, asked_at: int) -> None:
        window = Window(fetched.span, asked_at, fetched.sample_count, self._days is not None)
        if window.sample_count:
            self._sampled_until = max(self._sampled_until, window.span.end)
            records = records_of(window, self._source.full_name, len(fetched.paths))
            for path, record in zip(fetched.paths, records, strict=True):
                self._answers.keep(path, self._monitor.format, record)
        elif self._silences and self._silences[-1].span.end == window.span.start:
            earlier = self._silences.pop()
            self._silences.append(earlier._replace(span=Span(earlier.span.start, window.span.end)))
        else:
            self._silences.append(window)
        if window.sample_count or window.span.end <= self._sampled_until:
            self._record_past_silences()

    def _record_past_silences(self) -> None:
        for silence in [s for s in self._silences if s.span.end <= self._sampled_until]:
            self._silences.remove(silence)
            self._record_without_samples(silence)

    def _record_without_samples(self, window: Window) -> None:
        [record] = records_of(window, self._source.full_name, 1)
        path = self._answers.new_path()
        path.write_bytes(self._monitor.empty_answer)
        self._answers.keep(path, self._monitor.format, record)

    def _recount(self, window: Window) -> Iterator[Outcome]:
        """Pulls it again only if the server has more than it gave."""
        asked_at = int(self._clock())
        try:
            has_grown = self._monitor.count_samples(*window.span) > window.sample_count
        except AnswerTooLargeError:
            has_grown = True
        except PartialAnswerError as error:
            self._partial.append((window.span, error))
            return
        if has_grown:
            yield from self._pull(window.span, window)
        else:
            self._record_without_samples(window._replace(asked_at=asked_at))
            yield from self._answers.store_if_full()

    def _report_partial(self) -> Iterator[Outcome]:
        if self._partial:
            span, error = self._partial[0]
            more = f" and {len(self._partial) - 1:,} more windows" if self._partial[1:] else ""
            said = (
                f"{local_times(span, self._zone)}{more} not stored: {error} A warning that does "
                "not mean missing samples can be listed in ignore_warnings."
            )
            yield failure(self._source.full_name, self._source.kind, SourceError(said))

    def _report_silence(self) -> Iterator[Outcome]:
        if not self._silences:
            return
        span = Span(self._silences[0].span.start, self._silences[-1].span.end)
        said = f"it has none of the catalogued metrics from {local_times(span, self._zone)}."
        if not self._sampled_until:
            raise SourceError(f"{said} {NO_METRICS_ADVICE}")
        if span.end - span.start >= _NOTABLE_SILENCE_SECONDS:
            yield notice(self._source.full_name, f"{said} {NO_METRICS_ADVICE}")
