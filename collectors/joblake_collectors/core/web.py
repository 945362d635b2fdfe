"""Asks a live source's HTTP API, with a time limit and retries, and keeps its secret."""

import base64
import json
import os
import re
import ssl
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urljoin, urlsplit

import requests

from joblake_collectors.core.failures import (
    Answer,
    AnswerTooLargeError,
    RefusedError,
    SourceError,
    UnavailableError,
    with_retries,
)

_BLOCK_BYTES = 2**16
_CONNECT_SECONDS = 10
_LONGEST_WAIT_SECONDS = 60
_SHOWN_ERROR_CHARACTERS = 300
_TOO_LARGE_STATUSES = (408, 413, 414, 431, 504)
_UNAVAILABLE_STATUSES = (429, 500, 502, 503)
# The words of Prometheus, of the servers that share its API, and of InfluxDB.
_TOO_LARGE = re.compile(
    r"too many (samples|series|chunks|points|time ?series)|timed out|query.timeout"
    r"|deadline exceeded|max-select-|err-mimir-max-|exceeds? (the )?(limit|max)|limit \S+ violated"
    r"|exceeded (the )?(\w+ )?(limit|max)|-search\.max(?!Concurrent)|resources ?exhausted",
    re.IGNORECASE,
)
_TOKEN_ADVICE = "Check the token in the variable that token_env names."
_ADVICE = {
    401: "Check username and password_env, or token_env.",
    403: "Give this user or token the right to read.",
    404: "Check url: it ends where the API's own paths begin.",
}


@dataclass(frozen=True)
class Credentials:
    """`scheme` is Basic, which takes a username, or the word that goes before a token."""

    scheme: str
    secret: str = field(repr=False)
    username: str = ""

    def encoded(self) -> str:
        if self.scheme != "Basic":
            return self.secret
        return base64.b64encode(f"{self.username}:{self.secret}".encode()).decode()


@dataclass(frozen=True)
class Endpoint:
    url: str
    timeout_seconds: float
    retries: int
    credentials: Credentials | None = None
    ca_file: Path | None = None
    headers: Mapping[str, str] = field(default_factory=dict)


