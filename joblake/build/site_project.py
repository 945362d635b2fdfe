"""The site's own models, seeds and tests, written out as a dbt project beside joblake's.

It is a project of its own, so that nothing in it can stop or change joblake's marts: it opens them
read-only, and has a stand-in for each that `ref` resolves to the real table.
"""

import csv
import io
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

import yaml

from joblake.build.state import site_file
from joblake.config.dbt_project import project_fingerprint
from joblake.lake.commits import short_hash
from joblake.lake.erasures import Erasures, erasures_path
from joblake.lake.layout import Lake
from joblake.lake.names import Person, Reach
from joblake_collectors.core.grids import DELIMITERS
from joblake_collectors.core.text import decode_file

PROJECT_NAME, STAND_INS, STAND_IN_TAG = "site", "joblake", "joblake_mart"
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
            name = str(path.relative_to(lake.root).with_suffix(path.suffix.lower()))
            try:
                self.texts[name] = decode_file(path.read_bytes())
            except OSError as error:
                self.problems[name] = f"it cannot be read: {error.strerror}"
        contents = repr([self.texts, self.problems])
        self.fingerprint = short_hash([contents]) if self.texts or self.problems else ""

    def refuse(self, path: str, problem: str) -> None:
        del self.texts[path]
        self.problems[path] = problem

    def refuse_unusable(self, marts: Collection[str]) -> None:
        for path in [p for p in self.texts if re.match("models/|seeds/", p)]:
            name = Path(path).stem
            if not path.endswith(TABLE_SUFFIXES):
                continue
            if not _TABLE_NAME.fullmatch(name):
                self.refuse(path, "a table's name has up to 63 letters, digits and _. Rename it")
            elif name.lower() in (*marts, "joblake_export"):
                self.refuse(path, f"joblake has a table named {name.lower()}. Rename the file")
            elif path.endswith(".csv") != path.startswith("seeds/"):
                self.refuse(path, "CSV files go in seeds/, and queries in models/. Move it")
            elif not self.texts[path].strip():
                self.refuse(path, "it is empty")
            elif path.endswith(".csv"):
                try:
                    _seed(self.texts[path], ())
                except csv.Error as error:
                    self.refuse(path, f"{error}. Look for a quote that is never closed")

    @property
    def may_lack_tests(self) -> bool:
        """Whether a file that was left out may hold other files' tests or meta."""
        return not all(
            path.startswith(("models/", "seeds/")) and path.endswith(TABLE_SUFFIXES)
            for path in self.problems
        )


def _paths(root: Path) -> Iterator[Path]:
    for folder in _FOLDERS:
        for path in sorted((root / folder).rglob("*")):
            is_hidden = any(part.startswith((".", "~$")) for part in path.relative_to(root).parts)
            if path.suffix.lower() in _SUFFIXES and not (is_hidden or path.is_dir()):
                yield path


def identity(lake: Lake, files: SiteFiles) -> str:
    """Of all that `write` puts in the project."""
    erasures = erasures_path(lake.root)
    people = erasures.read_text() if erasures.exists() else ""
    return short_hash([files.fingerprint, project_fingerprint(), people, repr(_profile(lake))])


def write(lake: Lake, folder: Path, texts: Mapping[str, str], marts: Collection[str]) -> None:
    people = Erasures.read(lake.root).persons()
    contents = {
        **texts,
        **{path: _seed(text, people) for path, text in texts.items() if path.endswith(".csv")},
        **{f"{STAND_INS}/{mart}.sql": _STAND_IN for mart in marts},
        "dbt_project.yml": yaml.safe_dump(_SETTINGS),
        "profiles.yml": yaml.safe_dump({PROJECT_NAME: _profile(lake)}),
    }
    for name, text in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8", newline="")


_STAND_IN = (
    f"{{{{ config(database='marts', materialized='table', tags='{STAND_IN_TAG}') }}}} select 1"
)

_SETTINGS = {
    "name": PROJECT_NAME,
    "profile": PROJECT_NAME,
    "model-paths": ["models", STAND_INS],
    "flags": {"send_anonymous_usage_stats": False},
    "models": {PROJECT_NAME: {"+materialized": "table"}},
}


def _profile(lake: Lake) -> dict[str, object]:
    limits = lake.config.build
    # dbt reads a profile as a template, which a lake's path must not become.
    work = "{{ env_var('JOBLAKE_WORK') }}"
    output = {
        "type": "duckdb",
        "path": f"{work}/{site_file(lake.work).relative_to(lake.work)}",
        "attach": [{"path": f"{work}/marts.duckdb", "alias": "marts", "read_only": True}],
        "config_options": {
            "autoinstall_known_extensions": False,
            "memory_limit": f"{limits.memory_limit_gib}GiB",
            "max_temp_directory_size": f"{limits.temporary_disk_gib}GiB",
        },
        "settings": {"TimeZone": lake.config.timezone},
    }
    return {"target": "lake", "outputs": {"lake": output}}


def _seed(text: str, people: Sequence[Person]) -> str:
    """With commas, as dbt wants it. A spreadsheet chooses its delimiter by the country."""
    lines = io.StringIO(text, newline="").readlines()
    delimiter = max(DELIMITERS, key="".join(lines[:1]).count)
    # Excel takes its delimiter from such a first line.
    rows = list(csv.reader(lines[text.startswith("sep=") :], delimiter=delimiter))
    for person in people:
        rows[1:] = [[_with_alias(cell, person) for cell in row] for row in rows[1:]]
    out = io.StringIO()
    csv.writer(out, lineterminator="\n").writerows(rows)
    return out.getvalue()


def _with_alias(cell: str, person: Person) -> str:
    """An erased person and their accounts are renamed as in the marts, so the seed still joins."""
    reach = Reach.OWN if person.is_everywhere or person.takes_all_accounts else Reach.OTHERS
    return person.text(person.people(cell, person.is_reused), reach)
