"""What a lake gathers over years slows no writer and is not rewritten daily. All is synthetic."""

import json
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from joblake.lake import commits, rewrite
from joblake.lake.commits import read_commits, read_records, record_names, write_packed
from joblake.lake.rewrite import sweep
from joblake.maintenance import compaction
from joblake.maintenance.compaction import compact
from joblake.maintenance.erasure import erase
from joblake.maintenance.retention import expire
from tests.support import centre
from tests.support.centre import NOW, add, holdings


def spread_over_months(lake):
    """The first day's samples come in two months, as at the turn of every month."""
    months = {"early-0.csv": "2025-01", "jobs-1.txt": "2025-01"}
    for commit in read_commits(lake):
        month = months.get(commit.files[0].name.rpartition("/")[2], "2025-02")
        write_packed(lake, [replace(commit, committed_at=f"{month}-01{commit.committed_at[10:]}")])
    sweep(lake)


def months_by_record(lake):
    return sorted(sorted({c.committed_at[:7] for c in own}) for own in read_records(lake).values())


def expire_across_months(lake):
    spread_over_months(lake)
    assert [day.obstacle for day in expire(lake, NOW.replace(year=2999))] == [None] * 3
    assert ["2025-01", "2025-02"] in months_by_record(lake)


def test_months_that_expiry_joined_in_one_record_are_parted_again(lake):
    expire_across_months(lake)
    before = holdings(lake)
    compact(lake)
    assert (months_by_record(lake), holdings(lake)) == ([["2025-01"], ["2025-02"]], before)
    names = record_names(lake)
    compact(lake)
    assert record_names(lake) == names


def test_a_record_that_is_half_parted_keeps_no_erased_name(lake, monkeypatch):
    spread_over_months(lake)
    write_packed(lake, read_commits(lake))
    do_month = compaction._compact_month

    def only_january(rewriting, batch_ids, *rest):
        if len(batch_ids) > 2:
            raise OSError("the disk is full")
        do_month(rewriting, batch_ids, *rest)

    monkeypatch.setattr(compaction, "_compact_month", only_january)
    with pytest.raises(OSError, match="full"):
        compact(lake)
    assert months_by_record(lake) == [["2025-01"], ["2025-01", "2025-02"]]
    erase(lake, ["jobs-1"])
    assert not [path for path in lake.commits.iterdir() if "jobs-1" in path.read_text()]


def test_a_batch_that_waited_for_the_lock_is_not_dated_before_that(tmp_path, monkeypatch):
    lake, moments = centre.new_lake(tmp_path / "lake"), []
    monkeypatch.setattr(
        commits, "_files_since", lambda *_: moments.append(datetime.now(UTC)) or set()
    )
    add(lake, tmp_path, {"a.txt": centre.jobs_of(0)})
    [commit] = read_commits(lake)
    assert datetime.fromisoformat(commit.committed_at) >= moments[0]


def test_no_record_is_parsed_while_other_writers_wait(lake, tmp_path, monkeypatch):
    compact(lake)
    is_locked = []

    def parsed(content):
        is_locked.append(lake.commit_lock.holder() is not None)
        return json.loads(content)

    monkeypatch.setattr(commits, "_parsed", parsed)
    add(lake, tmp_path, {"more.txt": centre.jobs_of(5)})
    assert compact(lake).merged_count == 2
    assert set(is_locked) == {False}
    assert rewrite.unnamed_files(lake, read_commits(lake)) == []
