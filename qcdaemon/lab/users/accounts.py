"""Adding and changing accounts, and their sessions in the console."""

import hashlib
import re
import secrets
from dataclasses import replace
from datetime import datetime, timedelta

from werkzeug.security import generate_password_hash

from qcdaemon.lab.site import Lab
from qcdaemon.lab.users.permissions import Permission, require
from qcdaemon.lab.users.signing import MAX_PASSWORD, authenticate
from qcdaemon.records.accounts import Account, Role, Signature
from qcdaemon.records.errors import Refusal
from qcdaemon.records.reports import Notice, Tone
from qcdaemon.store import accounts, notices
from qcdaemon.store.database import SERVICE

MIN_PASSWORD = 10
LONGEST_SESSION = timedelta(days=30)


def add_account(lab: Lab, user: str, name: str, role: Role, password: str, signature: Signature) -> None:
    """An unsigned addition to a site that has accounts is a recovery, and raises an alert."""
    require(signature, Permission.KEEP_ACCOUNTS)
    name = name.strip() or user.strip()
    user = user.strip().lower()
    if not re.fullmatch(r"[a-z0-9][a-z0-9._@-]{0,63}", user) or user == SERVICE or len(name) > 100:
        raise Refusal("a user name has up to 64 letters, digits and . _ @ -; a full name has up to 100 characters.")
    with lab.db.transaction(signature.at):
        existing = accounts.every(lab.db)
        if user in existing:
            raise Refusal(f'the user "{user}" exists already. A name is never given to a second person.')
        if existing and not signature.signed:
            summary = f"{signature.user} added the account {user} without a password: {signature.reason}"
            notices.add(
                lab.db, "recovery", Notice("ACCOUNT RECOVERY", user, Tone.BAD, summary, "Confirm that this was agreed.")
            )
        _save(lab, Account(0, user, name, role, True, signature.signed), _hashed(password), "account added", signature)


def change_account(
    lab: Lab,
    user: str,
    signature: Signature,
    role: Role | None = None,
    enabled: bool | None = None,
    password: str | None = None,
) -> None:
    """People may change their own password; all else needs an admin."""
    user = user.strip().lower()
    if user != signature.user or role is not None or enabled is not None:
        require(signature, Permission.KEEP_ACCOUNTS)
    with lab.db.transaction(signature.at):
        if not (account := accounts.every(lab.db).get(user)):
            raise Refusal(f'there is no user "{user}". `qcdaemon user list` shows them.')
        hashed = accounts.password_hash(lab.db, account) if password is None else _hashed(password)
        changed = replace(account, role=role or account.role, enabled=account.enabled if enabled is None else enabled)
        if password is not None:
            changed = replace(changed, must_change_password=user != signature.user)
        _save(lab, changed, hashed, "account changed" if password is None else "password changed", signature)
        accounts.forget_attempts(lab.db, user)


def change_own_password(lab: Lab, user: str, old: str, new: str, now: datetime, address: str = "") -> None:
    account = authenticate(lab, user, old, now, address)
    if new == old:
        raise Refusal("the new password must differ from the old one.")
    change_account(
        lab, account.user, Signature(account.user, account.name, account.role, True, now, "By its owner."), password=new
    )


def sign_in(lab: Lab, user: str, password: str, now: datetime, address: str) -> str:
    """Returns the session's token. Only its hash is stored."""
    account = authenticate(lab, user, password, now, address)
    token = secrets.token_urlsafe(32)
    with lab.db.transaction(now):
        accounts.begin_session(lab.db, _token_hash(token), account, now, now - LONGEST_SESSION)
        lab.db.audit("signed in", account.user, address, account.user)
    return token


def signed_in(lab: Lab, token: str, now: datetime) -> Account | None:
    account = accounts.of_session(lab.db, _token_hash(token), now - LONGEST_SESSION)
    return account and replace(account, small_lab=lab.settings.site.small_lab)


def sign_out(lab: Lab, token: str) -> None:
    accounts.end_session(lab.db, _token_hash(token))


def _save(lab: Lab, account: Account, password_hash: str, action: str, signature: Signature) -> None:
    values = {"name": account.name, "role": account.role, "enabled": account.enabled}
    accounts.add(lab.db, account, password_hash)
    if not any(other.enabled and other.role is Role.ADMIN for other in accounts.every(lab.db).values()):
        raise Refusal("a site with accounts needs an enabled admin. Add one first.")
    lab.db.audit(action, account.user, values | {"reason": signature.reason}, signature.user)


def _hashed(password: str) -> str:
    if not MIN_PASSWORD <= len(password) <= MAX_PASSWORD:
        raise Refusal(f"a password has {MIN_PASSWORD} to {MAX_PASSWORD} characters.")
    return generate_password_hash(password)


def _token_hash(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
