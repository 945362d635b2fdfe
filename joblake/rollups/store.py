"""Where rollups are kept. Each day is a folder of Parquet files that one small record names."""

import json
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path

from joblake.errors import JoblakeError
from joblake.lake import durable
from joblake.lake.commits import sha256_of

# The layout and columns of the files. Another version needs a migration, for days without samples.
VERSION = "v1"
FINISHED_JOBS = "jobs"


@dataclass(frozen=True)
class Rollup:
    """`stamp` hashes all that it was made from, and `parts` names the day's files of samples."""

    folder: Path
    stamp: str
    files: list[str]
    parts: list[str] = field(default_factory=list)
    # Of each file.
    sha256: dict[str, str] = field(default_factory=dict)

    def paths(self, name: str) -> list[Path]:
        return [self.folder / file for file in self.files if file.partition(".")[0] == name]

    def is_whole(self) -> bool:
        return all((self.folder / file).exists() for file in self.files)

    def damaged_paths(self) -> list[Path]:
        paths = ((self.folder / file, self.sha256.get(file)) for file in self.files)
        return [path for path, sha256 in paths if not _matches(path, sha256)]


class Store:
    """The caller of anything that writes holds the build lock."""

    def __init__(self, lake_root: Path) -> None:
        self._root = lake_root / "rollups" / VERSION

    def tables(self) -> list[str]:
        return [path.name for path in self._root.glob("*") if path.name != FINISHED_JOBS]

    def everything(self) -> dict[Path, Rollup]:
        """By the path of its record."""
        return {path: _read_record(path) for path in sorted(self._root.glob("*/[!.]*.json"))}

    def read(self, subject: str) -> dict[str, Rollup]:
        """By UTC day. The subject is a table of samples, or FINISHED_JOBS."""
        records = sorted((self._root / subject).glob("[!.]*.json"))
        return {path.stem: _read_record(path) for path in records}

    @contextmanager
    def writing(self, subject: str, day: str, stamp: str, parts: list[str]) -> Iterator[Path]:
        """A folder to fill. It replaces the day's rollup if the block ends well."""
        parent = self._root / subject
        parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder = parent / f"{day}.{uuid.uuid4().hex[:12]}"
        folder.mkdir()
        try:
            yield folder
            files = sorted(folder.iterdir())
            for path in (*files, folder, parent, self._root, *self._root.parents[:2]):
                durable.sync(path)
            checksums = {path.name: sha256_of(path) for path in files}
            rollup = Rollup(folder, stamp, list(checksums), parts, checksums)
            record = asdict(rollup) | {"folder": folder.name}
            durable.write_text(parent / f"{day}.json", json.dumps(record, indent=1))
        finally:
            self._remove_unnamed(parent, day)

    def remove(self, subject: str, day: str) -> None:
        (self._root / subject / f"{day}.json").unlink()
        self._remove_unnamed(self._root / subject, day)

    def _remove_unnamed(self, parent: Path, day: str) -> None:
        record = parent / f"{day}.json"
        named = _read_record(record).folder if record.exists() else None
        for folder in parent.glob(f"{day}.*"):
            if folder.is_dir() and folder != named:
                shutil.rmtree(folder)


def _matches(path: Path, sha256: str | None) -> bool:
    try:
        return sha256_of(path) == sha256
    except FileNotFoundError:
        return False


def _read_record(path: Path) -> Rollup:
    try:
        record = json.loads(path.read_bytes())
        return Rollup(**record | {"folder": path.parent / record["folder"]})
    except (ValueError, KeyError, TypeError):
        raise JoblakeError(
            f"{path} is damaged. Restore it from a backup, or, if that day's samples are still in "
            "the lake, delete it."
        ) from None
