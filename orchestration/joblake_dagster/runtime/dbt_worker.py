"""The process in which dbt runs. It takes one command a line, and answers with dbt's JSON log.

dbt takes seconds to import. Keeping one process lets that overlap with Dagster's own start,
and lets each part of a build reuse the parse.
"""

import gc
import json
import os
import sys
import threading
import time

# Python's default of 700 has dbt spend a quarter of its time searching for cycles.
_ALLOCATIONS_BETWEEN_COLLECTIONS = 200_000


def _end_with(parent_id: int) -> None:
    """The parent holds the build lock, so once it is killed nothing more may be written."""
    while os.getppid() == parent_id:
        time.sleep(0.1)
    os._exit(1)


def main() -> None:
    threading.Thread(target=_end_with, args=[os.getppid()], daemon=True).start()
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    from dbt.adapters.duckdb.connections import DuckDBConnectionManager
    from dbt.cli.main import dbtRunner
    from dbt.contracts.graph.manifest import Manifest

    manifests: dict[str, Manifest] = {}
    for line in sys.stdin:
        project, arguments = json.loads(line)
        if arguments[0] == "parse":
            manifests.pop(project, None)
        outcome = dbtRunner(manifests.get(project)).invoke(arguments)
        if isinstance(outcome.result, Manifest):
            manifests[project] = outcome.result
        # joblake opens the files between two commands.
        DuckDBConnectionManager.close_all_connections()  # type: ignore[no-untyped-call]
        error = outcome.exception and str(outcome.exception)
        print(json.dumps({"succeeded": outcome.success, "error": error}), flush=True)


if __name__ == "__main__":
    main()
