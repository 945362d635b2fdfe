"""A site's column mapping: its own names for the lake's columns, in a TOML file."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from joblake_collectors.core.site_files import SiteFileError, parsed_toml, site_text
from joblake_collectors.telemetry.units import meaning

KINDS = {
    "storage_samples": ("shared", "local"),
    "nic_samples": ("infiniband", "slingshot", "ethernet"),
}

_EXAMPLE = 'Under [columns], write lines such as: util = "gpu_utilization_ratio %"'


class MappingError(Exception):
    """The message names the file, the fault and the remedy."""


@dataclass(frozen=True)
class ColumnMapping:
    """`columns` pairs each of the site's names with an entry such as the catalogue's."""

    columns: tuple[tuple[str, str], ...]
    time_format: str | None = None
    kind: str | None = None

    def __str__(self) -> str:
        """Part of a file's identity: it changes with the meaning, but not with a comment."""
        facts = repr((self.columns, self.time_format, self.kind))
        return hashlib.sha256(facts.encode()).hexdigest()[:24]


def load_mapping(path: Path) -> ColumnMapping:
    try:
        advice = f"{_EXAMPLE}, with straight quotes, also around a name with spaces."
        return _mapping(parsed_toml(path, site_text(path), advice))
    except SiteFileError as error:
        raise MappingError(str(error)) from None
    except ValueError as error:
        raise MappingError(f"{path}: {error}") from None


def _mapping(document: dict[str, Any]) -> ColumnMapping:
    settings = {key.lower(): value for key, value in document.items()}
    columns = settings.pop("columns", None)
    if not columns or not isinstance(columns, dict):
        raise ValueError(f"it maps no column. {_EXAMPLE}")
    for key, value in settings.items():
        if key not in ("time_format", "kind") or not isinstance(value, str):
            raise ValueError(
                f"{key} is not a setting. Above [columns] go only time_format and kind, as text."
            )
    if "kind" in settings:
        settings["kind"] = settings["kind"].strip().lower()
    kinds = [kind for of_table in KINDS.values() for kind in of_table]
    if settings.get("kind") not in (None, *kinds):
        raise ValueError(f'kind is "{settings["kind"]}". Use one of {", ".join(kinds)}.')
    return ColumnMapping(tuple(_entries(columns, "")), **settings)


def _entries(columns: dict[str, Any], prefix: str) -> Iterator[tuple[str, str]]:
    for key, entry in columns.items():
        name = (prefix + key).strip()
        if isinstance(entry, dict):  # To TOML, a name with a dot and no quotes is a table.
            yield from _entries(entry, f"{name}.")
            continue
        try:
            column, unit, _ = meaning(str(entry))
        except ValueError as error:
            is_setting = name in ("time_format", "kind")
            advice = " If this is the setting, move it above [columns]." if is_setting else ""
            raise ValueError(f"{name}: {error}{advice}") from None
        yield name, f"{column} {unit}".strip()
