"""A site's own dbt models, built by the real dbt."""

import csv
import io
import json
import re

import dagster as dg
import pytest

from joblake.build.builder import building
from joblake.build.graph import STAGES
from joblake.errors import JoblakeError
from joblake.lake.declarations import site_problems
from joblake.lake.layout import Lake
from joblake.lake.query import open_marts
from joblake.maintenance.erasure import erase
from joblake_dagster.definitions import make_definitions
from joblake_dagster.runtime.dbt_process import DbtProcess
from joblake_dagster.runtime.site_dbt import SiteDbt
from tests.support import centre
from tests.support.portal_client import Portal, serving
from tests.support.site import CHECKOUT, dump, graph_of, in_process, job, joblake

SETTINGS = '[portal]\nsecret_env = "PORTAL_SECRET"\nstaff_logins = ["sam"]\n'
JOBS = dump(
    job(1, end="02:00", User="zelda", Account="chem"),
    job(2, end="03:00", User="bob", Account="bio"),
    job(3, end="04:00", User="bob", Account="genome"),
    job(4, end="01:00", User="bob", Account="art"),
)
BY_DEPARTMENT = "select department, cpu_hours from usage_by_department order by all"
HOURS = [("Chemistry", 2), ("Life Sciences", 7), ("No department", 1)]


def of_the_guide():
    guide = (CHECKOUT / "docs/guides/site-models.md").read_text()
    return dict(re.findall(r"in `(\S+)`:\n\n```\w+\n(.*?)```", guide, re.DOTALL))


def write(lake, files):
    for name, text in files.items():
        (lake.root / name).parent.mkdir(parents=True, exist_ok=True)
        (lake.root / name).write_bytes(text if isinstance(text, bytes) else text.encode())


def values(lake, query):
    with open_marts(lake) as marts:
        return marts.execute(query).fetchall()


def own_tables(lake):
    return {name for (name,) in values(lake, "show tables") if name[:4] not in "fct_ dim_ rpt_"}


@pytest.fixture(scope="module")
def lake(tmp_path_factory, manifest):
    folder = tmp_path_factory.mktemp("own")
    lake = centre.new_lake(folder / "it's {{ here }}", SETTINGS)
    centre.add(lake, folder, {"jobs.txt": JOBS})
    centre.build_parts(lake, graph_of(manifest))
    return lake


@pytest.fixture(scope="module")
def dbt(lake):
    with DbtProcess(lake.work) as process:
        yield process


@pytest.fixture
def build(lake, dbt, manifest):
    """With those files alone. Gives the problems by file."""

    def run(files):
        for path in (
            path
            for name in ("models", "seeds", "tests")
            for path in lake.root.glob(f"{name}/**/*.*")
        ):
            path.unlink()
        write(lake, files)
        graph = graph_of(manifest)
        with building(lake, graph) as own:
            for stage in STAGES:
                {"diagnosis": own.roll_up, "scheduling": own.simulate}.get(stage, lambda: None)()
                assert list(own.parts(stage)) == []
            site = SiteDbt(lake, graph, dbt)
            own.add_site_tables(site.identity, site.build)
            own.publish()
        with open_marts(lake) as marts:
            return dict(site_problems(marts, "joblake"))

    return run


