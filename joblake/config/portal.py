"""[portal]: how `joblake serve` knows who is asking, and what each person may see."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from joblake.config.monitoring import Variable
from joblake.config.values import Name, Section, as_list

Logins = Annotated[list[Name], BeforeValidator(as_list)]


class PortalSettings(Section):
    secret_env: Variable | None = None
    proxy_group: Name | None = None
    user_header: Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_-]*$")] = "X-Forwarded-User"
    user_suffix: str = ""
    staff_logins: Logins = []
    managers: dict[str, Logins] = {}
    pis_are_managers: bool = False
