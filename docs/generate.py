"""Writes the reference pages that come from the code. A test fails when they are stale."""

import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import typer

from joblake.build.graph import marts
from joblake_cli.main import app
from joblake_collectors.core.limits import every_limit
from joblake_dagster.runtime.dbt_process import DbtProcess

REFERENCE = Path(__file__).parent / "reference"

_NOTICE = "<!-- Written by `make docs`. Change the code, not this page. -->"


def _command_names(group: typer.Typer) -> list[str]:
    names = [
        command.name or command.callback.__name__
        for command in group.registered_commands
        if command.callback
    ]
    for inner in (entry.typer_instance for entry in group.registered_groups):
        if inner:
            names += [f"{inner.info.name} {name}" for name in _command_names(inner)]
    return names


def commands_page() -> str:
    lines = [
        "# Commands",
        _NOTICE,
        "Results go to stdout, and progress and warnings to stderr. A failure exits with 1, and "
        "a mistake on the command line with 2.",
    ]
    for name in _command_names(app):
        text = subprocess.check_output(
            [Path(sys.executable).with_name("joblake"), *name.split(), "--help"],
            text=True,
            env={"COLUMNS": "100"},
        )
        lines += [f"## joblake {name}", f"```text\n{text}```"]
    return "\n\n".join(lines) + "\n"


def tables_page(manifest: Mapping[str, Any]) -> str:
    lines = [
        "# Tables",
        _NOTICE,
        "The tables are in the default schema of `joblake.duckdb`, where these descriptions are "
        "their comments. Null means not measured, and zero measured idle. A name ending in `_at` "
        "is an instant, `_date` a day in the lake's time zone, and `_ratio` runs from 0 to 1. "
        "[Decisions](../decisions.md) explains the figures.",
    ]
    for mart in marts(manifest):
        lines += [f"## {mart['name']}", mart["description"].strip()]
        columns = list(mart["columns"].values())
        if mart["name"] == "rpt_usage_monthly":
            columns = columns[:1]  # The others are the daily table's.
        rows = [f"| `{c['name']}` | {c['data_type']} | {c['description']} |" for c in columns]
        lines.append("\n".join(["| Column | Type | Meaning |", "|---|---|---|", *rows]))
    return "\n\n".join(lines) + "\n"


def limits_page() -> str:
    rows = [f"| {limit.subject} | {limit} | {limit.outcome} |" for limit in every_limit()]
    lines = [
        "# Limits",
        _NOTICE,
        "Each is far above what Slurm, the monitoring systems and XALT write, and none is a "
        "setting. Nothing limits the length of a file that is not read whole. See "
        "[bad input](../guides/ingest.md#bad-input) for what is kept of a rejected file or a "
        "quarantined record.",
        "\n".join(["| What | At most | Past that |", "|---|---|---|", *rows]),
    ]
    return "\n\n".join(lines) + "\n"


def pages(manifest: Mapping[str, Any]) -> dict[Path, str]:
    return {
        REFERENCE / "commands.md": commands_page(),
        REFERENCE / "limits.md": limits_page(),
        REFERENCE / "tables.md": tables_page(manifest),
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as work, DbtProcess(Path(work)) as dbt:
        for path, page in pages(dbt.manifest()).items():
            path.write_text(page, encoding="utf-8")
