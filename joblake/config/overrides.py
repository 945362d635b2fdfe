"""overrides.csv: what a site's staff know of an application or of some jobs."""

import csv
import io
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from joblake.config.catalogue import Category, category_name, suggestion
from joblake.errors import JoblakeError
from joblake_collectors.core.grids import cells_of, visible
from joblake_collectors.core.site_files import SiteFileError, site_text

# The most selective first.
CONDITIONS = ("job_id", "application", "job_name", "user_name", "account", "cluster", "executable")
VERDICTS = ("category", "is_ai", "is_python", "install_type")

_SPELLINGS = {
    "user": "user_name",
    "job": "job_id",
    "workflow_category": "category",
    "ai": "is_ai",
    "python": "is_python",
    "comment": "note",
    "comments": "note",
    "notes": "note",
    "remarks": "note",
}
# So that rpt_unknown_applications can be saved, given a category, and used as it is.
_OF_THE_REVIEW_LIST = re.compile(r"review_rank|example_\w+|\w+_count|\w+_hours|")
_FLAGS = dict.fromkeys(("true", "yes", "y", "1"), True) | dict.fromkeys(
    ("false", "no", "n", "0"), False
)
_MOST_TITLE_LINES = 20

Override = dict[str, Any]


def load_overrides(path: Path | None, categories: Mapping[str, Category]) -> list[Override]:
    """In the file's order. A row without a verdict is one that nobody has decided yet."""
    overrides = []
    for line_number, cells in _rows(path) if path else ():
        try:
            if any(cells.get(name) for name in VERDICTS):
                overrides.append(_override(cells, categories) | {"line_number": line_number})
        except ValueError as error:
            raise JoblakeError(f"{path}:{line_number}: {error}") from None
    return overrides


def _rows(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    try:
        text = visible(site_text(path))
    except SiteFileError as error:
        raise JoblakeError(str(error)) from None
    if not text.strip():
        return
    lines = io.StringIO(text).readlines()
    at, delimiter, names = _header(path, lines)
    reader = csv.reader(lines[at + 1 :], delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for values in reader:
            cells, number = [value.strip() for value in values], at + 1 + reader.line_num
            if any(cells[len(names) :]):
                raise JoblakeError(
                    f"{path}:{number}: found {len(cells)} cells, expected {len(names)}. "
                    f'Put a value that holds "{delimiter}" in double quotes.'
                )
            if cells and not cells[0].startswith("#") and _names(cells) != names:
                # Of several columns of notes, the first that is filled in counts.
                yield number, {n: c for n, c in [*zip(names, cells, strict=False)][::-1] if c}
    except csv.Error as error:
        place = f"{path}:{at + 1 + reader.line_num}"
        raise JoblakeError(f"{place}: {error}. Check the double quotes up to here.") from None


def _names(cells: list[str]) -> list[str]:
    return [_SPELLINGS.get(name, name) for name in map(category_name, cells)]


def _header(path: Path, lines: list[str]) -> tuple[int, str, list[str]]:
    known = (*CONDITIONS, *VERDICTS, "note")
    for at, line in enumerate(lines[:_MOST_TITLE_LINES]):
        for delimiter in ",;\t|":
            names = _names(cells_of(line.strip("\r\n"), delimiter))
            if not (set(names) & set(CONDITIONS) and set(names) & set(VERDICTS)):
                continue
            # A misspelt condition must not be skipped: its rows would then apply to more jobs.
            for name in names:
                if name not in known and not _OF_THE_REVIEW_LIST.fullmatch(name):
                    advice = suggestion(name, known)
                    raise JoblakeError(f'{path}:{at + 1}: "{name}" is not a column. {advice}')
                if name in (*CONDITIONS, *VERDICTS) and names.count(name) > 1:
                    raise JoblakeError(f'{path}:{at + 1}: "{name}" is there twice. Remove one.')
            return at, delimiter, names
    raise JoblakeError(
        f"{path}: it has no header. Save it as CSV, with a first line such as "
        f"application,category. It needs one of {', '.join(CONDITIONS)}, "
        f"and one of {', '.join(VERDICTS)}."
    )


def _override(cells: dict[str, str], categories: Mapping[str, Category]) -> Override:
    conditions = {name: cells[name].lower() for name in CONDITIONS if cells.get(name)}
    if not conditions:
        raise ValueError(f"it would apply to every job. Fill in one of {', '.join(CONDITIONS)}.")
    if "job_id" in conditions:  # A column with gaps has often been through floats.
        conditions["job_id"] = re.sub(r"^(\d+)\.0$", r"\1", conditions["job_id"])
    if not re.fullmatch(r"[0-9_+*]*", conditions.get("job_id", "")):
        raise ValueError(f'job_id is "{cells["job_id"]}". Give an id such as 4711 or 4711_3.')
    category = _choice(cells, "category", {name: name for name in categories})
    is_ai = _choice(cells, "is_ai", _FLAGS)
    if category == "ai" and is_ai is False:
        raise ValueError("the category is ai, but is_ai is false. Change one of them.")
    exact = (f"{name}={value}" for name, value in conditions.items() if "*" not in value)
    return {
        **{name: _like_pattern(value) for name, value in conditions.items()},
        # A join on one exact condition spares trying each override on each job.
        "exact_condition": next(exact, ""),
        "category": category,
        "is_ai": categories[category].is_ai if category and is_ai is None else is_ai,
        "is_python": _choice(cells, "is_python", _FLAGS),
        "install_type": _choice(cells, "install_type", {"system": "system", "user": "user"}),
        "note": cells.get("note") or None,
    }


def _like_pattern(value: str) -> str:
    """Only * is special, since job names hold brackets and question marks."""
    return re.sub(r"[%_!]", r"!\g<0>", value).replace("*", "%")


def _choice(cells: dict[str, str], column: str, choices: Mapping[str, Any]) -> Any:
    given = category_name(cells.get(column, ""))
    if given and given not in choices:
        raise ValueError(f'{column} is "{cells[column]}". {suggestion(given, choices)}')
    return choices.get(given)
