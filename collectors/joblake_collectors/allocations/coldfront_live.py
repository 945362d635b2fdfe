"""Asks ColdFront's API for its projects and allocations."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import orjson

from joblake_collectors.allocations.coldfront import TOO_OLD
from joblake_collectors.core import limits
from joblake_collectors.core.failures import PartialAnswerError, RefusedError, SourceError
from joblake_collectors.core.web import Api

Entries = list[dict[str, Any]]

_YES = "true"


@dataclass
class ColdFront:
    api: Api

    def allocations(self) -> Entries:
        try:
            entries = self._list("allocations", allocation_attributes=_YES, allocation_users=_YES)
        except RefusedError as error:
            if error.status != HTTPStatus.NOT_FOUND:
                raise
            raise SourceError(
                "it has no /api/allocations/. In ColdFront 1.1.8 or later set PLUGIN_API=True, "
                "and check url."
            ) from None
        if entries and "allocation_attributes" not in entries[0]:
            raise SourceError(TOO_OLD)
        return entries

    def own_allocations(self) -> Entries:
        """What the token's user would see without the right to see all."""
        return self._list("allocations", show_all="false")

    def projects(self) -> Entries:
        return self._list("projects", allocations=_YES, project_attributes=_YES, project_users=_YES)

    def activations(self) -> Entries | None:
        """When those that began as "New" first became active. None unless the user is staff."""
        try:
            requests = self._list("allocation-requests")
        except RefusedError:
            return None
        return [{"id": r["id"], "fulfilled_date": r.get("fulfilled_date")} for r in requests]

    def _list(self, subject: str, **wanted: str) -> Entries:
        """ColdFront answers with a bare list, unless the site has turned on paging."""
        entries: dict[int, dict[str, Any]] = {}
        parameters = wanted
        while True:
            page, count_before = self._page(subject, parameters), len(entries)
            entries |= {entry["id"]: entry for entry in page["results"]}
            if not page.get("next") or len(entries) == count_before:
                break
            # Only its query is followed. Behind a proxy its host is wrong, and would get the token.
            parameters = wanted | dict(parse_qsl(urlsplit(str(page["next"])).query))
        if page.get("next") or page.get("count", len(entries)) != len(entries):
            raise PartialAnswerError(
                f"its pages of {subject} do not add up, as when the list changes meanwhile."
            )
        return [entries[key] for key in sorted(entries)]

    def _page(self, subject: str, parameters: Mapping[str, str]) -> dict[str, Any]:
        body = self.api.ask("GET", f"/api/{subject}/", parameters, _whole)
        try:
            reply = orjson.loads(body)
            page = {"results": reply} if isinstance(reply, list) else dict(reply)
            if all(isinstance(entry["id"], int) for entry in page["results"]):
                return page
        except (ValueError, KeyError, TypeError):
            pass
        raise self.api.not_the_api(body)


def _whole(blocks: Iterator[bytes]) -> bytes:
    body = bytearray()
    for block in blocks:
        body += block
        if len(body) > limits.JSON_VALUE.most:
            raise SourceError(
                f"its answer is over the limit of {limits.JSON_VALUE}. Turn on paging in its API."
            )
    return bytes(body)
