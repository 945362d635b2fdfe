"""The marts as Parquet and CSV files, with a manifest.

Each export is a new folder, and the link `latest` moves to it once it is whole.
"""

import json
import os
import re
import shutil
from collections.abc import Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from joblake.errors import JoblakeError
from joblake.exports.selection import Column, Selection, Table
from joblake.lake import durable
from joblake.lake.commits import sha256_of
from joblake.lake.layout import Lake
from joblake.lake.locks import Lock

MANIFEST_NAME = "manifest.json"

_LATEST, _LATEST_SELECTION = "latest", "latest-selection"
_UNFINISHED = ".unfinished-"
_OWN_FOLDER = re.compile(r"(\.unfinished-)?\d{8}T\d{6}\.\d{6}Z")


def export_files(
    lake: Lake,
    selection: Selection,
    formats: Sequence[str],
    out: Path | None,
    is_partial: bool = False,
) -> Path:
    """Gives the link. The export before stays, for whoever is still reading it.

    One that `is_partial` gets a link of its own if it would take tables away from the latest.
    """
    parent = out or lake.root / "exports"
    parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with Lock(parent / ".export.lock", patience_seconds=3600).held():
        now = datetime.now(UTC)
        name, link = f"{now:%Y%m%dT%H%M%S.%f}Z", parent / _LATEST
        links = [link, parent / _LATEST_SELECTION]
        staying = [own for own in links if _may_stay(own, selection)]
        names = {table.name for table in selection.tables}
        if is_partial and link in staying and _manifest(link)["tables"].keys() - names:
            link = parent / _LATEST_SELECTION
        if os.path.lexists(link) and not _is_own_link(link):
            raise JoblakeError(f"{link} is in the way of the link to the export. Move it.")
        kept = [own.resolve().name for own in staying]
        folder = parent / f"{_UNFINISHED}{name}"
        folder.mkdir(mode=0o700)
        try:
            _fill(folder, selection, formats, now)
            _share(folder, lake.group_id())
            durable.move_into_place(folder, parent / name)
            (parent / f".{_LATEST}").unlink(missing_ok=True)
            (parent / f".{_LATEST}").symlink_to(name)
            (parent / f".{_LATEST}").replace(link)
            durable.sync(parent)
        finally:
            shutil.rmtree(folder, ignore_errors=True)
        for stale in filter(_is_own_link, {*links} - {link, *staying}):
            stale.unlink()
        for old in parent.iterdir():
            if is_export_folder(old.name) and old.name not in (name, *kept):
                remove_export(old)
    return link


def is_export_folder(name: str) -> bool:
    return bool(_OWN_FOLDER.fullmatch(name))


def remove_export(folder: Path) -> None:
    """Only what its manifest lists, so that a file which someone has put there stays."""
    if folder.is_symlink():
        return
    if folder.name.startswith(_UNFINISHED):
        shutil.rmtree(folder)
    elif manifest := _manifest(folder):
        files = (file for table in manifest["tables"].values() for file in table["files"].values())
        # The manifest last, so that a removal that was interrupted is finished by the next.
        for name in (*(file["name"] for file in files), MANIFEST_NAME):
            (folder / Path(name).name).unlink(missing_ok=True)
        if not any(folder.iterdir()):
            folder.rmdir()


def _manifest(folder: Path) -> dict[str, Any]:
    """Empty unless joblake wrote it."""
    try:
        manifest = dict(json.loads((folder / MANIFEST_NAME).read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}
    return manifest if {"joblake_version", "tables", "has_pseudonyms"} <= manifest.keys() else {}


def _is_own_link(link: Path) -> bool:
    return link.is_symlink() and is_export_folder(link.readlink().name)


def _may_stay(link: Path, selection: Selection) -> bool:
    """Real names do not stay beside an export with pseudonyms."""
    manifest = _manifest(link)
    return bool(manifest and (manifest["has_pseudonyms"] or not selection.has_pseudonyms))


def _fill(folder: Path, selection: Selection, formats: Sequence[str], now: datetime) -> None:
    manifest = {
        "joblake_version": version("joblake"),
        "published_at": selection.published_at.isoformat(),
        "exported_at": now.isoformat(),
        "has_pseudonyms": selection.has_pseudonyms,
        "is_synthetic": selection.is_synthetic,
        "tables": {
            table.name: _write(folder, selection, table, formats) for table in selection.tables
        },
    }
    durable.write_text(folder / MANIFEST_NAME, json.dumps(manifest, indent=1) + "\n")


def _write(
    folder: Path, selection: Selection, table: Table, formats: Sequence[str]
) -> dict[str, Any]:
    ways = {
        "parquet": (table.query(), "format parquet, compression zstd"),
        "csv": (table.query([_for_csv(column) for column in table.columns]), "format csv, header"),
    }
    files, row_count = {}, 0
    for format in dict.fromkeys(formats):
        path, (query, options) = folder / f"{table.name}.{format}", ways[format]
        row_count = selection.write(query, path, options)
        durable.sync(path)
        files[format] = {"name": path.name, "bytes": path.stat().st_size, "sha256": sha256_of(path)}
    return {
        "description": table.description,
        "row_count": row_count,
        "files": files,
        "columns": [
            {"name": column.name, "type": column.type, "description": column.description}
            for column in table.columns
        ],
        "left_out_columns": table.left_out,
    }


def _for_csv(column: Column) -> str:
    if column.is_nested:
        return f"to_json({column.sql})"
    if column.type != "VARCHAR":
        return column.sql
    # A spreadsheet would run text that starts like a formula.
    return f"regexp_replace({column.sql}, '^[-=+@\\t\\r]', '''\\0')"


def _share(folder: Path, group_id: int | None) -> None:
    for path, mode in (*((path, 0o640) for path in folder.iterdir()), (folder, 0o750)):
        if group_id is not None:
            os.chown(path, -1, group_id)
        path.chmod(mode & 0o700 if group_id is None else mode)
