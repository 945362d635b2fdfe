"""Cases that the planted centre lacks, made by changing a copy of its published marts."""

import duckdb
import pytest

from joblake.portal.publication import Publication
from joblake.portal.rendering import render
from joblake.portal.routes import ROUTES
from joblake.portal.row_security import Viewer
from tests.support.portal_client import Parsed

OWNED = ("rpt_job_list", "rpt_usage_daily", "rpt_usage_monthly", "rpt_wasted_hours")


@pytest.fixture
def changed(unshared):
    def change(*statements):
        with duckdb.connect(unshared.published) as marts:
            marts.execute(";".join(statements))
        publication = Publication(unshared)

        def page(login, route, **asked):
            with publication.visit(unshared, Viewer(login, login == "sam"), asked) as visit:
                shown = ROUTES[route].show(visit)
            return Parsed(render("page.html", page=shown, is_served=True, has_page=str))

        return page

    return change


def test_a_project_with_anothers_name_gains_nothing(changed):
    page = changed(
        *(
            f"update {table} set project = 'Catalysis' where account = 'bio'"
            for table in (*OWNED, "rpt_allocation_burndown")
        )
    )
    # 777 hours are bio's, and 1,000 chem's. Staff see what a report on ann has.
    for login, route, name in (("ann", "project", "Catalysis"), ("sam", "user", "ann")):
        text = page(login, route, name=name).text
        assert ("1,000" in text, "777" in text, "Secret" in text) == (True, False, False)
    text = page("bea", "project", name="Catalysis").text
    assert ("1,000" in text, "777" in text, "700101" in text) == (False, True, False)
    assert "only your own jobs and those of the accounts that you manage" in text


def test_budgets_reach_an_account_below_and_a_user_without_jobs(changed):
    page = changed(
        *(f"update {t} set project = 'Folding' where account = 'sweeps'" for t in OWNED),
        "update rpt_job_list set pi = 'bea' where account = 'sweeps'",
        "update dim_associations set user_name = 'new' where user_name = 'ann'",
    )
    assert "777" in page("zed", "").text
    new = page("new", "")
    assert "Catalysis: GPU-hours left" in new.charts
    assert ["main", "chem", "new", "42"] in new.rows


def test_what_is_not_known_is_not_shown_as_a_whole_or_as_zero(changed):
    page = changed(
        "update rpt_usage_monthly set unknown_gpu_attempt_count = 1 where account = 'physics'",
        "update rpt_gpu_monthly set measured_attempt_count = 0, using_attempt_count = null, "
        "using_user_count = 0 where month(month_date) = 4",
        "update rpt_allocation_burndown set is_lower_bound = true, cluster = 'main', "
        "granted_hours = 24691356.4, remaining_hours = 12345678.2 where account = 'bio'",
        # As if the only job of April had started in March.
        "delete from rpt_wasted_hours where month(month_date) = 4",
    )
    assert "GPU-hours allocated at least 24 " in page("ann", "").text
    assert page("sam", "gpus").charts["Users by month"]["data"][1]["y"][1] is None
    budget = page("bob", "", month="2025-04")
    assert budget.row("Folding (main)")[4] == "at least 50%"
    assert budget.charts["Folding (main): GPU-hours left"]["data"][0]["y"][-1] == 12345678.2
    assert "No waste was measured" not in budget.text
