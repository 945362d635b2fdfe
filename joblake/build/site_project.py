"""The site's own models, seeds and tests, written out as a dbt project beside joblake's.

It is a project of its own, so that nothing in it can stop or change joblake's marts: it opens them
read-only, and has a stand-in for each that `ref` resolves to the real table.
"""

import csv
import io
import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

import yaml

from joblake.config.dbt_project import project_fingerprint
from joblake.lake.commits import short_hash
from joblake.lake.erasures import Erasures, erasures_path
from joblake.lake.layout import Lake
from joblake_collectors.core.grids import DELIMITERS
from joblake_collectors.core.text import decode_file

PROJECT_NAME, STAND_INS = "site", "joblake"
TABLE_SUFFIXES = (".sql", ".csv", ".py")

_FOLDERS = ("models", "seeds", "tests", "macros")
_SUFFIXES = (*TABLE_SUFFIXES, ".yml", ".yaml", ".md")
# PostgreSQL's limit. Such a name needs no escaping in a file name or an address.
_TABLE_NAME = re.compile(r"[A-Za-z_]\w{0,62}", re.ASCII)


class SiteFiles:
    """`texts` and `problems` are by the path in the lake. A file is in one of the two."""

    def __init__(self, lake: Lake) -> None:
        self.texts: dict[str, str] = {}
        self.problems: dict[str, str] = {}
        for path in _paths(lake.root):
            name = str(path.relative_to(lake.root))
            try:
                self.texts[name] = decode_file(path.read_bytes())
            except OSError as error:
                self.problems[name] = f"it cannot be read: {error.strerror}"
        contents = repr([self.texts, self.problems])
        self.fingerprint = short_hash([contents]) if self.texts or self.problems else ""

    def refuse(self, path: str, problem: str) -> None:
        del self.texts[path]
        self.problems[path] = problem

    def refuse_names(self, marts: Collection[str]) -> None:
        for path in [p for p in self.texts if re.match("models/|seeds/", p)]:
            name = Path(path).stem
            if not path.endswith(TABLE_SUFFIXES):
                continue
            if not _TABLE_NAME.fullmatch(name):
                self.refuse(path, "a table's name has up to 63 letters, digits and _. Rename it")
            elif name.lower() in (*marts, "joblake_export"):
                self.refuse(path, f"joblake has a table named {name.lower()}. Rename the file")


def _paths(root: Path) -> Iterator[Path]:
    for folder in _FOLDERS:
        for path in sorted((root / folder).rglob("*")):
            is_hidden = any(part.startswith((".", "~$")) for part in path.relative_to(root).parts)
            if path.suffix in _SUFFIXES and not (is_hidden or path.is_dir()):
                yield path


def identity(lake: Lake, files: SiteFiles) -> str:
    """Of all that `write` puts in the project."""
    erasures = erasures_path(lake.root)
    people = erasures.read_text() if erasures.exists() else ""
    return short_hash([files.fingerprint, project_fingerprint(), people, repr(_profile(lake))])


def database_file(lake: Lake) -> Path:
    return lake.work / "dbt" / "site" / "site.duckdb"


def write(lake: Lake, folder: Path, texts: Mapping[str, str], marts: Collection[str]) -> None:
    seeds = {Path(p): _delimiter(text) for p, text in texts.items() if p.endswith(".csv")}
    erasures = Erasures.read(lake.root)
    contents = {
        **texts,
        **{str(p): _scrubbed(texts[str(p)], own, erasures) for p, own in seeds.items()},
        **{f"{STAND_INS}/{mart}.sql": _STAND_IN for mart in marts},
        "dbt_project.yml": yaml.safe_dump(_settings(seeds)),
        "profiles.yml": yaml.safe_dump({PROJECT_NAME: _profile(lake)}),
    }
    for name, text in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8", newline="")


_STAND_IN = "{{ config(database='marts', materialized='table') }} select 1"


def _settings(seeds: Mapping[Path, str]) -> dict[str, object]:
    of_seeds: dict[str, object] = {}
    for path, delimiter in seeds.items():
        own: dict[str, object] = of_seeds
        for part in (*path.parts[1:-1], path.stem):
            own = own.setdefault(part, {})  # type: ignore[assignment]
        own["+delimiter"] = delimiter
    return {
        "name": PROJECT_NAME,
        "profile": PROJECT_NAME,
        "model-paths": ["models", STAND_INS],
        "flags": {"send_anonymous_usage_stats": False},
        "models": {PROJECT_NAME: {"+materialized": "table"}},
        "seeds": {PROJECT_NAME: of_seeds},
    }


def _profile(lake: Lake) -> dict[str, object]:
    limits = lake.config.build
    # dbt reads a profile as a template, which a lake's path must not become.
    work = "{{ env_var('JOBLAKE_WORK') }}"
    output = {
        "type": "duckdb",
        "path": f"{work}/{database_file(lake).relative_to(lake.work)}",
        "attach": [{"path": f"{work}/marts.duckdb", "alias": "marts", "read_only": True}],
        "config_options": {
            "autoinstall_known_extensions": False,
            "memory_limit": f"{limits.memory_limit_gib}GiB",
            "max_temp_directory_size": f"{limits.temporary_disk_gib}GiB",
        },
        "settings": {"TimeZone": lake.config.timezone},
    }
    return {"target": "lake", "outputs": {"lake": output}}


def _delimiter(seed: str) -> str:
    """A spreadsheet chooses it by the country."""
    return max(DELIMITERS, key=seed.partition("\n")[0].count)


def _scrubbed(seed: str, delimiter: str, erasures: Erasures) -> str:
    """An erased person has their alias here too, so the seed still joins to their jobs."""
    if not (people := erasures.persons()):
        return seed
    header, newline, body = seed.partition("\n")
    rows = list(csv.reader(io.StringIO(body, newline=""), delimiter=delimiter))
    for person in people:
        rows = [[person.people(cell, person.is_reused) for cell in row] for row in rows]
    out = io.StringIO()
    ending = "\r\n" if header.endswith("\r") else "\n"
    csv.writer(out, delimiter=delimiter, lineterminator=ending).writerows(rows)
    return header + newline + out.getvalue()
