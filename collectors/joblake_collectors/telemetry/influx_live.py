"""Asks InfluxDB for its points in InfluxQL, and writes them as line protocol."""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from joblake_collectors.core.failures import (
    Answer,
    PartialAnswerError,
    SourceError,
    UnavailableError,
)
from joblake_collectors.core.web import Api
from joblake_collectors.telemetry.monitor import Selection, check_size, check_warnings

Series = dict[str, Any]

_NANOSECONDS = 10**9
# Line protocol has no way to write a line break in a name or a tag.
_NAME_ESCAPES = str.maketrans({",": r"\,", "=": r"\=", " ": r"\ ", "\n": r"\n", "\r": r"\r"})
# InfluxDB 3.7 and later put nothing between two chunks. No JSON string can hold the second form.
_CHUNK_END = re.compile(rb'\n|\}(?=\{"(?:results|error)":)')
_LONGEST_CHUNK_END = len('}{"results":')


class _EmptyAnswerError(SourceError):
    """It has no chunk at all."""


class _Condition(NamedTuple):
    tag: str
    text: str
    holds_without_tag: bool


@dataclass
class Influx:
    """`fields` are the ones to ask for, by measurement."""

    api: Api
    database: str
    fields: Mapping[str, Sequence[str]]
    selection: Selection
    retention_policy: str | None = None
    host_tag: str = "host"
    ignored_warnings: Sequence[str] = ()
    format: str = "influx"
    empty_answer: bytes = b"# No points.\n"

    def targets(self, start: int, end: int) -> list[str]:
        # One question for all measurements, so it may name more hosts than are then fetched.
        conditions = [c.text for c in self._conditions(None) if not c.holds_without_tag]
        query = (
            f"SHOW TAG VALUES FROM {self._measurements()} WITH KEY = {_identifier(self.host_tag)} "
            f"WHERE {' AND '.join([_during(start, end), *conditions])}"
        )
        return sorted({value for _, value in self._ask(query, _rows) if value})

    def metrics(self, start: int, end: int) -> list[str]:
        return [name for name in self.fields if self._count(name, start, end)]

    def count_samples(self, start: int, end: int) -> int:
        return sum(self._count(name, start, end) for name in self.fields)

    def write_samples(self, path: Path, start: int, end: int, targets: Sequence[str] | None) -> int:
        count = 0
        with path.open("wb") as file:
            # InfluxDB 3 takes one statement a request.
            for name, fields in self.fields.items():
                columns = ", ".join(f"{_identifier(field)}::field" for field in fields)
                where = self._where(name, start, end, targets)
                query = f"SELECT {columns} FROM {_identifier(name)} WHERE {where} GROUP BY *"
                count += self._ask(query, partial(self._write, file, file.tell()))
        return count

    def _count(self, measurement: str, start: int, end: int) -> int:
        counts = ", ".join(f"count({_identifier(f)}::field)" for f in self.fields[measurement])
        where = self._where(measurement, start, end)
        query = f"SELECT {counts} FROM {_identifier(measurement)} WHERE {where}"
        return sum(count or 0 for _, *row in self._ask(query, _rows) for count in row)

    def _write(self, file: BinaryIO, offset: int, answer: Iterator[Series]) -> int:
        # An earlier try may have broken off half way.
        file.seek(offset)
        file.truncate()
        count = 0
        for series in answer:
            key, names = self._series_key(series), [*map(_escaped, series["columns"][1:])]
            lines = []
            for moment, *values in series.get("values") or ():
                pairs = zip(names, values, strict=True)
                if fields := [f"{name}={_field(v)}" for name, v in pairs if v is not None]:
                    lines.append(f"{key} {','.join(fields)} {moment}\n")
                    count += len(fields)
            file.write("".join(lines).encode())
            check_size(file.tell())
        return count

    def _series_key(self, series: Series) -> str:
        tags = self.selection.kept(series.get("tags") or {})
        pairs = (f"{_escaped(key)}={_escaped(value)}" for key, value in sorted(tags.items()))
        return ",".join([_escaped(series["name"]), *pairs])

    def _measurements(self) -> str:
        return ", ".join(map(_identifier, self.fields))

    def _where(
        self, measurement: str, start: int, end: int, targets: Sequence[str] | None = None
    ) -> str:
        # In InfluxDB 3 a tag that the measurement never had fails every test, even != and = ''.
        conditions = [
            condition.text
            for condition in self._conditions(targets)
            if not condition.holds_without_tag or (measurement, condition.tag) in self._tags
        ]
        return " AND ".join([_during(start, end), *conditions])

    def _conditions(self, targets: Sequence[str] | None) -> Iterator[_Condition]:
        hosts = [] if targets is None else [(self.host_tag, targets)]
        for tag, values in [*self.selection.match.items(), *hosts]:
            yield _Condition(tag, _any_of(tag, values), "" in values)
        for tag, pattern in self.selection.match_pattern.items():
            yield _Condition(tag, f"{_tag(tag)} =~ {_regex(pattern)}", _matches_empty(pattern))
        for tag, values in self.selection.exclude.items():
            yield from (_Condition(tag, f"{_tag(tag)} != {_string(v)}", v != "") for v in values)

    @cached_property
    def _tags(self) -> set[tuple[str, str]]:
        """Each measurement with each of its tags."""
        answer = self._ask(f"SHOW TAG KEYS FROM {self._measurements()}", list)
        return {(series["name"], tag) for series in answer for [tag] in series.get("values") or ()}

    def _ask(self, query: str, read: Callable[[Iterator[Series]], Answer]) -> Answer:
        parameters = {"db": self.database, "q": query, "epoch": "ns"}
        parameters |= {"rp": self.retention_policy} if self.retention_policy else {}

        def read_blocks(blocks: Iterator[bytes]) -> Answer:
            return read(self._series(blocks))

        try:
            # In chunks, because max-row-limit cuts any other answer short.
            return self.api.ask("GET", "/query", parameters | {"chunked": "true"}, read_blocks)
        except _EmptyAnswerError:
            # InfluxDB 3 sends no chunk if it has no points. But behind a proxy, an answer that was
            # cut off at once looks the same. One without chunks says which it is.
            return self.api.ask("GET", "/query", parameters, read_blocks)

    def _series(self, blocks: Iterator[bytes]) -> Iterator[Series]:
        """Every chunk but the last is marked partial. An error can come in any of them."""
        last = None
        for chunk in chunks_of(blocks):
            for last in self._results(chunk):
                if "error" in last:
                    raise self._failure(str(last["error"]))
                warnings = (m["text"] for m in last.get("messages", ()) if m["level"] == "warning")
                check_warnings(self.api, warnings, self.ignored_warnings)
                yield from last.get("series") or ()
        if last is None:
            raise _EmptyAnswerError("its answer is empty.")
        if last.get("partial") or any(s.get("partial") for s in (last.get("series") or [])[-1:]):
            raise PartialAnswerError("it marked its answer as partial.")

    def _results(self, chunk: bytes) -> list[dict[str, Any]]:
        try:
            reply = json.loads(chunk)
            return [reply] if "error" in reply else list(reply["results"])
        except (ValueError, KeyError, TypeError):
            raise self.api.unreadable(chunk, b'{"results":') from None

    def _failure(self, said: str) -> Exception:
        if any(words in said for words in ("shutdown", "interrupted", "max-concurrent-queries")):
            return UnavailableError(f"the query failed: {self.api.shown(said)}.")
        return self.api.refusal(said)


