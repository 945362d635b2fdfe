"""The dbt tests that guard publication can fail."""

import pytest

from tests.support.site import CHECKOUT, dump, job, step


@pytest.mark.parametrize(
    ("damage", "failing"),
    [
        ("insert into fct_job_steps from fct_job_steps", "one_row_each_in_fct_job_steps"),
        ("update fct_jobs set cpu_efficiency_ratio = 1.01", "ratios_run_from_0_to_1_in_fct_jobs"),
        ("update fct_job_steps set job_key = 'none'", "fct_job_steps_join_to_fct_jobs"),
        ("update fct_job_days set allocated_cpu_seconds = 1", "fct_job_days_sums_to_fct_jobs"),
        ("delete from rpt_usage_monthly", "rpt_usage_monthly_sums_to_fct_jobs"),
    ],
)
def test_damage_is_caught(site, damage, failing):
    site.add(dump(job(1), step("1.batch"))).connection.execute(damage)
    assert site.failing_dbt_tests() == [failing]


def test_every_mart_has_a_contract_and_describes_its_columns(manifest):
    models = [
        n
        for n in manifest["nodes"].values()
        if n["resource_type"] == "model" and n["fqn"][1] == "marts"
    ]
    assert len(models) == len(list(CHECKOUT.glob("dbt_project/models/marts/*/*.sql")))
    for model in models:
        assert model["contract"]["enforced"]
        assert model["description"].startswith("One row per")
        assert all(column["description"] for column in model["columns"].values())
