"""Rebuilds the delimited records whose free text holds delimiters, quotes or newlines."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from joblake_collectors.core import limits
from joblake_collectors.core.reading import BadRecord
from joblake_collectors.slurm.sacct.alignment import Aligner
from joblake_collectors.slurm.sacct.fields import kind_of

_SHORTEST_REACH = 4
# No text of a user's goes on over more lines that each look like a record with too few fields.
_MOST_STRAY_RECORDS = 2
# A line that is a whole record by itself can still go on only if free text stands near its end.
_FIELDS_NEAR_THE_END = 3
_RECORD_OF_ANOTHER_LAYOUT = re.compile(r"\W*+\d[\w.+]*\W.*(?:\d{4}-\d\d-\d\d[T ]\d|\b\d{10}\b)")
_TOOL_MESSAGE = re.compile(r"(?:sacct|slurm\w*|Warning): ")


@dataclass(frozen=True)
class Record:
    first: int
    last: int
    text: str
    values: list[str]


class Mender:
    """Lines are known by their index in `texts`; `is_plain` marks those that split evenly."""

    def __init__(
        self,
        aligner: Aligner,
        unquote: Callable[[str], list[str] | None],
        texts: pa.Array,
        is_plain: NDArray[np.bool_],
    ) -> None:
        self._aligner = aligner
        self._fields, self._delimiter = aligner.fields, aligner.delimiter
        self._unquote = unquote
        self._texts = texts
        self._is_plain = is_plain
        self._records: list[Record] = []
        # How many lines a record is sought in. It shrinks in a long run of lines that hold none.
        self._reach = limits.RECORD_LINES.most

    def mend(self, awkward: list[int]) -> tuple[list[Record], list[BadRecord]]:
        """The records may take in plain lines too, whose number of cells was right by chance."""
        bad_records = []
        for index in awkward:
            text = self._line(index)
            if index and self._is_plain[index - 1]:
                self._reach = limits.RECORD_LINES.most
            if self._is_blank(index) or (self._records and index <= self._records[-1].last):
                continue
            record = None
            if not _TOOL_MESSAGE.match(text):
                record = (
                    self._as_csv(index)
                    or self._record(index, index, text)
                    or self._as_continuation(index)
                    or self._with_following(index, index, text)
                    or self._without_last_delimiter(index)
                )
            if record is None:
                bad_records.append(BadRecord(index, self._reason(text), text))
                self._reach = max(self._reach // 2, _SHORTEST_REACH)
                continue
            self._reach = limits.RECORD_LINES.most
            if self._records and self._records[-1].first == record.first:
                self._records[-1] = record
            else:
                self._records.append(record)
        return self._records, bad_records

    def _line(self, index: int) -> str:
        return str(self._texts[index].as_py())

    def _is_blank(self, index: int) -> bool:
        return not self._line(index).replace(self._delimiter, "").strip(' \t"\x1a')

    def _record(self, first: int, last: int, text: str) -> Record | None:
        values = self._aligner.align(text)
        if values is None and len(text) > 1 and text[0] == text[-1] == '"':
            # A spreadsheet that kept each line in one cell quotes the whole line.
            values = self._aligner.align(text[1:-1].replace('""', '"'))
        return None if values is None else Record(first, last, text, values)

    def _lengthened(self, last: int, text: str) -> Iterator[tuple[int, str]]:
        """The text with one more line each time, up to a line that is a record of its own."""
        stray_count = 0
        for index in range(last + 1, min(last + self._reach, len(self._texts))):
            line = self._line(index)
            is_in_first_cell = kind_of(self._fields[0]).is_free_text and self._delimiter not in text
            if not is_in_first_cell and self._record(index, index, line):
                return
            if _RECORD_OF_ANOTHER_LAYOUT.match(line) and self._aligner.could_begin_record(line):
                stray_count += 1
            if stray_count > _MOST_STRAY_RECORDS:
                return
            text = f"{text}\n{line}"
            yield index, text

    def _as_csv(self, index: int) -> Record | None:
        last, text = index, self._line(index)
        longer = self._lengthened(last, text)
        while text.count('"') % 2 and (following := next(longer, None)):
            last, text = following
        values = self._unquote(text)
        return None if values is None else Record(index, last, text, values)

    def _with_following(self, first: int, last: int, text: str) -> Record | None:
        most = len(self._fields) + limits.RECORD_DELIMITERS.most
        for index, longer in self._lengthened(last, text):
            record = self._record(first, index, longer)
            if record or longer.count(self._delimiter) >= most:
                return record
        return None

    def _without_last_delimiter(self, index: int) -> Record | None:
        """Editors and spreadsheets can drop the one that `sacct -p` ends a line with."""
        text = self._line(index) + self._delimiter
        return None if self._fields[-1] else self._record(index, index, text)

    def _as_continuation(self, index: int) -> Record | None:
        """Joins the line to those before it, which seemed to be a whole record."""
        line, before = self._line(index), self._record_before(index)
        if before is None or self._aligner.could_begin_record(line):
            return None
        if index - before.first >= limits.RECORD_LINES.most:
            return None
        if before.values and not self._could_go_on(before, line):
            return None
        text = "\n".join([before.text, *map(self._line, range(before.last + 1, index + 1))])
        return self._record(before.first, index, text) or self._with_following(
            before.first, index, text
        )

    def _could_go_on(self, before: Record, line: str) -> bool:
        ending = zip(
            self._fields[-_FIELDS_NEAR_THE_END:], before.values[-_FIELDS_NEAR_THE_END:], strict=True
        )
        has_open_text = any(
            kind_of(field).is_free_text and value and not (value[0] in "{[" and value[-1] in "}]")
            for field, value in ending
        )
        if _RECORD_OF_ANOTHER_LAYOUT.match(line):
            return False
        return has_open_text and line.count(self._delimiter) <= max(len(self._fields) // 2, 4)

    def _record_before(self, index: int) -> Record | None:
        """Its values are empty if it split evenly but does not fit its fields."""
        previous = next((at for at in range(index - 1, -1, -1) if not self._is_blank(at)), None)
        if self._records and previous is not None and self._records[-1].last >= previous:
            return self._records[-1]
        if previous is None or not self._is_plain[previous]:
            return None
        text = self._line(previous)
        return self._record(previous, previous, text) or Record(previous, previous, text, [])

    def _reason(self, text: str) -> str:
        found, expected = text.count(self._delimiter) + 1, len(self._fields)
        if found < expected:
            return (
                f"found {found} field{'s' * (found != 1)}, expected {expected}. "
                "The line is cut short, or is not a record"
            )
        return (
            f"found {found} fields, expected {expected}, and no free-text field explains the "
            "rest. Export again with a rarer delimiter, such as --delimiter='^|^'"
        )
