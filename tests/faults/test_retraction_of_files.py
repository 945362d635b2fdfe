"""A retraction takes only the file that was named. All data is synthetic."""

import shutil

import pytest

from joblake.errors import JoblakeError
from joblake.ingest.folders import collect
from joblake.lake.commits import read_commits
from tests.site import in_process
from tests.upkeep import centre
from tests.upkeep.centre import FAULTS, add, take_back

HEADER, DAY_1, DAY_2 = (
    (FAULTS / "retract-header" / f"{name}.csv").read_text()
    for name in ("day1.header-only", "day1", "day2")
)


def stored_count(lake):
    return sum(file.stored_count for commit in read_commits(lake) for file in commit.files)


@pytest.mark.parametrize("is_old", [False, True])
@pytest.mark.parametrize(
    ("folder", "name"), [("", "{}/A/march.txt"), ("", "A"), ("A", "march.txt")]
)
def test_a_path_never_means_another_folders_file(tmp_path, monkeypatch, folder, name, is_old):
    shutil.copytree(FAULTS / "retract-path", tmp_path, dirs_exist_ok=True)
    lake = centre.new_lake(tmp_path / "lake")
    monkeypatch.chdir(tmp_path / folder)
    in_process("ingest", name.format(tmp_path), lake=lake)
    if is_old:
        centre.as_the_release_wrote(lake)
    monkeypatch.chdir(tmp_path / "B")
    # An older record that has only a bare name cannot tell, and that name is the one it lists.
    bare = [] if is_old and folder else ["march.txt"]
    for wrong in (tmp_path / "B/march.txt", "../B/march.txt", tmp_path / "C/march.txt", *bare):
        with pytest.raises(JoblakeError, match=r"(?s)no file or batch.*give its id"):
            in_process("upkeep", "retract", wrong, "--yes", lake=lake)
    assert stored_count(lake) == 2
    in_process("upkeep", "retract", tmp_path / "A/march.txt", "--yes", lake=lake)
    assert stored_count(lake) == 0


@pytest.fixture
def spool(tmp_path):
    (tmp_path / "spool").mkdir()
    return tmp_path / "spool"


@pytest.fixture
def lake(tmp_path, spool):
    return centre.new_lake(tmp_path / "lake", f'[[sources]]\npath = "{spool}"\nnode = "gpu01"\n')


def arrives(lake, path, text):
    path.write_text(text)
    return sum(outcome.record.stored_count for outcome in collect(lake) if outcome.record)


def test_later_files_with_the_header_of_a_retracted_one_are_collected(lake, spool):
    assert [arrives(lake, spool / "day1.csv", text) for text in (HEADER, DAY_1)] == [0, 10]
    take_back(lake, "day1.csv")
    assert [arrives(lake, spool / "day2.csv", text) for text in (HEADER, DAY_2)] == [0, 10]
    assert arrives(lake, spool / "day3.csv", DAY_2.replace("11/03", "11/04")) == 10
    assert arrives(lake, spool / "day1.csv", DAY_1 + DAY_1.splitlines(True)[-1]) == 0


def test_a_file_does_not_depend_on_a_retracted_one_with_its_header(lake, spool):
    for name, text in (("day1", HEADER), ("day1", DAY_1), ("day2", DAY_2)):
        arrives(lake, spool / f"{name}.csv", text)
    take_back(lake, "day1.csv")
    more = DAY_2.splitlines(True)[-1].replace("08:09", "08:10")
    assert (arrives(lake, spool / "day2.csv", DAY_2 + more), stored_count(lake)) == (1, 11)


def test_a_namesake_in_another_folder_does_not_let_a_retracted_file_back_in(lake, spool, tmp_path):
    arrives(lake, spool / "gpu.csv", DAY_1)
    take_back(lake, "gpu.csv")
    add(lake, tmp_path, {"gpu.csv": DAY_2}, node="gpu01")
    assert arrives(lake, spool / "gpu.csv", DAY_1) == 0