def test_a_broken_file_is_named_and_takes_only_what_rests_on_it(lake, build):
    broken = {
        "models/typo.sql": ("select nothing from {{ ref('fct_jobs') }}", "nothing"),
        "models/above.sql": ("select * from {{ ref('typo') }}", "a table that it reads is broken"),
        "models/deep/jinja.sql": ("select {{ 1 + }}", "Compilation Error"),
        "models/lost.sql": (
            "select * from {{ ref('int_jobs') }}",
            "'int_jobs' which was not found",
        ),
        "models/FCT_JOBS.sql": ("select 1", "joblake has a table named fct_jobs"),
        "models/two words.sql": ("select 1", "letters, digits and _"),
        "models/vandal.sql": (
            "{{ config(pre_hook='delete from marts.main.fct_jobs') }} select 1",
            "read-only",
        ),
        "models/open.sql": ("{{ config(meta={'visible_to': 'all'}) }} select 1", "Give one of"),
        "models/mine.sql": ("{{ config(meta={'visible_to': 'user'}) }} select 1", '"user_name"'),
        "models/loop.sql": ("select * from {{ ref('loop') }}", "loop reads loop"),
        "models/leaky.sql": (
            "{{ config(meta={'visible_to': 'everyone', 'visible_column': ['n']}) }} select 1 as n",
            "Write visible_columns",
        ),
        "models/unset.sql": ("select {{ env_var('NOT_SET') }}", "NOT_SET"),
        "seeds/money.csv": ('grant\n"1,200.50"\n', "column_types"),
        "models/astray.csv": ("a\n1\n", "go in seeds/"),
        "seeds/blank.csv": ("", "it is empty"),
        "models/singly.sql": ("select 1 as n", "the test has_no_rows failed"),
    }
    sound = {
        "models/order.sql": "{{ config(materialized='view') }} "
        "select count(*) as n from {{ ref('fct_jobs') }}",
        "seeds/site.CSV": "a\n1\n",
        "models/loop.yml": "models: [{name: loop, description: Its model is broken.}]",
        "tests/has_no_rows.sql": "select * from {{ ref('singly') }}",
    }
    problems = build(of_the_guide() | sound | {name: text for name, (text, _) in broken.items()})
    assert problems.keys() == broken.keys()
    for name, (_, said) in broken.items():
        assert said in problems[name]
    assert own_tables(lake) == {"departments", "usage_by_department", "order", "site"}
    assert values(lake, 'select n, (select count(*) from fct_jobs) from "order"') == [(4, 4)]
    assert values(lake, BY_DEPARTMENT) == HOURS


def test_a_table_that_fails_its_test_or_loses_its_properties_does_not_stay(lake, build):
    files = of_the_guide()
    twice = {"seeds/departments.csv": files["seeds/departments.csv"] + "chem,Physics\n"}
    assert "the test unique_departments_account failed" in build(files | twice)[min(twice)]
    assert own_tables(lake) == set()
    for name, text in (
        ("models/departments.yml", "seeds: [\n"),
        ("models/departments.yml", "seeds: [{name: departmens}]"),
        ("tests/misspelt.sql", "select * from {{ ref('departmens') }}"),
        ("tests/unclosed.sql", "select * from {{ ref('departments')"),
    ):
        assert (list(build(files | {name: text})), own_tables(lake)) == ([name], set())
    assert (build({}), own_tables(lake)) == ({}, set())


@pytest.mark.parametrize(
    ("encoding", "first", "end"),
    [("utf-8-sig", "sep=;\r\n", "\r\n"), ("utf-16", "", "\r\n"), ("cp1252", "", "\r")],
)
def test_a_seed_reads_as_a_spreadsheet_saves_it(lake, build, encoding, first, end):
    seed = f"{first}account;department{end}chem;Chimie, générale{end}".encode(encoding)
    assert build(of_the_guide() | {"seeds/departments.csv": seed}) == {}
    assert values(lake, BY_DEPARTMENT) == [("Chimie, générale", 2), ("No department", 8)]


