"""Each of a job's cards as its report gives it: measured, or unmeasured with the reason."""

from typing import List, Optional

from joblake_collectors.node import gathering, log, tenancy
from joblake_collectors.node.driver import Card
from joblake_collectors.node.ledger import Holding, Ledger, Seat
from joblake_collectors.node.report import Entry, began_between, card_entry, job_share
from joblake_collectors.node.survey import Survey


def entries_at_start(survey: Survey, holding: Holding) -> List[Entry]:
    reasons = [(seat, _obstacle(survey, seat)) for seat in holding.seats]
    return [card_entry(seat, why, None if why else holding.prolog_at) for seat, why in reasons]


def entries_at_end(survey: Survey, holding: Holding, is_recovered: bool) -> List[Entry]:
    ledger = survey.ledger.read()
    # While its own epilog runs, the cards have no next holder.
    until = holding.ended_at if is_recovered else None
    entries = [_measured(survey, ledger, holding, seat, until) for seat in holding.seats]
    owners = survey.jobs_of([p[0] for entry in entries for p in entry["processes"] if p[6]])
    for position, (seat, entry) in enumerate(zip(holding.seats, entries)):
        if entry["unmeasured_reason"]:
            continue
        strangers = {owners[p[0]] for p in entry["processes"] if p[6] and p[0] in owners}
        strangers.discard(holding.job_id)
        if strangers:
            entries[position] = card_entry(seat, "shared_card")
            with survey.ledger.editing() as edited:
                tenancy.note_strangers(edited, holding.key, seat.slurm_index, strangers)
        elif holding.is_astray or _seems_astray(survey, ledger, holding, seat, entry):
            log.warning(f"job {holding.job_id} seems to have run on other cards than Slurm gave it")
            entries[position] = card_entry(seat, "unknown_card")
    return entries


def _obstacle(survey: Survey, seat: Seat) -> Optional[str]:
    card = survey.card_now(seat)
    are_all_mig = survey.cards and all(each.is_mig for each in survey.cards)
    if seat.visible_as.startswith("MIG-") or are_all_mig or (card and card.is_mig):
        return "mig_slice"
    if seat.is_shared:
        return "shared_card"
    if not survey.cards:
        return survey.fault or "no_driver"
    if not seat.match:
        return "unknown_card" if all(each.uuid for each in survey.cards) else "driver_error"
    if not card or card.is_accounting is None:
        return "driver_error"
    if card.hides_finished:
        return "pid_namespace"
    return None if card.is_accounting else survey.fault or "accounting_off"


def _measured(
    survey: Survey, ledger: Ledger, holding: Holding, seat: Seat, until: Optional[float]
) -> Entry:
    reason = _obstacle(survey, seat)
    card = survey.card_now(seat)
    if reason or not card:
        return card_entry(seat, reason)
    # Without a prolog, only the lake knows whether a break came before the job's start.
    needed_from = holding.ready_at or holding.prolog_at or holding.ended_at or 0
    if ledger.seen_off_at.get(card.uuid or "", 0) > needed_from:
        return card_entry(seat, "accounting_off")
    buffer = survey.buffer(card)
    if buffer is None:
        return card_entry(seat, survey.fault or "driver_error")
    on_at = ledger.seen_on_at.get(card.uuid or "")
    since = None
    if on_at is not None and on_at <= needed_from:
        since = holding.prolog_at or max(on_at, seat.vacated_at or 0)
    gathered = gathering.read(survey.settings.state, holding, seat)
    began = holding.prolog_at or seat.vacated_at
    share = job_share(buffer, gathered, began, until, seat.earlier_pids)
    return {**card_entry(seat, None, since), **share}


def _seems_astray(
    survey: Survey, ledger: Ledger, holding: Holding, seat: Seat, entry: Entry
) -> bool:
    """Whether the card is idle, while one that CUDA may have given the job instead has done work
    that no other job accounts for."""
    if entry["processes"] or not (seat.match and seat.match.has_order_doubt):
        return False
    own = {each.uuid for each in holding.seats}
    indexes = {each.slurm_index for each in holding.seats}
    twins = [c for c in survey.cards if c.nvml_index in indexes and c.uuid not in own]
    return any(_has_unclaimed_work(survey, ledger, holding, twin) for twin in twins)


def _has_unclaimed_work(survey: Survey, ledger: Ledger, holding: Holding, card: Card) -> bool:
    buffer = survey.buffer(card) if card.is_accounting else None
    if buffer is None:
        return False
    claims = [
        (other.prolog_at or 0, other.ended_at or float("inf"))
        for other in ledger.holdings
        if any(seat.uuid == card.uuid for seat in other.seats)
    ]
    first_held, last_held = ledger.last_held.get(card.uuid or "", (0, 0))
    claims.append((first_held, last_held))
    since = holding.prolog_at or min(seat.vacated_at or 0 for seat in holding.seats)
    starts = (p[1] / 1e6 for p in began_between(buffer.processes, since, holding.ended_at))
    return any(not any(first <= start <= last for first, last in claims) for start in starts)
