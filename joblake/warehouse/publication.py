"""A build's private file, and its atomic publication.

dbt works in a file that nobody else opens. Once it has passed its tests the marts are copied
to a candidate, which then replaces joblake.duckdb by a rename. A client with the old file open
keeps reading the old file.
"""

import json
import shutil
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import duckdb

from joblake.errors import JoblakeError
from joblake.lake import durable
from joblake.lake.commits import read_commits, record_names, short_hash
from joblake.lake.erasures import Erasures
from joblake.lake.layout import Lake
from joblake.rules.loading import rules_sha256
from joblake.upkeep.superseding import supersede
from joblake.warehouse import job_rows
from joblake.warehouse.project import build_file, package_fingerprint, project_fingerprint
from joblake.warehouse.sources import create_rule_macros, create_sources, is_large
from joblake.warehouse.sql import quoted

SUMMARY_NAME = "summary.json"

_MARTS_AT_ONCE = 3
_CANDIDATE = "candidate.duckdb"
_CANDIDATE_STAMP = "candidate.stamp"
_UNPUBLISHED = "unpublished.mark"
_PUBLISHED_STAMP = "published.stamp"


@dataclass(frozen=True)
class Build:
    lake: Lake
    inputs: str
    started_at: datetime
    is_large: bool

    def stage(self, manifest: Mapping[str, Any]) -> None:
        """Copies the marts, with their descriptions, to the candidate for publication."""
        with self.lake.scratch() as folder, _connect(":memory:") as connection:
            copy = folder / _CANDIDATE
            connection.execute(f"attach {quoted(build_file(self.lake.work))} as build (read_only)")
            # The oldest storage format, so that DuckDB 1.x clients can read the file.
            connection.execute(f"attach {quoted(copy)} as marts (storage_version 'v1.0.0')")
            connection.execute(f"set memory_limit = '{self.lake.config.build.memory_limit_gib}GiB'")

            def copy_mart(mart: dict[str, Any]) -> None:
                with connection.cursor() as cursor:
                    _copy_mart(cursor, mart, grain(manifest, mart))

            # Compressing a table takes one core, unless it is large.
            with ThreadPoolExecutor(1 if self.is_large else _MARTS_AT_ONCE) as pool:
                list(pool.map(copy_mart, marts(manifest)))
            job_rows.index(connection, "marts")
            connection.execute("detach marts")
            # An unpublished candidate's stamp must not come to stand for this one.
            (self.lake.work / _CANDIDATE_STAMP).unlink(missing_ok=True)
            durable.move_into_place(copy, self.lake.work / _CANDIDATE)
        stamp = f"{self.inputs} {self.started_at.isoformat()}"
        durable.write_text(self.lake.work / _CANDIDATE_STAMP, stamp)
        (self.lake.work / _UNPUBLISHED).unlink()


def marts(manifest: Mapping[str, Any]) -> list[dict[str, Any]]:
    models = (node for node in manifest["nodes"].values() if node["resource_type"] == "model")
    return sorted((m for m in models if m["fqn"][1] == "marts"), key=lambda model: model["name"])


def grain(manifest: Mapping[str, Any], mart: Mapping[str, Any]) -> list[str]:
    """The columns that its `one_row_per` test says identify a row."""
    [test] = (
        node["test_metadata"]
        for node in manifest["nodes"].values()
        if node.get("attached_node") == mart["unique_id"]
        and node["test_metadata"]["name"] == "one_row_per"
    )
    return list(test["kwargs"]["columns"])


@contextmanager
def building(lake: Lake, is_full: bool = True) -> Iterator[Build]:
    """Holds the build lock, with dbt's sources fixed to the batches committed by now."""
    with lake.build_lock.held():
        check_no_erasure_is_unfinished(lake)
        lake.readers.path.touch()
        path = build_file(lake.work)
        for leftover in (path, Path(f"{path}.wal")) if is_full else ():
            leftover.unlink(missing_ok=True)
        shutil.rmtree(f"{path}.tmp", ignore_errors=True)
        (lake.work / _UNPUBLISHED).touch()
        # In this order, a batch that comes between them at worst causes another build.
        inputs, started_at, commits = current_inputs(lake), datetime.now(UTC), read_commits(lake)
        while supersede(lake, commits):
            inputs, commits = current_inputs(lake), read_commits(lake)
        with _connect(path) as connection:
            create_sources(connection, lake, commits)
            create_rule_macros(connection, lake)
        yield Build(lake, inputs, started_at, is_large(lake, commits))


