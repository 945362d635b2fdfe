"""Who has which address, and who wants what: from addresses.csv, or else from the domain."""

import csv
import io
import itertools
import re
from dataclasses import dataclass, field
from pathlib import Path

from joblake.config.actions import is_address
from joblake.errors import JoblakeError
from joblake_collectors.core.grids import DELIMITERS, cells_of, visible
from joblake_collectors.core.site_files import SiteFileError, site_text

ADDRESSES_NAME = "addresses.csv"

_HEADINGS = {
    "user": ("user", "username", "login"),
    "project": ("project", "account"),
    "address": ("address", "email", "mail", "emailaddress"),
    "job_reports": ("jobreports",),
    "digests": ("digests", "digest"),
}
_ANSWERS = dict.fromkeys(("yes", "y", "true", "1", "x"), True) | dict.fromkeys(
    ("no", "n", "false", "0"), False
)
_MOST_TITLE_LINES = 20


@dataclass
class AddressBook:
    domain: str | None
    users: dict[str, list[str]] = field(default_factory=dict)
    # By project or account, in lower case.
    projects: dict[str, list[str]] = field(default_factory=dict)
    wanting_reports: set[str] = field(default_factory=set)
    declining_digests: set[str] = field(default_factory=set)

    def of_user(self, user: str | None) -> list[str]:
        if listed := self.users.get(user or ""):
            return listed
        made = f"{user}@{self.domain}"
        return [made] if user and self.domain and is_address(made) else []


def read_addresses(lake_root: Path, domain: str | None) -> AddressBook:
    book, path = AddressBook(domain), lake_root / ADDRESSES_NAME
    for place, row in _rows(path) if path.exists() else ():
        addresses = [word for word in re.split(r"[\s;,]+", row.get("address", "")) if word]
        if wrong := [address for address in addresses if not is_address(address)]:
            raise JoblakeError(
                f'{place}: "{wrong[0]}" is not a bare address such as ann@example.edu.'
            )
        user, project = row.get("user"), row.get("project")
        if bool(user) == bool(project):
            raise JoblakeError(
                f"{place}: give either a user or a project, each on a line of its own."
            )
        known = book.users if user else book.projects
        own = known.setdefault(user or str(project).lower(), [])
        own += [address for address in addresses if address not in own]
        if _answer(row, "job_reports", place) and user:
            book.wanting_reports.add(user)
        if _answer(row, "digests", place) is False:
            book.declining_digests.add(f"user:{user}" if user else f"project:{project}".lower())
    return book


def _answer(row: dict[str, str], column: str, place: str) -> bool | None:
    text = row.get(column, "").lower()
    if text and text not in _ANSWERS:
        raise JoblakeError(f'{place}: {column} is "{row[column]}". Write yes, no or nothing.')
    return _ANSWERS.get(text)


def _rows(path: Path) -> list[tuple[str, dict[str, str]]]:
    try:
        written = io.StringIO(visible(site_text(path)), newline=None).readlines()
    except SiteFileError as error:
        raise JoblakeError(str(error)) from None
    filled = [at for at, line in enumerate(written) if re.match(r"(?!sep=)[^#]*\w", line)]
    if not filled:
        return []
    start, delimiter, names = _header(path, written, filled[:_MOST_TITLE_LINES])
    # Strict, because a quote that is never closed would swallow the rows after it.
    reader = csv.reader(
        ("\n" if at <= start or line[0] == "#" else line for at, line in enumerate(written)),
        delimiter=delimiter,
        skipinitialspace=True,
        strict=True,
    )
    try:
        lines = [(f"{path}:{reader.line_num}", [cell.strip() for cell in row]) for row in reader]
    except csv.Error as error:
        raise JoblakeError(f"{path}:{reader.line_num}: {error}. Check its double quotes.") from None
    lines = [(at, row) for at, row in lines if re.match(r"(?!#)\W*\w", ",".join(row))]
    for place, row in lines:
        if any(row[len(names) :]):
            raise JoblakeError(
                f"{place}: it has more cells than the first line. Part addresses by spaces."
            )
    return [
        (place, {name: cell for name, cell in zip(names, row, strict=False) if name})
        for place, row in lines
    ]


def _header(path: Path, lines: list[str], tried: list[int]) -> tuple[int, str, list[str | None]]:
    """Its position, its delimiter and its columns. A title may come before it."""
    meanings = {spelling: name for name, own in _HEADINGS.items() for spelling in own}
    for at, delimiter in itertools.product(tried, DELIMITERS):
        cells = cells_of(lines[at].rstrip("\n"), delimiter)
        names = [meanings.get(re.sub(r"[^a-z]", "", cell.lower())) for cell in cells]
        known = [name for name in names if name]
        if len(set(known)) == len(known) > 1 and {"user", "project"} & set(known):
            return at, delimiter, names
    raise JoblakeError(
        f"{path}:{tried[0] + 1}: the first line must name the columns, once each, from: "
        f"{', '.join(_HEADINGS)}."
    )
