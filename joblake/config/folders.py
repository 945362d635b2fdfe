"""[[sources]]: the folders that a run collects from."""

from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from joblake.config.values import Name, Section, Timezone


def _as_field_list(value: Any) -> Any:
    return ",".join(map(str, value)) if isinstance(value, list) else value


def _as_moment(value: Any) -> Any:
    return datetime.fromisoformat(value) if isinstance(value, str) else value


class FolderSource(Section):
    path: Path
    format: Name | None = None
    cluster: Name | None = None
    timezone: Timezone | None = None
    fields: Annotated[str, BeforeValidator(_as_field_list)] | None = None
    node: Name | None = None
    gpu_model: Name | None = None
    start: Annotated[datetime, BeforeValidator(_as_moment)] | None = None
    interval_seconds: Annotated[float, Field(gt=0, le=86_400)] | None = None
    mapping: Path | None = None
    keep_devices: Annotated[str, BeforeValidator(_as_field_list)] | None = None
    # With less, a file that is still being written could lose its end.
    remove_after_days: Annotated[float, Field(ge=1, lt=10**5)] | None = None
