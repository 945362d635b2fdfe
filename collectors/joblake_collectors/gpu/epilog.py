"""Files of NVML process records that an epilog wrote.

A file holds either reports, which name their job and list its `records`, or the bare
records of one job, which then takes its id from `--job` or from the file's name.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import PurePath
from typing import Any

import pyarrow as pa

from joblake_collectors.core import limits
from joblake_collectors.core.json_stream import BrokenJsonError, JsonStream
from joblake_collectors.core.reading import (
    BadRecord,
    Chunk,
    Reader,
    ReadOptions,
    UnreadableFileError,
)
from joblake_collectors.core.streams import Source
from joblake_collectors.gpu.processes import read_reports, unread_notes

Report = dict[str, Any]

JOB_ID = re.compile(r"\d{1,10}(?:[_+]\d{1,10})?")

_CHUNK_REPORTS = 20_000
_HAS_REPORTS = re.compile(rb'"records"\s*:')
_NAMED_JOB = re.compile(
    rf"(?:^(?:job|slurm)[_-]?|^|\.)(?P<job>{JOB_ID.pattern})"
    r"(?:[._-](?P<node>[a-zA-Z][\w-]*\d)(?=\.|$)|(?=[._-][a-zA-Z]|$))"
)
_ID_KEYS = ("job_id_raw", "job_id", "jobid")
_SCHEMA = pa.schema(
    {
        "record_number": pa.int64(),
        "line_number": pa.int64(),
        "payload": pa.string(),
        "cluster": pa.string(),
        "job_id": pa.string(),
        "job_started_at": pa.timestamp("us", "UTC"),
        "node": pa.string(),
        "card_count": pa.int64(),
    }
)


def recognises(head: bytes, options: ReadOptions) -> bool:
    if options.fields or head.lstrip()[:1] not in (b"{", b"["):
        return False
    is_empty_list = re.fullmatch(rb"\s*\[\s*\]\s*", head)
    has_processes = re.search(rb"(?i)[\"`']gpuutilization[\"`']", head)
    return bool(is_empty_list or has_processes or _HAS_REPORTS.search(head))


def complete_options(name: str, options: ReadOptions) -> ReadOptions:
    """Takes the job, and a node after it, from a name such as `4711.gpu01.json`."""
    found = list(_NAMED_JOB.finditer(PurePath(name).name))
    if len(found) != 1:
        return options
    return replace(
        options, job=options.job or found[0]["job"], node=options.node or found[0]["node"]
    )


def read(source: Source, options: ReadOptions) -> Iterator[Chunk]:
    head = source.head()
    if head.lstrip()[:1] not in (b"{", b"["):
        raise UnreadableFileError("epilog records begin with { or [. Leave out --format.")
    if not _HAS_REPORTS.search(head):
        yield _chunk([_bare_report(source, options)], [], options)
        return
    reports: list[Report] = []
    bad_records: list[BadRecord] = []
    for number, (line_number, value, text) in enumerate(_values(source, bad_records), 1):
        try:
            reports.append(
                {"record_number": number, "line_number": line_number} | _report(value, options)
            )
        except ValueError as error:
            bad_records.append(BadRecord(line_number, str(error), text))
        if len(reports) == _CHUNK_REPORTS:
            yield _chunk(reports, [], options)
            reports = []
    yield _chunk(reports, bad_records, options)


def _chunk(reports: list[Report], bad_records: list[BadRecord], options: ReadOptions) -> Chunk:
    tables = read_reports(pa.Table.from_pylist(reports, _SCHEMA), "file", options)
    return Chunk(tables, bad_records, len(reports) + len(bad_records), unread_notes(tables))


def _bare_report(source: Source, options: ReadOptions) -> Report:
    if options.job is None:
        raise UnreadableFileError(
            "it holds GPU process records but does not say whose. Pass --job ID, or name the "
            "file after the job, such as 4711.json or 4711.gpu01.json."
        )
    return {
        "record_number": 1,
        "line_number": 1,
        "payload": source.document(limits.WHOLE_FILE),
        "cluster": options.cluster,
        "job_id": options.job,
        "node": options.node,
    }


def _values(source: Source, bad_records: list[BadRecord]) -> Iterator[tuple[int, Any, str]]:
    stream = JsonStream(source)
    is_array = stream.peek() == "["
    while stream.peek():
        line_number = stream.line_number
        try:
            yield from stream.items() if is_array else [(line_number, *stream.value())]
        except BrokenJsonError as error:
            if is_array:
                raise UnreadableFileError(f"{error}. Mend it or write the file again.") from None
            # One report a line: an epilog that was killed spoils only its own.
            bad_records.append(BadRecord(line_number, error.problem, stream.skip_line()))
        stream.take(",")


def _report(value: Any, options: ReadOptions) -> Report:
    if not isinstance(value, dict) or not isinstance(value.get("records"), list):
        raise ValueError('expected an object with a list of "records"')
    job_id = next(
        (str(value[key]).removesuffix(".0") for key in _ID_KEYS if value.get(key)), options.job
    )
    if job_id is None or not JOB_ID.fullmatch(job_id):
        raise ValueError(f'"job_id_raw" is {json.dumps(job_id)}, expected an id such as 4711')
    if not all(isinstance(record, dict) for record in value["records"]):
        raise ValueError('"records" must hold one object for each process')
    return {
        "payload": json.dumps(value["records"]),
        "cluster": _name(value, "cluster") or options.cluster,
        "job_id": job_id,
        "job_started_at": _start(value.get("start")),
        "node": _name(value, "node") or options.node,
        "card_count": _card_count(value.get("gpus")),
    }


def _name(report: Report, key: str) -> str | None:
    name = report.get(key)
    if name is not None and not (isinstance(name, str) and name.isprintable()):
        raise ValueError(f'"{key}" is {json.dumps(name)}, expected a name')
    return name and name.strip()


def _start(value: Any) -> datetime | None:
    if value is None:
        return None
    if not re.fullmatch(r"\d{9,10}(?:\.\d+)?", str(value)):
        raise ValueError(f'"start" is {json.dumps(value)}, expected epoch seconds')
    return datetime.fromtimestamp(int(float(value)), UTC)


def _card_count(cards: Any) -> int | None:
    """From the text of SLURM_JOB_GPUS, or a list. A bare number could be a count or an index."""
    if isinstance(cards, list):
        return len(cards) or None
    if isinstance(cards, str) and not re.search(r"\b\d+-\d+(?:,|$)", cards):
        return len(re.findall(r"[^,\s]+", cards)) or None
    return None


READER = Reader("epilog", recognises, read, complete_options)
