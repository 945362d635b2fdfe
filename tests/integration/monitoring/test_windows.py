"""Which windows of samples are due, worked out by hand."""

from joblake.pulls.sample_windows import Window, due_for_recount
from joblake.pulls.windows import Span

LATE = [100, 1000]


def recounts(stored, now):
    return [window.span for window in due_for_recount(stored, LATE, now)]


def test_a_window_is_counted_once_after_each_delay():
    stored = [Window(Span(0, 10), 15, 7)]
    assert (recounts(stored, 109), recounts(stored, 110)) == ([], [(0, 10)])
    stored.append(Window(Span(0, 10), 120, 7))
    assert (recounts(stored, 1009), recounts(stored, 1010)) == ([], [(0, 10)])


def test_a_window_first_pulled_long_after_its_end_is_never_counted():
    assert recounts([Window(Span(0, 10), 1010, 7)], 5000) == []


def test_a_window_pulled_again_in_halves_is_counted_in_halves():
    stored = [Window(Span(0, 10), 15, 7), Window(Span(0, 5), 120, 4), Window(Span(5, 10), 120, 5)]
    assert (recounts(stored, 500), recounts(stored, 1010)) == ([], [(0, 5), (5, 10)])
