"""Keeps a retracted file that still lies in a source's folder from being collected again.

It is known by its content and the options that it was read with, so a corrected setting lets it in.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path

from joblake.ingest import growth
from joblake.ingest.inputs import Input
from joblake.lake.commits import Commit, FileRecord, Retraction, sha256_of
from joblake_collectors.core.registry import READERS

_OF_SAMPLES_ALONE = ("start", "interval_seconds", "mapping", "keep_devices")


class Withheld:
    def __init__(self, commits: Sequence[Commit]) -> None:
        self._commits = commits
        self._by_content: dict[str, list[Retraction]] = defaultdict(list)
        # One range is enough to know a growing file by.
        self._growing: dict[tuple[str, str, str], Retraction] = {}
        for gone in (one for commit in commits for one in commit.retractions if one.is_withheld):
            if gone.file.is_bare_header:
                continue
            for content_sha256 in (gone.file.content_sha256, *gone.member_sha256s):
                self._by_content[content_sha256].append(gone)
            if span := gone.file.span:
                self._growing[gone.file.name, span.lead_sha256, repr(gone.file.options)] = gone

    def has(self, given: Input, content_sha256: str | None) -> bool:
        """For a file whose hash is known. It reads nothing."""
        return any(
            self._holds(given, gone) for gone in self._by_content.get(content_sha256 or "", ())
        )

    def recognise(self, given: Input) -> str | None:
        """The hash under which the file is withheld, if it is."""
        try:
            for gone in self._growing.values():
                if self._holds(given, gone) and growth.has_content(given.path, gone.file):
                    return gone.file.content_sha256
            content_sha256 = sha256_of(given.path) if self._by_content else None
        except OSError:
            return None  # Ingest reports it.
        return content_sha256 if self.has(given, content_sha256) else None

    def _holds(self, given: Input, gone: Retraction) -> bool:
        if not _is_read_alike(given, gone.file):
            return False
        # Once a growing file has been ingested by hand, its new lines are wanted.
        later = (c for c in self._commits if c.committed_at > gone.retracted_at)
        return not gone.file.span or not any(
            Path(file.name).name == given.path.name
            and _is_read_alike(given, file, given.inherited)
            and growth.has_content(given.path, file)
            for commit in later
            for file in commit.files
        )


def _is_read_alike(given: Input, file: FileRecord, ignored: Collection[str] = ()) -> bool:
    unused = () if READERS[file.format].gives_samples else _OF_SAMPLES_ALONE
    return given.format in (None, file.format) and all(
        value is None or name in (*ignored, *unused) or file.options.get(name) == str(value)
        for name, value in vars(given.options).items()
    )
