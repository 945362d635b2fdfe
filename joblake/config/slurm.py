"""[[slurm]]: the clusters that a run pulls from."""

import re
import shlex
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from joblake.config.values import Day, Hours, Name, Section, as_list


def _as_command(value: Any) -> Any:
    return shlex.split(value) if isinstance(value, str) else value


def _as_cluster_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w.-]*", name, re.ASCII):
        raise ValueError("give one name that `sacctmgr show cluster` lists")
    return name.lower()  # As slurmdbd keeps it.


class SlurmSource(Section):
    cluster: Annotated[Name, AfterValidator(_as_cluster_name)]
    since: Day | None = None
    every_minutes: Annotated[int, Field(ge=5, le=7 * 1440)] = 60
    window_hours: Annotated[float, Field(ge=0.25, le=24)] = 24
    late_hours: Annotated[list[Hours], BeforeValidator(as_list)] = [3, 72]
    timeout_seconds: Annotated[float, Field(gt=0, le=86_400)] = 300
    retries: Annotated[int, Field(ge=0, le=8)] = 2
    running_jobs: bool = True
    write_back: bool = False
    write_back_after_minutes: Annotated[float, Field(ge=0, le=1440)] = 10
    bin_dir: Path | None = None
    command_prefix: Annotated[list[Name], BeforeValidator(_as_command)] = []

    @property
    def name(self) -> str:
        return f"slurm:{self.cluster}"


def one_for_each_cluster(sources: list[SlurmSource]) -> list[SlurmSource]:
    if len({source.cluster for source in sources}) < len(sources):
        raise ValueError("two entries have the same cluster. Remove one")
    return sources
