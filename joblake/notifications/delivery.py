"""Writes a message and sends it by every configured channel."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from joblake.errors import JoblakeError
from joblake.lake.layout import CONFIG_NAME, Lake
from joblake.notifications.addresses import ADDRESSES_NAME, read_addresses
from joblake.notifications.channels import ChannelError, Message, post, send_mail
from joblake.notifications.wording import Templates

_IDENTITY = ("cluster", "job_id", "inference", "cancel_second")


@dataclass
class Delivery:
    sent_to: list[str] = field(default_factory=list)
    has_reached_user: bool = False
    problems: list[str] = field(default_factory=list)

    def facts(self) -> dict[str, Any]:
        return {"sent_to": self.sent_to, "reason": " ".join(self.problems)}


class Courier:
    def __init__(self, lake: Lake) -> None:
        self._settings = lake.config.notifications
        self.book = read_addresses(lake.root, self._settings.domain)
        self._templates = Templates(lake.root, lake.config.timezone)
        self._timezone = lake.config.timezone
        # Waiting for a dead server once for each user would hold up the whole pass.
        self._down: dict[str, str] = {}

    def check_has_channel(self) -> None:
        if not (self._settings.smtp or self._settings.webhook):
            raise JoblakeError(
                f"there is no way to send anything. Set smtp or webhook under [notifications] in "
                f"{CONFIG_NAME}."
            )

    def can_reach(self, user: str | None) -> bool:
        smtp, webhook = self._settings.smtp, self._settings.webhook
        return bool((smtp and self.book.of_user(user)) or (webhook and webhook.reaches_users))

    def compose(self, kind: str, name: str, **values: Any) -> Message:
        return self._compose(self._templates, kind, name, values)

    def compose_surely(
        self, kind: str, user: str, jobs: list[dict[str, Any]]
    ) -> tuple[Message, list[str]]:
        """With any problem. Users must hear of a cancellation, whatever a site's template does."""
        try:
            if kind == "warning":
                self._templates.check_gives_notice({"name": user, "jobs": jobs})
            return self.compose(kind, user, jobs=jobs), []
        except JoblakeError as error:
            message = self._compose(Templates(None, self._timezone), kind, user, {"jobs": jobs})
            return message, [f"{error} The shipped one stands in for it."]

    def _compose(
        self, templates: Templates, kind: str, name: str, values: dict[str, Any]
    ) -> Message:
        is_project = kind == "project_digest"
        addresses = (
            self.book.projects.get(name.lower(), []) if is_project else self.book.of_user(name)
        )
        subject, body = templates.render(kind, {"name": name} | values)
        jobs = [{key: job[key] for key in _IDENTITY if key in job} for job in values["jobs"]]
        return Message(kind, name, addresses, subject, body, jobs)

    def deliver(self, message: Message, is_mail_only: bool = False) -> Delivery:
        smtp, webhook = self._settings.smtp, None if is_mail_only else self._settings.webhook
        delivery = Delivery()
        if smtp and message.addresses:
            self._try("mail", delivery, partial(send_mail, smtp, message))
            delivery.has_reached_user = bool(delivery.sent_to)
        elif not webhook:
            delivery.problems.append(
                f"{message.name} has no address. Set a domain, or add one to {ADDRESSES_NAME}."
            )
        # Mail that failed is tried again, and a staff channel need not hear of each try.
        if webhook and (webhook.reaches_users or not delivery.problems):
            self._try("webhook", delivery, partial(post, webhook, message))
            delivery.has_reached_user |= webhook.reaches_users and "webhook" in delivery.sent_to
        return delivery

    def _try(self, channel: str, delivery: Delivery, send: Callable[[], list[str]]) -> None:
        try:
            if channel in self._down:
                raise ChannelError(self._down[channel])
            delivery.sent_to += send()
        except ChannelError as error:
            delivery.problems.append(str(error))
            if error.is_down:
                self._down[channel] = str(error)
