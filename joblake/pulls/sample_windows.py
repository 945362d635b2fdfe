"""Which windows of samples the lake has from a monitoring system, and which are due.

Samples far outnumber jobs, so windows do not overlap, and none is pulled again on suspicion.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from joblake.lake.commits import Commit, Pull
from joblake.pulls.windows import Span, gaps_in

_SUBJECT = re.compile(r"samples(?:, part (\d+) of (\d+))?")


class Window(NamedTuple):
    """One that is in the lake with all its parts."""

    span: Span
    asked_at: int
    sample_count: int
    is_backfill: bool = False


def records_of(window: Window, source_name: str, part_count: int) -> list[Pull]:
    """One for each file. The fingerprint is the count of samples in them all."""
    parts = [f"samples, part {number + 1} of {part_count}" for number in range(part_count)]
    facts = (window.asked_at, *window.span, window.is_backfill, str(window.sample_count))
    return [Pull(source_name, subject, *facts) for subject in (parts if parts[1:] else ["samples"])]


def stored_windows(commits: Iterable[Commit], source_name: str, cluster: str) -> list[Window]:
    """Samples stored under another cluster match none of this one's jobs, and do not count.

    A window's parts may be in several batches, and a crash may have come between them.
    """
    parts: dict[tuple[Window, int], set[str]] = defaultdict(set)
    files = (file for commit in commits for file in commit.files)
    for pull in (f.pull for f in files if f.options.get("cluster", "").lower() == cluster):
        if pull and pull.source == source_name and (named := _SUBJECT.fullmatch(pull.subject)):
            span, count = Span(pull.start or 0, pull.end or 0), int(pull.fingerprint or 0)
            window = Window(span, pull.asked_at, count, pull.is_backfill)
            parts[window, int(named[2] or 1)].add(pull.subject)
    return sorted(window for (window, count), found in parts.items() if len(found) == count)


def first_window(span: Span, seconds: int) -> Span:
    """It ends on a multiple of its length, so that every pull cuts time at the same places."""
    return Span(span.start, min(span.end, (span.start // seconds + 1) * seconds))


def due_for_recount(
    stored: Sequence[Window], late_seconds: Sequence[int], now: int
) -> Iterator[Window]:
    """Those that have not been looked at since one of `late_seconds` passed after their end."""
    latest = {window.span: window for window in sorted(stored)}
    if not latest:
        return
    whole = Span(min(span.start for span in latest), now)
    unsettled = {
        late: gaps_in(whole, (s for s, window in latest.items() if window.asked_at >= s.end + late))
        for late in late_seconds
    }
    for span, window in latest.items():
        gaps = (gap for late in late_seconds if span.end + late <= now for gap in unsettled[late])
        if any(gap.start < span.end and span.start < gap.end for gap in gaps):
            # One that was pulled again in other windows has handed its count on to those.
            newer = (s for s, other in latest.items() if other.asked_at > window.asked_at)
            if gaps_in(span, newer):
                yield window
