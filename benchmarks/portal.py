"""Times the portal and `joblake job` on a million synthetic jobs: `python -m benchmarks.portal`.

Each kind of page is asked for equally often, one at a time, with other jobs, users and filters
each time. The floor is the same server's answer for a page that does not exist.
"""

import argparse
import os
import random
import secrets
import shutil
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlencode

import requests

from benchmarks.measuring import JOBLAKE, at_most, show, show_table, timed
from benchmarks.repeated_marts import repeat
from joblake.lake.layout import CONFIG_NAME, Lake
from joblake.lake.query import Row, fetch, open_marts

_ROUNDS = 20
_FLOOR = "floor"
_SETTINGS = '\n[portal]\nsecret_env = "SECRET"\nstaff_logins = "staff"\npis_are_managers = true\n'


def make_lake(root: Path, job_count: int) -> None:
    timed(JOBLAKE, "demo", "--lake", root)
    demo = shutil.move(root / "joblake.duckdb", root / "work" / "demo.duckdb")
    repeat(Path(demo), root / "joblake.duckdb", job_count)
    with (root / CONFIG_NAME).open("a") as settings:
        settings.write(_SETTINGS)


def visits(job: Row, chance: random.Random) -> Iterator[tuple[str, str, str]]:
    """Each one's kind, login and address."""
    user, month = job["user_name"], f"{job['started_at']:%Y-%m}"
    searched = chance.choice([job["job_id"], job["job_name"][:4], user])
    for kind, login, route, parameters in (
        (_FLOOR, user, "nothing", {}),
        ("overview", "staff", "", chance.choice([{}, {"month": month}])),
        ("job", chance.choice([user, "staff"]), "job", {"key": job["job_key"]}),
        ("user", user, "", {}),
        ("project", job["pi"] or "staff", "project", {"name": job["project"] or job["account"]}),
        ("own jobs", chance.choice([user, job["pi"] or user]), "jobs", {}),
        ("all jobs", "staff", "jobs", {"page": chance.randint(1, 20)}),
        ("searched jobs", "staff", "jobs", {"q": searched}),
        ("filtered jobs", "staff", "jobs", {"finding": "unused_gpus", "sort": "wasted_gpu"}),
        ("users or projects", "staff", chance.choice(["users", "projects"]), {}),
        ("analyses", "staff", chance.choice(["gpus", "hardware", "scheduling"]), {}),
        ("administration", "staff", chance.choice(["rules", "rule", "sources", "actions"]), {}),
    ):
        yield kind, login, f"{route}?{urlencode(parameters)}"


def time_pages(root: Path, jobs: list[Row]) -> dict[str, list[float]]:
    secret, chance, times = secrets.token_hex(32), random.Random(1), defaultdict(list)
    command = [str(JOBLAKE), "serve", "--port", "0", "--lake", str(root)]
    environment = os.environ | {"SECRET": secret}
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as server,
        requests.Session() as session,
    ):
        try:
            assert server.stdout
            address, session.trust_env = server.stdout.readline().split()[-1], False
            for kind, login, route in (one for job in jobs for one in visits(job, chance)):
                headers = {"X-Joblake-Secret": secret, "X-Forwarded-User": login}
                began = time.perf_counter()
                answer = session.get(f"{address}/{route}", headers=headers)
                times[kind].append((time.perf_counter() - began) * 1000)
                assert answer.status_code == (404 if kind == _FLOOR else 200), (login, route)
        finally:
            server.terminate()
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1_000_000)
    parser.add_argument("--lake", type=Path, help="Keeps the lake here, and uses it again.")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        root = arguments.lake or Path(folder, "lake")
        if not root.exists():
            make_lake(root, arguments.jobs)
        with open_marts(Lake.open(root)) as marts:
            query = f"from rpt_job_list where gpu_count > 0 order by hash(job_key) limit {_ROUNDS}"
            jobs = fetch(marts, query)
            [size] = fetch(
                marts,
                "select count(*) as jobs, (select count(*) from fct_job_timeline) as points "
                "from fct_jobs",
            )
        times = time_pages(root, jobs)
        reports = [timed(JOBLAKE, "job", job["job_id"], "--lake", root).seconds for job in jobs]
        starts = [timed(JOBLAKE, "sql", "select 1", "--lake", root).seconds for _ in range(5)]
    show(f"{size['jobs']:,} jobs, with {size['points']:,} points of timelines:")
    show_table(
        ["Page", "Median", "Slowest"],
        (
            [kind.capitalize(), f"{statistics.median(own):.0f} ms", f"{max(own):.0f} ms"]
            for kind, own in times.items()
        ),
    )
    pages = [one for kind, own in times.items() if kind != _FLOOR for one in own]
    most, middle = statistics.quantiles(pages, n=20)[-1], statistics.median(reports)
    show(
        f"95% of the {len(pages)} pages come within {at_most(300, most, '{:.0f} ms')}. "
        f"`joblake job` takes a median of {middle:.2f} s, or "
        f'{middle / statistics.median(starts):.1f} times `joblake sql "select 1"`, and at most '
        f"{at_most(1, max(reports), '{:.2f} s')}."
    )


if __name__ == "__main__":
    main()
