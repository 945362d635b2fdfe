"""A real SMTP server on loopback, which keeps what it is sent."""

import email
import email.policy
import socket
from contextlib import contextmanager

from aiosmtpd.controller import Controller


class Mailbox:
    def __init__(self):
        self.received, self.refused, self.port = [], set(), None

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address in self.refused:
            return "550 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        mail = email.message_from_bytes(envelope.content, policy=email.policy.default)
        self.received.append((envelope.rcpt_tos, mail))
        return "250 OK"

    def subjects(self):
        return [(*to, mail["Subject"]) for to, mail in self.received]

    def bodies(self):
        return [mail.get_content() for _, mail in self.received]

    def settings(self, more="", smtp=""):
        return (
            f'\n[notifications]\ndomain = "example.edu"\n{more}\n[notifications.smtp]\n'
            f'host = "127.0.0.1"\nport = {self.port}\nsender = "hpc@example.edu"\n{smtp}\n'
        )


@contextmanager
def mail_server(**options):
    mailbox = Mailbox()
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        mailbox.port = probe.getsockname()[1]
    controller = Controller(
        mailbox, "127.0.0.1", mailbox.port, server_hostname="localhost", ready_timeout=30, **options
    )
    controller.start()
    try:
        yield mailbox
    finally:
        controller.stop()
