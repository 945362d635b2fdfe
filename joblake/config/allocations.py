"""[allocations] and [[coldfront]]: how budgets are counted, and where they are pulled from."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, model_validator

from joblake.config.monitoring import Url, Variable
from joblake.config.values import Day, Name, Section


class SlurmLimits(Section):
    """Says that a cluster's GrpTRESMins are budgets, as they are if usage does not decay."""

    since: Day
    reset: Literal["never", "monthly", "quarterly", "yearly"] = "never"


class AllocationSettings(Section):
    rate_days: Annotated[int, Field(ge=1, le=366)] = 30
    slurm_limits: dict[str, SlurmLimits] = {}


class ColdFrontAttributes(Section):
    """The site's own names of attributes."""

    account: Name | None = None
    gpu_hours: Name | None = None
    cpu_hours: Name | None = None
    billing_hours: Name | None = None
    start_date: Name | None = None
    end_date: Name | None = None
    project: Name | None = None
    description: Name | None = None
    field_of_science: Name | None = None


class ColdFrontSource(Section):
    url: Annotated[Url, AfterValidator(lambda url: url.removesuffix("/api"))]
    token_env: Variable = "COLDFRONT_TOKEN"
    name: Name = "coldfront"
    every_minutes: Annotated[int, Field(ge=5, le=7 * 1440)] = 360
    timeout_seconds: Annotated[float, Field(gt=0, le=86_400)] = 300
    retries: Annotated[int, Field(ge=0, le=8)] = 3
    ca_file: Path | None = None
    clusters: dict[str, Name] = {}
    attributes: ColdFrontAttributes = ColdFrontAttributes()

    @model_validator(mode="before")
    @classmethod
    def _text_is_a_url(cls, entry: Any) -> Any:
        """Else its refusal would quote it, with any password."""
        return {"url": entry} if isinstance(entry, str) else entry
