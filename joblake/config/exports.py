"""[export]: where the marts are copied to, for dashboards and other tools."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from joblake.config.monitoring import Variable
from joblake.config.values import Name, Section, as_list


class ExportSettings(Section):
    formats: Annotated[list[Literal["parquet", "csv"]], BeforeValidator(as_list)] = []
    postgres_env: Variable | None = None
    postgres_schema: Annotated[str, Field(min_length=1, max_length=63)] = "joblake"
    tables: Annotated[list[Name], Field(min_length=1), BeforeValidator(as_list)] = ["*"]
    pseudonym_key_env: Variable | None = None
    every_minutes: Annotated[int, Field(ge=5, le=7 * 1440)] = 60
