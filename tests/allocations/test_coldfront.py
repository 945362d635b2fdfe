"""The ColdFront source, against a local server that answers as its API does."""

import itertools
import json
import logging
from datetime import date
from types import SimpleNamespace

import dagster as dg
import pytest

from joblake.doctor import examine
from joblake.lake.commits import read_commits
from joblake.pulls import coldfront
from joblake.warehouse.publication import current_inputs
from joblake_collectors.readers.coldfront import ATTRIBUTES
from joblake_collectors.sources import failures
from joblake_dagster import run
from joblake_dagster.automation import coldfront_pulls
from joblake_dagster.coldfront_assets import coldfront_allocations
from joblake_dagster.resources import LakeResource
from tests.allocations.coldfront_server import TOKEN, Server, allocation, project
from tests.site import dump, job

CRASH = (500, "<html><head><title>x</title></head><h1>Server Error (500)</h1></html>")
ACTIVATED = {1: "2025-03-01T03:00:00Z", 2: "2025-03-02T12:00:00Z", 3: "2024-01-05T12:00:00Z"}


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("COLDFRONT_TOKEN", TOKEN + "\n")
    monkeypatch.setattr(failures, "time", SimpleNamespace(sleep=lambda seconds: None))
    dates = {"Start Date": "2025-02-01", "End Date": "2025-07-31"}
    lists = {
        "allocations": [
            allocation(1, "Stars", account="Phys", gpu="100", cpu="2000"),
            allocation(2, "Stars", "Renewal Requested", account="phys", gpu="50"),
            allocation(3, "Stars", "Expired", account="phys", gpu="7"),
            allocation(4, "Stars", "New", account="phys", gpu="9000"),
            allocation(5, "Stars", resource="Tape", **{"Storage Quota (GB)": "10"}),
            allocation(6, "Stars", resource="Big Iron", account="bio", Credits="30", **dates),
            allocation(7, "Cells", account="cells", gpu="plenty"),
        ],
        "projects": [
            project(1, "Stars", 1, 2, 3, 4, 5),
            project(2, "Stars", 6, **{"Project ID": "B-2", "Field of Science": "Biology"}),
            project(3, "Cells", 7),
        ],
        "allocation-requests": [{"id": n, "fulfilled_date": ACTIVATED.get(n)} for n in range(1, 8)],
    }
    with Server(lists) as running:
        yield running


@pytest.fixture
def site(new_site, server):
    entry = f"""
        [[coldfront]]
        url = "{server.url}/api/"
        retries = 2
        clusters = {{ "Big Iron" = "big" }}
        attributes = {{ billing_hours = "credits" }}
    """
    return new_site(timezone="America/Chicago", settings=entry)


_SECONDS = itertools.count(1_750_000_000)


def pull(site):
    return list(coldfront.pull(site.lake, site.lake.config.coldfront, lambda: next(_SECONDS)))


def test_allocations_reach_the_burndown(site, server):
    [outcome] = pull(site)
    assert (outcome.record.stored_count, outcome.record.passed_over_count) == (5, 1)
    assert [bad.reason for bad in outcome.bad_records] == [
        'allocation 7: Accelerator Usage (Hours) is "plenty", which is no number'
    ]
    held = {"Account": "phys", "AllocTRES": "cpu=2,gres/gpu=3"}
    site.add(dump(job(1, day="2024-01-05", **held), job(2, day="2025-03-05", **held)))
    site.add("Account,Abstract\nphys,Plasma\n")
    assert site.values(
        "select project, pi, members, field_of_science, cluster, start_date, end_date, is_closed, "
        "gpu_hours, billing_hours from dim_allocations where origin = 'coldfront' order by all"
    ) == [
        ("B-2", "pi2", "ann", "Biology", "big", date(2025, 2, 1), date(2025, 7, 31), 0, None, 30),
        ("Stars (#1)", "pi1", "ann", None, "main", date(2024, 1, 5), None, True, 7, None),
        ("Stars (#1)", "pi1", "ann", None, "main", date(2025, 2, 28), None, False, 150, None),
    ]
    assert site.values(
        "select granted_hours, used_hours, reported_used_hours, outlook "
        "from rpt_allocation_burndown where resource = 'gpu' order by start_date"
    ) == [(7, 3, 2.5, "ended"), (150, 3, 5, "open_ended")]
    assert site.values(
        "select distinct project, title, description from main_intermediate.int_job_projects"
    ) == [("Stars (#1)", "Stars", "Plasma")]


def test_pages_give_what_a_bare_list_does_and_nothing_is_stored_twice(site, server):
    pull(site)
    server.page_size, server.asked = 2, []
    assert pull(site) == []
    assert (server.asked.count("allocations"), len(read_commits(site.lake))) == (4, 1)


def test_a_later_pull_changes_renews_and_deletes(site, server):
    pull(site)
    del server.lists["allocation-requests"]
    renewed = {"Start Date": "2025-08-01", "End Date": "2026-07-31", "Credits": "40"}
    server.lists["allocations"] = [
        allocation(1, "Stars", account="phys", gpu="120"),
        allocation(2, "Stars", "Denied", account="phys", gpu="50"),
        allocation(6, "Stars", resource="Big Iron", account="bio", **renewed),
    ]
    pull(site)
    assert site.values(
        "select account, start_date::varchar, is_closed, gpu_hours, billing_hours "
        "from dim_allocations order by all"
    ) == [
        ("bio", "2025-02-01", True, None, 30),
        ("bio", "2025-08-01", False, None, 40),
        ("phys", "2024-01-05", True, 7, None),
        ("phys", "2025-02-28", False, 120, None),
        ("phys", "2025-03-02", True, 50, None),
    ]


