"""The two ways of knowing who is asking. Other people log in to this host and reach its ports."""

import hmac
import secrets
from dataclasses import dataclass, field
from typing import Protocol

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from joblake.config.portal import PortalSettings
from joblake.portal.visit import Refusal

SECRET_HEADER = "X-Joblake-Secret"

_COOKIE = "joblake"


class SignOn(Protocol):
    @property
    def prefix(self) -> str:
        """What stands before each route."""

    def login(self, request: Request, settings: PortalSettings) -> str | Response | None:
        """None is the person who started the server. A response is a step of signing on."""


def is_same(given: str, secret: str) -> bool:
    return hmac.compare_digest(*(text.encode(errors="surrogateescape") for text in (given, secret)))


@dataclass(frozen=True)
class Private:
    """The printed link's token becomes a cookie, so that a page's address can be shown to others.

    A browser sends a host's cookies to all its ports. This one is only for a path that another
    user's server cannot guess.
    """

    prefix: str = field(default_factory=lambda: f"/{secrets.token_hex(8)}/")
    token: str = field(default_factory=lambda: secrets.token_urlsafe(24), repr=False)

    def login(self, request: Request, settings: PortalSettings) -> Response | None:
        if is_same(request.query_params.get("token", ""), self.token):
            response = RedirectResponse(self.prefix, 303)
            response.set_cookie(_COOKIE, self.token, path=self.prefix, httponly=True)
            return response
        if not is_same(request.cookies.get(_COOKIE, ""), self.token):
            raise Refusal(
                403, "this portal is private. Open the link that `joblake serve` printed."
            )
        return None


@dataclass(frozen=True)
class BehindProxy:
    """Without a secret, it may listen only on a socket that none but the proxy can open."""

    secret: str | None = field(repr=False)
    prefix = "/"

    def login(self, request: Request, settings: PortalSettings) -> str:
        if self.secret and not is_same(_header(request, SECRET_HEADER), self.secret):
            raise Refusal(403, "this portal answers only through the centre's sign-on page.")
        login = _header(request, settings.user_header).removesuffix(settings.user_suffix)
        # Apache writes (null) for a variable that is not set, and a comma between repeated headers.
        if login in ("", "(null)") or "," in login:
            raise Refusal(403, f"the proxy did not name one user in {settings.user_header}.")
        return login


def _header(request: Request, name: str) -> str:
    given = request.headers.getlist(name)
    return given[0].encode("latin-1").decode(errors="replace").strip() if len(given) == 1 else ""
