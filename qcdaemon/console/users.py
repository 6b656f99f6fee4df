"""Signing in and out, passwords and accounts."""

import time

from flask import Blueprint, g, redirect, render_template, request, session
from flask.typing import ResponseReturnValue

from qcdaemon.console.access import chosen, done, lab, needs, signature
from qcdaemon.console.forms import own_path
from qcdaemon.lab.users.accounts import (
    add_account,
    change_account,
    change_own_password,
    changes_text,
    sign_in,
    sign_out,
)
from qcdaemon.lab.users.permissions import Permission
from qcdaemon.records.accounts import Role
from qcdaemon.records.errors import NotFound, Refusal
from qcdaemon.records.system import now
from qcdaemon.store import accounts

pages = Blueprint("users", __name__)


@pages.get("/sign-in")
@needs(None)
def sign_in_form() -> str:
    return render_template(
        "console/sign_in.html.j2", has_accounts=accounts.exist(lab().db), tried=session.pop("tried", "")
    )


@pages.post("/sign-in")
@needs(None)
def enter() -> ResponseReturnValue:
    form = request.form
    session["tried"] = form.get("user", "")[:64]
    token = sign_in(lab(), form.get("user", ""), form.get("password", ""), now(), request.remote_addr or "")
    sign_out(lab(), session.get("token", ""))
    session.clear()
    session.update(token=token, user=form["user"].strip().lower(), active=time.time())
    return redirect(own_path(form.get("next", "")), 303)


@pages.post("/sign-out")
@needs(Permission.VIEW, may_idle=True)
def leave() -> ResponseReturnValue:
    sign_out(lab(), session["token"])
    session.clear()
    return done("You are signed out.", "users.sign_in_form")


@pages.get("/account")
@needs(Permission.VIEW)
def own_account() -> str:
    return render_template("console/account.html.j2", everyone=accounts.every(lab().db).values())


@pages.post("/account/password")
@needs(Permission.CHANGE_OWN_PASSWORD)
def change_password() -> ResponseReturnValue:
    if request.form.get("new_password") != request.form.get("new_password_again"):
        raise Refusal("the two new passwords differ.")
    old, new = request.form.get("password", ""), request.form.get("new_password", "")
    change_own_password(lab(), g.account.user, old, new, now(), request.remote_addr or "")
    return done("Your password is changed. Sign in with it.", "users.sign_in_form")


@pages.post("/account/add")
@needs(Permission.KEEP_ACCOUNTS)
def add() -> ResponseReturnValue:
    form = request.form
    user, role = form.get("user", ""), _role()
    add_account(lab(), user, form.get("name", ""), role, form.get("new_password", ""), signature())
    return done(f"Signed. The account {user} is added, as {role}.", "users.own_account")


@pages.get("/accounts/<user>")
@needs(Permission.KEEP_ACCOUNTS)
def other_account(user: str) -> str:
    if not (other := accounts.every(lab().db).get(user)):
        raise NotFound("there is no such account.")
    return render_template("console/other_account.html.j2", other=other)


@pages.post("/account/change")
@needs(Permission.KEEP_ACCOUNTS)
def change() -> ResponseReturnValue:
    form = request.form
    user = chosen("user", "an account")
    enabled = {"enabled": True, "disabled": False}.get(form.get("state", ""))
    role = form.get("role", type=Role)
    changes = change_account(lab(), user, signature(), role, enabled, form.get("new_password") or None)
    return done(f"Signed. {changes_text(user, changes)}", "users.own_account")


def _role() -> Role:
    if role := request.form.get("role", type=Role):
        return role
    raise Refusal("choose a role.")
