"""Each formula in the dbt project has a unit test, in the `_unit_tests.yml` beside its model."""

import re

from joblake.lake.layout import Lake
from joblake_dagster.runtime.dbt_process import DbtProcess
from tests.support.centre import build_parts
from tests.support.site import graph_of

COMMENT_OR_TEXT = re.compile(r"--[^\n]*|'[^']*'")
# `select *` is no product, and a whole number on the right only converts a unit.
PRODUCT_OR_QUOTIENT = re.compile(r"(?<!select)(?<!distinct)(?<!,) (\*|//?) (?!\d+(e\d+)?\b(?!\.))")

EXEMPT = {
    "fct_job_device_metrics": "It shares its macro with fct_job_metrics.",
    "fct_job_node_metrics": "It shares its macro with fct_job_metrics.",
    "int_metered_days": "Its quotient only goes into a hash that marks stale blocks.",
    "int_sheet_successions": "Its product only matches two versions of a file.",
}


def has_formula(model):
    sql = " ".join(COMMENT_OR_TEXT.sub(" ", model["compiled_code"]).split())
    return PRODUCT_OR_QUOTIENT.search(sql) is not None


def test_dbt_unit_tests_pass(manifest, tmp_path):
    lake = Lake.create(tmp_path / "lake", "UTC")
    # dbt takes the types of a test's rows from the real relations, which may be empty.
    build_parts(lake, graph_of(manifest))
    with DbtProcess(lake.work) as dbt:
        events = list(dbt.run(["test", "--select", "test_type:unit"]))
    results = [event["data"] for event in events if event["info"]["name"] == "LogTestResult"]
    statuses = {result["node_info"]["unique_id"]: result["status"] for result in results}
    assert statuses == dict.fromkeys(manifest["unit_tests"], "pass")


def test_every_model_that_multiplies_or_divides_has_a_unit_test(manifest):
    models = [node for node in manifest["nodes"].values() if node["resource_type"] == "model"]
    with_formula = {model["name"] for model in models if has_formula(model)}
    tested = {test["model"] for test in manifest["unit_tests"].values()}
    assert with_formula - tested == EXEMPT.keys()
