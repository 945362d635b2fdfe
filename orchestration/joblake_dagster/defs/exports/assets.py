"""The exports, in a job of their own: builds can come every five minutes, and need not wait."""

import time

import dagster as dg

from joblake.exports import schedule
from joblake.exports.files import export_files
from joblake.exports.postgres import export_to_postgres
from joblake.exports.selection import selected
from joblake_dagster.defs.marts.assets import PUBLISHED_KEY
from joblake_dagster.runtime.resources import LakeResource

EXPORT_KEYS = {name: dg.AssetKey(["exports", name]) for name in (schedule.FILES, schedule.POSTGRES)}


def export_assets() -> list[dg.AssetsDefinition]:
    return [
        _export_asset(schedule.FILES, "The marts as Parquet or CSV under exports/latest."),
        _export_asset(schedule.POSTGRES, "The marts in PostgreSQL, for dashboards."),
    ]


def _export_asset(target: str, description: str) -> dg.AssetsDefinition:
    @dg.asset(
        key=EXPORT_KEYS[target],
        deps=[PUBLISHED_KEY],
        group_name="exports",
        description=f"{description} It does nothing unless [export] asks for it.",
    )
    def export(lake: LakeResource) -> dg.MaterializeResult[None]:
        opened, now = lake.open(), time.time()
        if target not in schedule.configured_targets(opened):
            return dg.MaterializeResult(metadata={"tables": 0})
        state, settings = schedule.state_of(opened), opened.config.export
        schedule.record(opened, target, now, None)
        with selected(opened) as selection:
            if target == schedule.FILES:
                export_files(opened, selection, settings.formats, None)
            else:
                export_to_postgres(settings, selection)
        schedule.record(opened, target, now, state)
        return dg.MaterializeResult(metadata={"tables": len(selection.tables)})

    return export
