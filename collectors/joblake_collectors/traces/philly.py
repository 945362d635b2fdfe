"""Philly's cluster_job_log: a JSON array of jobs, each with its attempts."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from joblake_collectors.core.json_stream import BrokenJsonError, JsonStream
from joblake_collectors.core.reading import (
    BadRecord,
    Chunk,
    Reader,
    ReadOptions,
    UnreadableFileError,
)
from joblake_collectors.core.streams import Source
from joblake_collectors.traces.cells import epoch_second
from joblake_collectors.traces.layouts import OUTCOMES
from joblake_collectors.traces.lines import with_trace_name

_CHUNK_JOBS = 50_000
_FACTS = {"layout": "philly", "unit": "gpus", "kind": "ml", "clock_start_second": 0}


def recognises(head: bytes, options: ReadOptions) -> bool:
    is_json = head.lstrip().startswith((b"[", b"{"))
    return is_json and all(key in head for key in (b'"jobid"', b'"attempts"', b'"submitted_time"'))


def read(source: Source, options: ReadOptions) -> Iterator[Chunk]:
    jobs = enumerate(_jobs(JsonStream(source)), 1)
    facts = _FACTS | {"trace": options.trace, "timezone": options.timezone, "is_synthetic": False}
    try:
        while some := list(islice(jobs, _CHUNK_JOBS)):
            chunk = Chunk(record_count=len(some), rows={"trace_jobs": []})
            for number, (line, job, text) in some:
                place = {"record_number": number, "line_number": line, "record_text": text}
                try:
                    chunk.rows["trace_jobs"].append(facts | place | _row(job, options.timezone))
                except ValueError as error:
                    chunk.bad_records.append(BadRecord(line, str(error), text))
            yield chunk
    except BrokenJsonError as error:
        raise UnreadableFileError(f"{error}. The file may be cut short; fetch it again.") from None


def _jobs(stream: JsonStream) -> Iterator[tuple[int, Any, str]]:
    """Of one or more arrays, or one job after another."""
    while opening := stream.peek():
        if opening == "[":
            yield from stream.items()
        else:
            yield stream.line_number, *stream.value()


def _row(job: Any, zone: str) -> dict[str, Any]:
    try:
        submit = epoch_second("submitted_time", job["submitted_time"], zone)
        attempts = job.get("attempts") or []
        spans = [
            [epoch_second(edge, attempt.get(edge), zone) for edge in ("start_time", "end_time")]
            for attempt in attempts
        ]
        sizes = [sum(len(host["gpus"]) for host in a.get("detail") or []) for a in attempts]
        labels = {"job_id": job["jobid"], "user_name": job.get("user")}
    except (KeyError, TypeError, AttributeError):
        raise ValueError(
            "a job needs jobid and submitted_time, and each attempt's detail a list of gpus"
        ) from None
    wait = min((start - submit for start, _ in spans if start and submit), default=-1)
    return {
        name: None if value is None else str(value).strip() for name, value in labels.items()
    } | {
        "outcome": OUTCOMES.get(str(job.get("status")).strip().lower()),
        "submit_second": submit,
        "wait_seconds": wait if wait >= 0 else None,
        "run_seconds": _run_seconds(spans),
        "size": max(sizes, default=None),
    }


def _run_seconds(spans: list[list[int | None]]) -> int | None:
    """Of all attempts together. If one of them lacks a time, the sum is unknown."""
    begun = [(start, end) for start, end in spans if start or end]
    runs = [end - start for start, end in begun if start and end and end >= start]
    return sum(runs) if begun and len(runs) == len(begun) else None


READER = Reader("philly", recognises, read, with_trace_name)