def test_the_first_activation_is_no_start_after_a_year(site, server):
    pull(site)
    held = {"Account": "phys", "AllocTRES": "cpu=2,gres/gpu=999"}
    site.add(dump(job(1, day="2025-02-01", **held), job(2, day="2026-04-01", **held)))
    assert site.values(
        "select outlook, remaining_hours from rpt_allocation_burndown where resource = 'gpu' "
        "order by granted_hours"
    ) == [("ended", None), ("start_unknown", None)]


def test_a_500_is_tried_again(site, server):
    server.page_size, server.faults = 4, {"allocations": [None, CRASH, CRASH]}
    [outcome] = pull(site)
    assert (outcome.rejection, outcome.record.stored_count) == (None, 5)


@pytest.mark.parametrize(
    ("subject", "faults", "said"),
    [
        ("allocations", [None, *[CRASH] * 3], "it answered 500: Server Error (500)."),
        ("allocation-requests", [CRASH] * 3, "it answered 500"),
        ("projects", [(200, "<html>Sign in</html>")], 'not the API\'s JSON: "Sign in"'),
        ("allocations", [(200, [])], "shows this token no allocation"),
        ("allocations", [(200, [allocation(1, "Disk")])], 'the attribute "slurm_account_name"'),
        ("projects", [(200, {"count": 2, "next": None, "results": [{"id": 1}]})], "do not add up"),
        ("projects", [(200, {"next": "?page=1", "results": [{"id": 1}]})] * 9, "do not add up"),
    ],
)
def test_nothing_is_kept_of_a_pull_that_fails(site, server, subject, faults, said):
    server.page_size, server.faults = 4, {subject: list(faults)}
    [outcome] = pull(site)
    assert said in outcome.rejection
    assert read_commits(site.lake) == []
    assert coldfront.pulled_at(site.lake, site.lake.config.coldfront[0]) is None


def test_a_401_is_not_tried_again_and_the_token_is_written_nowhere(
    site, server, monkeypatch, caplog
):
    caplog.set_level(logging.DEBUG)
    pull(site)
    monkeypatch.setenv("COLDFRONT_TOKEN", "lapsed-secret")
    server.asked.clear()
    [outcome] = pull(site)
    assert outcome.rejection.startswith(
        "it answered 401: Invalid token: Token ***. Check the token"
    )
    assert server.asked == ["allocations"]
    [problem] = [check for check in examine(site.lake) if check.level == "problem"]
    assert "401" in problem.finding
    written = b"".join(path.read_bytes() for path in site.lake.root.rglob("*") if path.is_file())
    everything = written + (caplog.text + repr(problem)).encode()
    assert TOKEN.encode() not in everything and b"lapsed-secret" not in everything


def test_the_doctor_says_what_a_token_lacks(site, server, monkeypatch):
    def findings():
        return [(c.level, c.finding) for c in examine(site.lake) if "coldfront" in c.finding[:9]]

    del server.lists["allocation-requests"]
    assert findings() == [
        ("ok", "coldfront answers, with 5 allocations"),
        ("warning", "coldfront: allocations with hours but no start: 2"),
        ("warning", "coldfront has not been pulled yet"),
    ]
    monkeypatch.delenv("COLDFRONT_TOKEN")
    assert findings()[0][1].startswith("coldfront: $COLDFRONT_TOKEN is not set")


def test_the_asset_pulls_when_the_schedule_finds_it_due(site, server):
    resources = {"lake": LakeResource(root=str(site.lake.root))}

    def tick():
        return coldfront_pulls(dg.build_schedule_context(resources=resources))

    def passes():
        config = tick().run_config
        result = dg.materialize([coldfront_allocations], config, resources=resources)
        return [check.passed for check in result.get_asset_check_evaluations()]

    server.faults = {"projects": [CRASH] * 3}
    assert (passes(), passes()) == ([False], [True])
    assert tick().skip_message == "No server is due."


def test_a_run_builds_only_when_the_answer_has_changed(site, server, monkeypatch):
    built_from = []

    def pull_and_build(lake, backfill, is_building):
        pull(site)
        if is_building:
            built_from.append(current_inputs(lake))
            lake.published.touch()
        return run.RunSummary("id", 0, 0, 0, 0, is_building)

    monkeypatch.setattr(run, "_run", pull_and_build)
    monkeypatch.setattr(run, "_is_current", lambda lake: current_inputs(lake) in built_from[-1:])
    assert [run.run_pipeline(site.lake).has_built for _ in range(2)] == [True, False]
    del server.lists["allocations"][0]
    assert [run.run_pipeline(site.lake).has_built for _ in range(2)] == [True, False]
    assert len(built_from) == 2


def test_a_saved_answer_is_read_too(site, server):
    [outcome] = site.offer(json.dumps(server.lists["allocations"][:3], indent=2))
    assert (outcome.record.format, outcome.record.stored_count) == ("coldfront", 3)


def test_the_default_attributes_are_those_of_a_real_database(shared):
    tables = (shared / "samples/coldfront/tables.mysqldump.txt").read_text()
    stock = ("account", "gpu_hours", "cpu_hours", "project")
    assert [name for name in stock if f"'{ATTRIBUTES[name]}'" not in tables] == []
