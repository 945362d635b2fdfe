"""Which files in a lake's folder are the lake's own data, and which the site has put there."""

import os
import re
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from joblake.lake.layout import FORMAT_NAME, Lake

# These belong to the file system, where the folder is a volume or a fileset.
SYSTEM_FOLDERS = ("lost+found", ".snapshot", ".snapshots", ".snap", ".zfs")

_DATA_FOLDERS = ("raw", "quarantine", "rollups")
_PASSING_FOLDERS = ("work", "dagster", "inbox", "exports")
_ID, _DAY = r"[0-9a-f]{24}", r"\d{4}-\d\d-\d\d"
_DATA_NAME = re.compile(
    rf"""raw/erasures\.json
    | raw/commits/({_ID}|packed-\d{{10}})\.json
    | raw/\w+/({_DAY}/)?(packed-)?{_ID}\.parquet
    | quarantine/(packed-)?{_ID}\.jsonl
    | quarantine/rejected/{_ID}\.(json|input)
    | rollups/v\d+/\w+/{_DAY}\.(json|[0-9a-f]{{12}}/[\w.]+\.parquet)""",
    re.VERBOSE,
)


def data_files(root: Path) -> Iterator[Path]:
    """Those with a name that only joblake gives, whether or not a record names them."""
    for top in _DATA_FOLDERS:
        for parent, _, names in os.walk(root / top):
            yield from (Path(parent, n) for n in names if _is_data(root, Path(parent, n)))


def site_files(
    lake: Lake, left_out: Collection[Path], on_unreadable: Callable[[Path], object]
) -> Iterator[Path]:
    """Its settings, its logs and whatever else the site keeps in the lake, but hidden files."""
    names = (*_PASSING_FOLDERS, *SYSTEM_FOLDERS, FORMAT_NAME)
    skipped = {*left_out, lake.published, Path(f"{lake.published}.wal")}
    skipped |= {lake.root / name for name in names}
    walk = os.walk(lake.root, onerror=lambda error: on_unreadable(Path(error.filename)))
    for parent, folders, files in walk:
        folders[:] = sorted(name for name in folders if Path(parent, name) not in skipped)
        for path in (Path(parent, name) for name in sorted(files) if not name.startswith(".")):
            if not (path in skipped or path.suffix == ".lock" or _is_data(lake.root, path)):
                yield path


def _is_data(root: Path, path: Path) -> bool:
    return bool(_DATA_NAME.fullmatch(str(path.relative_to(root))))
