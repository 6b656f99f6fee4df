"""Two ways to learn who was mailed what. Each gives its mails as recipients, subject and Message-ID."""

from contextlib import ExitStack, contextmanager, nullcontext
from email.utils import make_msgid
from types import SimpleNamespace
from unittest.mock import patch

from qcdaemon.lab.outgoing import batch_reports, publishing
from qcdaemon.records.reports import Letter
from qcdaemon.reporting import mails
from qcdaemon.service import sending
from tests.support.mail_server import MailServer


class RealMail:
    """Whole reports and mails, through an SMTP server."""

    def __init__(self, server):
        self._server = server
        self.settings = server.settings()

    def take(self):
        while self._server.received:
            recipients, message = self._server.received.pop(0)
            yield recipients, message["Subject"], message["Message-ID"]


class BareMail:
    """The real queues, subjects, audiences, outbox and recipients, with nothing drawn and no server."""

    def __init__(self):
        self._sent = []
        self.settings = MailServer().settings()

    def sendmail(self, sender, recipients, message):
        self._sent.append((recipients, *message.decode().split("\n")))
        return {}

    def take(self):
        while self._sent:
            yield self._sent.pop(0)


@contextmanager
def bare_mail():
    mail = BareMail()
    stand_ins = [
        (batch_reports, "render_report", lambda report, letterhead: "a report"),
        (batch_reports, "read_opus", lambda data, name: None),
        (batch_reports, "on_axis", lambda spectrum, x: None),
        (batch_reports, "replace", lambda spectrum, x, y: None),
        (batch_reports, "_residuals", lambda calibration, readings, spectra: None),
        (batch_reports, "history_of", lambda lab, test, entry: ()),
        (mails, "batch_context", lambda report, letterhead: {"limits": SimpleNamespace(unit="%")}),
        (mails, "_letter", lambda subject, _, __, audience, attachment: Letter(subject, "", "", audience, attachment)),
        (publishing, "render_check", lambda check, letterhead: ""),
        (publishing, "render_upload", lambda upload, letterhead: ""),
        (publishing, "write_bytes", lambda path, data: None),
        (publishing, "write_index", lambda lab: None),
        (publishing, "address", _address),
        (publishing, "wire_form", lambda message: f"{message['Subject']}\n{message['Message-ID']}".encode()),
        (sending, "connected", lambda email: nullcontext(mail)),
    ]
    with ExitStack() as stack:
        for module, name, stand_in in stand_ins:
            stack.enter_context(patch.object(module, name, stand_in))
        yield mail


def _address(letter, sender, recipients, now):
    return {"Subject": letter.subject, "Message-ID": make_msgid(domain="example.org")}
