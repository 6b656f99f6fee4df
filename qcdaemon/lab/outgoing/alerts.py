"""Alerts: mails that a person must acknowledge."""

from qcdaemon.lab.batches.judging import judge_queued
from qcdaemon.lab.site import Lab
from qcdaemon.lab.users.permissions import Permission, require
from qcdaemon.records.accounts import Signature
from qcdaemon.records.errors import Refusal
from qcdaemon.store import batches, mails, queues, signatures


def acknowledge(lab: Lab, alert: int, signature: Signature) -> None:
    require(signature, Permission.ACKNOWLEDGE)
    with lab.db.transaction(signature.at):
        mail = mails.numbered(lab.db, alert)
        if not mail or not mail.alert or mail.acknowledged:
            raise Refusal(f"there is no open alert {alert}. `qcdaemon alerts` lists them.")
        seen = batches.revision(lab.db, mail.record).number if mail.test else None
        signed = signatures.add(lab.db, signature, f'acknowledged "{mail.subject}"', mail.test, seen)
        mails.add_acknowledgement(lab.db, alert, signed)
        lab.db.audit("alert acknowledged", mail.subject, {"reason": signature.reason}, signature.user)
        if mail.test:
            test = batches.test(lab.db, mail.test)
            queues.judge_later(lab.db, test.product, test.batch)
            judge_queued(lab, signature.at)
