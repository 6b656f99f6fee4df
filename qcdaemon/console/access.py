"""Who may open which page. A page is closed to everyone unless it says otherwise."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from flask import current_app, flash, g, redirect, request, session, url_for
from flask.typing import ResponseReturnValue

from qcdaemon.console import forms
from qcdaemon.formats.numbers import Numbers
from qcdaemon.lab.site import Lab
from qcdaemon.lab.users.accounts import signed_in
from qcdaemon.lab.users.permissions import Permission, may, require
from qcdaemon.lab.users.signing import sign
from qcdaemon.records.accounts import Signature
from qcdaemon.records.errors import Refusal, about
from qcdaemon.records.system import now

FORM_BYTES = 256 * 2**10
LONGEST_MESSAGE = 900  # it travels in the session's cookie
View = TypeVar("View", bound=Callable[..., Any])


@dataclass(frozen=True)
class Access:
    permission: Permission | None  # None for the few pages that need no account
    may_idle: bool = False
    most_bytes: int = FORM_BYTES


def needs(
    permission: Permission | None, may_idle: bool = False, most_bytes: int = FORM_BYTES
) -> Callable[[View], View]:
    def mark(view: View) -> View:
        view.access = Access(permission, may_idle, most_bytes)  # type: ignore[attr-defined]
        return view

    return mark


def identify() -> None:
    """The bench stays up on an idle session, and watching it does not keep the session awake."""
    access = _access()
    console = lab().settings.console
    assert console
    is_idle = abs(time.time() - session.get("active", 0)) > 60 * console.idle_minutes
    if access.permission is None or (is_idle and not access.may_idle):
        return
    g.account = signed_in(lab(), session.get("token", ""), now())
    if g.account and not access.may_idle:
        session["active"] = time.time()
    if g.account and may(g.account, access.permission):
        request.max_content_length = request.max_form_memory_size = access.most_bytes


def check_access() -> ResponseReturnValue | None:
    permission = _access().permission
    if permission is None or request.endpoint is None:
        return None
    if g.account:
        require(g.account, permission)
        return None
    page: str | None = request.full_path.rstrip("?")
    if request.method == "POST":
        page = forms.page_of_form()
        forms.keep_draft()
        flash("Your sign-in had expired, so nothing was done. Sign in, and send the form again.", "caution")
    elif "token" in session and not _access().may_idle:
        flash("Your sign-in has expired. Sign in again.", "plain")
    return redirect(url_for("users.sign_in_form", next=page), 303)


def _access() -> Access:
    """An address that leads nowhere is a page like any other, so that its error has the navigation."""
    if request.endpoint is None:
        return Access(Permission.VIEW)
    return current_app.view_functions[request.endpoint].access  # type: ignore[union-attr]


def lab() -> Lab:
    return g.lab


def signature() -> Signature:
    """From a form's password and reason, in the name of whoever is signed in."""
    form = request.form
    return sign(
        lab(), g.account.user, form.get("password", ""), form.get("reason", ""), now(), request.remote_addr or ""
    )


def number(field: str) -> int:
    value = request.form.get(field, type=int)
    if value is None:
        raise Refusal(f"choose the {field}, or give it as a whole number.")
    return value


def decimal(field: str) -> float:
    """With a point or a comma."""
    text = request.form.get(field, "").strip()
    with about(field.replace("_", " ")):
        return Numbers([text], "").read(text)


def done(
    message: str, endpoint: str, tone: str = "plain", keep_draft: bool = False, **values: Any
) -> ResponseReturnValue:
    """Never green, which is for a PASS."""
    if not keep_draft:
        forms.forget_draft()
    flash(message[:LONGEST_MESSAGE], tone)
    return redirect(url_for(endpoint, **values), 303)


def chosen(field: str, what: str) -> str:
    """A choice that has no default."""
    if value := request.form.get(field):
        return value
    raise Refusal(f"choose {what}.")
