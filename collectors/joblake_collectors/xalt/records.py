"""From one of XALT's records to raw rows, whichever way it arrived.

An environment and a command's arguments can hold secrets. Of them only the modules, the container's
image and an interpreter's script are kept, and no message or quarantine entry quotes a record.
"""

import binascii
import hashlib
import math
import re
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from joblake_collectors.core.reading import BadRecord, Chunk
from joblake_collectors.core.tables import from_rows
from joblake_collectors.xalt.scripts import script_of

Row = dict[str, Any]

# Each variable that is kept, with its column. Of two for a column the first that is set counts.
KEPT_VARIABLES = {
    "LOADEDMODULES": "modules",
    "APPTAINER_CONTAINER": "container_image",
    "SINGULARITY_CONTAINER": "container_image",
    "APPTAINER_NAME": "container_image",
    "SINGULARITY_NAME": "container_image",
}
NOT_QUOTED = "(left out, since it may hold secrets)"

_PLAIN_NUMBER = "a number such as 1200.25, without thousands separators"
_CHUNK_RECORDS = 10_000
_REMEMBERED_SETS = 100_000
_EPOCH_SECONDS = (10**9, 4_102_444_800)  # The years 2001 to 2100.
_CHECKSUM = re.compile(rb'\{"crc":"0x([0-9A-Fa-f]{4})"')


def has_wrong_checksum(payload: bytes) -> bool | None:
    """None if it has none, or was reformatted. It is CRC-CCITT, taken with FFFF in its place."""
    if not (stated := _CHECKSUM.match(payload)):
        return None
    rest = memoryview(payload.rstrip())[stated.end() :]
    return binascii.crc_hqx(rest, binascii.crc_hqx(b'{"crc":"0xFFFF"', 0xFFFF)) != int(
        stated[1], 16
    )


class Rows:
    """Gathers a file's rows until they make a chunk."""

    def __init__(self, cluster: str | None) -> None:
        self._cluster = cluster
        self._record_number = 0
        self._known_sets: set[str] = set()
        self._rows: dict[str, list[Row]] = defaultdict(list)
        self.chunk = Chunk()

    @property
    def is_full(self) -> bool:
        return self.chunk.record_count >= _CHUNK_RECORDS

    def take(self) -> Chunk:
        chunk = self.chunk
        if self.is_full:
            chunk.tables = {name: from_rows(name, rows) for name, rows in self._rows.items()}
        else:
            chunk.rows = self._rows
        self.chunk, self._rows = Chunk(), defaultdict(list)
        return chunk

    def refuse(self, line_number: int, reason: str, text: str = NOT_QUOTED) -> None:
        self.chunk.record_count += 1
        self.chunk.bad_records.append(BadRecord(line_number, reason, text))

    def add_row(self, table: str, line_number: int, row: Row) -> None:
        self.chunk.record_count += 1
        self._record_number += 1
        self.add_part(table, line_number, row)

    def add_part(self, table: str, line_number: int, row: Row) -> None:
        row["record_text"] = row.get("run_uuid") or NOT_QUOTED
        row["record_number"], row["line_number"] = self._record_number, line_number
        row["cluster"] = self._cluster
        self._rows[table].append(row)

    def add_record(self, line_number: int, record: Any, is_damaged: bool | None) -> None:
        try:
            table, row, libraries = _converted(record)
        except ValueError as error:
            self.refuse(line_number, str(error))
            return
        row["has_wrong_checksum"] = is_damaged
        self.add_row(table, line_number, row)
        if not libraries:
            return
        joined = "\n".join(libraries).encode(errors="replace")
        row["library_set"] = name = hashlib.sha1(joined).hexdigest()[:20]
        if name not in self._known_sets:
            if len(self._known_sets) >= _REMEMBERED_SETS:
                self._known_sets.clear()
            self._known_sets.add(name)
            for path in dict.fromkeys(libraries):
                part = {"library_set": name, "path": _encodable(path)}
                self.add_part("xalt_libraries", line_number, part)


def _converted(record: Any) -> tuple[str, Row, list[str]]:
    if not isinstance(record, dict):
        raise ValueError("expected an object")
    if "userT" in record:
        facts = _table(record, "userT") | _table(record, "userDT")
        link = _table(record, "xaltLinkT")
        facts["uuid"] = link.get("Build_UUID") or link.get("Build.UUID")
        facts["hash_id"] = record.get("hash_id")
        row = run_row(facts, record.get("cmdlineA"))
        environment = _table(record, "envT")
        for variable, column in KEPT_VARIABLES.items():
            if variable in environment and not row.get(column):
                row[column] = text(environment, variable)
        return "xalt_runs", row, _paths(record, "libA")
    if "resultT" in record or "link_program" in record:
        return "xalt_links", link_row(_table(record, "resultT") or record), _paths(record, "linkA")
    if "xalt_run_uuid" in record:
        package = {
            "run_uuid": required_text(record, "xalt_run_uuid"),
            "language": text(record, "program"),
            "package_name": required_text(record, "package_name"),
            "version": text(record, "package_version"),
            "path": text(record, "package_path"),
        }
        return "xalt_packages", package, []
    raise ValueError("it is no run, link or pkg record: it has no userT, resultT or xalt_run_uuid")


