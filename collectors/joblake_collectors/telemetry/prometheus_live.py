"""Asks Prometheus, or a server with its API, for the samples that it stored.

It does so with a range selector in an instant query. query_range would give evaluations instead:
at times of its own, repeated for five minutes after an exporter has stopped, and 11,000 at most.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import orjson

from joblake_collectors.core.failures import (
    AnswerTooLargeError,
    PartialAnswerError,
    SourceError,
)
from joblake_collectors.core.web import Api
from joblake_collectors.telemetry.monitor import Selection, check_size, check_warnings

_TARGET_LABEL = "instance"
_LATE_ERROR = b'{"status":"error","errorType":'


def _reply(result: list[dict[str, Any]]) -> bytes:
    reply = {"status": "success", "data": {"resultType": "matrix", "result": result}}
    return orjson.dumps(reply, option=orjson.OPT_APPEND_NEWLINE)


@dataclass
class Prometheus:
    api: Api
    names: Sequence[str]
    selection: Selection
    ignored_warnings: Sequence[str] = ()
    format: str = "prometheus-json"
    empty_answer: bytes = _reply([])

    def targets(self, start: int, end: int) -> list[str]:
        return self._label_values(_TARGET_LABEL, start, end)

    def metrics(self, start: int, end: int) -> list[str]:
        return [name for name in self._label_values("__name__", start, end) if name in self.names]

    def write_samples(self, path: Path, start: int, end: int, targets: Sequence[str] | None) -> int:
        answer = self._evaluate(f"{self._selector(self.names, targets)}[{end - start}s]", end)
        result = []
        for series in answer:
            # Prometheus 2 includes both ends of a range, and 3 only the later.
            if values := [v for v in series.get("values", ()) if start <= v[0] < end]:
                result.append({"metric": self.selection.kept(series["metric"]), "values": values})
        path.write_bytes(_reply(result))
        return sum(len(series["values"]) for series in result)

    def count_samples(self, start: int, end: int) -> int:
        # One term a metric: a function drops the name, and series may then not be alike.
        terms = (
            f"(sum(count_over_time({self._selector([name])}[{end - start}s])) or vector(0))"
            for name in self.metrics(start, end)
        )
        answer = self._evaluate(" + ".join(terms) or "vector(0)", end)
        return sum(int(float(series["value"][1])) for series in answer)

    def _selector(self, names: Sequence[str], targets: Sequence[str] | None = None) -> str:
        chosen = self.selection
        matchers = [
            f"__name__=~{_any_of(names)}",
            *(f"{label}=~{_any_of(values)}" for label, values in chosen.match.items()),
            *(f"{label}=~{_quoted(pattern)}" for label, pattern in chosen.match_pattern.items()),
            *(f"{label}!~{_any_of(values)}" for label, values in chosen.exclude.items()),
        ]
        if targets is not None:
            matchers.append(f"{_TARGET_LABEL}=~{_any_of(targets)}")
        return "{" + ",".join(matchers) + "}"

    def _label_values(self, label: str, start: int, end: int) -> list[str]:
        selector = self._selector(self.names)
        path, span = f"/api/v1/label/{label}/values", {"start": str(start), "end": str(end)}
        try:
            reply = self._ask("GET", path, {"match[]": selector, **span})
        except AnswerTooLargeError:
            # VictoriaMetrics limits the series that a selector may match. Extra values do no harm.
            reply = self._ask("GET", path, span)
        if not reply.get("warnings"):
            return sorted(reply.get("data") or [])
        # The index is cheaper, but knows nothing of what is behind remote_read, and warns so.
        query = f"count by ({label}) (last_over_time({selector}[{end - start}s]))"
        return sorted(
            {series["metric"].get(label, "") for series in self._evaluate(query, end)} - {""}
        )

    def _evaluate(self, query: str, end: int) -> list[dict[str, Any]]:
        """At the last millisecond before `end`, which is the finest time that Prometheus has."""
        reply = self._ask("POST", "/api/v1/query", {"query": query, "time": f"{end - 1}.999"})
        check_warnings(self.api, reply.get("warnings") or (), self.ignored_warnings)
        data = reply.get("data")
        if not isinstance(data, dict) or not isinstance(result := data.get("result"), list):
            raise SourceError("its answer to a query has no result.")
        return result

    def _ask(self, method: str, path: str, parameters: Mapping[str, str]) -> Any:
        reply = self.api.ask(method, path, parameters, self._read)
        if reply["status"] != "success":
            raise self.api.refusal(reply.get("error", reply["status"]))
        if reply.get("isPartial"):  # VictoriaMetrics' word for a storage node that is down.
            raise PartialAnswerError("it marked its answer as partial.")
        return reply

    def _read(self, blocks: Iterator[bytes]) -> dict[str, Any]:
        body = _whole(blocks)
        try:
            # If VictoriaMetrics fails half way, it puts its error after what it has sent.
            reply = dict(orjson.loads(body[max(body.rfind(_LATE_ERROR), 0) :]))
        except (ValueError, TypeError):
            raise self.api.unreadable(body, b'{"status":') from None
        if "status" not in reply:
            raise self.api.not_the_api(body)
        return reply


def _whole(blocks: Iterator[bytes]) -> bytes:
    body = bytearray()
    for block in blocks:
        body += block
        check_size(len(body))
    return bytes(body)


def _quoted(text: str) -> str:
    """PromQL's strings are Go's, which read every escape that JSON writes."""
    return orjson.dumps(text).decode()


def _any_of(values: Sequence[str]) -> str:
    return _quoted("|".join(map(re.escape, values)))
