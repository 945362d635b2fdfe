"""A retraction takes only the file that was named. All data is synthetic."""

import shutil

import pytest

from joblake.errors import JoblakeError
from joblake.ingest import batches
from joblake.ingest.folders import collect
from joblake.lake.commits import read_commits
from joblake.maintenance.compaction import compact
from joblake_collectors.core.reading import BadRecord
from tests.support import centre
from tests.support.centre import FAULTS, add, holdings, take_back
from tests.support.samples import DAY
from tests.support.site import in_process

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


# Two nodes at the same times, across midnight, and a file that is only of the second day.
SHARING = {
    "g1.csv": centre.samples_of(DAY - 900, DAY + 900, 10),
    "g2.csv": centre.samples_of(DAY - 900, DAY + 600, 20, "100").replace(",g1,", ",g2,"),
    "g3.csv": centre.samples_of(DAY, DAY + 1200, 30).replace(",g1,", ",g3,"),
}


def lake_of(folder, name, texts):
    lake = centre.new_lake(folder / name)
    add(lake, folder, texts)
    return lake


def without(texts, *names):
    return {name: text for name, text in texts.items() if name not in names}


def times(lake):
    parts = (pair for commit in read_commits(lake) for pair in commit.parts.items())
    return sorted((name, part["first_at"], part["last_at"]) for name, part in parts)


@pytest.mark.parametrize("is_old", [False, True])
def test_one_of_the_sample_files_of_a_batch_goes_alone(tmp_path, is_old):
    other = {"other.csv": centre.samples_of(DAY + 7200, DAY + 9000, 5)}
    lake = lake_of(tmp_path, "lake", other)
    add(lake, tmp_path, SHARING)
    compact(lake)
    if is_old:
        centre.as_the_release_wrote(lake)
    else:
        for name in SHARING:
            (tmp_path / name).unlink()
    for gone in (["g2.csv"], ["g2.csv", "g1.csv"]):
        said = in_process("upkeep", "retract", tmp_path / gone[-1], "--yes", lake=lake)
        twin = lake_of(tmp_path, f"twin-{len(gone)}", other)
        add(twin, tmp_path, without(SHARING, *gone))
        assert "Retracted 1 file" in said
        assert (holdings(lake), times(lake)) == (holdings(twin), times(twin))


def test_an_older_batch_of_one_day_needs_no_file_to_tell_its_samples_apart(tmp_path):
    texts = {f"{n}.csv": centre.samples_of(n * 7200, n * 8100, n) for n in (1, 2, 3)}
    lake = lake_of(tmp_path, "lake", texts)
    centre.as_the_release_wrote(lake)
    (tmp_path / "2.csv").unlink()
    take_back(lake, "2.csv")
    assert holdings(lake) == holdings(lake_of(tmp_path, "twin", without(texts, "2.csv")))


def test_samples_that_cannot_be_told_apart_stay_unless_all_are_asked_for(tmp_path):
    lake = lake_of(tmp_path, "lake", SHARING)
    centre.as_the_release_wrote(lake)
    (tmp_path / "g2.csv").unlink()
    before = holdings(lake)
    with pytest.raises(JoblakeError, match=r"g1\.csv and 1 more.*--drop-shared-samples"):
        in_process("upkeep", "retract", "g2.csv", "--yes", lake=lake)
    assert holdings(lake) == before
    in_process("upkeep", "retract", "g2.csv", "--drop-shared-samples", "--yes", lake=lake)
    assert holdings(lake) == {}


def test_a_replayed_file_still_goes_alone(tmp_path, monkeypatch):
    read = batches.unless_hopeless

    def refuse_the_last_line(chunks):
        for chunk in read(chunks):
            if (rows := chunk.samples.get("gpu_samples")) and rows["node"][0].as_py() == "g1":
                chunk.samples["gpu_samples"] = rows[:-1]
                chunk.bad_records.append(BadRecord(7, "not understood", ""))
            yield chunk

    with monkeypatch.context() as patch:
        patch.setattr(batches, "unless_hopeless", refuse_the_last_line)
        lake = lake_of(tmp_path, "lake", SHARING)
    assert "1 of 1 recovered" in in_process("upkeep", "replay", lake=lake)
    assert holdings(lake) == holdings(lake_of(tmp_path, "whole", SHARING))
    take_back(lake, "g1.csv")
    assert holdings(lake) == holdings(lake_of(tmp_path, "twin", without(SHARING, "g1.csv")))