def test_only_what_is_declared_is_shown_or_exported_with_pseudonyms(lake, build, monkeypatch):
    by_user = """
        {{ config(meta={'visible_to': 'user', 'pseudonymous': {'hashed': ['user_name']}}) }}
        select distinct user_name, 54321 as staff_number, '<b>=1' as "a""b"
        from {{ ref('fct_jobs') }}"""
    assert build(of_the_guide() | {"models/by_user.sql": by_user}) == {}
    with serving(lake.root) as address:
        portal = Portal(address)

        def listed(login):
            return {row[0] for row in portal.page(login, "tables").rows[1:]}

        assert listed("sam") == {"departments", "usage_by_department", "by_user"}
        assert listed("bob") == {"usage_by_department", "by_user"}
        for route in ("tables", "table.csv"):
            assert portal.ask("bob", route, name="departments").status_code == 404
            assert portal.ask("bob", route, name="fct_jobs").status_code == 404
        assert portal.page("bob", "tables", name="by_user").rows[1:] == [["bob", "54321", "<b>=1"]]
        text = portal.ask("sam", "table.csv", name="by_user").content.decode("utf-8-sig")
        assert {row["user_name"] for row in csv.DictReader(io.StringIO(text))} == {"bob", "zelda"}

    def exported(lake):
        in_process("export", "--format", "csv", "--table", "[bdu]*", lake=lake)
        tables = json.loads((lake.root / "exports/latest/manifest.json").read_text())["tables"]
        return {n: len(own["columns"]) for n, own in tables.items() if not n.startswith("dim_")}

    assert exported(lake) == {"by_user": 3, "departments": 2, "usage_by_department": 4}
    monkeypatch.setenv("KEY", "k" * 32)
    hiding = centre.configured(lake.root, '[export]\npseudonym_key_env = "KEY"\n')
    try:
        assert exported(hiding) == {"by_user": 1, "usage_by_department": 4}
        assert re.fullmatch(
            r"user_name\n(anon-\w+\n){2}", (lake.root / "exports/latest/by_user.csv").read_text()
        )
        with pytest.raises(JoblakeError, match="departments is left out"):
            in_process("export", "--format", "csv", "--table", "departments", lake=hiding)
    finally:
        centre.configured(lake.root, SETTINGS)


def test_a_run_publishes_them_and_they_outlive_an_erasure_and_a_restore(tmp_path):
    lake = Lake.create(tmp_path / "first", "America/New_York", "main")
    centre.add(lake, tmp_path, {"jobs.txt": JOBS.replace("chem", "zelda_lab")})
    more = {
        "seeds/rooms.csv": "user_name,room\rzelda,12\rbob,14\r",
        "seeds/departments.csv": of_the_guide()["seeds/departments.csv"].replace(
            "chem", "zelda_lab"
        ),
        "models/days.sql": "{{ config(materialized='view') }} "
        "select distinct started_at::date::varchar as day from {{ ref('fct_jobs') }}",
        "models/typo.sql": "select nothing",
    }
    write(lake, of_the_guide() | more)
    assert lake.root / "seeds/rooms.csv" in erase(lake, ["zelda"]).site_files
    in_process("upkeep", "backup", tmp_path / "backup", lake=lake)
    root = tmp_path / "restored"
    assert joblake("upkeep", "restore", tmp_path / "backup", lake=root).returncode == 0
    lake = Lake.open(root)

    done = joblake("run", lake=root)
    assert (done.returncode, "models/typo.sql: " in done.stderr) == (1, True), done.stderr
    assert values(lake, BY_DEPARTMENT) == HOURS
    assert values(lake, "select sum(room) from fct_jobs join rooms using (user_name)") == [(54,)]
    assert b"zelda" not in lake.published.read_bytes()
    assert values(lake, "from days") == [("2025-02-28",)]
    assert joblake("run", lake=root).returncode == 1

    graph = make_definitions(root).resolve_asset_graph()
    node = graph.get(dg.AssetKey(["site", "usage_by_department"]))
    assert node.parent_keys == {
        dg.AssetKey("rpt_usage_monthly"),
        dg.AssetKey(["site", "departments"]),
    }
    assert "unique_departments_account" in {check.name for check in graph.asset_check_keys}

    (root / "models/typo.sql").write_text("select 1 as mended")
    assert joblake("run", lake=root).returncode == 0
    assert values(lake, "from typo") == [(1,)]
