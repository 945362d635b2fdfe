"""Reads what a monitor prints for a terminal: a row a line, under headers that come again."""

import re
from collections.abc import Iterator

import pyarrow as pa

from joblake_collectors.core.reading import BadRecord, Chunk, ReadOptions
from joblake_collectors.core.streams import Source
from joblake_collectors.core.text import decode
from joblake_collectors.telemetry.catalogue import vocabulary
from joblake_collectors.telemetry.columns import Layout
from joblake_collectors.telemetry.delimited import CUT_LINE, check_width

# As pdsh and clush write it.
_HOST = re.compile(r"(?:^|(?<=\s))([A-Za-z][\w.-]*):(?:\s|$)")


def prefix_labels(prefix: str) -> dict[str, str]:
    """The node and the time that a recorder put before a line, as far as it did."""
    labels = {}
    if host := _HOST.search(prefix):
        labels["node"], prefix = host[1], prefix.replace(host[0], " ")
    if time := prefix.strip("[]|,: \t"):
        labels["time"] = time
    return labels


class Log:
    """Gathers rows for as long as they have the same columns. `aside` has all that is no row."""

    def __init__(self, source: Source, options: ReadOptions, format_name: str) -> None:
        self._source, self._options = source, options
        self._vocabulary = vocabulary(format_name, options.mapping)
        self._labels: list[str] = []
        self._rows: list[list[str]] = []
        self._lines: list[tuple[int, str]] = []
        self._chunks: list[Chunk] = []
        self.aside = Chunk()
        self.fields: list[str] = []
        inherited = source.bookmark.pop("inherited_header", "")
        self.use_header(source.bookmark.get("header") or options.fields or inherited)

    def lines(self, row: re.Pattern[str]) -> Iterator[tuple[int, str]]:
        """The whole ones, with their numbers. A last one that begins like a `row` is refused."""
        for first_number, data in self._source.passages():
            if data.endswith(b"\n"):
                yield from enumerate(decode(data).split("\n"), first_number)
                self._convert()
            elif row.match(decode(data)):
                self.refuse(first_number, CUT_LINE, decode(data))

    def use_header(self, names: str) -> None:
        if (fields := names.replace(",", " ").split()) != self.fields:
            check_width(len(fields), "its header")
            self._convert()
        self.fields, self._source.bookmark["header"] = fields, names.strip()

    def add(self, number: int, line: str, labels: dict[str, str], values: list[str]) -> None:
        if not self.fields:
            self.refuse(number, "it comes before the header", line)
        elif len(values) != len(self.fields):
            self.refuse(number, f"found {len(values)} values, expected {len(self.fields)}", line)
        else:
            if "time" in self._labels:  # One row that lost its time is bad, and the file is not.
                labels.setdefault("time", "")
            if sorted(labels) != self._labels:
                self._convert()
                self._labels = sorted(labels)
            self._rows.append([*(labels[name] for name in self._labels), *values])
            self._lines.append((number, line))

    def refuse(self, number: int, reason: str, line: str) -> None:
        self.aside.bad_records.append(BadRecord(number, reason, line))
        self.aside.record_count += 1

    def finished(self, is_at_end: bool = False) -> list[Chunk]:
        """The chunks that were completed since the last call."""
        if is_at_end:
            self._convert()
        chunks, self._chunks = self._chunks, []
        return chunks

    def _convert(self) -> None:
        if self._rows:
            # The log's own Date and Time are among the labels, as one.
            names = [*self._labels, *("" if n.lower() == "time" else n for n in self.fields)]
            layout = Layout(names, self._vocabulary, self._options, self._source.bookmark)
            columns = dict(enumerate(map(pa.array, zip(*self._rows, strict=True))))
            chunk, faults = layout.convert(columns, len(self._rows))
            for row, reason in faults.items():
                self.refuse(self._lines[row][0], reason, self._lines[row][1])
            self._chunks.append(chunk)
        self._chunks.append(self.aside)
        self._rows, self._lines, self.aside = [], [], Chunk()
