"""What a pull needs of a monitoring system. Times are epoch seconds; a span excludes its end."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from joblake_collectors.core import limits
from joblake_collectors.core.failures import AnswerTooLargeError, PartialAnswerError
from joblake_collectors.core.web import Api

LARGEST_ANSWER_BYTES = limits.MONITORING_ANSWER.most


@dataclass(frozen=True)
class Selection:
    """Which series to ask for, by label or tag. A value of "" stands for a missing label."""

    match: Mapping[str, Sequence[str]] = field(default_factory=dict)
    match_pattern: Mapping[str, str] = field(default_factory=dict)
    exclude: Mapping[str, Sequence[str]] = field(default_factory=dict)
    # In lower case, as the readers compare them.
    dropped_labels: Sequence[str] = ()

    def kept(self, labels: Mapping[str, str]) -> dict[str, str]:
        return {k: v for k, v in labels.items() if v and k.lower() not in self.dropped_labels}


class Monitor(Protocol):
    # The reader of what `write_samples` writes.
    format: str
    empty_answer: bytes

    def targets(self, start: int, end: int) -> list[str]:
        """The values of the label by which a large question is split."""

    def write_samples(self, path: Path, start: int, end: int, targets: Sequence[str] | None) -> int:
        """Of those targets, or else of all. Returns how many values it wrote."""

    def count_samples(self, start: int, end: int) -> int:
        """At least what `write_samples` would give for all targets, without fetching them."""

    def metrics(self, start: int, end: int) -> list[str]:
        """Those of the catalogue that the server has."""


def check_size(byte_count: int) -> None:
    if byte_count > LARGEST_ANSWER_BYTES:
        raise AnswerTooLargeError(f"its answer is over {LARGEST_ANSWER_BYTES / 2**20:g} MiB.")


def check_warnings(api: Api, warnings: Iterable[object], ignored: Sequence[str]) -> None:
    """A store that is down shows only as a warning, so none is taken to be harmless."""
    for warning in map(str, warnings):
        if not any(text in warning for text in ignored):
            raise PartialAnswerError(f'it warned "{api.shown(warning)}".')
