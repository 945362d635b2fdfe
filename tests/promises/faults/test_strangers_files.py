"""A command deletes and replaces only files that it made. All data is synthetic."""

import json
import shutil

import pytest

from joblake.demo import lake as demo
from joblake.errors import JoblakeError
from joblake.ingest.folders import collect
from joblake.lake.layout import Lake
from joblake.maintenance.backup import back_up, restore
from joblake.maintenance.erasure import erase
from joblake.maintenance.migration import migrate
from tests.support import centre
from tests.support.centre import NOW, add, holdings, take_back
from tests.support.site import in_process


@pytest.fixture
def lake(tmp_path):
    lake = centre.new_lake(tmp_path / "lake")
    add(lake, tmp_path, {"a.txt": centre.jobs_of(0, "bobby")})
    return lake


def plant(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("a stranger's")
    return [root / name for name in names]


def are_whole(paths):
    return [path.exists() and path.read_text() for path in paths] == ["a stranger's"] * len(paths)


@pytest.mark.parametrize("is_old", [False, True])
def test_a_backup_leaves_other_files_and_backups_in_its_folder(lake, tmp_path, is_old):
    backup, before = tmp_path / "bk", holdings(lake)
    [own] = plant(lake.root, "templates/old.txt")
    in_process("upkeep", "backup", backup, lake=lake)
    in_process("upkeep", "backup", backup / "monday", lake=lake)
    strangers = plant(backup, "NOTES.txt", "raw/slurm_jobs/mine.parquet", "templates/draft.txt")
    (backup / "empty").mkdir()
    if is_old:
        (backup / "backup.json").write_text(json.dumps({"lake": "", "finished_at": ""}))
    own.unlink()
    take_back(lake, "a.txt")
    copied = back_up(lake, backup, NOW)
    assert are_whole(strangers) and (backup / "empty").is_dir()
    assert holdings(Lake.open(backup / "monday")) == before
    assert list(backup.glob("raw/*/*.parquet")) == [strangers[1]]
    # An older backup does not say which of the site's files it made.
    left = backup / "templates/old.txt"
    assert (left.exists(), left in copied.unknown) == (is_old, is_old)
    restore(backup, tmp_path / "new")
    assert not {"monday", "NOTES.txt"} & {path.name for path in (tmp_path / "new").iterdir()}


def test_a_backup_replaces_no_file_that_it_did_not_make(lake, tmp_path):
    back_up(lake, backup := tmp_path / "bk", NOW)
    strangers = plant(backup, "NOTES.txt") + plant(tmp_path / "other", "backup.json", "thesis.tex")
    (lake.root / "NOTES.txt").write_text("the lake's")
    add(lake, tmp_path, {"b.txt": centre.jobs_of(1)})
    with pytest.raises(JoblakeError, match=r"no backup of this lake made .*NOTES\.txt"):
        in_process("upkeep", "backup", backup, lake=lake)
    with pytest.raises(JoblakeError, match="is not a backup"):
        back_up(lake, tmp_path / "other", NOW)
    back_up(centre.new_lake(tmp_path / "young"), tmp_path / "of-young", NOW)
    with pytest.raises(JoblakeError, match=r"is the backup of .*young"):
        back_up(lake, tmp_path / "of-young", NOW)
    assert are_whole(strangers) and holdings(Lake.open(backup)) == holdings(lake)


def test_a_restored_demo_has_its_source_folders(tmp_path, monkeypatch):
    monkeypatch.setattr(demo, "write_files", lambda *_: None)
    back_up(demo.make_demo_lake(tmp_path / "demo", 1, 14), tmp_path / "bk", NOW)
    restore(tmp_path / "bk", tmp_path / "new")
    assert list(collect(Lake.open(tmp_path / "new"))) == []


def test_a_restored_lake_keeps_its_mapping_and_collects_despite_a_missing_folder(tmp_path):
    sources = f'[[sources]]\npath = "{tmp_path}/gone"\n[[sources]]\npath = "spool"\n'
    lake = centre.new_lake(tmp_path / "lake", sources + 'mapping = "spool/names.toml"\n')
    plant(lake.root, "spool/names.toml")
    back_up(lake, tmp_path / "bk", NOW)
    shutil.rmtree(lake.root)
    restore(tmp_path / "bk", lake.root)
    assert are_whole([lake.root / "spool/names.toml"])
    (lake.inbox / "a.txt").write_text(centre.jobs_of(0))
    assert [outcome.record.stored_count for outcome in collect(lake) if outcome.record] == [1]


@pytest.mark.parametrize("name", ["joblake.toml", "inbox/notes.txt", "work/scratch/mine/a.txt"])
def test_the_demo_takes_over_no_folder_with_files(tmp_path, name):
    strangers = plant(tmp_path, name)
    with pytest.raises(JoblakeError, match="holds other files"):
        demo.make_demo_lake(tmp_path, 1, 14)
    assert are_whole(strangers)


def test_erasure_and_migration_leave_the_sites_files(lake, tmp_path):
    names = ("raw/mine.parquet", "quarantine/mended.jsonl", "migration/plan.txt")
    strangers = plant(lake.root, *names)
    (link := lake.root / "exports" / "finance").symlink_to(tmp_path)
    erase(lake, ["bobby"])
    migrate(lake.root)
    assert are_whole(strangers) and link.is_symlink()
