"""The analyses of Weakley and others at Indiana University, on this lake's jobs."""

from itertools import groupby

from joblake.formatting import counted
from joblake.lake.query import Row
from joblake.portal import charts
from joblake.portal.blocks import Block, Chart, Missing, Page, Section, Tile, Tiles
from joblake.portal.pages.words import NO_GPU_JOBS, NO_GPU_USE, amount, gauge, named, share
from joblake.portal.visit import Visit
from joblake.reports.blocks import Note, Table

_MOST_VIOLINS = 12
_CARD_GROUPS = ("shared", "1-4", "5-16", "17+")
_OF_USERS = "Of the jobs that used a GPU, each counting once."
_BOXES = "A box is the middle half, and its whiskers end at the least and the greatest."
_NO_XALT = Missing(
    "No program runs are recorded, so these go by the jobs' names and submit lines. XALT would "
    "fill the rest."
)


def page(visit: Visit) -> Page:
    lead = ["All months", "the figures and tables of the Indiana study, on this centre's jobs"]
    [total] = visit.rows("from rpt_gpu_headlines where cluster is null") or [{"attempt_count": 0}]
    if not total["attempt_count"]:
        return Page("How GPUs are used", lead, [Section("", [NO_GPU_JOBS])])
    months = visit.rows("from rpt_gpu_monthly order by cluster, month_date")
    clusters = {name: list(own) for name, own in groupby(months, lambda row: row["cluster"])}
    splits = visit.rows(
        "from rpt_gpu_splits where split in ('category', 'card_group') "
        "order by allocated_gpu_hours desc, part"
    )
    classes = visit.rows("from rpt_application_classes order by classification, class")
    is_measured = bool(total["measured_attempt_count"])
    sections = [
        Section("", [_tiles(total)] if is_measured else [NO_GPU_USE]),
        Section("Asked for a GPU, and used one", _counts(clusters, is_measured)),
        Section("Utilization by month", _distributions(clusters) or [NO_GPU_USE]),
        Section("By the number of cards", _by_cards(visit, splits)),
        Section("By kind of work", _by_category(splits)),
        Section("Applications", _applications(classes) if classes else [NO_GPU_USE, _NO_XALT]),
    ]
    return Page("How GPUs are used", lead, sections)


def _tiles(total: Row) -> Tiles:
    def pair(label: str, name: str) -> Tile:
        using = share(total[f"mean_used_{name}_ratio"])
        return Tile(label, share(total[f"mean_{name}_ratio"]), f"{using} for those that used one")

    measured = f"of {total['measured_attempt_count']:,} measured, out of "
    measured += counted(total["attempt_count"], "job")
    by_hour = share(total["weighted_utilization_ratio"])
    return Tiles(
        [
            Tile("Never used their GPU", share(total["never_used_ratio"]), measured),
            pair("Mean utilization of a job", "utilization"),
            Tile("Utilization by GPU-hour", by_hour, "large and long jobs count for more"),
            pair("Mean peak of GPU memory", "memory"),
        ]
    )


def _months(rows: list[Row]) -> list[str]:
    return [f"{row['month_date']:%Y-%m}" for row in rows]


def _counts(clusters: dict[str, list[Row]], is_measured: bool) -> list[Block]:
    found: list[Block] = []
    names = sorted({month for rows in clusters.values() for month in _months(rows)})
    for noun, column in (("Jobs", "attempt_count"), ("Users", "user_count")):
        ways = [("asked", column, "solid"), ("used", f"using_{column}", "dash")]
        traces = [
            charts.line(
                f"{cluster}: {verb}",
                _months(rows),
                # Where nothing was measured, that none is known to have used one says nothing.
                [row[name] or (0 if row["measured_attempt_count"] else None) for row in rows],
                charts.PALETTE[place % len(charts.PALETTE)],
                dash=dash,
            )
            for place, (cluster, rows) in enumerate(clusters.items())
            for verb, name, dash in ways[: 1 + is_measured]
        ]
        axis = charts.NAMES_AXIS | {"categoryarray": names}
        figure = charts.figure(traces, axis, charts.titled(noun), showlegend=True)
        caption = "Figure 1. Jobs that were not measured count as asking, and not as using."
        found.append(Chart(f"{noun} by month", figure, caption))
    return found


