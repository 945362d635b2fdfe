"""A lake that is only ingested into, and whose raw samples are read back through its commits."""

import itertools
import json
from pathlib import Path

import pyarrow.parquet as pq

from joblake.ingest.folders import collect
from joblake.ingest.inputs import Input
from joblake.ingest.pipeline import ingest
from joblake.lake.commits import read_commits
from joblake.lake.layout import CONFIG_NAME, Lake
from joblake_collectors.core.reading import ReadOptions
from joblake_collectors.telemetry.mapping import load_mapping

# 2026-03-01T00:00:00Z
T0 = 1_772_323_200
MIB = 2**20


class Store:
    def __init__(self, folder):
        self.folder = folder
        self.lake = Lake.create(folder / "lake", "UTC")
        self._numbers = itertools.count()

    def configure(self, settings):
        with (self.lake.root / CONFIG_NAME).open("a") as config:
            config.write(settings)
        self.lake = Lake.open(self.lake.root)

    def write(self, content, name=None):
        path = self.folder / (name or f"file{next(self._numbers)}x")
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def offer(self, content, mapping=None, format=None, pull=None, **options):
        path = content if isinstance(content, Path) else self.write(content)
        mapping = mapping and load_mapping(self.write(mapping))
        options = ReadOptions(mapping=mapping, **options)
        [outcome] = ingest(self.lake, [Input(path, str(path), options, format, pull=pull)])
        return outcome

    def add(self, content, **options):
        """For a file that must go in without a bad line."""
        outcome = self.offer(content, **options)
        assert (outcome.rejection, outcome.bad_records) == (None, [])
        return outcome

    def collect(self, **options):
        return list(collect(self.lake, **options))

    def rows(self, table):
        """In order of ingest, with `at` as seconds after T0."""
        commits = sorted(read_commits(self.lake), key=lambda commit: commit.committed_at)
        parts = [p for c in commits for n, p in sorted(c.parts.items()) if n.startswith(table)]
        tables = (pq.read_table(self.lake.root / part["path"]) for part in parts)
        rows = [row for table in tables for row in table.to_pylist()]
        return [row | {"at": round(row["sampled_at"].timestamp() - T0, 6)} for row in rows]

    def values(self, table, columns):
        """Gauges are rounded to the digits that a 32-bit float keeps."""
        found = [tuple(_rounded(row.get(c)) for c in columns.split()) for row in self.rows(table)]
        return found if " " in columns else [value for (value,) in found]


def _rounded(value):
    is_fraction = isinstance(value, float) and not value.is_integer()
    return round(value, 6 if abs(value) < 2 else 4) if is_fraction else value


def quarantined(outcome):
    entries = map(json.loads, outcome.quarantine_path.read_text().splitlines())
    return {entry["line"]: entry for entry in entries}
