"""One repair after another, and repairs of a lake that is damaged. All data is synthetic."""

from datetime import UTC, datetime

import pytest

from joblake.doctor.checks import examine
from joblake.errors import JoblakeError
from joblake.ingest.folders import collect
from joblake.lake.commits import read_commits
from joblake.lake.layout import Lake
from joblake.maintenance import verification
from joblake.maintenance.backup import back_up, restore
from joblake.maintenance.compaction import compact
from joblake.maintenance.erasure import erase, find_mentions
from joblake.maintenance.freshness import source_states
from joblake.maintenance.retention import old_days
from joblake.rollups import store
from joblake_expectations import gate
from tests.support import centre
from tests.support.centre import HOUR, NOW, add, build, holdings, take_back
from tests.support.samples import DAY, ran
from tests.support.site import dump, in_process, job
from tests.support.xalt_records import json_lines, run


def waiting_days(lake):
    return [day.name[-2:] for day in old_days(lake, datetime.now(UTC)) if day.obstacle]


def test_samples_wait_for_a_job_that_a_replay_recovered(lake, manifest, tmp_path, monkeypatch):
    late, ask = (2 * DAY + HOUR, 2 * DAY + 2 * HOUR), gate._ask_validator
    strict = next(at for at, r in enumerate(gate.SUITES["slurm_jobs"]) if r.action != "warn")

    def refuse_the_first_job(name, frame):
        found = ask(name, frame)
        return [[0] if name == "slurm_jobs" and at == strict else r for at, r in enumerate(found)]

    with monkeypatch.context() as patch:
        patch.setattr(gate, "_ask_validator", refuse_the_first_job)
        add(lake, tmp_path, {"a.txt": dump(ran(8, *late))})
    build(lake, manifest, ["fct_jobs"])
    assert waiting_days(lake) == []
    assert "1 of 1 recovered" in in_process("upkeep", "replay", "a.txt", lake=lake)
    assert waiting_days(lake) == ["02", "03"]


def test_samples_wait_for_the_run_after_a_retraction(lake, manifest):
    take_back(lake, "jobs-1.txt")
    assert waiting_days(lake) == ["01", "02", "03"]
    build(lake, manifest, ["fct_jobs"])
    assert waiting_days(lake) == []


def test_a_retraction_minds_the_mended_copy(tmp_path):
    lake = centre.new_lake(tmp_path / "lake")
    add(lake, tmp_path, {"a.txt": dump(job(1), job(2, Start="noon"), job(3))})
    before = holdings(lake)
    (tmp_path / "mended.txt").write_text(dump(job(2)))
    in_process("upkeep", "replay", "a.txt", "--from", tmp_path / "mended.txt", lake=lake)
    twin = centre.copied(lake, tmp_path / "twin")
    said = in_process("upkeep", "retract", "a.txt", "--yes", lake=twin)
    assert "mended.txt" in said.partition("stay")[2]
    take_back(lake, "mended.txt")
    assert holdings(lake) == before


def test_a_source_whose_path_has_an_erased_name_still_counts_as_fresh(tmp_path):
    lake = centre.new_lake(tmp_path / "lake", '[[sources]]\npath = "bobby/dumps"\n')
    (folder := lake.root / "bobby" / "dumps").mkdir(parents=True)
    (folder / "a.txt").write_text(centre.jobs_of(0))
    list(collect(lake))
    erase(lake, ["bobby"])
    (folder / "b.txt").write_text(centre.jobs_of(1))
    list(collect(lake))
    counts = {state.name: state.row_count for state in source_states(lake, datetime.now(UTC))}
    assert counts == {"inbox": 0, "bobby/dumps": 2}


@pytest.mark.parametrize("damage", [b"not Parquet", None])
def test_an_erasure_names_a_damaged_file(lake, tmp_path, damage):
    add(lake, tmp_path, {"xalt.json": json_lines(run(1, "/p")).decode()})
    [path] = lake.raw.glob("xalt_runs/*")
    path.write_bytes(damage) if damage else path.unlink()
    with pytest.raises(JoblakeError, match=f"{path.name} is missing or damaged"):
        find_mentions(lake, ["bobby"])


def test_the_remedy_for_a_damaged_merged_file_is_one_short_command(lake, tmp_path):
    for day in (4, 5, 6):
        add(lake, tmp_path, {f"{day}.txt": centre.jobs_of(day)})
    compact(lake)
    [path] = lake.raw.glob("slurm_jobs/*")
    path.write_bytes(b"")
    [remedy] = {c.remedy for c in examine(lake, verifies=True) if c.level == "problem"}
    command = remedy.partition("`joblake ")[2].partition("`")[0].split()
    assert command == ["upkeep", "retract", path.name]
    assert "Retracted 6 files" in in_process(*command, "--yes", lake=lake)
    assert {file.format for commit in read_commits(lake) for file in commit.files} == {"ldms"}


def test_builds_go_on_while_rollups_are_verified(lake, monkeypatch):
    is_locked, sha256_of, rollups = [], store.sha256_of, store.Store(lake.root)

    def hash_while_a_build_removes_a_day(path):
        is_locked.append(lake.build_lock.holder() is not None)
        if len(is_locked) == 1:
            rollups.remove("gpu_samples", "2025-03-01")
        return sha256_of(path)

    monkeypatch.setattr(store, "sha256_of", hash_while_a_build_removes_a_day)
    assert {level for level, _, _ in verification.findings(lake)} == {"ok"}
    assert set(is_locked) == {False}


def test_a_restored_lake_does_not_collect_its_spool_again(tmp_path):
    (spool := tmp_path / "spool").mkdir()
    lake = centre.new_lake(tmp_path / "lake", f'[[sources]]\npath = "{spool}"\n')
    for numbers in (range(20), range(20, 40)):
        for number in numbers:
            (spool / f"run.{number}.json").write_bytes(json_lines(run(number + 1, "/p")))
        list(collect(lake))
    take_back(lake, read_commits(lake)[0].batch_id)
    back_up(lake, tmp_path / "backup", NOW)
    restore(tmp_path / "backup", tmp_path / "new")
    assert list(collect(Lake.open(tmp_path / "new"))) == []


def test_a_private_file_is_still_private_after_a_restore(lake, tmp_path):
    (key := lake.root / "dask.key").write_text("made up")
    key.chmod(0o644)
    back_up(lake, tmp_path / "backup", NOW)
    key.chmod(0o400)
    back_up(lake, tmp_path / "backup", NOW)
    restore(tmp_path / "backup", tmp_path / "new")
    assert (tmp_path / "new" / "dask.key").stat().st_mode & 0o077 == 0


def test_a_file_systems_snapshots_are_neither_copied_nor_deleted(lake, tmp_path):
    backup = tmp_path / "backup"
    for root, name in ((lake.root, "ours"), (backup, "theirs")):
        (root / ".snapshots" / "monday").mkdir(parents=True)
        (root / ".snapshots" / "monday" / name).write_text("old")
    back_up(lake, backup, NOW)
    assert [path.name for path in backup.glob(".snapshots/*/*")] == ["theirs"]