def run_row(facts: Mapping[str, Any], arguments: Any) -> Row:
    """A record and the database's table name these facts alike."""
    executable, container = required_text(facts, "exec_path"), text(facts, "container")
    if (started_at := instant(facts, "start_time")) is None:
        raise ValueError("it has no start_time")
    ended_at, probability = instant(facts, "end_time"), number(facts, "probability")
    seconds = number(facts, "run_time") if ended_at else None
    return {
        "syshost": text(facts, "syshost"),
        "run_uuid": required_text(facts, "run_uuid"),
        "job_id": (job_id := text(facts, "job_id")) and job_id.removesuffix(".0"),
        "user_name": text(facts, "user"),
        "executable": executable,
        "executable_hash": text(facts, "hash_id"),
        "script": (script := script_of(executable, arguments)) and _encodable(script),
        "started_at": started_at,
        "ended_at": ended_at,
        "run_microseconds": None if seconds is None else round(seconds * 10**6),
        # Before XALT could sample, it recorded every run.
        "probability": 1.0 if probability is None else probability,
        "task_count": count(facts, "num_tasks" if "num_tasks" in facts else "num_cores"),
        "gpu_count": count(facts, "num_gpus"),
        "is_in_container": container is not None,
        # XALT itself writes only the runtime's name there.
        "container_image": container if container and not container.isalpha() else None,
        "own_module": text(facts, "module_name"),
        "build_uuid": text(facts, "uuid"),
        "is_from_database": False,
    }


def link_row(facts: Mapping[str, Any]) -> Row:
    return {
        "syshost": text(facts, "build_syshost"),
        "build_uuid": required_text(facts, "uuid"),
        "user_name": text(facts, "build_user"),
        "executable": required_text(facts, "exec_path"),
        "executable_hash": text(facts, "hash_id"),
        "link_program": text(facts, "link_program"),
        "built_at": instant(facts, "build_epoch"),
    }


def _table(record: Row, key: str) -> Row:
    if not isinstance(table := record.get(key) or {}, dict):
        raise ValueError(f"{key} is not an object")
    return table


def _paths(record: Row, key: str) -> list[str]:
    pairs = record.get(key) or []
    if isinstance(pairs, list):
        paths = [pair[0] for pair in pairs if type(pair) is list and pair and type(pair[0]) is str]
        if len(paths) == len(pairs):
            return paths
    raise ValueError(f"{key} is not a list of [path, hash] pairs")


def _encodable(value: str) -> str:
    """JSON can escape half of a character, which Parquet cannot store."""
    return value if value.isascii() else value.encode(errors="replace").decode()


def text(facts: Mapping[str, Any], key: str) -> str | None:
    value = facts.get(key)
    if isinstance(value, str):
        return None if (value := value.strip()) in ("", "unknown") else _encodable(value)
    if value is None:
        return None
    if isinstance(value, list | dict):
        raise ValueError(f"{key} is not text")
    return str(value)


def required_text(facts: Mapping[str, Any], key: str) -> str:
    if (value := text(facts, key)) is None:
        raise ValueError(f"it has no {key}")
    return value


def number(facts: Mapping[str, Any], key: str, expected: str = _PLAIN_NUMBER) -> float | None:
    if (value := facts.get(key)) is None or value == "":
        return None
    try:
        found = float(value)
    except (TypeError, ValueError, OverflowError):
        found = math.nan
    if not abs(found) < 10**12:
        raise ValueError(f'{key} is "{_encodable(str(value))[:40]}", expected {expected}')
    return found


def count(facts: Mapping[str, Any], key: str) -> int | None:
    if (value := number(facts, key)) is not None and value % 1:
        raise ValueError(f"{key} is {value}, expected a whole number")
    return None if value is None else int(value)


def instant(facts: Mapping[str, Any], key: str) -> int | None:
    """In microseconds. XALT writes 0 for an end that has not come."""
    if not (seconds := number(facts, key, "epoch seconds")):
        return None
    if not _EPOCH_SECONDS[0] < seconds < _EPOCH_SECONDS[1]:
        raise ValueError(f"{key} is {seconds}, expected epoch seconds")
    return round(seconds * 10**6)
