"""Sending the outbox. A mail leaves it only after the server has accepted it."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime, timedelta

from qcdaemon.formats.files import write_bytes
from qcdaemon.lab.outgoing.attaching import attachment_for
from qcdaemon.lab.site import Lab
from qcdaemon.records.errors import Refusal
from qcdaemon.records.reports import Attachment, Audience, Notice, Tone
from qcdaemon.reporting.mails import address, notice_letter, wire_form
from qcdaemon.reporting.paths import safe_name
from qcdaemon.reporting.rendering import render
from qcdaemon.service.logins import begin_wait, require_no_wait
from qcdaemon.service.smtp import LoginRefused, Reply, ServerUnreachable, connected, send_message
from qcdaemon.store import mails, memos, outbox
from qcdaemon.store.outbox import Mail

log = logging.getLogger(__name__)
_AT_ONCE = 20

Refused = dict[str, Reply]  # the server's reply for each recipient that it did not accept


def send_pending(lab: Lab, now: datetime) -> int:
    """Try a few due mails. The next is chosen after each, so that an urgent one waits for one at most."""
    if outbox.next_mail(lab.db, now) is None:
        return 0
    # If the disk is full, this fails first; otherwise the mail would go again and again, never marked as sent.
    memos.put(lab.db, "last sending", now.isoformat())
    tried = 0
    try:
        with _transport(lab, now) as send:
            memos.put(lab.db, "mail server", "")
            while tried < _AT_ONCE and (mail := outbox.next_mail(lab.db, now)):
                tried += 1
                if not _send(lab, mail, send, now):
                    break
    except ServerUnreachable as error:
        memos.put(lab.db, "mail server", str(error))
        raise
    return tried


def send_at_once(lab: Lab, notice: Notice, now: datetime, attachment: Attachment | None = None) -> None:
    """Past the outbox, and with no record: for a test, or when nothing can be stored."""
    if not (email := lab.settings.email):
        raise Refusal("there is no [email] section, so mails are written to the reports folder")
    letter = notice_letter(notice, lab.letterhead(), attachment)
    recipients = email.recipients(notice.audience)
    with connected(email) as server:
        refused = send_message(
            server, email.sender, recipients, wire_form(address(letter, email.sender, recipients, now))
        )
    if refused:
        raise Refusal("the server refused " + "; ".join(f"{to}: {reply.text}" for to, reply in refused.items()))


def send_test(lab: Lab, now: datetime) -> None:
    """With an attachment of the kind that reports have, since filters often stop those."""
    notice = Notice("TEST", "mail from qcdaemon doctor", Tone.PLAIN, "Mail reaches you.", audience=Audience.BOTH)
    page = render("test_report.html.j2", letterhead=lab.letterhead()).encode()
    attachment = attachment_for(lab, "test-report", page)
    if attachment:
        notice = replace(notice, next_step=f"Open the attachment, {attachment.name}. If it is missing, tell IT.")
    send_at_once(lab, notice, now, attachment)


@contextmanager
def _transport(lab: Lab, now: datetime) -> Iterator[Callable[[Mail, list[str]], Refused]]:
    def to_file(mail: Mail, recipients: list[str]) -> Refused:
        write_bytes(lab.settings.site.reports / "mail" / f"{mail.id:06}-{safe_name(mail.subject)}.eml", mail.message)
        return {}

    email = lab.settings.email
    if email is None:
        yield to_file
        return
    require_no_wait(lab, email, now)
    try:
        with connected(email) as server:
            memos.put(lab.db, outbox.LOGIN_WAIT, "")
            yield lambda mail, recipients: send_message(server, email.sender, recipients, mail.message)
    except LoginRefused as refusal:
        raise begin_wait(lab, email, refusal, now) from None


def _send(lab: Lab, mail: Mail, send: Callable[[Mail, list[str]], Refused], now: datetime) -> bool:
    """Returns whether the connection is still good."""
    recipients = _recipients(lab, mail)
    connected_still = True
    try:
        refused = send(mail, recipients) if recipients or not lab.settings.email else {}
    except OSError as error:
        refused, connected_still = dict.fromkeys(recipients or ["the reports folder"], Reply(str(error))), False
    reached = [to for to in recipients if to not in refused]
    refused = {to: reply for to, reply in refused.items() if not _has_left(lab, to, reply)}
    with lab.db.transaction(now):
        if reached:
            outbox.unpark_earlier(lab.db, mail)
        outbox.unpark_for(lab.db, reached)
        if refused:
            errors = [f"{to}: {reply.text}" for to, reply in refused.items()]
            log.warning('mail "%s" was not accepted for %s', mail.subject, "; ".join(errors))
            parkings = [reply.parking for reply in refused.values()]
            delay = min(timedelta(seconds=2 ** min(mail.attempts + 1, 20)), outbox.LONGEST_RETRY)
            parking = parkings[0] if all(parkings) else None
            outbox.retry_mail(lab.db, mail, [*mail.reached, *reached], now + delay, errors, parking)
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
    if email is None or outbox.is_superseded(lab.db, mail):
        return []
    holders = [*outbox.told_before(lab.db, mail), *outbox.also_to(lab.db, mail)]
    everyone = dict.fromkeys([*email.recipients(mail.audience), *holders])
    return [to for to in everyone if to not in mail.reached]


def _has_left(lab: Lab, to: str, reply: Reply) -> bool:
    """Someone who is no longer in the settings, and whom the server refuses for good."""
    email = lab.settings.email
    return email is not None and to not in email.recipients(Audience.BOTH) and reply.parking is not None
