"""Messages from Jinja templates. One in the lake's templates/ replaces the shipped one."""

import re
import traceback
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import jinja2
from jinja2.sandbox import SandboxedEnvironment

from joblake.errors import JoblakeError
from joblake.formatting import duration, percent, printable
from joblake_collectors.core.text import decode_file

KINDS = ("warning", "cancellation", "job_report", "user_digest", "project_digest")
SHIPPED_TEMPLATES = Path(__file__).with_name("templates")

_SUBJECT = "Subject:"
_A_DAY_AND_MORE = 90_060


class Templates:
    """Every value is made printable as it is put in, so none can start a line of its own.

    Without a lake they are the shipped ones.
    """

    def __init__(self, lake_root: Path | None, timezone: str) -> None:
        environment = SandboxedEnvironment(
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            finalize=lambda value: "" if value is None else printable(value),
        )

        def time(moment: datetime | float) -> str:
            second = moment.timestamp() if isinstance(moment, datetime) else moment
            return f"{datetime.fromtimestamp(second, ZoneInfo(timezone)):%a %Y-%m-%d %H:%M %Z}"

        environment.filters |= {"time": time, "percent": percent, "duration": duration}
        environment.filters["hours"] = lambda hours: f"{hours or 0:,.0f}"
        own = lake_root / "templates" if lake_root else SHIPPED_TEMPLATES
        for path in own.iterdir() if own.is_dir() else ():
            if path.suffix == ".txt" and path.stem not in KINDS:
                raise JoblakeError(
                    f"{path} would not be used. Name it after one of: {', '.join(KINDS)}."
                )
        self._paths = {
            kind: path if (path := own / f"{kind}.txt").exists() else SHIPPED_TEMPLATES / path.name
            for kind in KINDS
        }
        self._templates = {kind: _compiled(environment, path) for kind, path in self._paths.items()}

    def check_gives_notice(self, values: Mapping[str, Any]) -> None:
        """A warning must name each job that may be cancelled, and the time, in whatever form."""
        path, text = self._paths["warning"], self.render("warning", values)
        if not (doomed := [job for job in values["jobs"] if job["cancel_second"]]):
            return
        words = set(re.findall(r"\d+(?:_\d+)?", " ".join(text)))
        if missing := [job["job_id"] for job in doomed if job["job_id"] not in words]:
            raise JoblakeError(f"{path} does not name job {missing[0]}. Show each one's job_id.")
        later = [
            job | {"cancel_second": job["cancel_second"] and job["cancel_second"] + _A_DAY_AND_MORE}
            for job in values["jobs"]
        ]
        if self.render("warning", {**values, "jobs": later}) == text:
            raise JoblakeError(f"{path} does not show cancel_second. Add it, with the filter time.")

    def render(self, kind: str, values: Mapping[str, Any]) -> tuple[str, str]:
        """The subject and the body."""
        path = self._paths[kind]
        try:
            text = self._templates[kind].render(values)
        except Exception as error:  # A template is a program, and can fail as any can.
            frames = traceback.extract_tb(error.__traceback__)
            line = next((f.lineno for f in reversed(frames) if f.filename == "<template>"), 1)
            raise JoblakeError(f"{path}:{line}: {error}. Correct the template.") from None
        first, _, body = text.lstrip().partition("\n")
        if not first.lower().startswith(_SUBJECT.lower()):
            raise JoblakeError(f"{path}:1: the first line must start with {_SUBJECT}")
        return first[len(_SUBJECT) :].strip(), body.strip("\n") + "\n"


def _compiled(environment: jinja2.Environment, path: Path) -> jinja2.Template:
    try:
        return environment.from_string(decode_file(path.read_bytes()))
    except jinja2.TemplateSyntaxError as error:
        raise JoblakeError(
            f"{path}:{error.lineno}: {error.message} Correct the template."
        ) from None
