"""Times the shipped rules over a million synthetic jobs: `python -m benchmarks.rules`.

The demo's jobs' facts are repeated under new keys. The floor is copying those facts.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import duckdb

from benchmarks.measuring import JOBLAKE, at_most, show, timed
from joblake.rules import queries
from joblake.rules.evaluator import Evaluator
from joblake.rules.facts import PUBLISHED_FACTS
from joblake.rules.loading import load_rules

_FACTS = ("fct_jobs", "fct_job_shapes", "fct_job_measures", "fct_job_windows")
_MARTS = (queries.tags, queries.indicators, queries.inferences, queries.verdict_counts)


def connect(path: Path) -> duckdb.DuckDBPyConnection:
    """With the limits of a build."""
    limits = {"memory_limit": "2.25GiB", "preserve_insertion_order": "false"}
    return duckdb.connect(path, config={**limits})


def repeat_demo(published: Path, path: Path, job_count: int) -> int:
    with connect(path) as connection:
        connection.execute(f"attach '{published}' as demo (read_only)")
        [(own,)] = connection.execute("select count(*) from demo.fct_job_shapes").fetchall()
        copies = -(-job_count // own)
        for table in _FACTS:
            connection.execute(
                f"create table {table} as select own.* replace (job_key || -1 - range as job_key) "
                f"from demo.{table} as own, range({copies})"
            )
    return int(own * copies)


def apply_rules(path: Path) -> None:
    evaluator = Evaluator(load_rules([]), "UTC")
    with connect(path) as connection:
        for query in _MARTS:
            text = query(evaluator, f"(select *, 0 as id_block from {PUBLISHED_FACTS})")
            connection.execute(f"create or replace table {query.__name__} as {text}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1_000_000)
    parser.add_argument("--apply", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.apply:
        return apply_rules(arguments.apply)
    with tempfile.TemporaryDirectory() as folder:
        lake, path = Path(folder, "lake"), Path(folder, "facts.duckdb")
        timed(JOBLAKE, "demo", "--lake", lake)
        job_count = repeat_demo(lake / "joblake.duckdb", path, arguments.jobs)
        timing = timed(sys.executable, "-m", "benchmarks.rules", "--apply", path)
        with connect(path) as connection:
            counted = (f"(select count(*) from {query.__name__})" for query in _MARTS[:3])
            [counts] = connection.execute(f"select {', '.join(counted)}").fetchall()
            began = time.perf_counter()
            connection.execute(f"create table floor as from {PUBLISHED_FACTS}; checkpoint")
            floor = time.perf_counter() - began
    show(
        f"{job_count:,} jobs get {sum(counts):,} tags, indicators and inferences in "
        f"{at_most(30, timing.seconds, '{:.1f} s')} and "
        f"{at_most(4, timing.gigabytes, '{:.2f} GB')}. "
        f"That is {timing.seconds / floor:.1f} times as long as copying their facts."
    )


if __name__ == "__main__":
    main()
