"""What a suite is made of."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

Action = Literal["quarantine", "warn", "blank"]

TEN_YEARS_SECONDS = 10 * 366 * 86_400


@dataclass(frozen=True)
class Rule:
    """A row that breaks the rule is quarantined, or stored with a warning, or without the value."""

    expectation: str
    column: str
    arguments: Mapping[str, Any]
    action: Action
    problem: str


def between(
    column: str,
    low: float,
    high: float | None,
    problem: str,
    action: Action = "quarantine",
) -> Rule:
    bounds = {"min_value": low, "max_value": high}
    return Rule("expect_column_values_to_be_between", column, bounds, action, problem)


def among(column: str, values: list[Any], problem: str) -> Rule:
    return Rule("expect_column_values_to_be_in_set", column, {"value_set": values}, "warn", problem)
