"""A real SMTP server on loopback."""

import asyncio
import email
import email.policy
import socket

from aiosmtpd.controller import Controller


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def parse(message):
    return email.message_from_bytes(message, policy=email.policy.default)


class MailServer:
    def __init__(self, reads=True, **options):
        """Unless it `reads` them, it only accepts mails, and so takes little of a benchmark's processor."""
        self._reads = reads
        self.port, self._options, self._controller = free_port(), options, None
        self.received = []  # (recipients, message)
        self.refused_addresses = set()  # for good
        self.refused_subjects = set()
        self.refusal = "451 try later"  # of those subjects
        self.seconds_to_accept = 0
        self.tried = []  # every recipient that was named

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        self._controller = Controller(self, hostname="127.0.0.1", port=self.port, **self._options)
        self._controller.start()

    def stop(self):
        if self._controller:
            self._controller.stop()
            self._controller = None

    def settings(self, security="none", extra=""):
        return f"""
[email]
host = "127.0.0.1"
port = {self.port}
security = "{security}"
sender = "qc@example.org"
reports_to = ["manager@example.org"]
alerts_to = ["qa@example.org"]
{extra}
"""

    @property
    def subjects(self):
        return [message["Subject"].removesuffix(" [simulated]") for _, message in self.received]

    async def handle_RCPT(self, server, session, envelope, address, options):
        self.tried.append(address)
        if address in self.refused_addresses:
            return "550 no such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        if not self._reads:
            return "250 OK"
        message = parse(envelope.content)
        if any(word in message["Subject"] for word in self.refused_subjects):
            return self.refusal
        self.received.append((envelope.rcpt_tos, message))
        await asyncio.sleep(self.seconds_to_accept)
        return "250 OK"
