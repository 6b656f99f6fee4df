"""Sending the outbox. A mail leaves it only after the server has accepted it."""

import logging
import smtplib
import ssl
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta

from qcdaemon.config import Email
from qcdaemon.formats.files import write_bytes
from qcdaemon.lab.site import Lab
from qcdaemon.records.errors import Refusal
from qcdaemon.records.reports import Audience, Notice
from qcdaemon.reporting.mails import address, notice_letter, wire_form
from qcdaemon.reporting.paths import safe_name
from qcdaemon.store import mails, memos, outbox
from qcdaemon.store.outbox import Mail

log = logging.getLogger(__name__)
_AT_ONCE = 20

Refused = dict[str, str]  # the server's reply for each recipient that it did not accept


class ServerUnreachable(Refusal):
    """No mail can be sent just now, through no fault of any one mail."""


def send_pending(lab: Lab, now: datetime) -> int:
    """Try a few due mails. Returns how many."""
    due = outbox.due_mail(lab.db, now, _AT_ONCE)
    if not due:
        return 0
    # If the disk is full, this fails first; otherwise the mail would go again and again, never marked as sent.
    memos.put(lab.db, "last sending", now.isoformat())
    try:
        with _transport(lab) as send:
            memos.put(lab.db, "mail server", "")
            for mail in due:
                if not _send(lab, mail, send, now):
                    break
    except ServerUnreachable as error:
        memos.put(lab.db, "mail server", str(error))
        raise
    return len(due)


def send_at_once(lab: Lab, notice: Notice, now: datetime) -> None:
    """Past the outbox, and with no record: for a test, or when nothing can be stored."""
    if not (email := lab.settings.email):
        raise Refusal("there is no [email] section, so mails are written to the reports folder")
    letter, recipients = notice_letter(notice, lab.letterhead()), email.recipients(notice.audience)
    with connected(email) as server:
        refused = server.sendmail(email.sender, recipients, wire_form(address(letter, email.sender, recipients, now)))
    if refused:
        raise Refusal(f"the server refused {', '.join(refused)}")


@contextmanager
def connected(email: Email) -> Iterator[smtplib.SMTP]:
    server: smtplib.SMTP | None = None
    try:
        try:
            # Without a context of our own, smtplib checks no certificate.
            context = ssl.create_default_context(cafile=email.ca_file) if email.security != "none" else None
            if email.security == "tls":
                server = smtplib.SMTP_SSL(email.host, email.port, timeout=email.timeout_seconds, context=context)
            else:
                server = smtplib.SMTP(email.host, email.port, timeout=email.timeout_seconds)
            if email.security == "starttls":
                server.starttls(context=context)
            if email.user:
                server.login(email.user, email.password())
            server.ehlo_or_helo_if_needed()
        except UnicodeError:  # its message would quote part of the password
            raise ServerUnreachable("the mail host, user and password must be plain ASCII") from None
        except (OSError, Refusal) as error:
            raise ServerUnreachable(f"cannot use the mail server {email.host}:{email.port} ({error})") from None
        yield server
        with suppress(OSError):
            server.quit()
    finally:
        if server:
            server.close()


@contextmanager
def _transport(lab: Lab) -> Iterator[Callable[[Mail, list[str]], Refused]]:
    email = lab.settings.email

    def to_file(mail: Mail, recipients: list[str]) -> Refused:
        write_bytes(lab.settings.site.reports / "mail" / f"{mail.id:06}-{safe_name(mail.subject)}.eml", mail.message)
        return {}

    def to_server(mail: Mail, recipients: list[str]) -> Refused:
        assert email
        try:
            refused = server.sendmail(email.sender, recipients, mail.message)
        except smtplib.SMTPRecipientsRefused as error:
            # A server that hangs up part-way reports only some recipients, yet none has the mail.
            refused = dict.fromkeys(recipients, next(iter(error.recipients.values()))) | error.recipients
        except smtplib.SMTPResponseException as error:
            refused = dict.fromkeys(recipients, (error.smtp_code, bytes(error.smtp_error)))  # type: ignore[arg-type]
        return {to: f"{code} {reply.decode(errors='replace')}" for to, (code, reply) in refused.items()}

    if email is None:
        yield to_file
    else:
        with connected(email) as server:
            yield to_server


def _send(lab: Lab, mail: Mail, send: Callable[[Mail, list[str]], Refused], now: datetime) -> bool:
    """Returns whether the connection is still good."""
    recipients, connected_still = _recipients(lab, mail), True
    try:
        refused = send(mail, recipients) if recipients or not lab.settings.email else {}
    except OSError as error:
        refused, connected_still = dict.fromkeys(recipients or ["the reports folder"], str(error)), False
    reached = [to for to in recipients if to not in refused]
    refused = {to: reply for to, reply in refused.items() if not _has_left(lab, to, reply)}
    with lab.db.transaction(now):
        outbox.supersede_earlier_mail(lab.db, mail, reached)
        if refused:
            to, reply = next(iter(refused.items()))
            log.warning('mail "%s" was not accepted for %s: %s', mail.subject, to, reply)
            delay = min(timedelta(seconds=2 ** min(mail.attempts + 1, 20)), outbox.LONGEST_RETRY)
            outbox.retry_mail(lab.db, mail, [*mail.reached, *reached], now + delay, f"{to}: {reply}")
        else:
            outbox.mail_done(lab.db, mail)
        if reached or not refused:
            outcome = ", ".join(reached) or (
                "nobody else: superseded or readdressed" if lab.settings.email else "a file"
            )
            mails.add_delivery(lab.db, mail.id, outcome)
            lab.db.audit("mail sent", mail.subject, outcome)
    return connected_still


def _recipients(lab: Lab, mail: Mail) -> list[str]:
    """By today's settings, so that fixing an address redirects what is waiting; and all who hold an earlier verdict."""
    email = lab.settings.email
    if email is None:
        return []
    holders = [*outbox.told_before(lab.db, mail), *outbox.also_to(lab.db, mail)]
    everyone = dict.fromkeys([*email.recipients(mail.audience), *holders])
    return [to for to in everyone if to not in mail.reached]


def _has_left(lab: Lab, to: str, reply: str) -> bool:
    """Someone who is no longer in the settings, and whom the server refuses for good (RFC 5321's 5xx)."""
    email = lab.settings.email
    return email is not None and to not in email.recipients(Audience.BOTH) and reply.startswith("5")
