"""Times `joblake demo`, and the fixed cost of a run: that of a lake with nothing in it."""

import tempfile
from pathlib import Path

from benchmarks.measuring import JOBLAKE, at_most, show_table, timed
from joblake.lake.layout import Lake
from joblake.lake.query import open_marts


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        demo = timed(JOBLAKE, "demo", "--lake", Path(folder, "demo"))
        with open_marts(Lake.open(Path(folder, "demo"))) as marts:
            [(job_count,)] = marts.execute("select count(*) from fct_jobs").fetchall()
        run = (JOBLAKE, "run", "--rebuild", "--lake", Lake.create(Path(folder, "bare"), "UTC").root)
        first, later = timed(*run), timed(*run)
    name = f"`joblake demo`: {job_count:,} jobs made, built and reported on"
    show_table(
        ["", "Time", "Memory"],
        [
            [name, at_most(90, demo.seconds, "{:.1f} s"), demo.cells[1]],
            ["An empty lake's first run, in which dbt parses the project", *first.cells],
            ["A later build of it", *later.cells],
        ],
    )


if __name__ == "__main__":
    main()
