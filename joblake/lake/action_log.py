"""An append-only record of what joblake did to people and their jobs, a file for each UTC month."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from joblake.lake import durable
from joblake.lake.commits import short_hash
from joblake.lake.erasures import Erasures
from joblake.lake.locks import Lock

if TYPE_CHECKING:
    from joblake.lake.scrubbing import Scrubber

Entry = dict[str, Any]

WATCH, REPORTS, ALERTS = "watch", "reports", "alerts"

_SCRUBBED_NAME = "erasures.stamp"


class ActionLog:
    """Each subject has a folder, so that the watch's can belong to its own account."""

    def __init__(self, lake_root: Path, subject: str) -> None:
        self.folder = lake_root / "actions" / subject

    @contextmanager
    def held(self) -> Iterator[None]:
        """Whoever decides by the log holds this from reading it until the last entry is written."""
        self.folder.parent.mkdir(mode=0o711, exist_ok=True)
        self.folder.mkdir(mode=0o700, exist_ok=True)
        with Lock(self.folder / f"{self.folder.name}.lock", patience_seconds=600).held():
            self._follow_erasures()
            yield

    def _follow_erasures(self) -> None:
        """Here, since the lake's owner cannot write to a log that is the watch's own."""
        erasures, mark = Erasures.read(self.folder.parents[1]), self.folder / _SCRUBBED_NAME
        stamp = short_hash(
            repr((p.names, p.user_ids, p.accounts, p.is_everywhere)) for p in erasures.people
        )
        if not erasures.people or (mark.exists() and mark.read_text() == stamp):
            return
        scrubber = _scrubber(erasures)
        for path in self._paths():
            lines = path.read_bytes().splitlines()
            if (clean := [_scrubbed(line, scrubber) for line in lines]) != lines:
                durable.write_bytes(path, b"".join(line + b"\n" for line in clean))
        durable.write_text(mark, stamp)

    def append(self, at: float, *entries: Entry) -> None:
        """They are on disk when this returns."""
        moment = datetime.fromtimestamp(at, UTC)
        # After the clock is set back, the order of the lines must still be that of the events.
        path = max([self.folder / f"{moment:%Y-%m}.jsonl", *self._paths()])
        stamped = [{"at": moment.isoformat(timespec="milliseconds")} | entry for entry in entries]
        # The watch asks Slurm, which still has their names. The other logs follow the marts.
        if self.folder.name == WATCH and (erasures := Erasures.read(self.folder.parents[1])).people:
            stamped = list(map(_scrubber(erasures).action, stamped))
        lines = "".join(json.dumps(entry, default=_plain) + "\n" for entry in stamped).encode()
        with path.open("a+b") as file:
            size = file.seek(0, os.SEEK_END)
            is_torn = size > 0 and os.pread(file.fileno(), 1, size - 1) != b"\n"
            file.write(b"\n" * is_torn + lines)
            file.flush()
            os.fsync(file.fileno())
        if not size:
            for folder in (self.folder, *self.folder.parents[:2]):
                durable.sync(folder)

    def entries(self, month_count: int | None = None) -> Iterator[Entry]:
        """Oldest first. A line that a crash cut short is the event `unreadable`."""
        for path in self._paths()[-month_count if month_count else 0 :]:
            for line in path.read_bytes().splitlines():
                try:
                    entry = dict(json.loads(line))
                    yield entry | {"at": datetime.fromisoformat(entry["at"]).timestamp()}
                except (ValueError, TypeError, KeyError):
                    yield {"event": "unreadable", "at": None}

    def _paths(self) -> list[Path]:
        # glob() would pass over a folder that this user may not read.
        names = self.folder.iterdir() if self.folder.exists() else ()
        return sorted(path for path in names if path.match("????-??.jsonl"))


def _scrubber(erasures: Erasures) -> "Scrubber":
    from joblake.lake.scrubbing import Scrubber  # Most lakes need no Arrow for their log.

    return Scrubber(erasures, {})


def _scrubbed(line: bytes, scrubber: "Scrubber") -> bytes:
    try:
        return json.dumps(scrubber.action(dict(json.loads(line)))).encode()
    except (ValueError, TypeError, KeyError):
        return b"{"  # It stays unreadable, which the watch must still learn.


def _plain(value: object) -> str:
    return value.isoformat() if isinstance(value, datetime) else str(value)
