"""The catalogue of applications: the built-in one, with a site's additions."""

import difflib
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BeforeValidator, ValidationError

from joblake.config.values import Section
from joblake.config.workflows import BUILT_IN_CATALOGUE
from joblake.errors import JoblakeError
from joblake_collectors.core.site_files import SiteFileError, parsed_toml, site_text

UNKNOWN = "unknown"


def category_name(text: str) -> str:
    """`Molecular dynamics` as `molecular_dynamics`."""
    return re.sub(r"[\s-]+", "_", text.strip().lower())


def suggestion(given: str, known: Collection[str]) -> str:
    near = difflib.get_close_matches(given.lower(), known, n=1)
    return f"Did you mean {near[0]}?" if near else f"Use one of {', '.join(known)}."


def _as_patterns(value: Any) -> Any:
    return value.replace(",", " ").split() if isinstance(value, str) else value


def _pattern(text: str) -> str:
    if "/" in text:
        raise ValueError("give a name without its folder or version")
    if not text.strip("*? "):
        raise ValueError("that would match everything")
    return text.strip().lower()


def _as_phrases(value: Any) -> Any:
    listed = value.split(",") if isinstance(value, str) else value
    return [p for p in listed if str(p).strip()] if isinstance(listed, list) else listed


Patterns = Annotated[list[Annotated[str, AfterValidator(_pattern)]], BeforeValidator(_as_patterns)]
Role = Literal["application", "framework", "toolkit", "session", "general", "language", "utility"]


class Category(Section):
    is_ai: bool | None = None
    phrases: Annotated[list[str], BeforeValidator(_as_phrases)] = []


class Application(Section):
    category: Annotated[str, AfterValidator(category_name)] | None = None
    role: Role = "application"
    is_ai: bool | None = None
    is_python: bool = False
    executables: Patterns = []
    libraries: Patterns = []
    packages: Patterns = []
    modules: Patterns = []
    containers: Patterns = []
    words: Patterns = []
    names: Patterns = []
    replace: bool = False

    def signs(self) -> Iterator[tuple[str, str]]:
        """Each kind of thing that shows it, with a shell pattern."""
        variants = [f"{name}[-_0-9]*" for name in self.names]
        for kind, patterns in (
            ("executable", self.executables),
            ("library", self.libraries),
            ("package", self.packages),
            ("module", (*self.modules, *self.names, *variants)),
            ("container", (*self.containers, *self.names)),
            ("word", (*self.words, *self.names)),
        ):
            yield from ((kind, pattern) for pattern in dict.fromkeys(patterns))


class _File(Section):
    categories: dict[Annotated[str, AfterValidator(category_name)], Category] = {}
    applications: dict[str, Application] = {}


@dataclass(frozen=True)
class Catalogue:
    categories: dict[str, Category]
    applications: dict[str, Application]
    site_names: frozenset[str] = frozenset()


Entry = TypeVar("Entry", Category, Application)


def load_catalogue(site_path: Path | None) -> Catalogue:
    built_in = _built_in()
    categories, applications = dict(built_in.categories), dict(built_in.applications)
    if site_path is None:
        return Catalogue(categories, applications)
    site = _read(site_path)
    for name, category in site.categories.items():
        categories[name] = _extended(categories.get(name), category)
    spellings, site_names = {name.lower(): name for name in applications}, set()
    for given, own in site.applications.items():
        name = spellings.get(given.strip().lower(), given.strip())
        applications[name] = _extended(None if own.replace else applications.get(name), own)
        site_names.add(name)
        if problem := _problem(applications[name], categories):
            raise JoblakeError(f"{site_path}: applications.{given} {problem}")
    return Catalogue(categories, applications, frozenset(site_names))


def _extended(earlier: Entry | None, own: Entry) -> Entry:
    """Lists are added to, and any other value that the site gives replaces the built-in one."""
    if earlier is None:
        return own
    given = {name: getattr(own, name) for name in own.model_fields_set}
    lists = {name: getattr(earlier, name) + v for name, v in given.items() if isinstance(v, list)}
    return earlier.model_copy(update=given | lists)


def _problem(application: Application, categories: Collection[str]) -> str | None:
    category = application.category
    if category is None and application.role not in ("language", "utility"):
        return f"has no category. Add one of {', '.join(categories)}."
    if category is not None and category not in categories:
        return (
            f'has the category "{category}". {suggestion(category, categories)} '
            f"For a new one, add [categories.{category}]."
        )
    if not (application.replace or any(application.signs())):
        return "has nothing to match. Add executables, libraries, packages or names."
    return None


@cache
def _built_in() -> _File:
    return _read(BUILT_IN_CATALOGUE)


def _read(path: Path) -> _File:
    advice = (
        'Write [applications."Its name"], then lines such as category = "ai", with straight quotes.'
    )
    try:
        return _File.model_validate(parsed_toml(path, site_text(path), advice))
    except SiteFileError as error:
        raise JoblakeError(str(error)) from None
    except ValidationError as error:
        raise JoblakeError("\n".join(f"{path}: {_describe(p)}" for p in error.errors())) from None


def _describe(problem: Any) -> str:
    place = problem["loc"]
    name = ".".join(map(str, place))
    if problem["type"] == "extra_forbidden":
        section = (
            _File if len(place) == 1 else Category if place[0] == "categories" else Application
        )
        return f"{name} is not known. {suggestion(str(place[-1]), section.model_fields)}"
    return f"{name} is {problem['input']!r}: {problem['msg'].removeprefix('Value error, ')}."
