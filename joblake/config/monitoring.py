"""[[prometheus]] and [[influxdb]]: the monitoring systems that a run pulls from."""

import re
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from joblake.config.values import Day, Hours, Name, Section, as_list

_HIDDEN = "***"
_IDENTIFIER = r"[A-Za-z_][A-Za-z0-9_]*"


def _without_secrets(url: Any) -> Any:
    """A refusal quotes the value that it refuses, so this comes before any."""
    if not isinstance(url, str):
        return url
    url = re.sub(r"(?s)^(\w+://)?.*@", rf"\1{_HIDDEN}@", url.strip())
    return re.sub(r"(?s)([?#]).*", rf"\1{_HIDDEN}", url)


def _as_base_url(url: str) -> str:
    if _HIDDEN in url:
        raise ValueError(
            "leave out the user, the password and any ?query. Use username and password_env, "
            "or token_env"
        )
    parts = urlsplit(url)
    is_host = all(0 < len(word) < 64 for word in (parts.hostname or "").rstrip(".").split("."))
    if parts.scheme not in ("http", "https") or not is_host or parts.port == 0:
        raise ValueError("give an address such as http://monitor:9090")
    return url.rstrip("/")


def _hidden_unless_a_name(value: Any) -> Any:
    """What is no variable's name may be the secret itself."""
    is_name = isinstance(value, str) and re.fullmatch(r"[A-Z_][A-Z0-9_]*", value)
    return value if is_name else _HIDDEN


def _as_variable(name: str) -> str:
    if name == _HIDDEN:
        raise ValueError("give the name, in capitals, of an environment variable with the secret")
    return name


def _as_label(name: str) -> str:
    if not re.fullmatch(_IDENTIFIER, name):
        raise ValueError("a label's name has only letters, digits and _")
    return name


Url = Annotated[str, AfterValidator(_as_base_url), BeforeValidator(_without_secrets)]
Variable = Annotated[str, AfterValidator(_as_variable), BeforeValidator(_hidden_unless_a_name)]
Label = Annotated[str, AfterValidator(_as_label)]
Values = Annotated[list[str], Field(min_length=1), BeforeValidator(as_list)]


class MonitoringSource(Section):
    kind: ClassVar[str]

    url: Url
    name: Name | None = None
    cluster: Name | None = None
    since: Day | None = None
    every_minutes: Annotated[int, Field(ge=5, le=7 * 1440)] = 60
    window_minutes: Annotated[int, Field(ge=1, le=1440)] = 60
    lag_minutes: Annotated[float, Field(ge=0, le=1440)] = 5
    late_hours: Annotated[list[Hours], BeforeValidator(as_list)] = [3]
    timeout_seconds: Annotated[float, Field(gt=0, le=86_400)] = 120
    retries: Annotated[int, Field(ge=0, le=8)] = 3
    username: Name | None = None
    password_env: Variable | None = None
    token_env: Variable | None = None
    ca_file: Path | None = None
    match: dict[str, Values] = {}
    match_pattern: dict[str, str] = {}
    exclude: dict[str, Values] = {}
    mapping: Path | None = None
    keep_devices: Annotated[list[Name], BeforeValidator(as_list)] = []
    ignore_warnings: Annotated[list[Name], BeforeValidator(as_list)] = []

    @model_validator(mode="before")
    @classmethod
    def _text_is_a_url(cls, entry: Any) -> Any:
        """Else its refusal would quote it, with any password."""
        return {"url": entry} if isinstance(entry, str) else entry

    @model_validator(mode="after")
    def _one_way_to_sign_on(self) -> Self:
        if bool(self.username) != bool(self.password_env) or (self.username and self.token_env):
            raise ValueError("give both username and password_env, or only token_env")
        return self

    @property
    def host(self) -> str | None:
        """The label that names the host, if not one of the catalogue's."""
        return None

    @property
    def short_name(self) -> str:
        if self.name:
            return self.name
        return self._place() + (f"@{self.cluster}" if self.cluster else "")

    @property
    def full_name(self) -> str:
        """What the commit records know it by."""
        return f"{self.kind}:{self.short_name}"

    def has_had(self, full_name: str) -> bool:
        """Whether it has that name, or would have with another cluster."""
        if self.name:
            return full_name == self.full_name
        return f"{full_name}@".startswith(f"{self.kind}:{self._place()}@")

    def _place(self) -> str:
        return self.url.partition("://")[2]


class PrometheusSource(MonitoringSource):
    kind = "prometheus"

    host_label: Label | None = None
    tenant: Annotated[str, Field(pattern=r"^[!-~]+$")] | None = None
    match: dict[Label, Values] = {}
    match_pattern: dict[Label, str] = {}
    exclude: dict[Label, Values] = {}

    @property
    def host(self) -> str | None:
        return self.host_label


class InfluxSource(MonitoringSource):
    kind = "influxdb"

    database: Name = "telegraf"
    retention_policy: Name | None = None
    host_tag: Name | None = None

    @property
    def host(self) -> str | None:
        return self.host_tag

    def _place(self) -> str:
        return f"{super()._place()}/{self.database}"
