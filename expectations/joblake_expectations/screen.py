"""Checks every sample in Arrow, since Great Expectations takes a second for a million rows.

What it finds is the batch's profile, which Great Expectations then judges.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from joblake_expectations.rules import Rule
from joblake_expectations.sample_suites import MOST_SPIKE_SHARE
from joblake_expectations.suites import SUITES

Mask = NDArray[np.bool_]

# Fewer than these say little about a column's unit.
TELLING_SPIKES = 10

# Rounding takes a share a hair over 1. DCGM's activities of a busy MIG slice go further.
_FULLEST, _FULLEST_SLICE = 1.01, 1.2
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
            values = _screened(table, rule, tallies.setdefault(name, Tally()))
            table = table.set_column(position, name, values)
    return table


def _screened(table: pa.Table, rule: Rule, tally: Tally) -> pa.ChunkedArray:
    values = table[rule.column]
    tally.value_count += len(values) - values.null_count
    low, high = rule.arguments["min_value"], rule.arguments["max_value"]
    if high is None or not len(values):
        return values
    numbers = (values.fill_null(0) if values.null_count else values).to_numpy()
    if low <= numbers.min() and numbers.max() <= high:  # Neither holds if there is a NaN.
        return values
    if rule.column.endswith("_ratio"):
        # To blank these would leave only the samples in which the device had less to do.
        is_full = (numbers > high) & (numbers <= _fullest(table))
        values = pc.if_else(is_full, pa.scalar(high, values.type), values)
        numbers = np.where(is_full, high, numbers)
    is_broken = ~((numbers >= low) & (numbers <= high))
    if pa.types.is_floating(values.type) and high < 10**9:
        is_spike = (numbers > high) & (numbers < high * _MARKER_FACTOR)
        tally.spike_count += int(is_spike.sum())
        is_broken |= _of_spiking_devices(table, values.is_valid().to_numpy(), is_spike)
    tally.blanked_count += int(is_broken.sum())
    return pc.if_else(is_broken, pa.scalar(None, values.type), values)


def _fullest(table: pa.Table) -> NDArray[np.float64] | float:
    """The highest reading of each row that still means fully busy."""
    if "mig_instance" not in table.column_names:
        return _FULLEST
    return np.where(table["mig_instance"].is_valid().to_numpy(), _FULLEST_SLICE, _FULLEST)


def _of_spiking_devices(table: pa.Table, is_value: Mask, is_spike: Mask) -> Mask:
    """Where many of a device's values are too high, the rest would give too low a mean."""
    found = np.zeros(len(table), bool)
    if is_spike.sum() < TELLING_SPIKES:
        return found
    labels = [field.name for field in table.schema if field.type in (pa.string(), pa.int32())]
    numbered = table.select(labels).append_column("row", pa.array(np.arange(len(table))))
    for own in numbered.group_by(labels).aggregate([("row", "list")])["row_list"]:
        rows = own.values.to_numpy()
        spike_count = is_spike[rows].sum()
        if spike_count >= TELLING_SPIKES and spike_count > MOST_SPIKE_SHARE * is_value[rows].sum():
            found[rows] = is_value[rows]
    return found