class Api:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._session = requests.Session()
        # Else a proxy variable would be sent the secret, and ~/.netrc would replace it.
        self._session.trust_env = False
        self._session.verify = _trusted_certificates(endpoint.ca_file)
        self._session.headers.update({"Accept": "application/json", **endpoint.headers})
        if given := endpoint.credentials:
            self._session.headers["Authorization"] = f"{given.scheme} {given.encoded()}"

    def close(self) -> None:
        self._session.close()

    def ask(
        self,
        method: str,
        path: str,
        parameters: Mapping[str, str],
        read: Callable[[Iterator[bytes]], Answer],
    ) -> Answer:
        """`read` gets the body in blocks, and starts afresh if the question is put again."""
        return with_retries(
            lambda: self._ask_once(method, path, parameters, read),
            self._endpoint.retries,
            lambda error: isinstance(error, UnavailableError),
        )

    def refusal(self, said: object) -> SourceError:
        """For an error inside an answer whose status was 200."""
        kind = AnswerTooLargeError if _TOO_LARGE.search(str(said)) else SourceError
        return kind(f"the query failed: {self.shown(said)}.")

    def unreadable(self, body: bytes, opening: bytes) -> SourceError:
        """For a body that is not the JSON expected, which begins with `opening`."""
        if body.startswith(opening):
            # A proxy that speaks HTTP/1.0 to the server ends a cut answer as it does a whole one.
            return UnavailableError("its answer broke off.")
        return self.not_the_api(body)

    def not_the_api(self, body: bytes) -> SourceError:
        return SourceError(
            f'the answer is not the API\'s JSON: "{self.shown(_words_of(body[:4096]))}". Check '
            "url, and that no proxy or sign-on page is in the way."
        )

    def shown(self, said: object) -> str:
        """A server's own words, which may repeat the request's headers."""
        text = str(said)
        if given := self._endpoint.credentials:
            text = text.replace(given.encoded(), "***").replace(given.secret, "***")
        printable = "".join(c for c in " ".join(text.split()) if c.isprintable())
        if len(printable) <= _SHOWN_ERROR_CHARACTERS:
            return printable.rstrip(".")
        # Some servers quote the whole query before they give the cause.
        half = _SHOWN_ERROR_CHARACTERS // 2
        return f"{printable[:half]} ... {printable[-half:].rstrip('.')}"

    def _ask_once(
        self,
        method: str,
        path: str,
        parameters: Mapping[str, str],
        read: Callable[[Iterator[bytes]], Answer],
    ) -> Answer:
        seconds = self._endpoint.timeout_seconds
        deadline = time.monotonic() + seconds
        try:
            with self._session.request(
                method,
                self._endpoint.url + path,
                params=dict(parameters) if method == "GET" else None,
                data=dict(parameters) if method == "POST" else None,
                timeout=(min(seconds, _CONNECT_SECONDS), seconds),
                allow_redirects=False,
                stream=True,
            ) as reply:
                if reply.status_code != 200:
                    raise self._bad_status(reply)
                return read(self._blocks(reply, deadline))
        except requests.RequestException as error:
            raise self._no_answer(error) from None

    def _blocks(self, reply: requests.Response, deadline: float) -> Iterator[bytes]:
        for block in reply.iter_content(_BLOCK_BYTES):
            if time.monotonic() > deadline:
                raise self._too_slow()
            yield block

    def _too_slow(self) -> SourceError:
        seconds = self._endpoint.timeout_seconds
        return AnswerTooLargeError(f"it gave no whole answer in {seconds:g} s (timeout_seconds).")

    def _bad_status(self, reply: requests.Response) -> SourceError:
        status = reply.status_code
        if reply.is_redirect:
            target = urlsplit(urljoin(reply.url, reply.headers["Location"]))
            place = f"{target.scheme}://{target.netloc.rpartition('@')[2]}{target.path}"
            return SourceError(
                f"it redirects to {self.shown(place)}, and joblake follows no redirect. Correct "
                "url, or if that is a sign-on page, give a token or a password."
            )
        words = _words_of(next(reply.iter_content(_BLOCK_BYTES), b"")) or reply.reason
        message = f"it answered {status}: {self.shown(words)}."
        if status in _ADVICE:
            has_token = (given := self._endpoint.credentials) and given.scheme != "Basic"
            advice = _TOKEN_ADVICE if status == 401 and has_token else _ADVICE[status]
            return RefusedError(f"{message} {advice}", status)
        if status in _TOO_LARGE_STATUSES or (status != 429 and _TOO_LARGE.search(words)):
            return AnswerTooLargeError(message)
        if status in _UNAVAILABLE_STATUSES:
            wait = reply.headers.get("Retry-After", "")
            seconds = int(wait) if wait.isdecimal() else 0
            return UnavailableError(message, min(seconds, _LONGEST_WAIT_SECONDS))
        return SourceError(message)

    def _no_answer(self, error: requests.RequestException) -> SourceError:
        cause: BaseException = error
        while deeper := cause.__cause__ or cause.__context__:
            cause = deeper
        said = self.shown(getattr(cause, "strerror", None) or cause)
        if isinstance(cause, ssl.SSLCertVerificationError):
            return SourceError(
                f"its certificate is not trusted: {cause.verify_message.rstrip('.')}. Check the "
                "host in url, and name the issuer's certificate in ca_file."
            )
        if isinstance(cause, ssl.SSLError) and not isinstance(cause, ssl.SSLEOFError):
            return SourceError(f"TLS failed: {said}. Check ca_file, and that url needs https.")
        if isinstance(cause, TimeoutError) and not isinstance(error, requests.ConnectTimeout):
            return self._too_slow()
        if isinstance(error, requests.exceptions.ChunkedEncodingError):
            return UnavailableError("its answer broke off.")
        return UnavailableError(f"it cannot be reached: {said}.")


def _trusted_certificates(ca_file: Path | None) -> str | bool:
    """The machine's own by default, since a centre's authority is there and not in certifi."""
    if ca_file is None:
        return ssl.get_default_verify_paths().cafile or True
    if not (ca_file.is_file() and os.access(ca_file, os.R_OK)):
        raise SourceError(f"ca_file {ca_file} is not a readable file.")
    return str(ca_file)


def _words_of(body: bytes) -> str:
    """The message in an API's JSON, or the text of a proxy's page."""
    text = body.decode(errors="replace")
    try:
        reply = json.loads(text)
        return str(reply.get("error") or reply.get("message") or reply.get("detail") or text)
    except (ValueError, AttributeError):
        is_page = text.lstrip().startswith("<")
        markup = r"(?is)<(head|style|script)\b.*?</\1>|<[^>]*>"
        return (re.sub(markup, " ", text) if is_page else text).strip()
