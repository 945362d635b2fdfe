"""A private database in memory, in which dbt's compiled SQL runs without touching the lake."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

import duckdb

from joblake.lake.layout import Lake
from joblake.rollups.session import Session


@contextmanager
def workspace(lake: Lake) -> Iterator[Session]:
    build, watch = lake.config.build, lake.config.watch
    with tempfile.TemporaryDirectory(prefix="joblake-") as spill:
        limits = {
            "autoinstall_known_extensions": "false",
            "preserve_insertion_order": "false",
            "temp_directory": spill,
            "memory_limit": f"{build.memory_limit_gib}GiB",
            "max_temp_directory_size": f"{build.temporary_disk_gib}GiB",
        }
        with duckdb.connect(config={**limits}) as connection:
            connection.execute("attach ':memory:' as build; use build; set TimeZone = 'UTC'")
            session = Session(connection)
            session.set(
                short_seconds=watch.seconds("short_window"),
                long_seconds=watch.seconds("long_window"),
                max_sample_age_seconds=watch.seconds("max_sample_age"),
            )
            yield session
