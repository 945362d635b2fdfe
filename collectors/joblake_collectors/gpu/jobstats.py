"""Reads the summaries that Jobstats leaves in AdminComment: `JS1:` and gzipped JSON in base64."""

import base64
import json
import zlib
from typing import Any

import pyarrow as pa

from joblake_collectors.core import limits
from joblake_collectors.core.tables import with_record_text
from joblake_collectors.gpu.tables import JOBSTATS_GPUS, JOBSTATS_NODES

Row = dict[str, Any]

_NO_DATA = ("short", "none")
_GZIP_WINDOW = 16 + zlib.MAX_WBITS


def read_jobstats(comments: pa.Table) -> tuple[dict[str, pa.Table], list[str]]:
    """The node and GPU rows of these comments, and a note if some could not be read."""
    nodes: list[Row] = []
    gpus: list[Row] = []
    unreadable_lines = []
    for comment in comments.to_pylist():
        payload = comment.pop("payload").strip()
        if payload[4:].lower() in _NO_DATA:
            continue
        try:
            job_nodes, job_gpus = _rows(_decoded(payload), {**comment, "record_text": payload})
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError, zlib.error):
            unreadable_lines.append(comment["line_number"])
            continue
        nodes += job_nodes
        gpus += job_gpus
    tables = {
        "jobstats_nodes": pa.Table.from_pylist(nodes, with_record_text(JOBSTATS_NODES)),
        "jobstats_gpus": pa.Table.from_pylist(gpus, with_record_text(JOBSTATS_GPUS)),
    }
    if not unreadable_lines:
        return tables, []
    return tables, [
        f"{len(unreadable_lines)} Jobstats comments (the first on line {min(unreadable_lines)}) "
        "cannot be decoded, so those jobs are unmeasured. sacctmgr 22.05 breaks them by "
        "lower-casing, and the database cuts them at 65,535 bytes"
    ]


def _decoded(payload: str) -> Any:
    packed = base64.b64decode(payload[4:])
    most = limits.PACKED_RECORD.most
    return json.loads(zlib.decompressobj(_GZIP_WINDOW).decompress(packed, most))


def _rows(summary: Any, place: Row) -> tuple[list[Row], list[Row]]:
    nodes, gpus = [], []
    for name, node in summary["nodes"].items():
        nodes.append(
            {
                **place,
                "node": name,
                "wall_seconds": _whole(summary.get("total_time")),
                "cpu_count": _whole(node.get("cpus")),
                "cpu_milliseconds": _whole(node.get("total_time"), 1000),
                "used_memory_bytes": _whole(node.get("used_memory")),
                "total_memory_bytes": _whole(node.get("total_memory")),
            }
        )
        utilization, used, total = (
            node.get(f"gpu_{key}") or {} for key in ("utilization", "used_memory", "total_memory")
        )
        gpus += [
            {
                **place,
                "node": name,
                "card": card,
                "utilization_percent": _number(utilization.get(card)),
                "used_memory_bytes": _whole(used.get(card)),
                "total_memory_bytes": _whole(total.get(card)),
            }
            for card in sorted({*utilization, *used, *total})
        ]
    # Raises ValueError for half of a surrogate pair, which JSON can spell and no table store.
    "".join([*summary["nodes"], *(gpu["card"] for gpu in gpus)]).encode()
    return nodes, gpus


def _number(value: Any) -> float | None:
    """None also for NaN and infinities, which Prometheus can hand to Jobstats."""
    return float(value) if isinstance(value, int | float) and abs(value) < 1e15 else None


def _whole(value: Any, scale: int = 1) -> int | None:
    number = _number(value)
    return None if number is None else round(number * scale)
