"""[dask]: the cluster that reads files, rolls up days and replays scenarios."""

import re
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from joblake.config.values import Name, Section, as_list

_HOST = r"[A-Za-z0-9_][\w.-]*"


def _is_wildcard(host: str) -> bool:
    """Dask would replace one by the address from which a public server is reached."""
    return not host.strip("0.:[]")


def _as_address(text: str) -> str:
    found = re.fullmatch(rf"(?:tcp|tls)://({_HOST}|\[[\da-fA-F:]+\]):(\d{{1,5}})/?", text, re.ASCII)
    if not found or _is_wildcard(found[1]) or not 0 < int(found[2]) < 2**16:
        raise ValueError("give the scheduler's address, such as tls://dask01:8786")
    return text.removesuffix("/")


def _as_host(text: str) -> str:
    if not re.fullmatch(_HOST, text, re.ASCII) or _is_wildcard(text):
        raise ValueError("give the name or IPv4 address by which the nodes reach this machine")
    return text


def _as_option(text: str) -> str:
    if not re.fullmatch(r"--[a-z-]+(=.*)?", text):
        raise ValueError('give each option in its long form, such as "--qos=debug"')
    return text


WorkerCount = Annotated[int, Field(ge=1, le=1000)]


class DaskSlurmSettings(Section):
    workers: WorkerCount
    partition: Name | None = None
    account: Name | None = None
    cpus: Annotated[int, Field(ge=1, le=1024)] = 4
    memory_gib: Annotated[float, Field(ge=0.25, lt=10**6)] | None = None
    time_limit_minutes: Annotated[int, Field(ge=1, lt=10**6)] = 120
    sbatch_options: Annotated[
        list[Annotated[Name, AfterValidator(_as_option)]], BeforeValidator(as_list)
    ] = []
    setup: Annotated[list[Name], BeforeValidator(as_list)] = []
    python: Path | None = None
    bin_dir: Path | None = None
    host: Annotated[Name, AfterValidator(_as_host)] | None = None
    port: Annotated[int, Field(ge=1, lt=2**16)] | None = None


class DaskSettings(Section):
    address: Annotated[Name, AfterValidator(_as_address)] | None = None
    tls_ca_file: Path | None = None
    tls_cert_file: Path | None = None
    tls_key_file: Path | None = None
    local_workers: WorkerCount | None = None
    slurm: DaskSlurmSettings | None = None
    wait_minutes: Annotated[float, Field(gt=0, le=7 * 1440)] = 30
    min_tasks: Annotated[int, Field(ge=1, le=10_000)] = 2

    @model_validator(mode="after")
    def _is_one_cluster(self) -> Self:
        if sum(way is not None for way in (self.address, self.local_workers, self.slurm)) != 1:
            raise ValueError("give exactly one of address, local_workers and [dask.slurm]")
        if (self.address or "").startswith("tls://"):
            if not (self.tls_ca_file and self.tls_cert_file):
                raise ValueError("a tls:// address needs tls_ca_file and tls_cert_file")
        elif self.tls_ca_file or self.tls_cert_file or self.tls_key_file:
            raise ValueError(
                "the tls_ settings go with a tls:// address. A cluster that joblake starts has "
                "keys of its own"
            )
        return self
