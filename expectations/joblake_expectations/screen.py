"""Checks every sample in Arrow, since Great Expectations takes a second for a million rows.

What it finds is the batch's profile, which Great Expectations then judges.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from joblake_expectations.rules import Rule
from joblake_expectations.suites import SUITES

# DCGM's markers lie far beyond any range, and a value in the wrong unit lies near it.
_MARKER_FACTOR = 1000


@dataclass
class Tally:
    """Of one column. Spikes are the blanked values that were numbers, and no marker."""

    value_count: int = 0
    blanked_count: int = 0
    spike_count: int = 0


@cache
def rule_for(table_name: str, column: str) -> Rule | None:
    return next((rule for rule in SUITES[table_name] if rule.column == column), None)


def screen(table_name: str, table: pa.Table, tallies: dict[str, Tally]) -> pa.Table:
    """The table with null for each value that breaks its column's rule. It adds to `tallies`."""
    for position, name in enumerate(table.column_names):
        if rule := rule_for(table_name, name):
            tally = tallies.setdefault(name, Tally())
            parts = [_screened(part, rule, tally) for part in table[name].chunks if len(part)]
            table = table.set_column(position, name, pa.chunked_array(parts, table[name].type))
    return table


def _screened(values: pa.Array, rule: Rule, tally: Tally) -> pa.Array:
    tally.value_count += len(values) - values.null_count
    low, high = rule.arguments["min_value"], rule.arguments["max_value"]
    if high is None:
        return values
    numbers = (values.fill_null(0) if values.null_count else values).to_numpy()
    if low <= numbers.min() and numbers.max() <= high:  # Neither holds if there is a NaN.
        return values
    is_broken = ~((numbers >= low) & (numbers <= high))
    broken = numbers[is_broken].astype(np.float64)
    tally.blanked_count += len(broken)
    if pa.types.is_floating(values.type) and high < 10**9:
        tally.spike_count += int(((broken > high) & (broken < high * _MARKER_FACTOR)).sum())
    return pc.if_else(is_broken, pa.scalar(None, values.type), values)
