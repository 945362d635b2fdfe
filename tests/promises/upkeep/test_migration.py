"""The mechanism, with made-up formats 2 and 3."""

import errno
import itertools
import json
import os

import pytest

from joblake.errors import JoblakeError
from joblake.lake import layout
from joblake.lake.layout import Lake
from joblake.maintenance import migration
from tests.support import centre
from tests.support.site import in_process


def to_2(root, out):
    """It renames a file into a new folder, and changes another."""
    (out / "notes").mkdir()
    (out / "notes" / "a.txt").write_text((root / "a.txt").read_text())
    (out / "b.txt").write_text((root / "b.txt").read_text() + " 2")
    return ["a.txt"]


def to_3(root, out):
    (out / "b.txt").write_text((root / "b.txt").read_text() + " 3")
    return []


STATES = {
    1: {"a.txt": "a", "b.txt": "b"},
    2: {"notes/a.txt": "a", "b.txt": "b 2"},
    3: {"notes/a.txt": "a", "b.txt": "b 2 3"},
}


def texts(root):
    paths = [*root.glob("*.txt"), *root.glob("notes/*")]
    return {str(path.relative_to(root)): path.read_text() for path in paths}


@pytest.fixture
def old_lake(tmp_path, monkeypatch):
    def make(name):
        with monkeypatch.context() as patch:
            patch.setattr(layout, "FORMAT_VERSION", 1)
            lake = centre.new_lake(tmp_path / name)
        for file, text in STATES[1].items():
            (lake.root / file).write_text(text)
        return lake

    monkeypatch.setattr(layout, "FORMAT_VERSION", 3)
    monkeypatch.setattr(migration, "STEPS", {1: to_2, 2: to_3})
    return make


def test_every_older_format_has_its_step():
    assert sorted(migration.STEPS) == list(range(1, layout.FORMAT_VERSION))


def test_an_older_lake_is_refused_until_it_is_migrated(old_lake):
    lake = old_lake("lake")
    with pytest.raises(JoblakeError, match=r"older format 1\. Run `joblake upkeep migrate`"):
        Lake.open(lake.root)
    with pytest.raises(JoblakeError, match="add --yes"):
        in_process("upkeep", "migrate", lake=lake)
    assert texts(lake.root) == STATES[1]
    in_process("upkeep", "migrate", "--yes", lake=lake)
    assert "version 3, the current one" in in_process("upkeep", "migrate", lake=lake)
    assert (texts(lake.root), list(lake.root.glob("*migration"))) == (STATES[3], [])


@pytest.mark.parametrize("call", ["fsync", "replace", "unlink"])
def test_after_any_failure_it_is_of_one_version_or_refused_and_resumes(old_lake, monkeypatch, call):
    real, seen = getattr(os, call), set()
    for failing_call in itertools.count():
        root, calls = old_lake(str(failing_call)).root, itertools.count()

        def failing(*arguments, calls=calls, failing_call=failing_call, **options):
            if next(calls) >= failing_call:
                raise OSError(errno.EIO, "Input/output error")
            return real(*arguments, **options)

        with monkeypatch.context() as patch:
            patch.setattr(os, call, failing)
            try:
                migration.migrate(root)
            except OSError:
                pass
            else:
                break
        stated = json.loads((root / "format.json").read_text())
        seen.add((stated["version"], "is_migrating" in stated))
        if "is_migrating" in stated:
            with pytest.raises(JoblakeError, match="half migrated"):
                Lake.open(root)
        else:
            assert texts(root) == STATES[stated["version"]]
        migration.migrate(root)
        assert texts(Lake.open(root).root) == STATES[3]
    assert {(1, False), (2, True), (2, False), (3, True)} <= seen
