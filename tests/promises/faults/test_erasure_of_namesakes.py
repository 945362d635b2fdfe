"""An erasure leaves other people as they are, and lists what it leaves. All is made up."""

import gzip
import json
import re
from datetime import UTC, datetime, timedelta

import pyarrow.parquet as pq
import pytest
from typer.testing import CliRunner

from joblake.exports.files import MANIFEST_NAME
from joblake.lake.action_log import WATCH, ActionLog
from joblake.lake.commits import read_commits
from joblake.lake.erasures import erasures_path
from joblake.lake.layout import CONFIG_NAME, Lake
from joblake.maintenance.erasure import erase
from joblake_cli.main import app
from tests.support import centre
from tests.support.centre import FAULTS, add
from tests.support.site import dump, in_process, job, step

LI, SHEET = ((FAULTS / name).read_text() for name in ("erase-li.txt", "erase-pi.csv"))
LATER = f"{datetime.now(UTC) + timedelta(days=2):%F}"


@pytest.fixture
def lake(tmp_path):
    return centre.new_lake(tmp_path / "lake")


def values(lake, table, *columns):
    """The distinct rows, with X for an alias and Y for what stands for a longer name."""

    def short(value):
        return value and re.sub(r"erased-\w{12}", "X", re.sub(r"erased-\w{12}-\w{6}", "Y", value))

    paths = {lake.root / c.parts[table]["path"] for c in read_commits(lake) if table in c.parts}
    rows = (row for path in paths for row in pq.ParquetFile(path).read().to_pylist())
    return {tuple(short(row[column]) for column in columns) for row in rows}


def test_other_peoples_logins_accounts_and_job_names_stay(lake, tmp_path):
    add(lake, tmp_path, {"a.txt": LI + "3|3|main|li-wei|2|li-wei|cut\n"})
    said = in_process("upkeep", "erase", "li", "--yes", lake=lake)
    assert 'slurm_jobs.job_name keeps "Li-ion-anode"' in said.partition("left to you")[2]
    add(lake, tmp_path, {"again.txt": LI})
    assert values(lake, "slurm_jobs", "user_name", "account", "job_name", "work_dir") == {
        ("X", "chem", "train", "/home/bob"),
        ("li-wei", "li-wei", "Li-ion-anode", "/home/li-wei"),
    }
    assert "li-wei|cut" in in_process("upkeep", "quarantine", "a.txt", lake=lake)


def test_what_is_left_of_their_own_text_does_not_give_the_login_away(lake, tmp_path):
    def ran(number, user, account, name, folder):
        return job(number, User=user, Account=account, JobName=name, WorkDir=folder)

    text = dump(
        ran(1, "li", "li_lab", "Li-ion-anode", "/gpfs/li/a"),
        step("1.0", JobName="li_sim.py"),
        ran(2, "li", "li-ion", "b", "/home/li-wei/shared"),
        ran(3, "li", "li-wei", "c", "/proj/li_lab"),
        ran(4, "bob", "li_lab", "li", "/gpfs/li/b"),
        step("4.0", JobName="li_sim.py"),
        ran(5, "bob", "li-ion", "e", "/gpfs/bob/li"),
        ran(6, "li-wei", "li", "f", "/home/li"),
    )
    add(lake, tmp_path, {"a.txt": text})
    erase(lake, ["li"])
    add(lake, tmp_path, {"again.txt": text + "\n", "b.txt": dump(ran(7, "cy", "li_lab", "g", "/"))})
    assert values(lake, "slurm_jobs", "job_id", "account", "job_name", "work_dir") == {
        ("1", "Y", "Y", "/gpfs/X/a"),
        ("2", "li-ion", "b", "/home/li-wei/shared"),
        ("3", "li-wei", "c", "/proj/Y"),
        ("4", "Y", "li", "/gpfs/X/b"),
        ("5", "li-ion", "e", "/gpfs/bob/li"),
        ("6", "li", "f", "/home/X"),
        ("7", "Y", "g", "/"),
    }
    assert values(lake, "slurm_steps", "job_id", "step_name") == {("1", "Y.py"), ("4", "li_sim.py")}
    erase(lake, ["li"], is_everywhere=True)
    assert {("4", "X"), ("6", "f")} < values(lake, "slurm_jobs", "job_id", "job_name")
    assert ("5", "Y") in values(lake, "slurm_jobs", "job_id", "account")
    assert ("li-wei",) in values(lake, "slurm_jobs", "user_name")


