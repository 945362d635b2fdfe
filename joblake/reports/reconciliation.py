"""How the lake's totals stand against sreport's."""

from dataclasses import dataclass

import duckdb

from joblake.lake.query import Row, fetch

# An old difference that has been looked into would otherwise be reported for ever.
RECENT_TOTALS = """(
    select * from rpt_reconciliation
    qualify period_ended_at > max(period_started_at) over (partition by cluster) - interval 31 day
)"""

_SHOWN_DIFFERENCES = 10


@dataclass(frozen=True)
class Reconciliation:
    compared_count: int
    differing_count: int
    largest: list[str]


def reconcile(marts: duckdb.DuckDBPyConnection) -> Reconciliation:
    totals = fetch(marts, f"from {RECENT_TOTALS} order by abs(difference_seconds) desc, account")
    differing = [total for total in totals if not total["is_reconciled"]]
    largest = [_describe(total) for total in differing[:_SHOWN_DIFFERENCES]]
    return Reconciliation(len(totals), len(differing), largest)


def _describe(total: Row) -> str:
    return (
        "{cluster}, {account}, from {period_started_at:%Y-%m-%d}: {lake_seconds:,} "
        "{resource}-seconds, and {sreport_seconds:,} in sreport ({likely_cause})"
    ).format(**total)