def check_no_erasure_is_unfinished(lake: Lake) -> None:
    """Half erased, one person would count as two."""
    for person in Erasures.read(lake.root).unfinished:
        raise JoblakeError(
            f"the erasure begun at {person.erased_at[:19]} UTC was interrupted. Run the same "
            "`joblake upkeep erase` again to finish it."
        )


def publish(lake: Lake) -> bool:
    """Puts the latest tested build in place. False if none is waiting."""
    with lake.build_lock.held():
        candidate, stamp = lake.work / _CANDIDATE, lake.work / _CANDIDATE_STAMP
        if not (candidate.exists() and stamp.exists()):
            return False
        lake.share(candidate)
        # A client that wrote to the old file leaves a log, which DuckDB would replay on the new.
        Path(f"{lake.published}.wal").unlink(missing_ok=True)
        durable.move_into_place(candidate, lake.published)
        durable.move_into_place(stamp, lake.work / _PUBLISHED_STAMP)
        return True


def is_last_build_published(lake: Lake) -> bool:
    """False after a build that failed or was partial. Call it after `publish`."""
    return lake.published.exists() and not (lake.work / _UNPUBLISHED).exists()


def withdraw(lake: Lake) -> None:
    """Deletes the marts, published or not. The caller holds the build lock."""
    names = (_CANDIDATE_STAMP, _CANDIDATE, _PUBLISHED_STAMP, SUMMARY_NAME)
    for path in (lake.published, *(lake.work / name for name in names), build_file(lake.work)):
        path.unlink(missing_ok=True)
        Path(f"{path}.wal").unlink(missing_ok=True)
        shutil.rmtree(f"{path}.tmp", ignore_errors=True)


def current_inputs(lake: Lake) -> str:
    """Changes whenever a build would give something new."""
    settings = json.dumps(lake.config.model_dump(mode="json", exclude={"dask", "portal"}))
    files = [package_fingerprint(), rules_sha256(lake.root)]
    return short_hash([project_fingerprint(), *files, settings, *record_names(lake)])


def is_up_to_date(lake: Lake) -> bool:
    return _published_stamp(lake)[:1] == [current_inputs(lake)]


def needs_no_build(lake: Lake) -> bool:
    """The last build is published and up to date, and no client has written to it."""
    if not (is_up_to_date(lake) and is_last_build_published(lake)):
        return False
    written, stamped = (
        p.stat().st_mtime_ns for p in (lake.published, lake.work / _PUBLISHED_STAMP)
    )
    return written <= stamped and not Path(f"{lake.published}.wal").exists()


def published_build_started_at(lake: Lake) -> datetime | None:
    """The marts hold every batch that was committed before then."""
    return next(map(datetime.fromisoformat, _published_stamp(lake)[1:]), None)


def _published_stamp(lake: Lake) -> list[str]:
    stamp = lake.work / _PUBLISHED_STAMP
    return stamp.read_text().split() if lake.published.exists() and stamp.exists() else []


def _connect(path: Path | str) -> duckdb.DuckDBPyConnection:
    return duckdb.connect(path, config={"autoinstall_known_extensions": False})


def _copy_mart(
    connection: duckdb.DuckDBPyConnection, mart: Mapping[str, Any], order: list[str]
) -> None:
    table = f"marts.main.{mart['name']}"
    # Sorting the widest marts and the views of rollups would cost more than it gives.
    config = mart["config"]
    is_sorted = config["meta"].get("is_sorted", config["materialized"] != "view")
    ordering = f"order by {', '.join(order)}" if is_sorted else ""
    statements = [
        f"create table {table} as select * from build.main.{mart['name']} {ordering}",
        f"comment on table {table} is {quoted(mart['description'].strip())}",
        *(
            f'comment on column {table}."{name}" is {quoted(column["description"].strip())}'
            for name, column in mart["columns"].items()
        ),
    ]
    connection.execute("begin; " + "; ".join(statements) + "; commit")
