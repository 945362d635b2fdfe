"""Replies of Prometheus's query and query_range API: one, or several one after another."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow as pa

from joblake_collectors.core.json_stream import BrokenJsonError, JsonStream
from joblake_collectors.core.reading import Chunk, Reader, ReadOptions, UnreadableFileError
from joblake_collectors.core.streams import Source
from joblake_collectors.telemetry import times
from joblake_collectors.telemetry.catalogue import Metric, vocabulary
from joblake_collectors.telemetry.numbers import numbers
from joblake_collectors.telemetry.points import PASSED_OVER, Pivot, prometheus_metric

_SIGNS = re.compile(rb'"(?:resultType|errorType)"\s*:|"metric"\s*:\s*\{[^{}]*\}\s*,\s*"values?"')
_CHUNK_POINTS = 2_000_000
_QUOTED_CHARACTERS = 500
_NAMELESS = "some series have no __name__. Query the metric itself, without a function around it"


def recognises(head: bytes, options: ReadOptions) -> bool:
    return head.lstrip()[:1] in (b"{", b"[") and bool(_SIGNS.search(head))


def read(source: Source, options: ReadOptions) -> Iterator[Chunk]:
    stream, series = JsonStream(source), _Series(options)
    try:
        while character := stream.peek():
            if character in "[],":  # Replies may also be the items of an array.
                stream.take(character)
            else:
                yield from _reply(stream, series)
    except BrokenJsonError as error:
        raise UnreadableFileError(f"{error}. If it was cut short, fetch it again.") from None
    yield series.take()


def _reply(stream: JsonStream, series: "_Series") -> Iterator[Chunk]:
    facts: dict[str, Any] = {}
    line_number = stream.line_number
    for key in stream.members():
        if key == "data" and stream.peek() == "{":
            facts["has_data"] = True
            for inner in stream.members():
                if inner == "result" and stream.peek() == "[":
                    for item in stream.items():
                        yield from series.add(*item)
                else:
                    stream.value()
        else:
            facts[key] = stream.value()[0]
    if facts.get("status") == "error":
        raise UnreadableFileError(
            f"Prometheus answered with an error ({facts.get('errorType')}): {facts.get('error')}"
        )
    if "metric" in facts:  # A series alone, as `jq .data.result` leaves them.
        yield from series.add(line_number, facts, str(facts))
    elif "has_data" not in facts:
        raise UnreadableFileError(f"line {line_number} is not a reply of Prometheus's query API.")
    warnings = facts.get("warnings") or []
    for warning in warnings if isinstance(warnings, list) else [warnings]:
        series.pivot.chunk.notes.append(f"Prometheus warned: {warning}")


def _as_texts(values: list[Any]) -> pa.Array:
    try:
        return pa.array(values, pa.string())  # Quicker than letting Arrow find the type.
    except pa.ArrowTypeError:
        return pa.array(values).cast(pa.string())


@dataclass
class _Waiting:
    """The series of one metric, whose values are parsed together."""

    origins: list[tuple[int, str]] = field(default_factory=list)
    places: list[int] = field(default_factory=list)
    lengths: list[int] = field(default_factory=list)
    seconds: list[Any] = field(default_factory=list)
    texts: list[pa.Array] = field(default_factory=list)


class _Series:
    def __init__(self, options: ReadOptions) -> None:
        self.pivot = Pivot(options)
        self._vocabulary = vocabulary("prometheus", options.mapping)
        self._waiting: dict[Metric, _Waiting] = defaultdict(_Waiting)
        self._point_count, self._owner = 0, ("", "")

    def add(self, line_number: int, item: Any, text: str) -> Iterator[Chunk]:
        if not isinstance(item, dict):  # The time or the value of a scalar.
            self.pivot.chunk.passed_over_count += 1
            return
        try:
            labels = {key.lower(): str(value) for key, value in item["metric"].items()}
            # Series come sorted by their labels, and all of a core's modes must share a chunk.
            owner = (labels.get("__name__", ""), labels.get("cpu", labels.get("instance", "")))
            if self._point_count >= _CHUNK_POINTS and owner != self._owner:
                yield self.take()
            self._owner = owner
            points = item.get("values") or ([item["value"]] if "value" in item else [])
            self._add(labels, points, (line_number, text.partition("}")[0] + "}"))
        except (KeyError, TypeError, AttributeError, IndexError, pa.ArrowException):
            reason = "expected a series with its labels and pairs of a time and a value"
            self.pivot.refuse(line_number, reason, text[:_QUOTED_CHARACTERS])
        except ValueError as error:
            self.pivot.refuse(line_number, str(error), text)

    def _add(self, labels: dict[str, str], points: list[Any], origin: tuple[int, str]) -> None:
        if "__name__" not in labels and _NAMELESS not in self.pivot.chunk.notes:
            self.pivot.chunk.notes.append(_NAMELESS)
        metric = prometheus_metric(self._vocabulary, labels.get("__name__", ""), labels)
        place = self.pivot.place_number(metric, labels) if metric and points else PASSED_OVER
        if metric is None or place == PASSED_OVER:
            self.pivot.chunk.passed_over_count += len(points)
            return
        seconds = np.fromiter(map(itemgetter(0), points), np.float64, len(points))
        texts = _as_texts(list(map(itemgetter(1), points)))
        waiting = self._waiting[metric]
        waiting.origins.append(origin)
        waiting.places.append(place)
        waiting.lengths.append(len(points))
        waiting.seconds.append(seconds)
        waiting.texts.append(texts)
        self._point_count += len(points)

    def take(self) -> Chunk:
        for metric, waiting in self._waiting.items():
            self._parse(metric, waiting)
        self._waiting.clear()
        self._point_count = 0
        return self.pivot.take()

    def _parse(self, metric: Metric, waiting: _Waiting) -> None:
        seconds, texts = np.concatenate(waiting.seconds), pa.concat_arrays(waiting.texts)
        instants, read = times.from_epoch(seconds), numbers(texts, metric)
        owners = np.repeat(np.arange(len(waiting.lengths)), waiting.lengths)
        is_good = instants != times.NO_TIME
        is_good[read.unreadable] = False
        for at in np.flatnonzero(~is_good).tolist():
            line_number, labels = waiting.origins[owners[at]]
            point = f'[{seconds[at]}, "{texts[at].as_py()}"]'
            reason = f"a point of {metric.name} is {point}. Expected epoch seconds and a number"
            self.pivot.refuse(line_number, reason, f'{labels}, "values": [{point}]}}')
        places = np.array(waiting.places)[owners]
        self.pivot.add(metric, places[is_good], instants[is_good], read.values.filter(is_good))
        self.pivot.chunk.record_count += int(is_good.sum())
        self.pivot.chunk.blank_counts[metric.column] += read.blank_count


READER = Reader("prometheus-json", recognises, read, gives_samples=True)
