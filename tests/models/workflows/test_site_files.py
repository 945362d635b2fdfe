"""The catalogue and the overrides, as a site writes them."""

import pytest

from joblake.build.publication import current_inputs
from joblake.build.workflow_tables import workflow_tables
from joblake.config.catalogue import load_catalogue
from joblake.doctor.checks import examine
from joblake.errors import JoblakeError
from joblake.lake.layout import Lake


@pytest.fixture
def lake(tmp_path):
    return Lake.create(tmp_path / "lake", "UTC")


def overrides(lake, content):
    (lake.root / "overrides.csv").write_bytes(content)
    rows = workflow_tables(lake.config.workflows)["overrides"].to_pylist()
    return [(row["application"], row["category"], row["is_ai"], row["note"]) for row in rows]


def test_the_built_in_catalogue_is_large_and_gives_no_sign_to_two_applications():
    catalogue = load_catalogue(None)
    entries = catalogue.applications.values()
    assert sum(entry.category in catalogue.categories for entry in entries) >= 100
    assert all(
        e.category in catalogue.categories or e.role in ("language", "utility") for e in entries
    )
    signs = [sign for entry in entries for sign in entry.signs()]
    assert len(signs) == len(set(signs))


def test_a_site_adds_to_an_application_or_replaces_it(tmp_path):
    (path := tmp_path / "applications.toml").write_text(
        '[applications.wrf]\nexecutables = "wrf_local"\n'
        '[applications.ICON]\nreplace = true\ncategory = "ai"\npackages = ["icon"]\n'
    )
    found = load_catalogue(path).applications
    assert {"wrf.exe", "wrf_local"} <= set(found["WRF"].executables)
    assert (found["ICON"].category, list(found["ICON"].signs())) == ("ai", [("package", "icon")])
    assert "wrf_local" not in load_catalogue(None).applications["WRF"].executables


@pytest.mark.parametrize(
    "content",
    [
        'application,category,note\nmüll,molecular_dynamics,"a, b"\n'.encode(),
        b"Reviewed\r\n\r\nApplication;Category;Notes;\r\nM\xfcll ;Molecular dynamics;a, b;\r\n;;",
        "application\tcategory\tnote\nmüll\tmolecular-dynamics\ta, b".encode("utf-16"),
        "review_rank,application,job_name,allocated_gpu_hours,example_account,category,note\n"
        '1,müll,,9.5,x,molecular_dynamics,"a, b"\n2,later,,1,x,,\n'.encode("utf-8-sig"),
    ],
)
def test_overrides_read_alike_however_they_were_saved(lake, content):
    assert overrides(lake, content) == [("müll", "molecular_dynamics", False, "a, b")]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("overrides.csv", "application,acount,category\n", ':1: "acount" is not a column. Did you'),
        ("overrides.csv", "application,category\nx,bioinfo\n", ':2: category is "bioinfo". Did'),
        ("overrides.csv", "application,is_ai\nx,maybe\n", ':2: is_ai is "maybe"'),
        ("overrides.csv", "application,category\n,ai\n", ":2: it would apply to every job"),
        ("overrides.csv", "application,category\na,b,ai\n", ":2: found 3 cells, expected 2"),
        ("overrides.csv", 'application,category\n"a,ai\nb,ai\n', "Check the double quotes"),
        ("overrides.csv", "job_id,category\n4.1E+05,ai\n", ':2: job_id is "4.1E+05"'),
        ("overrides.csv", "x,ai\n", "it has no header"),
        ("applications.toml", "[applications.X]\nexecutables = 'x'", "X has no category"),
        ("applications.toml", "[applications.X]\ncategory = 'ai'", "X has nothing to match"),
        ("applications.toml", "[applications.WRF]\ncategory = 'md'", "add [categories.md]"),
        ("applications.toml", "[applications.WRF]\nexecutable = 'x'", "Did you mean executables?"),
        ("applications.toml", "[applications.WRF]\nmodules = 'wrf/4'", "without its folder"),
        ("applications.toml", "[applications.WRF\n", "line 1"),
    ],
)
def test_a_mistake_stops_a_build_and_the_doctor_names_it(lake, name, content, message):
    (lake.root / name).write_text(content)
    with pytest.raises(JoblakeError):
        workflow_tables(Lake.open(lake.root).config.workflows)
    [problem] = [check.finding for check in examine(lake) if check.level == "problem"]
    assert problem.startswith(str(lake.root / name))
    assert message in problem


@pytest.mark.parametrize("name", ["overrides.csv", "applications.toml"])
def test_an_edit_calls_for_a_build(lake, name):
    before = current_inputs(lake)
    (lake.root / name).write_text("\n")
    assert current_inputs(lake) != before
