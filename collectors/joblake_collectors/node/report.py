"""The report's format, and which processes belong in it."""

import json
from collections import Counter
from typing import Any, Dict, Iterable, List, Optional

from joblake_collectors.node.driver import MOST_FINISHED, Buffer, Card, Process
from joblake_collectors.node.gathering import Gathered, may_have_dropped, merge
from joblake_collectors.node.ledger import Holding, Seat

Entry = Dict[str, Any]

FORMAT_VERSION = 1


def card_entry(seat: Seat, reason: Optional[str], since: Optional[float] = None) -> Entry:
    card: Optional[Card] = seat.match.card if seat.match else None
    entry: Entry = {
        "slurm_index": seat.slurm_index,
        **{
            name: getattr(card, name, None)
            for name in ("uuid", "serial", "minor", "nvml_index", "model", "memory_bytes")
        },
        "matched_by": seat.match.matched_by if seat.match else None,
        "has_order_doubt": bool(seat.match and seat.match.has_order_doubt),
        "unmeasured_reason": reason,
        "recording_since": since,
        "gathered_count": 0,
        "is_wrapped": False,
        "lost_count": 0,
        "leftover_count": 0,
        "processes": [],
    }
    if entry["matched_by"] == "confined":
        entry["nvml_index"] = None  # The hook's count left out the other jobs' cards.
    return entry


def began_between(
    processes: Iterable[Process], since: Optional[float], until: Optional[float]
) -> List[Process]:
    first = round((since or 0) * 1e6)
    last = 2**64 if until is None else round(until * 1e6)
    return [process for process in processes if first <= process[1] <= last]


def job_share(
    buffer: Buffer,
    gathered: Gathered,
    since: Optional[float],
    until: Optional[float],
    earlier_pids: Optional[List[int]],
) -> Entry:
    """The processes that began between two instants, and what may be missing from them."""
    first = round((since or 0) * 1e6)
    leftovers = [process for process in buffer.processes if process[1] < first]
    merged = dict(gathered.processes)
    merge(merged, buffer.processes)
    seen = began_between(merged.values(), since, until)
    listed = {process[:2] for process in buffer.processes}
    # One that was last seen running, and has gone, ended at a time that nobody knows.
    own = [process for process in seen if not process[6] or process[:2] in listed]
    lost_count = _lost_count(buffer, leftovers, first, earlier_pids) + len(seen) - len(own)
    return {
        "gathered_count": sum(process[:2] not in listed for process in own),
        "is_wrapped": gathered.has_gap or may_have_dropped(buffer, first, gathered.processes),
        "lost_count": lost_count + _quick_reuse_count(own),
        "leftover_count": len(leftovers),
        "processes": own,
    }


def _quick_reuse_count(processes: List[Process]) -> int:
    """A pid's new record frees its last. If pids return that soon, one may have gone unseen."""
    positions: Dict[int, int] = {}
    count = 0
    for position, process in enumerate(processes):
        count += position - positions.get(process[0], -MOST_FINISHED - 1) <= MOST_FINISHED
        positions[process[0]] = position
    return count


def _lost_count(
    buffer: Buffer, leftovers: List[Process], first: int, earlier_pids: Optional[List[int]]
) -> int:
    """Records that are neither readable nor known to be older than the job.

    One that the prolog did not see is not older, whatever its time says: the clock was set back.
    """
    if not leftovers and len(buffer.pids) == len(buffer.processes):
        return 0
    unexplained = Counter(buffer.pids)
    unexplained.subtract([p[0] for p in leftovers] if earlier_pids is None else earlier_pids)
    unexplained.subtract(process[0] for process in buffer.processes if process[1] >= first)
    return sum(count for count in unexplained.values() if count > 0)


def encoded(holding: Holding, cards: List[Entry], now: float, is_recovered: bool = False) -> bytes:
    is_prolog = holding.ended_at is None
    report = {
        "joblake_node": FORMAT_VERSION,
        "kind": "prolog" if is_prolog else "epilog",
        "cluster": holding.cluster or None,
        "node": holding.node,
        "job_id_raw": holding.job_id,
        "prolog_at": holding.prolog_at,
        "epilog_at": holding.ended_at,
        "read_at": None if is_prolog else now,
        "is_recovered": is_recovered,
        "cards": cards,
    }
    return json.dumps(report, separators=(",", ":"), check_circular=False).encode() + b"\n"
