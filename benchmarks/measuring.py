"""Times a command, and prints results as the Markdown of the performance page."""

import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

JOBLAKE = Path(sys.executable).with_name("joblake")

_SECONDS_BETWEEN_LOOKS = 0.1


class Timing(NamedTuple):
    seconds: float
    gigabytes: float

    @property
    def cells(self) -> tuple[str, str]:
        return f"{self.seconds:,.1f} s", f"{self.gigabytes:.2f} GB"


def in_all(*parts: Timing) -> Timing:
    """Of commands that follow one another."""
    return Timing(sum(part.seconds for part in parts), max(part.gigabytes for part in parts))


def timed(*command: object, **environment: str) -> Timing:
    """The memory is the most that the command and all its children held together."""
    sizes, ended = [0], threading.Event()

    def watch(pid: int) -> None:
        while not ended.wait(_SECONDS_BETWEEN_LOOKS):
            sizes.append(_resident_bytes(pid))

    with tempfile.TemporaryFile() as log:
        began = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)), env=os.environ | environment, stdout=log, stderr=log
        )
        threading.Thread(target=watch, args=[process.pid], daemon=True).start()
        status, seconds = process.wait(), time.perf_counter() - began
        ended.set()
        if status:
            log.seek(0)
            sys.exit(f"{command} failed:\n{log.read().decode()[-2000:]}")
    return Timing(seconds, max(sizes) / 1e9)


def _resident_bytes(pid: int) -> int:
    try:
        lists = Path(f"/proc/{pid}/task").glob("*/children")
        children = [int(child) for path in lists for child in path.read_text().split()]
        pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    except OSError:
        return 0
    return pages * os.sysconf("SC_PAGE_SIZE") + sum(map(_resident_bytes, children))


def at_most(target: float, value: float, form: str) -> str:
    return _beside(target, value, form, value <= target)


def at_least(target: float, value: float, form: str) -> str:
    return _beside(target, value, form, value >= target)


def _beside(target: float, value: float, form: str, is_met: bool) -> str:
    shown = form.format(value)
    return f"{shown} (target {target:g})" if is_met else f"**{shown}, which misses {target:g}**"


def show(sentence: str) -> None:
    print(sentence, end="\n\n", flush=True)


def show_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    lines = [
        "|" + "".join(f" {cell} |" if cell else " |" for cell in row) + " |" * missing
        for row in (headings, *rows)
        for missing in [len(headings) - len(row)]
    ]
    lines.insert(1, "|" + "---|" * len(headings))
    show("\n".join(lines))
