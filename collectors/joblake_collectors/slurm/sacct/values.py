"""How sacct writes numbers, sizes, times and TRES lists, parsed a column at a time.

Most columns repeat a few values, so each distinct value is parsed once. Numbers are floats
with NaN for unknown; they are exact up to 2^53, which no count or size comes near.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Numbers = NDArray[np.float64]
Flags = NDArray[np.bool_]

_UNIT_LETTERS = pa.array(["K", "M", "G", "T", "P"])
_NUMBER = r"^\d{1,15}(?:\.\d+)?$"
_DURATION = r"^(?:(?:\d+-)?\d+:)?\d+:\d+(?:\.\d+)?$"
_SECONDS_FROM_THE_RIGHT = np.array([1, 60, 3600, 86_400])
_ISO_TIME = r"^(?P<date>.{10}).(?P<clock>[\d:]{7,8})(?:\.\d+)?(?P<offset>.*)$"
_OFFSET = r"^(?P<sign>[+-])(?P<hours>\d\d):?(?P<minutes>\d*)$"
_NEVER = 2**32


def first_known(*choices: Numbers) -> Numbers:
    known = choices[0]
    for choice in choices[1:]:
        known = np.where(np.isnan(known), choice, known)
    return known


def without_zeros(numbers: Numbers) -> Numbers:
    return np.where(numbers == 0, np.nan, numbers)


def flags(values: pa.Array) -> Flags:
    return np.asarray(pc.fill_null(values, False))


def _floats(texts: pa.Array) -> Numbers:
    numeric = pc.if_else(pc.match_substring_regex(texts, _NUMBER), texts, None)
    return np.asarray(numeric.cast(pa.float64()).to_numpy(zero_copy_only=False))


def _groups(texts: pa.Array, pattern: str) -> list[pa.Array]:
    return list(pc.extract_regex(texts, pattern).flatten())


@dataclass(frozen=True)
class Column:
    """Cells as their distinct texts and each row's position among them.

    A text is null where the dump does not say, and empty where it says there is nothing.
    """

    distinct: pa.Array
    positions: NDArray[np.int32]

    @classmethod
    def of(cls, texts: pa.Array) -> "Column":
        encoded = pc.dictionary_encode(texts, null_encoding="encode")
        return cls(pc.ascii_trim(encoded.dictionary, " "), encoded.indices.to_numpy())

    @classmethod
    def absent(cls, row_count: int) -> "Column":
        return cls(pa.nulls(1, pa.string()), np.zeros(row_count, np.int32))

    def with_texts(self, distinct: pa.Array) -> "Column":
        return Column(distinct, self.positions)

    def texts(self) -> pa.Array:
        return pc.if_else(pc.equal(self.distinct, ""), None, self.distinct).take(self.positions)

    def matches(self, pattern: str) -> Flags:
        return flags(pc.match_substring_regex(self.distinct, pattern))[self.positions]

    def extract(self, pattern: str) -> "Column":
        """The pattern's first group."""
        return self.with_texts(_groups(self.distinct, pattern)[0])

    def numbers(self) -> Numbers:
        return _floats(self.distinct)[self.positions]

    def counts(self) -> Numbers:
        """Counts can carry a unit: 1.50K nodes is exact, but 0.00K was rounded by --units."""
        mantissa, unit = self._mantissa_and_unit
        is_exact = np.isnan(unit) | ((mantissa % 0.5 == 0) & (mantissa > 0))
        return np.where(is_exact, mantissa * np.nan_to_num(unit, nan=1), np.nan)[self.positions]

    def sizes(self, bare_unit: int = 1) -> Numbers:
        """Bytes. A number without a letter is in `bare_unit`."""
        mantissa, unit = self._mantissa_and_unit
        return np.round(mantissa * np.nan_to_num(unit, nan=bare_unit))[self.positions]

    def decimal_amounts(self) -> Numbers:
        """Energy is the one quantity whose K is a thousand."""
        mantissa, unit = self._mantissa_and_unit
        return np.round(mantissa * 1000 ** (np.log2(np.nan_to_num(unit, nan=1)) / 10))[
            self.positions
        ]

    def size_resolutions(self) -> Numbers:
        """How coarse each size may be: sacct prints two decimals only when it must round."""
        mantissa, unit = self._mantissa_and_unit
        has_decimals = flags(pc.match_substring(self.distinct, "."))
        resolution = np.where(has_decimals, np.nan_to_num(unit, nan=1) // 100, 0)
        return np.where(np.isnan(mantissa), np.nan, resolution)[self.positions]

    def milliseconds(self) -> Numbers:
        is_duration = pc.match_substring_regex(self.distinct, _DURATION)
        texts = pc.replace_substring(pc.if_else(is_duration, self.distinct, None), "-", ":")
        lists = pc.split_pattern(texts, ":")
        owners = pc.list_parent_indices(lists).to_numpy()
        places = np.asarray(lists.offsets)[owners + 1] - np.arange(len(owners)) - 1
        parts = lists.flatten().cast(pa.float64()).to_numpy() * _SECONDS_FROM_THE_RIGHT[places]
        seconds = np.bincount(owners, parts, len(texts))
        return np.where(flags(is_duration), np.round(seconds * 1000), np.nan)[self.positions]

    def times(self) -> tuple[Numbers, Flags]:
        """Seconds since 1970, and which of them are local times counted as if in UTC.

        Slurm's own "never" is NaN. A time that cannot be is negative.
        """
        is_clock = flags(pc.match_substring(self.distinct, "-"))
        seconds = np.floor(_floats(pc.if_else(is_clock, None, self.distinct)))
        is_local = np.zeros(len(seconds), bool)
        seconds[is_clock], is_local[is_clock] = _clock_times(self.distinct.filter(is_clock))
        seconds[(seconds == 0) | (np.abs(seconds - _NEVER) < 86_400)] = np.nan
        seconds[(seconds < 631_152_000) | (seconds > 4_102_444_800)] = -1  # 1990 to 2100
        return seconds[self.positions], is_local[self.positions]

    def entry(self, name: str) -> "Column":
        """One value of a TRES list. `gres/gpu` is neither `gres/gpumem` nor `gres/gpu:a100`."""
        entries, owners = self._entries
        is_wanted = flags(pc.starts_with(entries, f"{name}="))
        values = pc.utf8_slice_codeunits(entries.filter(is_wanted), len(name) + 1)
        places = np.full(len(self.distinct), -1)
        places[owners[is_wanted]] = np.arange(len(values))
        return self.with_texts(values.take(pa.array(places, mask=places < 0)))

    def gres_counts(self, name: str) -> Numbers:
        """The untyped entry is the total; typed ones are added up only in its absence."""
        typed = self.entry_totals(rf"^gres/{name}:[^=]*=(?P<count>.*)")
        return first_known(self.entry(f"gres/{name}").counts(), typed)

    def entry_totals(self, pattern: str) -> Numbers:
        """The sum of the pattern's group over each comma-separated list."""
        entries, owners = self._entries
        counts = np.nan_to_num(Column.of(entries).extract(pattern).counts())
        totals = np.bincount(owners, counts, len(self.distinct))
        return np.where(flags(self.distinct.is_valid()), totals, np.nan)[self.positions]

    @cached_property
    def _entries(self) -> tuple[pa.Array, NDArray[np.int64]]:
        lists = pc.split_pattern(self.distinct, ",")
        return lists.flatten(), pc.list_parent_indices(lists).to_numpy()

    @cached_property
    def _mantissa_and_unit(self) -> tuple[Numbers, Numbers]:
        texts = pc.ascii_rtrim(self.distinct, "nc?")
        power = pc.index_in(pc.utf8_slice_codeunits(texts, -1), _UNIT_LETTERS)
        unit = 1024.0 ** (power.to_numpy(zero_copy_only=False) + 1)
        return _floats(pc.ascii_rtrim(texts, "KMGTP")), unit


def _clock_times(texts: pa.Array) -> tuple[Numbers, Flags]:
    if pc.all(pc.equal(pc.binary_length(texts), 19), min_count=0).as_py():
        try:
            seconds = texts.cast(pa.timestamp("s")).cast(pa.int64()).to_numpy()
            return seconds.astype(np.float64), np.ones(len(texts), bool)
        except pa.ArrowInvalid:
            pass  # The slower way below finds out which ones are wrong.
    date, clock, offset = _groups(texts, _ISO_TIME)
    text = pc.binary_join_element_wise(date, pc.utf8_lpad(clock, 8, "0"), " ")
    parsed = pc.strptime(text, "%Y-%m-%d %H:%M:%S", "s", error_is_null=True)
    # strptime rolls 30 February over into March.
    parsed = pc.if_else(pc.equal(parsed.cast(pa.string()), text), parsed, None)
    sign, hours, minutes = _groups(offset, _OFFSET)
    east = np.nan_to_num(_floats(hours)) * 3600 + np.nan_to_num(_floats(minutes)) * 60
    seconds = pc.fill_null(parsed.cast(pa.int64()), -_NEVER).to_numpy()
    return seconds - np.where(flags(pc.equal(sign, "-")), -east, east), flags(pc.equal(offset, ""))
