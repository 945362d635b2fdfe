"""Runs one stage of reading on another core while its consumer works on what it gave before."""

import queue
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

Item = TypeVar("Item")

_END = object()


@contextmanager
def prefetched(items: Iterator[Item], depth: int) -> Iterator[Iterator[Item]]:
    """Starts on `items` at once, and stays at most `depth` ahead."""
    ready: queue.Queue[Any] = queue.Queue(depth)
    is_abandoned = threading.Event()

    def produce() -> None:
        try:
            for item in items:
                ready.put(item)
                if is_abandoned.is_set():
                    return
            ready.put(_END)
        except BaseException as error:
            ready.put(error)

    def consume() -> Iterator[Item]:
        while (item := ready.get()) is not _END:
            if isinstance(item, BaseException):
                raise item
            yield item

    thread = threading.Thread(target=produce)
    thread.start()
    try:
        yield consume()
    finally:
        is_abandoned.set()
        while thread.is_alive():
            with suppress(queue.Empty):
                ready.get(timeout=0.01)
