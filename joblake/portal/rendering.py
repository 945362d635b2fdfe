"""Pages as HTML. Every value is escaped by the templates, and no page makes markup itself."""

import re
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import jinja2

from joblake.formatting import printable

_HERE = Path(__file__).parent
# A job can have thousands of steps, cards or NICs.
_MOST_ROWS = 200
# Other backticks stay, since they may be part of a job's name.
_COMMAND = re.compile(r"`(joblake [a-z ]+)`")


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


@cache
def static_files() -> dict[str, Path]:
    # Importing plotly for the sake of one file would take longer than writing a report.
    found = find_spec("plotly")
    assert found and found.origin
    plotly = Path(found.origin).parent / "package_data" / "plotly.min.js"
    return {path.name: path for path in (plotly, *(_HERE / "static").iterdir())}


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_HERE / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals["most_rows"] = _MOST_ROWS
    environment.filters["kind"] = lambda block: type(block).__name__
    environment.filters["commands_apart"] = _COMMAND.split
    # A character that turns the direction of writing could disguise the text after a job's name.
    environment.filters["printable"] = printable
    return environment
