"""Runs a table's suite and says which rows broke which rule."""

import atexit
import pickle
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from joblake_expectations.rules import Rule
from joblake_expectations.suites import SUITES


@dataclass(frozen=True)
class Finding:
    rule: Rule
    rows: list[int]
    values: list[Any]


def _seconds_between(table: pa.Table, start: str, end: str) -> pa.Array:
    return pc.seconds_between(table[start], table[end])


def _unexplained_seconds(table: pa.Table) -> pa.Array:
    explained = pc.add(table["elapsed_seconds"], table["suspended_seconds"])
    return pc.subtract(_seconds_between(table, "started_at", "ended_at"), explained)


_DERIVED_COLUMNS: dict[str, Callable[[pa.Table], pa.Array]] = {
    "run_seconds": lambda table: _seconds_between(table, "started_at", "ended_at"),
    "recorded_run_seconds": lambda table: table["run_seconds"],
    "wait_seconds": lambda table: _seconds_between(table, "submitted_at", "started_at"),
    "unstarted_seconds": lambda t: pc.if_else(t["started_at"].is_null(), t["elapsed_seconds"], 0),
    "unexplained_seconds": _unexplained_seconds,
    "hooks_apart_seconds": lambda table: _seconds_between(table, "prolog_at", "epilog_at"),
    "period_seconds": lambda table: _seconds_between(table, "period_started_at", "period_ended_at"),
    "period_days": lambda table: pc.days_between(table["start_date"], table["end_date"]),
    "start_year": lambda table: pc.year(table["start_date"]),
    "placed_cpu_count": lambda table: pc.list_value_length(table["cpu_ids"]),
    "member_count": lambda table: pc.list_value_length(table["node_names"]),
    "bare_state": lambda table: pc.list_element(pc.split_pattern(table["state"], " "), 0),
}


def judge(table_name: str, table: pa.Table) -> list[Finding]:
    if not len(table):
        return []
    rules = SUITES[table_name]
    columns = {
        rule.column: _DERIVED_COLUMNS[rule.column](table)
        if rule.column in _DERIVED_COLUMNS
        else table[rule.column]
        for rule in rules
    }
    broken_rows = _ask_validator(table_name, pa.table(columns))
    return [
        Finding(rule, rows, columns[rule.column].take(rows).to_pylist())
        for rule, rows in zip(rules, broken_rows, strict=True)
        if rows
    ]


def warm_up() -> None:
    """Starts loading the library, which takes seconds, without waiting for it."""
    _validator()


@cache
def _validator() -> subprocess.Popen[bytes]:
    # In this process the import would hold the interpreter lock, and stall the readers.
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", "joblake_expectations.validator"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        start_new_session=True,
    )
    atexit.register(_stop, process)
    return process


def _ask_validator(table_name: str, frame: pa.Table) -> list[list[int]]:
    process = _validator()
    assert process.stdin and process.stdout
    try:
        pickle.dump((table_name, frame), process.stdin)
        process.stdin.flush()
        return list(pickle.load(process.stdout))
    except BaseException as error:
        # An answer may still be on its way, and must not be taken for the next question's.
        _validator.cache_clear()
        _stop(process)
        if isinstance(error, EOFError | BrokenPipeError):
            raise ChildProcessError("Great Expectations stopped, so nothing was stored") from None
        raise


def _stop(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    process.wait()
