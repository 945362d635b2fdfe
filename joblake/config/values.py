"""The kinds of value that several sections take."""

import difflib
import zoneinfo
from datetime import date, datetime
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

# Of a pull. Dagster's UI needs a first day to offer.
EARLIEST_DAY = date(2015, 1, 1)


def check_timezone(name: str) -> str:
    try:
        zoneinfo.ZoneInfo(name)
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
        known = {zone.lower(): zone for zone in zoneinfo.available_timezones()}
        near = difflib.get_close_matches(name.lower(), known, n=1)
        example = known[near[0]] if near else "America/New_York"
        raise ValueError(f'"{name}" is not a time zone. Use a name such as {example}') from None
    return name


def _as_date(value: Any) -> Any:
    day = date.fromisoformat(value) if isinstance(value, str) else value
    if isinstance(day, date) and day.year < EARLIEST_DAY.year:
        raise ValueError(f"give a date from {EARLIEST_DAY} on")
    return day.date() if isinstance(day, datetime) else day


def _as_name(text: str) -> str:
    if not text.strip() or "\0" in text:
        raise ValueError("give a name, or leave the setting out")
    return text.strip()


def as_list(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


Hours = Annotated[float, Field(gt=0, le=24 * 366)]
Timezone = Annotated[str, AfterValidator(check_timezone)]
Name = Annotated[str, Field(min_length=1), AfterValidator(_as_name)]
Day = Annotated[date, Field(strict=True), BeforeValidator(_as_date)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)
