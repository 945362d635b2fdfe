"""Times `joblake ingest` on a spool of small synthetic reports, beside only parsing them."""

import argparse
import json
import statistics
import sys
import tempfile
from pathlib import Path

from benchmarks.measuring import JOBLAKE, show, timed
from joblake.demo.gpu_records import node_reports
from joblake.demo.workload import make_jobs
from joblake.lake.commits import read_commits
from joblake.lake.layout import Lake

_FLOOR = """import json, pathlib, sys
for path in pathlib.Path(sys.argv[1]).iterdir():
    json.loads(path.read_bytes())
"""


def write_spool(folder: Path, file_count: int) -> None:
    jobs = (job for job in make_jobs(seed=1, days=file_count // 100 + 14) if job.cards)
    reports = (report for job in jobs for report in node_reports(job))
    folder.mkdir()
    for number, report in zip(range(file_count), reports, strict=False):
        (folder / f"report-{number}.json").write_text(json.dumps(report))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=20_000)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    floors, ingests = [], []
    with tempfile.TemporaryDirectory() as name:
        spool = Path(name) / "spool"
        write_spool(spool, options.files)
        for number in range(options.rounds):
            lake = Lake.create(Path(name) / f"lake-{number}", "UTC")
            floors.append(timed(sys.executable, "-c", _FLOOR, spool).seconds)
            ingests.append(timed(JOBLAKE, "ingest", spool, "--lake", lake.root).seconds)
            stored = sum(f.stored_count for commit in read_commits(lake) for f in commit.files)
            if stored != options.files:
                sys.exit(f"The lake has {stored} of {options.files} reports.")
    floor, ingest = statistics.median(floors), statistics.median(ingests)
    show(
        f"`joblake ingest` takes {ingest:.1f} s for {options.files:,} of the epilog's reports, or "
        f"{ingest / floor:.0f} times as long as only parsing them."
    )


if __name__ == "__main__":
    main()
