"""The tables that the site's own models have made."""

from datetime import datetime
from decimal import Decimal

import duckdb

from joblake.lake.sql import identifier
from joblake.portal.blocks import Block, Link, Links, Missing, Page, Section
from joblake.portal.pages.job_list import PAGE_ROWS, pager
from joblake.portal.pages.words import NONE, minute
from joblake.portal.visit import Refusal, Visit
from joblake.reports.blocks import Note, Table
from joblake.reports.results import table_text


def page(visit: Visit) -> Page:
    if visit.asked("name"):
        return _one(visit, _name(visit))
    rows = [[Link(name, "tables", name=name), said] for name, said in visit.site_tables.items()]
    block: Block = Table(("Table", "Description"), rows) if rows else Missing("There are none.")
    return Page("Tables", ["The centre's own tables"], [Section("", [block])])


def download(visit: Visit) -> duckdb.DuckDBPyConnection:
    return visit.marts.execute(f"from {identifier(_name(visit))}")


def _name(visit: Visit) -> str:
    if (name := visit.asked("name") or "") not in visit.site_tables:
        raise Refusal(404, "there is no such table.")
    return name


def _one(visit: Visit, name: str) -> Page:
    query = f"from {identifier(name)} limit {PAGE_ROWS + 1} offset $first"
    rows = visit.rows(query, first=(visit.page_number() - 1) * PAGE_ROWS)
    blocks: list[Block] = [Note("It has no rows that you may see.")]
    if rows:
        is_text = [not isinstance(value, int | float | Decimal) for value in rows[0].values()]
        cells = [list(map(_cell, row.values())) for row in rows[:PAGE_ROWS]]
        links = pager("tables", visit, len(rows) > PAGE_ROWS)
        blocks = [
            Table(list(rows[0]), cells, [*reversed(is_text), True].index(True)),
            Links([*links, Link("Download as CSV", "table.csv", name=name)]),
        ]
    return Page(name, [visit.site_tables[name]], [Section("", blocks)])


def _cell(value: object) -> str:
    if isinstance(value, datetime):
        return minute(value)
    return NONE if value is None else table_text(value)
