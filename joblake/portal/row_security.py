"""Who sees which rows. Every page, chart and download reads the marts through these views.

A mart that is not listed here has no view, so a page cannot read it. The views go by a
connection's variables, and one that is not set lets nothing through.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import duckdb

from joblake.config.portal import PortalSettings
from joblake.lake.job_rows import JOB_TABLES, row_ranges
from joblake.lake.query import Row, fetch

_BY_OWNER = "rpt_job_list rpt_usage_daily rpt_usage_monthly rpt_wasted_hours".split()
_OF_THE_CENTRE = """
    rpt_application_classes rpt_gpu_card_hours rpt_gpu_headlines rpt_gpu_monthly rpt_gpu_splits
    rpt_policy_comparison rpt_roofline_heatmap rpt_switch_congestion_hourly
""".split()

_NO_RANGES = "set variable job_rows = map([]::varchar[], []::bigint[][])"
_IS_STAFF = "getvariable('is_staff')"
_IS_OWN = "user_name = getvariable('login')"
# The first two are cheap, and spare nearly every row the third.
_IS_MANAGED = """(
    len(getvariable('managed')) > 0 and list_contains(getvariable('managed_accounts'), account)
    and list_contains(getvariable('managed'), [cluster, account, coalesce(project, account)])
)"""
_MAY_SEE_LIMIT = f"""(
    user_name is null or {_IS_OWN} or list_contains(getvariable('managed_accounts'), account)
)"""
_OWN_ACCOUNTS = f"""(
    select list(distinct lower(account)) from (
        select account from visible.rpt_usage_monthly
        union all select account from marts.dim_associations where is_current and {_IS_OWN}
    )
)"""

_CHARGES = """
    select
        cluster, account, coalesce(project, account) as project,
        arg_max_null(pi, coalesce(started_at, submitted_at)) as pi
    from marts.rpt_job_list where account is not null group by all
"""
# `accounts` are those that draw on a budget: its own, and the ones below them, which have its
# project and PI but no budget. A project's name is not enough, since another PI can choose it too.
_BUDGETS = """
    with budgets as (
        select *, string_split(lower(account), ',') as named from marts.rpt_allocation_burndown
    ),
    below as (
        select project, pi, list(distinct lower(account)) as accounts from derived.charges
        where lower(account) not in (select unnest(named) from budgets where origin <> 'slurm')
        group by all
    )
    select budgets.* exclude (named), list_concat(named, below.accounts) as accounts
    from budgets left join below on
        budgets.project = below.project and budgets.pi is not distinct from below.pi
        and origin <> 'slurm'
"""


def _view(table: str, condition: str, columns: str = "*") -> tuple[str, str]:
    return table, f"select {columns} from marts.{table} where {condition}"


def _near(table: str) -> str:
    first, last = (f"getvariable('job_rows')['{table}'][{at}]" for at in (1, 2))
    return f"({first} is null or rowid between {first} and {last})"


# In the order in which they need each other.
_VIEWS = (
    *(_view(table, f"job_key = getvariable('job_key') and {_near(table)}") for table in JOB_TABLES),
    *(
        _view(
            table,
            f"{_IS_STAFF} or {_IS_OWN} or {_IS_MANAGED}",
            "* replace (coalesce(project, account) as project)",
        )
        for table in _BY_OWNER
    ),
    *(_view(table, _IS_STAFF) for table in _OF_THE_CENTRE),
    _view("dim_gpu_models", "true"),
    _view("dim_inferences", "true", "inference, title"),
    _view(
        "dim_associations",
        f"{_IS_STAFF} or ({_MAY_SEE_LIMIT} and list_contains({_OWN_ACCOUNTS}, lower(account)))",
    ),
    # A budget's balance is shown to all who draw on it, though it sums the jobs of others.
    (
        "rpt_allocation_burndown",
        f"""from derived.budgets where {_IS_STAFF} or ({_MAY_SEE_LIMIT} and (
            list_has_any({_OWN_ACCOUNTS}, accounts) or pi = getvariable('pi')
            or (origin <> 'slurm' and list_contains(getvariable('named'), lower(project)))
        ))""",
    ),
    _view(
        "rpt_allocation_days",
        "allocation_key in (select allocation_key from visible.rpt_allocation_burndown)",
    ),
)


@dataclass(frozen=True)
class Viewer:
    """The person who started a private server, or writes a report, is staff without a login."""

    login: str | None
    is_staff: bool = False


@dataclass(frozen=True)
class Charge:
    """Where jobs are charged. `pi` is that of the latest job, so a former PI sees no more."""

    cluster: str
    account: str
    project: str
    pi: str | None


@dataclass(frozen=True)
class Managed:
    """`names` are those that the settings give the viewer. `projects` says if each is whole."""

    pi: str | None
    names: frozenset[str]
    charges: list[Charge]
    projects: dict[str, bool]

    @classmethod
    def of(cls, login: str | None, settings: PortalSettings, known: list[Charge]) -> "Managed":
        names = frozenset(name.lower() for name, own in settings.managers.items() if login in own)
        pi = login if settings.pis_are_managers else None
        charges = [
            one
            for one in known
            if (pi and one.pi == pi) or one.project.lower() in names or one.account.lower() in names
        ]
        partial = {one.project for one in set(known) - set(charges)} if charges else set()
        return cls(pi, names, charges, {one.project: one.project not in partial for one in charges})


def create_views(connection: duckdb.DuckDBPyConnection) -> list[Charge]:
    """The publication is attached as `marts`."""
    connection.execute(f"create schema derived; create table derived.charges as {_CHARGES}")
    connection.execute(f"create table derived.budgets as {_BUDGETS}")
    connection.execute(f"create schema visible; {_NO_RANGES}")
    for name, query in _VIEWS:
        connection.execute(f"create view visible.{name} as {query}")
    return [Charge(**row) for row in fetch(connection, "from derived.charges")]


def restrict(cursor: duckdb.DuckDBPyConnection, viewer: Viewer, managed: Managed) -> None:
    charges = managed.charges
    cursor.execute(f"use memory.visible; {_NO_RANGES}")
    for name, kind, value in (
        ("is_staff", "boolean", viewer.is_staff),
        ("login", "varchar", viewer.login),
        ("managed", "varchar[][]", [[one.cluster, one.account, one.project] for one in charges]),
        ("pi", "varchar", managed.pi),
        ("named", "varchar[]", sorted(managed.names)),
        ("managed_accounts", "varchar[]", sorted({one.account for one in charges})),
    ):
        cursor.execute(f"set variable {name} = ?::{kind}", [value])


def open_job(
    cursor: duckdb.DuckDBPyConnection, job_key: str, indexed_tables: Sequence[str]
) -> Row | None:
    """Makes the tables of jobs hold that attempt if the viewer may see it, and else none."""
    found = fetch(
        cursor, "select job_key, project from rpt_job_list where job_key = $key", key=job_key
    )
    ranges = row_ranges(cursor, "marts", indexed_tables, job_key)
    cursor.execute("set variable job_key = ?::varchar", [job_key if found else None])
    query = "set variable job_rows = map(?::varchar[], ?::bigint[][])"
    cursor.execute(query, [list(ranges), list(ranges.values())])
    return found[0] if found else None
