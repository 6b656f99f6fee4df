"""Faults, alerts and the mails that carried them, and the health probe."""

from flask import Blueprint, g, render_template
from flask.typing import ResponseReturnValue
from markupsafe import Markup

from qcdaemon.console.access import done, lab, needs, number, signature
from qcdaemon.console.frame import current_problems
from qcdaemon.lab.outgoing.alerts import acknowledge, alert_of, try_mail_now
from qcdaemon.lab.outgoing.health import MAIL, PARKED
from qcdaemon.lab.outgoing.publishing import letter_of
from qcdaemon.lab.users.permissions import Permission
from qcdaemon.records.errors import NotFound
from qcdaemon.records.system import now
from qcdaemon.store import mails

pages = Blueprint("alerts", __name__)

PAGE = 50


@pages.get("/health")
@needs(None)
def health() -> ResponseReturnValue:
    """Open to all, so it tells nothing but whether."""
    healthy = not current_problems()
    return {"healthy": healthy}, 200 if healthy else 503


@pages.get("/alerts")
@needs(Permission.VIEW)
def listing() -> str:
    waiting = [alert_of(lab(), mail, current_problems()) for mail in mails.alerts(lab().db, True, PAGE)]
    closed = [alert_of(lab(), mail, current_problems()) for mail in mails.alerts(lab().db, False, 10)]
    is_mail_stuck = not {MAIL, PARKED}.isdisjoint(current_problems())
    return render_template("console/alerts.html.j2", waiting=waiting, closed=closed, is_mail_stuck=is_mail_stuck)


@pages.post("/alerts/acknowledge")
@needs(Permission.ACKNOWLEDGE)
def acknowledge_alert() -> ResponseReturnValue:
    acknowledge(lab(), number("alert"), signature())
    return done("Acknowledged and signed.", "alerts.listing")


@pages.post("/mails/retry")
@needs(Permission.RETRY_MAIL)
def retry_mail() -> ResponseReturnValue:
    return done(f"{try_mail_now(lab(), g.account.user, now())} Look again in a minute.", "alerts.listing")


@pages.get("/mails/<int:mail>")
@needs(Permission.VIEW)
def one_mail(mail: int) -> str:
    if not (found := mails.numbered(lab().db, mail)):
        raise NotFound("there is no such mail.")
    body = letter_of(lab(), found, now()).html.partition("<body")[2].partition(">")[2].rpartition("</body>")[0]
    return render_template("console/mail.html.j2", mail=found, body=Markup(body))
