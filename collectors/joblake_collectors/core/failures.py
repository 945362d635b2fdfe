"""The ways in which a live source fails, and asking again where that may help."""

import logging
import time
from collections.abc import Callable
from typing import TypeVar

Answer = TypeVar("Answer")

log = logging.getLogger("joblake.pull")


class SourceError(Exception):
    """A source gave no usable answer. The message says why, and what to do."""


class AnswerTooLargeError(SourceError):
    """It took too long or was refused as too much, so asking for less may work."""


class PartialAnswerError(SourceError):
    """The source answered, and said that something may be missing."""


class RefusedError(SourceError):
    """The source lacks what was asked for, or keeps it from this user."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class UnavailableError(SourceError):
    """The source is down or busy, so the same question may work in a moment."""

    def __init__(self, message: str, wait_seconds: float = 0) -> None:
        super().__init__(message)
        self.wait_seconds = wait_seconds


def with_retries(
    ask: Callable[[], Answer],
    retries: int,
    is_worth_retrying: Callable[[SourceError], bool],
    first_pause_seconds: float = 2,
) -> Answer:
    for retry in range(retries):
        try:
            return ask()
        except SourceError as error:
            if not is_worth_retrying(error):
                raise
            asked_for = error.wait_seconds if isinstance(error, UnavailableError) else 0
            pause = max(first_pause_seconds * 2**retry, asked_for)
            log.info("%s Trying again in %g s", error, pause)
            time.sleep(pause)
    return ask()
