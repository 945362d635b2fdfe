"""The two files in work/ that a build keeps for the next, and what they say they were made from.

A stamp hashes all that something was made from. It is cleared before that thing is touched and set
once it is whole, so a build that stops anywhere leaves only work for the next.
"""

import shutil
import uuid
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from joblake.lake.layout import Lake
from joblake.lake.sql import quoted

Connection = duckdb.DuckDBPyConnection

_TABLES = """
    create schema state;
    create table state.stamps (name varchar, stamp varchar);
    create table state.files (file_id varchar, stamp varchar);
    create table state.blocks (stage varchar, id_block integer, stamp ubigint);
    create table state.old_jobs (id_block integer, job_key varchar);
    create schema scope;
    create table scope.blocks (id_block integer);
    create table scope.part (is_whole boolean);
    create table scope.files (file_id varchar);
    create view scope.old_jobs as from state.old_jobs semi join scope.blocks using (id_block);
    create schema marts.meta;
"""


def build_file(work: Path) -> Path:
    return work / "build.duckdb"


def marts_file(work: Path) -> Path:
    return work / "marts.duckdb"


def site_file(work: Path) -> Path:
    """The site's own dbt project is written out beside it."""
    return work / "dbt" / "site" / "site.duckdb"


def limits(lake: Lake) -> dict[str, Any]:
    """DuckDB's configuration for a build."""
    return {
        "autoinstall_known_extensions": False,
        "preserve_insertion_order": False,
        "memory_limit": f"{lake.config.build.memory_limit_gib}GiB",
        "max_temp_directory_size": f"{lake.config.build.temporary_disk_gib}GiB",
    }


class Files:
    """Both, opened when they are needed. dbt cannot open them until they are closed."""

    def __init__(self, lake: Lake) -> None:
        self.lake = lake
        self._connection: Connection | None = None

    @property
    def connection(self) -> Connection:
        if self._connection is None:
            self._connection = duckdb.connect(build_file(self.lake.work), config=limits(self.lake))
            # The oldest storage format, so that DuckDB 1.x clients can read the published copy.
            marts = f"{quoted(marts_file(self.lake.work))} as marts (storage_version 'v1.0.0')"
            self._connection.execute(f"attach {marts}; set TimeZone = 'UTC'")
        return self._connection

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection is not None:
            connection.close()


def discard(lake: Lake) -> None:
    """Deleted rows stay in a file's bytes, so this is also how a name is made to go."""
    for path in (build_file(lake.work), marts_file(lake.work)):
        path.unlink(missing_ok=True)
        Path(f"{path}.wal").unlink(missing_ok=True)
        shutil.rmtree(f"{path}.tmp", ignore_errors=True)
    shutil.rmtree(site_file(lake.work).parent, ignore_errors=True)


def can_go_on(files: Files, basis: str, of_files: Mapping[str, str]) -> bool:
    """Whether the last build rests on that basis, and on no input file that has since changed."""
    work = files.lake.work
    if not (build_file(work).exists() and marts_file(work).exists()):
        return False
    shutil.rmtree(f"{build_file(work)}.tmp", ignore_errors=True)
    # Whatever is wrong with the two files, they can be made again.
    with suppress(duckdb.Error):
        stamps = read_stamps(files.connection)
        pair = files.connection.execute("from marts.meta.pair").fetchall()
        known = files.connection.execute("from state.files").fetchall()
        return (
            stamps.get("basis") == basis
            and pair == [(stamps.get("pair"),)]
            and all(of_files.get(file_id) == stamp for file_id, stamp in known)
        )
    return False


def start_anew(files: Files, basis: str) -> None:
    files.close()
    discard(files.lake)
    connection = files.connection
    connection.execute(_TABLES)
    pair = uuid.uuid4().hex
    connection.execute("create table marts.meta.pair as select ? as pair", [pair])
    write_stamps(connection, {"basis": basis, "pair": pair})


def add_files(connection: Connection, files: Mapping[str, str]) -> None:
    """Those that are new stay in scope.files until `forget_new_files`."""
    connection.register("listed", _pairs(files))
    connection.execute("""
        begin;
        insert into scope.files select name from listed anti join state.files on name = file_id;
        insert into state.files from listed anti join state.files on name = file_id;
        commit
    """)
    connection.unregister("listed")


def forget_new_files(connection: Connection) -> None:
    connection.execute("delete from scope.files")


def read_stamps(connection: Connection) -> dict[str, str]:
    return dict(connection.execute("from state.stamps").fetchall())


def write_stamps(connection: Connection, stamps: Mapping[str, str]) -> None:
    connection.register("stamped", _pairs(stamps))
    connection.execute("""
        begin;
        delete from state.stamps where name in (select name from stamped);
        insert into state.stamps from stamped;
        commit
    """)
    connection.unregister("stamped")


def _pairs(stamps: Mapping[str, str]) -> pa.Table:
    schema = pa.schema({"name": pa.string(), "stamp": pa.string()})
    return pa.table([list(stamps), list(stamps.values())], schema=schema)