def _with_quartiles(rows: list[Row]) -> list[Row]:
    return [row for row in rows if row["median_utilization_ratio"] is not None]


def _distributions(clusters: dict[str, list[Row]]) -> list[Block]:
    found: list[Block] = []
    for cluster, months in clusters.items():
        if rows := _with_quartiles(months):
            last = rows[-_MOST_VIOLINS:]
            shape = "Width is the number of jobs in each 5%, and the dot is the median."
            found += [
                Chart(
                    f"{cluster}: quartiles",
                    charts.boxes(_months(rows), rows),
                    f"Figure 2. {_OF_USERS} {_BOXES}",
                ),
                Chart(
                    f"{cluster}: distribution",
                    charts.violins(_months(last), last),
                    f"Figures 3 and 4. {_OF_USERS} {shape}",
                ),
            ]
    return found


def _by_cards(visit: Visit, splits: list[Row]) -> list[Block]:
    sizes = visit.rows(
        "select requested_card_count as cards, sum(allocated_card_hours) as hours "
        "from rpt_gpu_card_hours group by cards order by cards"
    )
    names = [str(row["cards"] or "shared") for row in sizes]
    hours = charts.bars("Card-hours", names, charts.column(sizes, "hours"), charts.PLAIN)
    axis = charts.titled("Cards asked for", **charts.NAMES_AXIS)
    figure = charts.figure([hours], axis, charts.titled("Card-hours", hoverformat=",.0f"))
    caption = "Figure 5. MIG slices and shards count as parts of a card."
    found: list[Block] = [Chart("Card-hours by cards asked for", figure, caption)]
    groups = {row["part"]: row for row in _with_quartiles(splits) if row["split"] == "card_group"}
    if known := [name for name in _CARD_GROUPS if name in groups]:
        figure = charts.boxes(known, [groups[name] for name in known])
        found.append(Chart("Utilization by cards asked for", figure, f"Figure 6. {_OF_USERS}"))
    return found


def _by_category(splits: list[Row]) -> list[Block]:
    rows = [
        [
            named(row["part"]),
            gauge(row["gpu_hours_ratio"]),
            amount(row["allocated_gpu_hours"]),
            share(row["weighted_utilization_ratio"]),
            amount(row["unmeasured_gpu_hours"]),
            amount(row["low_confidence_gpu_hours"]),
        ]
        for row in splits
        if row["split"] == "category"
    ]
    headings = ("Work", "Share", "GPU-hours", "Utilization", "Not measured", "Weakly classed")
    note = "A kind comes from evidence such as an executable or a project's title. Its accuracy is "
    return [Table(headings, rows, 4), Note(f"{note}not measured.")]


def _applications(classes: list[Row]) -> list[Block]:
    kinds = {kind: list(own) for kind, own in groupby(classes, lambda row: row["classification"])}
    found: list[Block] = [] if any(row["recorded_run_count"] for row in classes) else [_NO_XALT]
    if rows := _with_quartiles(kinds.get("install_type", [])):
        figure = charts.boxes([named(row["class"]) for row in rows], rows)
        caption = f"Figure 7. Each application's mean counts once. {_BOXES}"
        found.append(Chart("Utilization by who installed the software", figure, caption))
    figures = ("application_count", "run_hours", "run_count", "attempt_count", "elapsed_hours")
    for kind, title in (("ai", "Table I: AI or not"), ("ai_language", "Table II: AI by language")):
        cells = [
            [named(row["class"]), *(amount(row[f]) for f in figures)] for row in kinds.get(kind, [])
        ]
        headings = (title, "Applications", "Run hours", "Runs", "Jobs", "Job hours")
        found += [Table(headings, cells, len(figures))] if cells else []
    return [*found, Note("Of the jobs that used a GPU. Runs are weighted for XALT's sampling.")]
