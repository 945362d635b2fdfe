"""Samples that come after their day has expired, and dates that cannot be true. All is made up."""

from datetime import UTC, datetime, timedelta

import pytest

from joblake.errors import JoblakeError
from joblake.ingest import pipeline
from joblake.ingest.inputs import Input
from joblake.ingest.messages import problem_lines, result_line
from joblake.lake.commits import Pull
from joblake.maintenance.checks import of_batches
from joblake.maintenance.freshness import source_states
from joblake.maintenance.retention import expire, old_days
from joblake_collectors.core.reading import ReadOptions
from tests.support import centre
from tests.support.centre import add, build, holdings, samples_of, take_back
from tests.support.samples import DAY, START
from tests.support.site import dump, in_process, job

DAYS = [f"gpu_samples/2025-03-0{day}" for day in (1, 2, 3)]


def offered(lake, path, text, pull=None):
    path.write_text(text)
    given = Input(path, str(path), ReadOptions(timezone="UTC", cluster="main"), pull=pull)
    [outcome] = pipeline.ingest(lake, [given])
    return outcome


def sample_count(lake):
    return sum(name.startswith("gpu_samples/") for name, *_ in holdings(lake).elements())


def test_samples_of_an_expired_day_are_refused_and_the_others_stored(lake, tmp_path):
    expire(lake, datetime.now(UTC))
    late = offered(lake, tmp_path / "late.csv", samples_of(7200, 8100, 5))
    assert "samples of 2025-03-01 (UTC) are refused, 3 in all" in late.rejection
    pull = Pull("prometheus:main", "samples", START)
    pulled = offered(lake, tmp_path / "answer", samples_of(7200, 8100, 6), pull)
    assert (pulled.rejection, pulled.record.stored_count, sample_count(lake)) == (None, 0, 0)
    both = offered(lake, tmp_path / "both.csv", samples_of(3 * DAY - 600, 3 * DAY + 900, 5))
    assert "3 stored, 0 quarantined; 2 more passed over (GPU samples: 3)" in result_line(both)
    assert "samples of 2025-03-03 (UTC) are refused, 2 in all" in problem_lines(both)[0]
    assert sample_count(lake) == 3


def test_late_samples_that_were_stored_expire_too(lake, marts, manifest, tmp_path, monkeypatch):
    expire(lake, datetime.now(UTC))
    monkeypatch.setattr(pipeline, "expired_days", lambda *_: frozenset(), raising=False)
    add(lake, tmp_path, {"late.csv": samples_of(7200, 8100, 5)})
    assert "expire` deletes it" in repr(list(of_batches(lake)))
    assert "late, and in no rollup" in in_process("upkeep", "expire", "--yes", lake=lake)
    assert (list(lake.raw.glob("gpu_samples/*")), build(lake, manifest)) == ([], marts)
    assert "came after" not in repr(list(of_batches(lake)))


def test_a_file_whose_expired_day_is_shared_within_its_batch_takes_no_other(manifest, tmp_path):
    lake = centre.new_lake(tmp_path / "lake")
    days = {"a.csv": 0, "b.csv": 7200, "c.csv": 2 * DAY}
    add(lake, tmp_path, {name: samples_of(at, at + 900, 5) for name, at in days.items()})
    build(lake, manifest)
    expire(lake, datetime.now(UTC))
    with pytest.raises(JoblakeError, match="--drop-expired-days"):
        take_back(lake, "a.csv")
    take_back(lake, "c.csv")
    build(lake, manifest)
    assert [path.stem for path in lake.root.glob("rollups/v1/gpu_samples/*.json")] == ["2025-03-01"]


@pytest.mark.parametrize("year", [2000, 2099])
def test_a_far_date_moves_neither_expiry_nor_freshness(lake, tmp_path, year):
    at = int(datetime(year, 1, 2, tzinfo=UTC).timestamp()) - START
    far = samples_of(0, 300, 5).replace(str(START), str(START + at))
    offered(lake, tmp_path / "far.csv", far)
    add(lake, tmp_path, {"far.txt": dump(job(77, day=f"{year}-01-02"))})
    now = datetime.now(UTC)
    assert [day.name for day in old_days(lake, now) if not day.obstacle] == DAYS
    watched = centre.configured(lake.root, "[upkeep]\nquiet_hours_by_source = { ingest = 1 }\n")
    states = (source_states(watched, now + timedelta(hours=hours)) for hours in (0, 2))
    assert [own[-1].is_quiet for own in states] == [False, True]


def test_a_job_that_every_pull_shows_as_running_holds_back_no_day(lake, manifest, tmp_path):
    running = job(77, State="RUNNING", End="Unknown", day="2025-02-01")

    def waiting_count_after_a_pull(second):
        offered(lake, tmp_path / "answer", dump(running), Pull("slurm:main", "jobs", second))
        return sum(bool(day.obstacle) for day in old_days(lake, datetime.now(UTC)))

    assert waiting_count_after_a_pull(1) == 3
    build(lake, manifest)
    assert waiting_count_after_a_pull(2) == 0
