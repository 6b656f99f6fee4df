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
_RATED_LENGTH = 72  # the most that zxcvbn takes
LEAST_STRENGTH = 3  # on zxcvbn's scale: a hundred million guesses
LONGEST_SESSION = timedelta(days=30)

Changes = dict[str, tuple[str, str]]  # each field, before and after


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
        account = Account(0, user, name, role, True, signature.signed)
        _save(lab, account, _hashed(lab, account, password))
        lab.db.audit("account added", user, {"name": name, "role": role, "reason": signature.reason}, signature.user)


def change_account(
    lab: Lab,
    user: str,
    signature: Signature,
    role: Role | None = None,
    enabled: bool | None = None,
    password: str | None = None,
) -> Changes:
    """People may change their own password; all else needs an admin."""
    user = user.strip().lower()
    if user != signature.user or role is not None or enabled is not None:
        require(signature, Permission.KEEP_ACCOUNTS)
    with lab.db.transaction(signature.at):
        if not (account := accounts.every(lab.db).get(user)):
            raise Refusal(f'there is no user "{user}".', hint="`qcdaemon user list` shows them.")
        changed = replace(account, role=role or account.role, enabled=account.enabled if enabled is None else enabled)
        pairs = {"role": (account.role.value, changed.role.value), "state": (account.state, changed.state)}
        changes = {field: pair for field, pair in pairs.items() if pair[0] != pair[1]}
        hashed = accounts.password_hash(lab.db, account)
        if password is not None:
            hashed = _hashed(lab, account, password)
            changed = replace(changed, must_change_password=user != signature.user)
            changes["password"] = ("old", "new")
        if not changes:
            raise Refusal(f"the account {user} is already {account.role} and {account.state}, so nothing was changed.")
        _save(lab, changed, hashed)
        action = "password changed" if list(changes) == ["password"] else "account changed"
        lab.db.audit(action, user, {**changes, "reason": signature.reason}, signature.user)
        accounts.forget_attempts(lab.db, user)
    return changes


def changes_text(user: str, changes: Changes) -> str:
    parts = (f"{field} from {before} to {after}" for field, (before, after) in changes.items())
    return f"Changed {user}: {'; '.join(parts)}."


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


def _save(lab: Lab, account: Account, password_hash: str) -> None:
    accounts.add(lab.db, account, password_hash)
    if not any(other.enabled and other.role is Role.ADMIN for other in accounts.every(lab.db).values()):
        raise Refusal("a site with accounts needs an enabled admin. Add one first.")


def _hashed(lab: Lab, account: Account, password: str) -> str:
    from zxcvbn import zxcvbn  # its word lists take a while to load

    if not MIN_PASSWORD <= len(password) <= MAX_PASSWORD:
        raise Refusal(f"a password has {MIN_PASSWORD} to {MAX_PASSWORD} characters.")
    names = (account.user, account.name, lab.settings.site.name, "qcdaemon", "vertex70")
    known = [*names, *(word for name in names for word in re.findall(r"\w+", name))]
    known += [re.sub(r"\W", "", name) for name in names]
    if zxcvbn(password[:_RATED_LENGTH], known)["score"] < LEAST_STRENGTH:
        raise Refusal("that password is easy to guess. Use three or four unrelated words, and no name or year.")
    return generate_password_hash(password)


def _token_hash(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
