"""The plugin that dbt_project/profiles.yml names. It runs in dbt's process."""

import duckdb
from dbt.adapters.duckdb.plugins import BasePlugin

from joblake.build import host_lists


class Plugin(BasePlugin):
    def configure_connection(self, conn: duckdb.DuckDBPyConnection) -> None:
        host_lists.register(conn)
