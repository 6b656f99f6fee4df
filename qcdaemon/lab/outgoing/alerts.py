"""Alerts: mails that a person must acknowledge."""

from dataclasses import dataclass
from datetime import datetime

from qcdaemon.lab.batches.judging import judge_queued
from qcdaemon.lab.intake.holds import HELD
from qcdaemon.lab.outgoing.faults import FAULT
from qcdaemon.lab.outgoing.health import Problems
from qcdaemon.lab.settings_changes import TO_SIGN, waiting
from qcdaemon.lab.site import Lab
from qcdaemon.lab.users.permissions import Permission, require
from qcdaemon.records.accounts import Signature
from qcdaemon.records.errors import Refusal
from qcdaemon.records.reports import MailLine, Topic
from qcdaemon.records.words import counted
from qcdaemon.store import batches, files, mails, notices, outbox, queues, signatures


@dataclass(frozen=True)
class Alert:
    mail: MailLine
    summary: str = ""
    is_live: bool = False  # its fault still lasts
    since_then: str = ""  # what has become of its subject


def alert_of(lab: Lab, mail: MailLine, problems: Problems) -> Alert:
    if mail.test:
        revision = batches.latest_revision(lab.db, mail.test)
        assert revision
        if revision.judgement.verdict is batches.revision(lab.db, mail.record).judgement.verdict:
            return Alert(mail)
        return Alert(mail, since_then=f"now {revision.judgement.verdict}")
    if mail.kind is not Topic.NOTICE:
        return Alert(mail)
    notice = notices.numbered(lab.db, mail.record)
    if notice.word == HELD and not files.any_hold_open(lab.db):
        return Alert(mail, since_then="none is held now")
    if notice.word == TO_SIGN and not waiting(lab):
        return Alert(mail, since_then="none waits now")
    if notice.word != FAULT:
        return Alert(mail, notice.summary)
    if notice.title in problems and not notices.is_followed(lab.db, mail.record):
        return Alert(mail, notice.summary, is_live=True)
    return Alert(mail, f"The fault was: {notice.summary}", since_then="ended")


def acknowledge(lab: Lab, alert: int, signature: Signature) -> None:
    require(signature, Permission.ACKNOWLEDGE)
    with lab.db.transaction(signature.at):
        mail = mails.numbered(lab.db, alert)
        if not mail or not mail.alert or mail.acknowledged:
            raise Refusal(f"there is no open alert {alert}.", hint="`qcdaemon alerts` lists them.")
        seen = batches.revision(lab.db, mail.record).number if mail.test else None
        signed = signatures.add(lab.db, signature, f'acknowledged "{mail.subject}"', mail.test, seen)
        mails.add_acknowledgement(lab.db, alert, signed)
        lab.db.audit("alert acknowledged", mail.subject, {"reason": signature.reason}, signature.user)
        if mail.test:
            test = batches.test(lab.db, mail.test)
            queues.judge_later(lab.db, test.product, test.batch)
            judge_queued(lab, signature.at)


def try_mail_now(lab: Lab, user: str, now: datetime) -> str:
    """Returns what to tell the person."""
    with lab.db.transaction(now):
        if not (count := outbox.try_all_now(lab.db)):
            raise Refusal("no mail is waiting.")
        lab.db.audit("mail tried again", counted(count, "mail"), actor=user)
    return f"Trying {counted(count, 'mail')} again."
