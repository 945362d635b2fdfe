"""The project's own materializations hold a mart to its contract, as dbt's do."""

import shutil

import duckdb
import pytest
import yaml

from joblake.errors import JoblakeError
from joblake.warehouse.project import PROJECT_DIR, build_file
from joblake_dagster import dbt_process

COLUMNS = [{"name": "a", "data_type": "bigint"}, {"name": "b", "data_type": "varchar[]"}]
SELECTS = {
    "kept": "['x'] as b, 1::bigint as a",
    "retyped": "1.5::double as a, ['x'] as b",
    "widened": "1::bigint as a, ['x'] as b, true as c",
    "narrowed": "1::bigint as a",
}
FORMS = {
    "table": "{{ config(materialized='table') }} select %s from range(9)",
    "view": "{{ config(materialized='view') }} select %s from range(9)",
    "sliced": "{{ config(materialized='table') }} select %s from range(9) "
    "where {{ in_key_range('range::varchar') }}",
}
RANGES = (
    "{{ config(materialized='table', contract={'enforced': false}) }} "
    "from (values (0, '0', '3'), (1, '4', '4'), (2, '5', '8')) as cut (slice, first_key, last_key)"
)


def write_project(folder):
    (folder / "models").mkdir(parents=True)
    (folder / "macros").mkdir()
    for name in ("profiles.yml", "macros/materializations.sql", "macros/slices.sql"):
        shutil.copy(PROJECT_DIR / name, folder / name)
    project = {"name": "joblake", "profile": "joblake", "models": {"+contract": {"enforced": True}}}
    (folder / "dbt_project.yml").write_text(yaml.safe_dump(project))
    models = {f"{case}_{form}": FORMS[form] % SELECTS[case] for case in SELECTS for form in FORMS}
    for name, sql in models.items():
        (folder / "models" / f"{name}.sql").write_text(sql)
    (folder / "models" / "int_key_ranges_cut.sql").write_text(RANGES)
    described = [{"name": name, "columns": COLUMNS} for name in models]
    (folder / "models" / "models.yml").write_text(yaml.safe_dump({"models": described}))


def test_only_a_mart_that_keeps_its_contract_builds(tmp_path, monkeypatch):
    write_project(tmp_path / "project")
    monkeypatch.setattr(dbt_process, "PROJECT_DIR", tmp_path / "project")
    events = []
    with dbt_process.DbtProcess(tmp_path) as dbt, pytest.raises(JoblakeError) as failure:
        events.extend(dbt.run(["run"]))
    nodes = (e["data"]["node_info"] for e in events if e["info"]["name"] == "LogModelResult")
    assert {node["node_name"]: node["node_status"] for node in nodes} == {
        f"{case}_{form}": "success" if case == "kept" else "error"
        for case in SELECTS
        for form in FORMS
    } | {"int_key_ranges_cut": "success"}
    assert "retyped_sliced has a as BIGINT, and the model as DOUBLE" in str(failure.value)
    assert "widened_view has c as absent, and the model as BOOLEAN" in str(failure.value)
    with duckdb.connect(build_file(tmp_path)) as built:
        for form in FORMS:
            assert built.execute(f"from kept_{form}").fetchall() == [(1, ["x"])] * 9
