"""[upkeep]: how long things are kept, and when staff are told that something is wrong."""

from typing import Annotated

from pydantic import Field

from joblake.config.values import Section

Days = Annotated[int, Field(ge=1, lt=10**5)]
# Zero means that it never counts as quiet.
QuietHours = Annotated[float, Field(ge=0, lt=10**6)]


class UpkeepSettings(Section):
    keep_samples_days: Days | None = None
    settle_days: Annotated[float, Field(ge=0, lt=10**5)] = 3
    keep_runs_days: Days = 30
    alerts: bool = False
    # A daily dump or a daily run may be a little late.
    quiet_hours: QuietHours = 26
    quiet_hours_by_source: dict[str, QuietHours] = {}
