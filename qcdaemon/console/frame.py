"""What every page has around it: the navigation, and what needs attention."""

import secrets
import sqlite3
from collections.abc import Sequence
from typing import Any

from flask import g, render_template, request, session
from jinja2.utils import Namespace
from markupsafe import Markup

from qcdaemon.config import Settings
from qcdaemon.console import forms
from qcdaemon.console.access import lab
from qcdaemon.lab.outgoing.health import PRODUCT, Problems, problems
from qcdaemon.lab.users.permissions import Permission, may
from qcdaemon.records.accounts import Role
from qcdaemon.records.reports import Letterhead
from qcdaemon.records.system import now
from qcdaemon.store import calibrations, mails

Link = tuple[str, str]  # its text and its address


def page_context(settings: Settings) -> dict[str, Any]:
    """An error page must be drawn even when the database cannot be read."""
    site = settings.site
    context = {
        "letterhead": Letterhead(site.name, site.zone, site.simulated, ""),
        "account": g.get("account"),
        "has_navigation": False,
        "problems": {},
        "open_alerts": 0,
        "is_new_site": False,
        "Role": Role,
        "Permission": Permission,
        "may": may,
        "draft": forms.draft,
        "current": Namespace(typed={}),
        "new_ticket": secrets.token_urlsafe,
    }
    try:
        if "lab" in g:
            return context | _from_the_records()
    except sqlite3.OperationalError:
        pass
    return context | {"has_navigation": "token" in session and request.url_rule is not None}


def current_problems() -> Problems:
    if "problems" not in g:
        g.problems = problems(lab(), now())
    return g.problems


def framed(title: str, document: str | bytes, links: Sequence[Link]) -> str:
    """A report that can stand alone, as a page of the console with links to what it is about."""
    text = document.decode() if isinstance(document, bytes) else document
    body = text.partition('<main id="main">')[2].rpartition("<footer>")[0]
    return render_template("console/document.html.j2", title=title, body=Markup(body), links=links)


def _from_the_records() -> dict[str, Any]:
    found = {"letterhead": lab().letterhead(), "products": lab().settings.product}
    if not g.account:
        return found
    is_new_site = not calibrations.activation_count(lab().db)
    shown = current_problems()
    if is_new_site:  # its checklist says better that no product has a calibration
        shown = {what: text for what, text in shown.items() if not what.startswith(PRODUCT)}
    alerts = mails.open_alert_count(lab().db)
    return found | {"has_navigation": True, "problems": shown, "open_alerts": alerts, "is_new_site": is_new_site}