def chunks_of(blocks: Iterator[bytes]) -> Iterator[bytes]:
    unfinished = bytearray()
    for block in blocks:
        searched = max(len(unfinished) - _LONGEST_CHUNK_END, 0)
        unfinished += block
        check_size(len(unfinished))
        ends = [0, *(found.end() for found in _CHUNK_END.finditer(unfinished, searched))]
        chunks = (bytes(unfinished[start:end]) for start, end in pairwise(ends))
        yield from filter(bytes.strip, chunks)
        del unfinished[: ends[-1]]
    if unfinished.strip():
        yield bytes(unfinished)


def _rows(answer: Iterator[Series]) -> list[list[Any]]:
    return [row for series in answer for row in series.get("values") or ()]


def _field(value: float | str) -> str:
    """JSON does not say which fields are integers. Any whole number becomes one, to be exact."""
    if isinstance(value, bool | str):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, int) and -(2**63) <= value < 2**64:
        return f"{value}{'i' if value < 2**63 else 'u'}"
    return repr(float(value))


def _escaped(name: str) -> str:
    # A final backslash would escape the separator that follows it.
    return name.translate(_NAME_ESCAPES) + ("\\" if name.endswith("\\") else "")


def _quoted(text: str, quote: str) -> str:
    inner = text.replace("\\", "\\\\").replace(quote, "\\" + quote).replace("\n", "\\n")
    return quote + inner + quote


def _identifier(name: str) -> str:
    return _quoted(name, '"')


def _string(text: str) -> str:
    return _quoted(text, "'")


def _during(start: int, end: int) -> str:
    return f"time >= {start * _NANOSECONDS} AND time < {end * _NANOSECONDS}"


def _matches_empty(pattern: str) -> bool:
    """A pattern that only the server can read is left to the server."""
    try:
        return re.fullmatch(pattern, "") is not None
    except re.error:
        return False


def _tag(name: str) -> str:
    return f"{_identifier(name)}::tag"


def _regex(pattern: str) -> str:
    """Anchored, as PromQL's are."""
    return "/^(?:" + pattern.replace("/", r"\/") + ")$/"


def _any_of(tag: str, values: Sequence[str]) -> str:
    return "(" + " OR ".join(f"{_tag(tag)} = {_string(value)}" for value in values) + ")"
