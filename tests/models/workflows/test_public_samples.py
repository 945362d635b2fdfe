"""XALT's own sample files, read in place. The counts are those of their list of sources."""

import pytest

from joblake.ingest.inputs import files_under
from tests.support.site import CHECKOUT

# Records stored, and records quarantined.
SYSLOGS = {
    "osc-pitzer-a.log": (46, 1),
    "osc-pitzer-b.log": (97, 2),
    "osc-owens-v3-dup-uuid.log": (0, 1),
    "v4-run-link-pkg.log": (17, 0),
    "v4-triple-dup-uuid.log": (3, 0),
    "v2-zlib-base64.log": (19, 0),
}


@pytest.fixture(scope="module")
def samples(new_site, shared):
    site = new_site()
    outcomes = site.offer(*files_under(shared / "samples" / "xalt"))
    return site, {outcome.input.path.name: outcome for outcome in outcomes}


def test_every_file_gives_its_records(samples):
    _, outcomes = samples
    counts = {n: (o.record.stored_count, o.record.quarantined_count) for n, o in outcomes.items()}
    assert counts == {name: (1, 0) for name in outcomes if name.endswith(".json")} | SYSLOGS
    assert len(counts) == 11


def test_the_owens_chunks_are_quarantined_together(samples):
    site, outcomes = samples
    [bad] = outcomes["osc-owens-v3-dup-uuid.log"].bad_records
    assert bad.reason.startswith("160 chunks of several records have one key")
    assert site.values("select * from fct_application_runs where syshost = 'owens'") == []


def test_records_merge_into_runs(samples):
    site, _ = samples
    runs = "select run_seconds, modules like 'intel/17%' from fct_application_runs"
    assert site.values(f"{runs} where syshost = 'stampede2'") == [(0.166, True)]
    assert len(site.values(f"{runs} where run_uuid like '3ae43486-%'")) == 3


def test_checksums_hold_where_no_name_was_replaced(samples):
    """The records of packages have no personal name, and so are as XALT wrote them."""
    site, _ = samples
    query = "select has_wrong_checksum, count(*) from raw.xalt_packages group by all order by all"
    assert site.values(query) == [(False, 10), (None, 10)]


def test_the_guide_reports_the_share_of_pitzer_that_is_recognised(samples):
    site, _ = samples
    found = site.row("""
        select
            count(distinct executable) filter (evidence in ('executable', 'script')) as known,
            count(distinct executable) as executables,
            count(*) filter (evidence in ('executable', 'script')) as known_runs,
            count(*) as runs
        from fct_application_runs where syshost = 'pitzer'
    """)
    claim = "{known} of their {executables} executables, and {known_runs} of their {runs} runs"
    guide = (CHECKOUT / "docs/guides/workflows.md").read_text()
    assert claim.format(**found) in " ".join(guide.split())
