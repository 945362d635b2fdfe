"""Passes a batch's rows through the gate and writes them to files that are not yet in the lake."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from joblake.ingest.days import DayFiles
from joblake.ingest.inputs import Reading
from joblake.ingest.samples import Screening, judge_profiles
from joblake_collectors.core.reading import BadRecord, Chunk
from joblake_collectors.core.tables import RECORD_TABLES, from_rows
from joblake_expectations.gate import Finding, judge

# A validation has a fixed cost of about 0.1 s, so rows are gathered before it.
_GATE_ROWS = 150_000
# DuckDB gives each row group to one thread.
_ROW_GROUP_ROWS = 60_000
_SHOWN_BAD_RECORDS = 3


def _encodings(schema: pa.Schema) -> dict[str, list[str]]:
    """Dictionaries pay only for text, and ranges help queries only on times."""
    return {
        "use_dictionary": [field.name for field in schema if pa.types.is_string(field.type)],
        "write_statistics": [field.name for field in schema if pa.types.is_timestamp(field.type)],
    }


class Staging:
    def __init__(self, folder: Path, readings: Sequence[Reading]) -> None:
        self._folder = folder
        self._readings = {reading.record.file_id: reading for reading in readings}
        self._waiting: dict[str, list[pa.Table]] = defaultdict(list)
        self._waiting_rows: dict[str, list[tuple[str, dict[str, Any]]]] = defaultdict(list)
        self._waiting_counts = Counter[str]()
        self._writers: dict[str, pq.ParquetWriter] = {}
        self._first_lines: dict[tuple[str, str], int] = {}
        self._quarantine = (folder / "quarantine.jsonl").open("w", encoding="utf-8")
        self._screenings = {
            r.record.file_id: Screening(r) for r in readings if r.reader.gives_samples
        }
        self.days = DayFiles(folder / "samples")

    def add(self, reading: Reading, chunk: Chunk) -> None:
        reading.record.record_count += chunk.record_count
        warnings = reading.outcome.warnings
        if screening := self._screenings.get(reading.record.file_id):
            warnings += [note for note in dict.fromkeys(chunk.notes) if note not in warnings]
            for name, table in screening.screened(chunk):
                self.days.add(name, table, reading.record.file_id)
        else:
            warnings += chunk.notes
            reading.record.passed_over_count += chunk.passed_over_count
        for bad in sorted(chunk.bad_records, key=lambda bad: bad.line_number):
            self._set_aside(reading, bad, is_whole_record=True)
        for name, table in chunk.tables.items():
            file_ids = pa.repeat(reading.record.file_id, len(table))
            self._waiting[name].append(table.add_column(0, "file_id", file_ids))
            self._count(reading, name, len(table))
        for name, rows in chunk.rows.items():
            self._waiting_rows[name] += [(reading.record.file_id, row) for row in rows]
            self._count(reading, name, len(rows))

    def _count(self, reading: Reading, name: str, row_count: int) -> None:
        counts = reading.record.row_counts
        counts[name] = counts.get(name, 0) + row_count
        self._waiting_counts[name] += row_count
        if self._waiting_counts[name] >= _GATE_ROWS:
            self._flush(name)

    def finish(self) -> dict[str, Path]:
        """The staged file of each table that has rows, and of "quarantine" if it has any."""
        for name in +self._waiting_counts:
            self._flush(name)
        days = self.days.finish()
        self.close()
        for reading in self._readings.values():
            self._describe_warnings(reading)
        for screening in self._screenings.values():
            screening.finish()
        return days | {path.stem: path for path in self._folder.glob("*.*") if path.stat().st_size}

    def implausible(self) -> dict[int, str]:
        """Why the profile of a file's samples refuses it, by the file's position."""
        reasons = judge_profiles(list(self._screenings.values()))
        return {at: reasons[key] for at, key in enumerate(self._readings) if key in reasons}

    def close(self) -> None:
        self.days.close()
        for writer in self._writers.values():
            writer.close()
        self._quarantine.close()

    def _flush(self, name: str) -> None:
        del self._waiting_counts[name]
        if loose := self._waiting_rows.pop(name, None):
            file_ids, rows = map(list, zip(*loose, strict=True))
            self._waiting[name].append(from_rows(name, rows).add_column(0, "file_id", [file_ids]))
        table = pa.concat_tables(self._waiting.pop(name))
        is_kept = np.ones(len(table), bool)
        for finding in judge(name, table):
            self._apply(name, table, finding, is_kept)
        table = table.drop_columns("record_text")
        if not len(table):
            return
        if name not in self._writers:
            path = self._folder / f"{name}.parquet"
            self._writers[name] = pq.ParquetWriter(
                path, table.schema, compression="zstd", **_encodings(table.schema)
            )
        self._writers[name].write_table(
            table if is_kept.all() else table.filter(is_kept), _ROW_GROUP_ROWS
        )

    def _apply(self, name: str, table: pa.Table, finding: Finding, is_kept: np.ndarray) -> None:
        rule = finding.rule
        places = table.select(["file_id", "line_number", "record_text"]).take(finding.rows)
        for row, value, place in zip(finding.rows, finding.values, places.to_pylist(), strict=True):
            if not is_kept[row]:
                continue
            reading = self._readings[place["file_id"]]
            problems = reading.record.findings.setdefault(name, {})
            problems[rule.problem] = problems.get(rule.problem, 0) + 1
            if rule.action == "warn":
                self._first_lines.setdefault((place["file_id"], rule.problem), place["line_number"])
                continue
            is_kept[row] = False
            reading.record.row_counts[name] -= 1
            reason = f"{rule.problem} ({rule.column} is {value})"
            bad = BadRecord(place["line_number"], reason, place["record_text"])
            self._set_aside(reading, bad, is_whole_record=name in RECORD_TABLES)

    def _set_aside(self, reading: Reading, bad: BadRecord, is_whole_record: bool) -> None:
        reading.record.quarantined_count += is_whole_record
        reading.record.quarantined_part_count += not is_whole_record
        if len(reading.outcome.bad_records) < _SHOWN_BAD_RECORDS:
            reading.outcome.bad_records.append(bad)
        entry = {"file": reading.record.name, "line": bad.line_number, "reason": bad.reason}
        self._quarantine.write(json.dumps(entry | {"text": bad.text}) + "\n")

    def _describe_warnings(self, reading: Reading) -> None:
        totals = sum(map(Counter, reading.record.findings.values()), Counter[str]())
        for problem, count in totals.items():
            if line := self._first_lines.get((reading.record.file_id, problem)):
                where = f"line {line}" if count == 1 else f"{count} records, first on line {line}"
                reading.outcome.warnings.append(f"{problem} ({where})")
