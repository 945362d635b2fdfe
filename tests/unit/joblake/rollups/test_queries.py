"""The rollups' SQL files, how they are rendered, and what makes a lake sum its samples again."""

import pickle
import shutil

import duckdb
import pytest

from joblake.rollups import queries
from joblake.rollups.queries import rollup_fingerprint, rollup_queries


def forget():
    for cached in (rollup_queries, rollup_fingerprint, queries._read_templates):
        cached.cache_clear()


@pytest.fixture
def copy(tmp_path, monkeypatch):
    """A folder with `sql/` and dbt's `macros/`, which are read in place of the real ones."""
    monkeypatch.setattr(queries, "_SQL_DIR", shutil.copytree(queries._SQL_DIR, tmp_path / "sql"))
    shutil.copytree(queries.PROJECT_DIR / "macros", tmp_path / "macros")
    monkeypatch.setattr(queries, "PROJECT_DIR", tmp_path)
    forget()
    yield tmp_path
    forget()


def test_each_query_is_one_statement_that_says_what_a_row_is():
    for name, sql in rollup_queries().items():
        assert sql.startswith(("-- One row", "-- No rows")), name
        assert len(duckdb.extract_statements(sql)) == 1, name


def test_a_worker_gets_the_same_queries():
    assert pickle.loads(pickle.dumps(rollup_queries())) == rollup_queries()


@pytest.mark.parametrize(
    ("old", "new", "is_changed"),
    [
        ("as held_seconds", "as seconds", True),  # In a query.
        ("macro ratio(part, whole)", "macro ratio(whole, part)", True),  # Called by a macro.
        ("macro distant_past()", "macro distant_past(zone)", False),
        ("-- One row per device in", "-- One row for each device in", False),
    ],
)
def test_the_fingerprint_follows_only_what_the_queries_use(copy, old, new, is_changed):
    before = rollup_fingerprint()
    [path] = (path for path in copy.rglob("*.sql") if old in path.read_text())
    path.write_text(path.read_text().replace(old, new))
    forget()
    assert (rollup_fingerprint() != before) == is_changed


def test_moving_macros_keeps_the_fingerprint(copy):
    before = rollup_fingerprint()
    (copy / "macros").rename(copy / "moved")
    shutil.copytree(copy / "moved", copy / "macros" / "subject")
    forget()
    assert rollup_fingerprint() == before


def test_a_macro_that_is_defined_twice_is_named(copy):
    (copy / "sql/macros/again.sql").write_text("{% macro short_host(name) %}{% endmacro %}")
    with pytest.raises(ValueError, match="macro short_host is defined twice"):
        rollup_queries()
