"""Who may open which page. A page is closed to everyone unless it says otherwise."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from flask import current_app, flash, g, redirect, request, session, url_for
from flask.typing import ResponseReturnValue

from qcdaemon.lab.site import Lab
from qcdaemon.lab.users.accounts import signed_in
from qcdaemon.lab.users.permissions import Permission, require
from qcdaemon.lab.users.signing import sign
from qcdaemon.records.accounts import Signature
from qcdaemon.records.errors import Refusal
from qcdaemon.records.system import now

FORM_BYTES = 256 * 2**10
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


def check_access() -> ResponseReturnValue | None:
    """The bench stays up on an idle session, and watching it does not keep the session awake."""
    if request.endpoint is None:
        return None
    access: Access = current_app.view_functions[request.endpoint].access  # type: ignore[union-attr]
    if access.permission is None:
        return None
    account, console = signed_in(lab(), session.get("token", ""), now()), lab().settings.console
    assert console
    is_idle = abs(time.time() - session.get("active", 0)) > 60 * console.idle_minutes
    if account is None or (is_idle and not access.may_idle):
        if account:
            flash("You were away for a while. Sign in again.", "plain")
        return redirect(
            url_for("users.sign_in_form", next=request.full_path.rstrip("?") if request.method == "GET" else None), 303
        )
    g.account = account
    require(account, access.permission)
    if not access.may_idle:
        session["active"] = time.time()
    request.max_content_length = request.max_form_memory_size = access.most_bytes
    return None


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
        raise Refusal(f"give a whole number for {field}.")
    return value


def done(message: str, endpoint: str, **values: Any) -> ResponseReturnValue:
    flash(message[:600], "plain")  # not green, which is for a PASS
    return redirect(url_for(endpoint, **values), 303)


def own_path(path: str) -> str:
    """Only ever a place in this console."""
    return path if path.startswith("/") and path[1:2] not in ("/", "\\") and path.isprintable() else "/"