def test_their_accounts_stay_apart_and_whole_when_a_name_is_added(lake, tmp_path):
    text = dump(job(1, Account="ann"), job(2, Account="ann_lee"))
    add(lake, tmp_path, {"a.txt": text})
    erase(lake, ["ann"])
    erase(lake, ["ann", "Ann Lee"])
    add(lake, tmp_path, {"again.txt": text + "\n"})
    assert values(lake, "slurm_jobs", "job_id", "account") == {("1", "X"), ("2", "Y")}


def test_a_pis_other_spellings_are_erased_or_listed(lake, tmp_path):
    add(lake, tmp_path, {"sheet.csv": SHEET})
    said = in_process("upkeep", "erase", "ann", "--also", "Ann Lee", "--yes", lake=lake)
    assert 'allocations.pi keeps "ann@example.edu"' in said.partition("left to you")[2]
    said = in_process("upkeep", "erase", "ann", "--also", "ann@example.edu", "--yes", lake=lake)
    assert "keeps" not in said
    assert values(lake, "allocations", "account", "pi", "members") == {
        ("chem", "X", "X,bo"),
        ("phys", "Dr. X", "X,bo"),
        ("bio", "X", "X(PI),bo"),
    }


def test_the_sites_files_with_a_name_are_reported_by_the_erasure_and_the_backup(lake, tmp_path):
    files = {
        "report.html": b"<td>zorbla</td>",
        "reports/2025/march.html.gz": gzip.compress(b"<td>zorbla</td>"),
        "rules.previous/1.replaced-by-zorbla.yaml": b"",
        "usage.xlsx": b"PK\x03\x04",
        "notes.txt": b"planning",
    }
    for name, content in files.items():
        (lake.root / name).parent.mkdir(parents=True, exist_ok=True)
        (lake.root / name).write_bytes(content)

    def named_by(*arguments):
        result = CliRunner().invoke(app, ["upkeep", *arguments, "--lake", str(lake.root)])
        return [name for name in files if f"{lake.root / name} " in result.output]

    assert named_by("erase", "zorbla", "--yes") == list(files)[:4]
    assert named_by("backup", str(tmp_path / "bk")) == list(files)[:4]
    (lake.root / "report.html").unlink()
    (lake.root / "usage.xlsx").touch()
    assert named_by("backup", str(tmp_path / "bk")) == list(files)[1:3]
    assert not (tmp_path / "bk/report.html").exists()


def jobs_of_ann(number, day, uid, account="chem"):
    own = {"day": day, "User": "ann", "UID": uid, "Account": account, "WorkDir": "/home/ann"}
    return dump(job(number, **own), step(f"{number}.0", day=day, JobName="/home/ann/sim"))


@pytest.mark.parametrize("uids", [(1001, 2002), (None, None)])
def test_a_reused_login_does_not_inherit_the_alias(lake, tmp_path, uids):
    old = {
        "old.txt": jobs_of_ann(1, "2025-03-01", uids[0]),
        "far.txt": jobs_of_ann(2, "2099-01-01", uids[0]),
    }
    add(lake, tmp_path, old)
    first = erase(lake, ["ann"]).alias
    add(lake, tmp_path, {"new.txt": jobs_of_ann(3, LATER, uids[1], "ann")})
    add(lake, tmp_path, {name: text + "\n" for name, text in old.items()})
    # Someone else's erasure changes nothing either.
    erase(lake, ["bob"])
    assert values(lake, "slurm_jobs", "job_id", "user_name", "account", "work_dir") == {
        ("1", "X", "chem", "/home/X"),
        ("2", "X", "chem", "/home/X"),
        ("3", "ann", "ann", "/home/ann"),
    }
    steps = {("1", "/home/X/sim"), ("2", "/home/X/sim"), ("3", "/home/ann/sim")}
    assert values(lake, "slurm_steps", "job_id", "step_name") == steps
    assert erase(lake, ["ann"]).alias != first
    assert values(lake, "slurm_jobs", "user_name") == {("X",)}


