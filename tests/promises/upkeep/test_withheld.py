"""A source's folder does not bring a retracted file straight back. All data is synthetic."""

import shutil

import pytest

from joblake.ingest.folders import arrivals, collect
from joblake.lake.commits import read_commits
from tests.support import centre
from tests.support.centre import add, holdings, take_back
from tests.support.xalt_records import json_lines, run


def collected(lake):
    return [outcome.record.options["timezone"] for outcome in collect(lake) if outcome.record]


@pytest.mark.parametrize("name", ["jobs-0.txt", "early-0.csv"])
def test_it_stays_out_until_its_setting_is_corrected(tmp_path, name):
    source = f'[[sources]]\npath = "{tmp_path / "spool"}"\ntimezone = "%s"\n'
    lake, path = (
        centre.new_lake(tmp_path / "lake", source % "Asia/Tokyo"),
        tmp_path / "spool" / name,
    )
    path.parent.mkdir()
    path.write_text(centre.files()[name])
    assert collected(lake) == ["Asia/Tokyo"]
    take_back(lake, name)
    assert arrivals(lake) == []
    shutil.rmtree(lake.work)
    with path.open("a") as growing:
        growing.write(f"{centre.START + 9000},g1,0,1,1\n" * name.endswith(".csv"))
    assert (collected(lake), arrivals(lake), holdings(lake)) == ([], [], {})
    assert collected(centre.configured(lake.root, source % "Europe/Oslo")) == ["Europe/Oslo"]


def test_a_growing_file_is_followed_again_once_it_is_ingested_by_hand(tmp_path):
    lake, text = centre.new_lake(tmp_path / "lake"), centre.samples_of(0, 900, 1)
    (lake.inbox / "a.csv").write_text(text)
    collected(lake)
    take_back(lake, "a.csv")
    add(lake, lake.inbox, {"a.csv": text})
    (lake.inbox / "a.csv").write_text(centre.samples_of(0, 1500, 1))
    assert [outcome.record.stored_count for outcome in collect(lake)] == [2]


def test_small_files_that_were_joined_stay_out_without_work(tmp_path):
    lake = centre.new_lake(tmp_path / "lake")
    for number in range(20):
        (lake.inbox / f"run.{number}.json").write_bytes(json_lines(run(number + 1, "/p")))
    assert len(collected(lake)) == 1
    take_back(lake, read_commits(lake)[0].batch_id)
    shutil.rmtree(lake.work)
    assert (collected(lake), holdings(lake)) == ([], {})
