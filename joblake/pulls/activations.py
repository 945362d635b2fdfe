"""Dates the allocations that one pull from ColdFront saw waiting and the next saw active.

ColdFront starts an allocation on the day that it becomes active, but its API gives that day only
for those that began as "New". One that is active when first seen may have begun at any time.
"""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any

from joblake_collectors.allocations.statuses import standing_of

# By an allocation's id: when it became active, or one of the two words below.
Sightings = dict[str, str]

_WAITING, _UNKNOWN = "waiting", "unknown"
_LONGEST_GAP_SECONDS = 2 * 86_400


def updated(
    earlier: Mapping[str, str],
    allocations: Iterable[Mapping[str, Any]],
    last_pulled_at: int | None,
    now: int,
) -> Sightings:
    # The earlier of the two pulls, so that no job of the allocation comes before its start.
    start = _UNKNOWN
    if last_pulled_at and 0 <= now - last_pulled_at <= _LONGEST_GAP_SECONDS:
        start = datetime.fromtimestamp(last_pulled_at, UTC).isoformat()
    sightings = {}
    for entry in allocations:
        key = str(entry["id"])
        if standing_of(str(entry.get("status")), "coldfront") == "not_granted":
            sightings[key] = earlier.get(key, _WAITING)
        else:
            sightings[key] = start if earlier.get(key) == _WAITING else earlier.get(key, _UNKNOWN)
    return sightings


def as_requests(sightings: Mapping[str, str]) -> list[dict[str, Any]]:
    """The known starts, in the form in which ColdFront gives its own."""
    return [
        {"id": int(key), "fulfilled_date": start}
        for key, start in sightings.items()
        if start not in (_WAITING, _UNKNOWN)
    ]
