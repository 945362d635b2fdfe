"""Freshness, and alerts by real SMTP on loopback. All data is synthetic."""

from datetime import UTC, datetime, timedelta

import pytest

from joblake.errors import JoblakeError
from joblake.ingest.folders import collect
from joblake.maintenance import alerts
from joblake.maintenance.freshness import source_states
from joblake_dagster.runtime import run
from tests.support import centre
from tests.support.mail import mail_server
from tests.support.site import in_process

SOURCES = """
[[sources]]
path = "dumps"
[[sources]]
path = "dumps-rare"
[[slurm]]
cluster = "main"
[upkeep]
alerts = true
quiet_hours_by_source = { dumps-rare = 100, "slurm:main" = 0 }
"""


def after(hours):
    return datetime.now(UTC) + timedelta(hours=hours)


@pytest.fixture(scope="module")
def server():
    with mail_server() as mailbox:
        yield mailbox


@pytest.fixture
def mailbox(server):
    server.received.clear()
    server.refused.clear()
    return server


@pytest.fixture
def lake(tmp_path, mailbox):
    lake = centre.new_lake(tmp_path / "lake", SOURCES + mailbox.settings('staff = "ops@x.edu"'))
    for name in ("dumps", "dumps-rare"):
        (lake.root / name).mkdir()
    return lake


def test_each_source_has_its_own_counts_and_patience(lake, tmp_path):
    (lake.root / "dumps-rare" / "a.txt").write_text(centre.jobs_of(0))
    list(collect(lake))
    centre.add(lake, tmp_path, {"a.csv": centre.samples_of(0, 900, 1)})
    assert [
        (s.name, s.kind, s.row_count, s.quarantined_count, s.last_arrival_at is not None)
        for s in source_states(lake, after(0))
    ] == [
        ("inbox", "inbox", 0, 0, False),
        ("dumps", "folder", 0, 0, False),
        ("dumps-rare", "folder", 1, 1, True),
        ("slurm:main", "slurm", 0, 0, False),
        ("ingest", "ingest", 3, 0, True),
    ]
    quiet = [[s.name for s in source_states(lake, after(h)) if s.is_quiet] for h in (25, 27, 101)]
    assert quiet == [[], ["dumps"], ["dumps", "dumps-rare"]]
    assert in_process("upkeep", "sources", lake=lake).count("fresh") == 1


def test_a_quiet_source_is_told_once_and_again_only_after_it_was_back(lake, mailbox):
    def tick(hours, settings=None):
        opened = lake if settings is None else centre.configured(lake.root, settings)
        alerts.announce(opened, alerts.of_sources(opened, after(hours)), after(hours).timestamp())

    usual = SOURCES + mailbox.settings('staff = "ops@x.edu"')
    mailbox.refused.add("ops@x.edu")
    tick(27)
    mailbox.refused.clear()
    for hours in (28, 29, 30):
        tick(hours)
    tick(31, usual.replace("alerts = true", "alerts = true\nquiet_hours = 40"))
    tick(41)
    tick(42)
    news = ("has gone quiet", "is back", "has gone quiet")
    assert mailbox.subjects() == [("ops@x.edu", f"joblake: the source dumps {n}") for n in news]


def test_a_failing_run_is_told_once_and_so_is_its_recovery(lake, mailbox, monkeypatch):
    def fail(*_):
        raise JoblakeError("dbt parse failed:\nno space")

    monkeypatch.setattr(run, "_run", fail)
    for opened in (lake, lake, centre.configured(lake.root, "")):
        with pytest.raises(JoblakeError, match="no space"):
            run.run_pipeline(opened)
    # The sensor sees only Dagster's runs, of which the last went well, long ago.
    assert alerts.announce(lake, [alerts.of_run("refresh", None, 1e9)], 2e9) == []
    monkeypatch.setattr(run, "_run", lambda *_: run.RunSummary("id", 0, 0, 1, 0, True))
    run.run_pipeline(lake)
    run.run_pipeline(lake)
    assert [subject for _, subject in mailbox.subjects()] == [
        "joblake: the job refresh has failed",
        "joblake: the job refresh works again",
    ]
    assert "no space" in mailbox.bodies()[0]


def test_a_quiet_source_that_is_switched_off_is_not_said_to_be_back(lake, mailbox):
    alerts.announce(lake, alerts.of_sources(lake, after(27)), after(27).timestamp())
    off = SOURCES.replace("dumps-rare = 100", "dumps = 0, dumps-rare = 100")
    lake = centre.configured(lake.root, off + mailbox.settings('staff = "ops@x.edu"'))
    alerts.announce(lake, alerts.of_sources(lake, after(28)), after(28).timestamp())
    assert mailbox.subjects()[1:] == [
        ("ops@x.edu", "joblake: the source dumps is no longer watched")
    ]


def test_the_sensor_tells_of_failed_runs_though_a_record_is_damaged(lake, mailbox, monkeypatch):
    from joblake_dagster.defs.upkeep import automation
    from joblake_dagster.runtime import history

    (lake.commits / "abc.json").write_text("{")
    failed = alerts.of_run("refresh", "abc.json is damaged", after(0).timestamp())
    monkeypatch.setattr(history, "job_conditions", lambda _: [failed])
    with pytest.raises(JoblakeError, match="is damaged"):
        automation.announce_state(None, lake)
    assert mailbox.subjects() == [("ops@x.edu", "joblake: the job refresh has failed")]
