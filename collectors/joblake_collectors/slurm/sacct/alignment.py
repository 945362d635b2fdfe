"""Decides which field each extra delimiter of an unquoted record belongs to.

sacct quotes nothing, so a job named `a|b` has one piece too many. Every way to share out the
extra pieces is priced by how well the values then fit their fields, and the cheapest wins.
"""

from collections.abc import Collection, Iterable, Mapping
from itertools import pairwise

from joblake_collectors.slurm.sacct.fields import ADMIN_COMMENT, PARTITIONS, TRES, Kind, kind_of

Takes = tuple[int, ...]

_UNFAMILIAR_COST = 2.0
_TRES_DISORDER_COST = 0.01
# Past this many pieces one field holds nearly all of them, which keeps the search small.
_SEARCH_WIDTH = 40
_LONG_VALUE = 200
_REMEMBERED_SHAPES = 16


class Aligner:
    """`familiar` holds the users, accounts and so on seen in records that needed no aligning."""

    def __init__(
        self,
        fields: tuple[str, ...],
        delimiter: str,
        familiar: Mapping[str, Collection[str]] | None = None,
    ) -> None:
        self.fields, self.delimiter = fields, delimiter
        self._kinds = [kind_of(field) for field in fields]
        self._familiar = [(familiar or {}).get(field, ()) for field in fields]
        self._can_spill = [k.is_free_text or set(delimiter) <= set(k.holds) for k in self._kinds]
        self._perfect_shapes: dict[int, list[Takes]] = {}

    def align(self, text: str) -> list[str] | None:
        """One value per field, or None if the text is no record of this layout."""
        pieces = text.split(self.delimiter)
        if len(pieces) < len(self._kinds):
            return None
        # Only a job that never ran lists several partitions.
        is_waiting = "None assigned" in text or "PENDING" in text
        shapes = self._perfect_shapes.setdefault(len(pieces), [])
        takes = next((t for t in shapes if self._is_perfect(pieces, t)), None)
        if takes is None:
            takes = self._cheapest(pieces, is_waiting)
            if takes is None:
                return None
            # With commas nearly every row comes here, in a handful of shapes.
            if self._is_perfect(pieces, takes):
                shapes[:] = [takes, *shapes[: _REMEMBERED_SHAPES - 1]]
        return [self.delimiter.join(span) for span in _spans(pieces, takes)]

    def could_begin_record(self, text: str) -> bool:
        """Whether the text looks like a record that was cut short, not like stray text."""
        pieces = text.split(self.delimiter)[:-1][:4]
        prices = [self._price(k, [p], True) for k, p in zip(self._kinds, pieces, strict=False)]
        return bool(prices) and None not in prices

    def _is_perfect(self, pieces: list[str], takes: Takes) -> bool:
        spans = zip(self._kinds, _spans(pieces, takes), strict=True)
        return all(self._price(kind, span, False) == 0 for kind, span in spans)

    def _cheapest(self, pieces: list[str], is_waiting: bool) -> Takes | None:
        extra = len(pieces) - len(self._kinds)
        best: dict[int, tuple[float, Takes]] = {0: (0.0, ())}
        for index, kind in enumerate(self._kinds):
            following: dict[int, tuple[float, Takes]] = {}
            for used, (cost, takes) in best.items():
                for take in self._possible_takes(index, extra - used):
                    # Free text is priced by its start and its length, so it need not be copied.
                    seen = min(take, 1) if kind.is_free_text else take
                    span = pieces[index + used : index + used + seen + 1]
                    price = self._price(kind, span, is_waiting)
                    if price is None:
                        continue
                    price *= take if seen < take else 1
                    if self._familiar[index] and span[0] not in self._familiar[index]:
                        price += _UNFAMILIAR_COST
                    if used + take not in following or cost + price < following[used + take][0]:
                        following[used + take] = (cost + price, (*takes, take))
            best = following
        return best[extra][1] if extra in best else None

    def _possible_takes(self, index: int, left: int) -> Iterable[int]:
        if not self._can_spill[index]:
            return (0,)
        # No time, state or list has this many spaces, and its pattern is slow to say so.
        if not self.delimiter.strip(" ") and not self._kinds[index].is_free_text:
            return range(min(left, _SEARCH_WIDTH) + 1)
        if left <= 2 * _SEARCH_WIDTH:
            return range(left + 1)
        return (*range(_SEARCH_WIDTH), *range(left - _SEARCH_WIDTH, left + 1))

    def _price(self, kind: Kind, span: list[str], is_waiting: bool) -> float | None:
        take = len(span) - 1
        if kind.is_free_text:
            if not kind.pattern.match(span[0]):
                return None
            is_json = kind is ADMIN_COMMENT and self.delimiter in ", " and span[0][:1] in ("{", "[")
            return 0 if is_json else take * kind.spill_cost
        # The patterns allow padding, but would try every way to share out a long run of it.
        text = self.delimiter.join(span)
        if not kind.pattern.fullmatch(text if len(text) < _LONG_VALUE else text.strip(" ")):
            return None
        if take and kind is PARTITIONS and not is_waiting:
            return None
        if take and kind is TRES and self.delimiter == ",":
            return _tres_price(span)
        return take * kind.spill_cost


def _tres_price(entries: list[str]) -> float | None:
    """Two lists side by side part where a name repeats or the sorted order starts again."""
    if len({entry.partition("=")[0] for entry in entries}) < len(entries):
        return None
    return _TRES_DISORDER_COST * sum(after < before for before, after in pairwise(entries))


def _spans(pieces: list[str], takes: Takes) -> Iterable[list[str]]:
    start = 0
    for take in takes:
        yield pieces[start : start + take + 1]
        start += take + 1
