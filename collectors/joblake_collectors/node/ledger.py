"""What the hooks remember between them: which job holds which cards, and since when they record.

Kept in /run, it survives a full disk, and ends at a reboot as the driver's buffers do.
"""

import contextlib
import fcntl
import json
import os
from typing import Any, Dict, Iterator, List, Optional

from joblake_collectors.node import log
from joblake_collectors.node.driver import Card
from joblake_collectors.node.folders import private_folder, write_whole
from joblake_collectors.node.matching import Match
from joblake_collectors.node.worker import describe

_NAME = "ledger-1.json"
_MOST_FINISHED_HOLDINGS = 256


class Seat:
    """One of a job's cards."""

    def __init__(self, slurm_index: int, visible_as: str) -> None:
        self.slurm_index = slurm_index
        self.visible_as = visible_as
        self.match: Optional[Match] = None
        self.is_shared = False
        self.earlier_pids: Optional[List[int]] = None  # What the buffer held at the prolog.
        self.vacated_at: Optional[float] = None  # When the job before ended.

    @property
    def uuid(self) -> Optional[str]:
        return self.match.card.uuid if self.match else None


class Holding:
    """One attempt on this node, from its first hook until its report is safe."""

    def __init__(self, cluster: str, node: str, job_id: int, seats: List[Seat]) -> None:
        self.key = os.urandom(8).hex()
        self.cluster, self.node, self.job_id, self.seats = cluster, node, job_id, seats
        self.slurm_conf: Optional[str] = None
        self.prolog_at: Optional[float] = None
        self.ready_at: Optional[float] = None  # When the prolog had turned accounting on.
        self.ended_at: Optional[float] = None
        self.is_dormant = False  # It shows no sign of life, but Slurm has not said that it ended.
        self.is_astray = False  # One of its processes was seen on a card that it does not hold.
        self.unread_count: Optional[int] = None  # Cards that its best report so far lacks.

    def seats_in_common(self, other: "Holding") -> List[Seat]:
        indexes = {seat.slurm_index for seat in other.seats}
        return [seat for seat in self.seats if seat.slurm_index in indexes]


class Ledger:
    def __init__(self) -> None:
        self.cluster: Optional[str] = None
        self.node: Optional[str] = None
        self.holdings: List[Holding] = []
        self.vacated_at: Dict[str, float] = {}  # By Slurm's index.
        self.seen_on_at: Dict[str, float] = {}  # By UUID: accounting has been on since then.
        self.seen_off_at: Dict[str, float] = {}

    def find(self, key: str) -> Optional[Holding]:
        return next((holding for holding in self.holdings if holding.key == key), None)

    def running(self) -> List[Holding]:
        return [holding for holding in self.holdings if holding.ended_at is None]

    def unreported(self) -> List[Holding]:
        return [holding for holding in self.holdings if holding.ended_at is not None]

    def end(self, holding: Holding, now: float) -> None:
        holding.ended_at, holding.is_dormant = now, False
        self.vacated_at.update({str(seat.slurm_index): now for seat in holding.seats})
        finished = [each for each in self.holdings if each.ended_at or each.is_dormant]
        for oldest in finished[:-_MOST_FINISHED_HOLDINGS]:
            self.holdings.remove(oldest)

    def note_accounting(self, cards: List[Card], now: float) -> None:
        """A card that is off is about to be turned on."""
        for card in cards:
            if card.uuid and card.is_accounting is False:
                self.seen_off_at[card.uuid] = self.seen_on_at[card.uuid] = now
            elif card.uuid and card.is_accounting:
                self.seen_on_at.setdefault(card.uuid, now)


class LedgerFile:
    """If the file cannot be kept, one hook goes on with the ledger in its memory."""

    def __init__(self, state: str) -> None:
        self._state = state
        self.path = os.path.join(state, _NAME)
        self.is_kept = True
        self._latest = Ledger()

    def read(self) -> Ledger:
        if self.is_kept:
            try:
                private_folder(self._state)
                with open(self.path, encoding="utf-8") as file:
                    self._latest = _decoded(json.load(file))
            except FileNotFoundError:
                self._latest = Ledger()
            except OSError as error:
                self._give_up(error)
            except (ValueError, KeyError, TypeError, AttributeError):
                log.warning(f"{self.path} is damaged, and is begun anew")
                self._latest = Ledger()
        return self._latest

    @contextlib.contextmanager
    def editing(self) -> Iterator[Ledger]:
        with contextlib.ExitStack() as stack:
            try:
                lock = os.path.join(private_folder(self._state), "ledger.lock")
                fcntl.flock(stack.enter_context(open(lock, "ab")), fcntl.LOCK_EX)
            except OSError as error:
                self._give_up(error)
            ledger = self.read()
            yield ledger
            try:
                if self.is_kept:
                    content = json.dumps(ledger, default=vars).encode()
                    write_whole(self.path, content, ".ledger", is_durable=False)
            except OSError as error:
                self._give_up(error)
                # A ledger that has missed a job would give that job's processes to another.
                with contextlib.suppress(OSError):
                    os.unlink(self.path)

    def _give_up(self, error: OSError) -> None:
        if self.is_kept:
            log.warning(f"cannot keep the state of jobs: {describe(error)}")
        self.is_kept = False


def _decoded(values: Dict[str, Any]) -> Ledger:
    ledger: Ledger = _filled(Ledger(), values)
    ledger.holdings = [_filled(Holding("", "", 0, []), each) for each in values["holdings"]]
    for holding in ledger.holdings:
        holding.seats = [_filled(Seat(0, ""), each) for each in holding.seats]
        for seat in holding.seats:
            stored: Any = seat.match
            seat.match = Match(Card(*stored[0]), *stored[1:]) if stored else None
    return ledger


def _filled(blank: Any, values: Any) -> Any:
    vars(blank).update(values)
    return blank
