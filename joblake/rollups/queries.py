"""Renders the rollups' SQL: one file in `sql/<subject>/` for each query, named after it.

A query may call the macros in `sql/macros/`, and those of the dbt project that need nothing of
dbt's but `return`. Nothing is compiled until a query that needs it is asked for.
"""

import hashlib
import re
from collections.abc import Callable, Iterator, Mapping
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, NoReturn

import jinja2

from joblake.config.dbt_project import PROJECT_DIR

_SQL_DIR = Path(__file__).with_name("sql")
_MACRO = re.compile(r"\{%-?\s*macro\s+(\w+).*?\{%-?\s*endmacro\s*-?%\}", re.DOTALL)
_TAG = re.compile(r"\{\{.*?\}\}|\{%.*?%\}", re.DOTALL)
_CALL = re.compile(r"(\w+)\s*\(")
_COMMENT = re.compile(r"\{#.*?#\}|^[ \t]*--[^\n]*", re.DOTALL | re.MULTILINE)


@cache
def rollup_queries() -> Mapping[str, str]:
    """The SQL of each query by its name. It pickles as its templates."""
    return _Queries(*_read_templates())


@cache
def rollup_fingerprint() -> str:
    """Changes with any query, and with any macro that one calls, directly or through another.

    Every lake then sums up its samples again. So it ignores other macros, lines of comment,
    indentation, and which file or folder holds what.
    """
    queries, macros = _read_templates()
    used, waiting = dict[str, str](), list(queries.values())
    while waiting:
        for name in (_calls(waiting.pop()) & macros.keys()) - used.keys():
            used[name] = macros[name]
            waiting.append(macros[name])
    named = sorted([*queries.items(), *used.items()])
    words = [(name, _COMMENT.sub("", text).split()) for name, text in named]
    return hashlib.sha256(repr(words).encode()).hexdigest()[:16]


@cache
def _read_templates() -> tuple[dict[str, str], dict[str, str]]:
    """The queries and the macros, each by its name."""
    own_macros = _SQL_DIR / "macros"
    queries = [
        (path.stem, path.read_text("utf-8"))
        for path in _SQL_DIR.glob("*/*.sql")
        if path.parent != own_macros
    ]
    macros = [
        (macro[1], macro[0])
        for folder in (own_macros, PROJECT_DIR / "macros")
        for path in folder.rglob("*.sql")
        for macro in _MACRO.finditer(path.read_text("utf-8"))
    ]
    return _by_name("query", queries), _by_name("macro", macros)


def _by_name(kind: str, templates: list[tuple[str, str]]) -> dict[str, str]:
    found: dict[str, str] = {}
    for name, text in sorted(templates):
        if name in found:
            raise ValueError(f"the {kind} {name} is defined twice. Rename or delete one.")
        found[name] = text
    return found


def _calls(template: str) -> set[str]:
    return {name for tag in _TAG.findall(template) for name in _CALL.findall(tag)}


class _Queries(Mapping[str, str]):
    def __init__(self, queries: Mapping[str, str], macros: Mapping[str, str]) -> None:
        self._queries, self._macros = queries, macros
        self._rendered: dict[str, str] = {}
        self._compiled: dict[str, Callable[..., object]] = {}

    def __getitem__(self, name: str) -> str:
        if name not in self._rendered:
            self._rendered[name] = self._jinja.from_string(self._queries[name]).render()
        return self._rendered[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._queries)

    def __len__(self) -> int:
        return len(self._queries)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Queries, (self._queries, self._macros)

    @cached_property
    def _jinja(self) -> jinja2.Environment:
        # The last newline stays, or a closing comment would swallow what a caller appends.
        jinja = jinja2.Environment(
            extensions=["jinja2.ext.do"],
            undefined=jinja2.StrictUndefined,
            keep_trailing_newline=True,
        )
        jinja.globals.update({name: partial(self._call, name) for name in self._macros})
        jinja.globals["return"] = _return
        return jinja

    def _call(self, name: str, /, *args: object, **kwargs: object) -> object:
        if name not in self._compiled:
            self._compiled[name] = getattr(self._jinja.from_string(self._macros[name]).module, name)
        try:
            return self._compiled[name](*args, **kwargs)
        except _Returned as returned:
            return returned.args[0]


class _Returned(Exception):
    """As in dbt, `return` ends a macro with a value rather than with its text."""


def _return(value: object) -> NoReturn:
    raise _Returned(value)
