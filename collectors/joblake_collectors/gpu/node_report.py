"""What joblake's own prolog and epilog write: a job's cards on one node, and their processes.

A cluster leaves thousands of these small files a day, so they are read without DuckDB or
Arrow, whose fixed cost for each would be most of the work.
"""

import json
import re
from collections.abc import Iterator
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

Row = dict[str, Any]

_VERSION = 1
_CHUNK_ROWS = 100_000
_LATEST_SECOND = 4_102_444_800  # The year 2100.
_PROCESS_COLUMNS = (
    "pid started_at duration_milliseconds gpu_utilization_percent memory_utilization_percent "
    "max_memory_bytes is_running"
).split()
_CARD_TEXTS = ("uuid", "serial", "model", "matched_by", "unmeasured_reason")
_CARD_COUNTS = "minor nvml_index memory_bytes lost_count leftover_count gathered_count".split()


def recognises(head: bytes, options: ReadOptions) -> bool:
    return head.lstrip()[:1] in (b"{", b"[") and bool(re.search(rb'"joblake_node"\s*:', head))


def read(source: Source, options: ReadOptions) -> Iterator[Chunk]:
    chunk, cards, processes = Chunk(), list[Row](), list[Row]()
    for number, (line_number, report, text) in enumerate(_reports(source), 1):
        chunk.record_count += 1
        try:
            found = _rows(report, {"record_number": number, "line_number": line_number}, options)
        except ValueError as error:
            chunk.bad_records.append(BadRecord(line_number, str(error), text))
            continue
        cards += found[0]
        processes += found[1]
        if len(cards) + len(processes) > _CHUNK_ROWS:
            yield Chunk(rows={"node_cards": cards, "node_processes": processes})
            cards, processes = [], []
    chunk.rows = {"node_cards": cards, "node_processes": processes}
    yield chunk


def _reports(source: Source) -> Iterator[tuple[int, Any, str]]:
    """A file has one report, unless someone has joined several."""
    stream = JsonStream(source)
    try:
        while stream.peek():
            line_number = stream.line_number
            yield from stream.items() if stream.peek() == "[" else [(line_number, *stream.value())]
    except BrokenJsonError as error:
        raise UnreadableFileError(f"{error}. Copy it from the spool again.") from None


def _rows(report: Any, place: Row, options: ReadOptions) -> tuple[list[Row], list[Row]]:
    if not isinstance(report, dict):
        raise ValueError("expected an object")
    if (version := _count(report, "joblake_node", is_required=True)) != _VERSION:
        raise UnreadableFileError(
            f"it has version {version} of the node collector's format, and this joblake knows "
            f"{_VERSION}. Upgrade joblake, then ingest it again."
        )
    shared = place | _job_on_node(report, options)
    cards, processes = [], []
    for card in _list(report, "cards", dict):
        index = _count(card, "slurm_index", is_required=True)
        own = _list(card, "processes", list) if shared["hook"] == "epilog" else []
        cards.append(shared | _card(card) | {"slurm_index": index, "process_count": len(own)})
        processes += [place | _process(values) | {"slurm_index": index} for values in own]
    if len({card["slurm_index"] for card in cards}) < len(cards):
        raise ValueError('two of its "cards" have the same "slurm_index"')
    return cards, processes


def _job_on_node(report: Row, options: ReadOptions) -> Row:
    hook, node = report.get("kind"), _text(report, "node") or options.node
    if hook not in ("prolog", "epilog"):
        raise _wrong(report, "kind", "prolog or epilog")
    if not node:
        raise _wrong(report, "node", "a name")
    times = {name: _microseconds(report, name) for name in ("prolog_at", "epilog_at", "read_at")}
    if times[f"{hook}_at"] is None:
        raise _wrong(report, f"{hook}_at", "epoch seconds")
    return times | {
        "cluster": _text(report, "cluster") or options.cluster,
        "node": node,
        "job_id_raw": _count(report, "job_id_raw", is_required=True),
        "hook": hook,
    }


def _card(card: Row) -> Row:
    return {
        **{name: _text(card, name) for name in _CARD_TEXTS},
        **{name: _count(card, name) for name in _CARD_COUNTS},
        "recording_since_at": _microseconds(card, "recording_since"),
        **{name: _flag(card, name) for name in ("is_wrapped", "has_order_doubt")},
        "record_text": json.dumps(card | {"processes": None}),
    }


def _process(values: list[Any]) -> Row:
    """A later collector may add values at the end."""
    known = values[: len(_PROCESS_COLUMNS)]
    if len(known) < len(_PROCESS_COLUMNS) or not all(
        value is None or (isinstance(value, int) and 0 <= value < 2**64) for value in known
    ):
        raise ValueError(
            f"a process is {json.dumps(values)}, expected seven whole numbers or nulls"
        )
    # NVML says "not available" with all 64 bits set.
    known = [None if value and value >= 2**63 else value for value in known]
    process = dict(zip(_PROCESS_COLUMNS, known, strict=True))
    if not 0 < (process["started_at"] or 0) < _LATEST_SECOND * 10**6:
        process["started_at"] = None
    return process | {"is_running": bool(process["is_running"]), "record_text": str(values)}


def _wrong(holder: Row, key: str, expected: str) -> ValueError:
    return ValueError(f'"{key}" is {json.dumps(holder.get(key))[:80]}, expected {expected}')


def _list(holder: Row, key: str, item_type: type) -> list[Any]:
    items = holder.get(key)
    if not isinstance(items, list) or not all(isinstance(item, item_type) for item in items):
        raise _wrong(holder, key, f"a list of {'objects' if item_type is dict else 'lists'}")
    return items


def _text(holder: Row, key: str) -> str | None:
    value = holder.get(key)
    if value is not None and not (isinstance(value, str) and value.isprintable()):
        raise _wrong(holder, key, "text")
    return (value and value.strip()) or None


def _flag(holder: Row, key: str) -> bool:
    if not isinstance(value := holder.get(key, False), bool):
        raise _wrong(holder, key, "true or false")
    return value


def _count(holder: Row, key: str, is_required: bool = False) -> int | None:
    value = holder.get(key)
    if value is None and not is_required:
        return None
    is_whole = isinstance(value, int | float) and 0 <= value < 2**63 and value % 1 == 0
    if value is None or isinstance(value, bool) or not is_whole:
        raise _wrong(holder, key, "a whole number")
    return int(value)


def _microseconds(holder: Row, key: str) -> int | None:
    value = holder.get(key)
    if value is None:
        return None
    if not isinstance(value, int | float) or not 1 < value < _LATEST_SECOND:
        raise _wrong(holder, key, "epoch seconds")
    return round(value * 10**6)


READER = Reader("node-report", recognises, read)
