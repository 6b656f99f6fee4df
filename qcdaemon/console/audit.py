"""Alerts, the audit trail, and the health probe."""

import json
from typing import Any

from flask import Blueprint, render_template, request
from flask.typing import ResponseReturnValue

from qcdaemon.console.access import done, lab, needs, number, signature
from qcdaemon.lab.outgoing.alerts import acknowledge
from qcdaemon.lab.outgoing.health import problems
from qcdaemon.lab.users.permissions import Permission
from qcdaemon.records.reports import AuditEntry, Topic
from qcdaemon.records.system import now
from qcdaemon.store import audit, mails, notices

pages = Blueprint("audit", __name__)
PAGE = 50


@pages.get("/health")
@needs(None)
def health() -> ResponseReturnValue:
    """Open to all, so it tells nothing but whether."""
    healthy = not problems(lab(), now())
    return {"healthy": healthy}, 200 if healthy else 503


@pages.get("/alerts")
@needs(Permission.VIEW)
def alerts() -> str:
    db = lab().db
    waiting, closed = mails.alerts(db, True, PAGE), mails.alerts(db, False, 10)
    details = {mail.id: notices.numbered(db, mail.record) for mail in waiting if mail.kind is Topic.NOTICE}
    return render_template(
        "console/alerts.html.j2", waiting=waiting, closed=closed, notices=details, count=mails.open_alert_count(db)
    )


@pages.post("/alerts/acknowledge")
@needs(Permission.ACKNOWLEDGE)
def acknowledge_alert() -> ResponseReturnValue:
    acknowledge(lab(), number("alert"), signature())
    return done("Acknowledged and signed.", "audit.alerts")


@pages.get("/audit")
@needs(Permission.VIEW)
def trail() -> str:
    words = request.args.get("words", "").strip()[:200]
    entries = audit.entries(lab().db, words, request.args.get("before", type=int), PAGE + 1)
    shown = [(entry, _detail(entry)) for entry in entries[:PAGE]]
    return render_template("console/audit.html.j2", entries=shown, words=words, more=len(entries) > PAGE)


def _detail(entry: AuditEntry) -> Any:
    try:
        return json.loads(entry.detail)
    except ValueError:
        return entry.detail