def test_who_keeps_their_uid_or_an_association_stays_erased(lake, tmp_path):
    def users_in_a_snapshot(account):
        text = f"Cluster|Account|User|ParentName|Share|QOS\nmain|{account}|ann||1|n\n"
        add(lake, tmp_path, {"users.txt": text}, observed_at=datetime.now(UTC) + timedelta(hours=1))
        return dict(values(lake, "slurm_associations", "account", "user_name"))[account]

    add(lake, tmp_path, {"old.txt": jobs_of_ann(1, "2025-03-01", 1001)})
    erase(lake, ["ann"])
    add(lake, tmp_path, {"still.txt": jobs_of_ann(2, LATER, 1001)})
    assert (values(lake, "slurm_jobs", "user_name"), users_in_a_snapshot("a")) == ({("X",)}, "X")
    with (log := ActionLog(lake.root, WATCH)).held():
        for uid in (1001, 2002):
            log.append(4e9, {"event": "warned", "user_name": "ann", "user_id": uid})
    assert [entry["user_name"][:7] for entry in log.entries()] == ["erased-", "ann"]
    add(lake, tmp_path, {"new.txt": jobs_of_ann(3, LATER, 2002)})
    assert users_in_a_snapshot("b") == "ann"


def test_an_older_erasure_keeps_its_accounts_whole_and_spares_other_people(lake, tmp_path):
    erase(lake, ["li"])
    record = json.loads(erasures_path(lake.root).read_text())
    [person] = record["people"]
    kept = ("alias", "erased_at", "names", "user_ids", "is_finished")
    record["people"] = [{key: person[key] for key in kept}]
    erasures_path(lake.root).write_text(json.dumps(record))
    add(
        lake,
        tmp_path,
        {"a.txt": LI, "b.txt": dump(job(9, User="bob", Account="li_lab", JobName="x"))},
    )
    assert values(lake, "slurm_jobs", "user_name", "account", "job_name") == {
        ("X", "chem", "train"),
        ("li-wei", "li-wei", "Li-ion-anode"),
        ("bob", "X_lab", "x"),
    }


def test_a_later_dump_without_uids_does_not_bring_the_login_back(lake, tmp_path):
    add(lake, tmp_path, {"old.txt": jobs_of_ann(1, "2025-03-01", 1001)})
    erase(lake, ["ann"])
    add(lake, tmp_path, {"later.txt": jobs_of_ann(2, LATER, None)})
    assert values(lake, "slurm_jobs", "user_name", "work_dir") == {("X", "/home/X")}


def test_a_file_beside_an_export_stays_and_is_listed(lake):
    (folder := lake.root / "exports/20250301T000000.000000Z").mkdir(parents=True)
    (folder.parent / "latest").symlink_to(folder.name)
    tables = {"fct_jobs": {"files": {"csv": {"name": "fct_jobs.csv"}}}}
    manifest = {"joblake_version": "1", "has_pseudonyms": False, "tables": tables}
    (folder / MANIFEST_NAME).write_text(json.dumps(manifest))
    for name in ("fct_jobs.csv", "notes.txt"):
        (folder.parent / "latest" / name).write_text("ann")
    said = in_process("upkeep", "erase", "ann", "--yes", lake=lake)
    assert [path.name for path in folder.iterdir()] == ["notes.txt"]
    assert f"{folder / 'notes.txt'} is not part of an export" in said


def test_the_examples_in_fresh_settings_name_nobody(tmp_path):
    lake = Lake.create(tmp_path / "lake", "UTC")
    assert erase(lake, ["ann"]).site_files == []
    with (lake.root / CONFIG_NAME).open("a") as settings:
        settings.write('[portal]\nstaff_logins = ["ann"]\n')
    assert erase(lake, ["ann"]).site_files == [lake.root / CONFIG_NAME]
