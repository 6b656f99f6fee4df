"""Who is acting: passwords, their throttle, and signatures."""

from datetime import datetime, timedelta
from functools import cache

from werkzeug.security import check_password_hash, generate_password_hash

from qcdaemon.lab.settings_changes import record_settings
from qcdaemon.lab.site import Lab
from qcdaemon.records.accounts import Account, Role, Signature
from qcdaemon.records.errors import Refusal
from qcdaemon.records.system import system_user
from qcdaemon.store import accounts

MAX_REASON = 1000
MAX_PASSWORD = 200
THROTTLE = timedelta(minutes=10)
ATTEMPTS_AT_A_USER = 5
ATTEMPTS_FROM_AN_ADDRESS = 30


def unsigned(reason: str, now: datetime) -> Signature:
    """An action under the operating system's user name, for a site with no accounts and so no roles."""
    return Signature(system_user(), system_user(), Role.ADMIN, False, now, _checked(reason))


def sign(lab: Lab, user: str, password: str, reason: str, now: datetime, address: str = "") -> Signature:
    record_settings(lab, now)  # that the action will use, even if no service has seen them
    if not accounts.exist(lab.db):
        return unsigned(reason, now)
    reason = _checked(reason)
    account = authenticate(lab, user, password, now, address)
    if account.must_change_password:
        raise Refusal(
            "an admin set your password, so it cannot sign. Choose your own on your account's page.",
            hint=f"Or run `qcdaemon user password --user {account.user}`.",
        )
    return Signature(account.user, account.name, account.role, True, now, reason, lab.settings.site.small_lab)


def authenticate(lab: Lab, user: str, password: str, now: datetime, address: str = "") -> Account:
    """An attempt is counted before it is checked, so that many at once cannot outrun the throttle."""
    user = user.strip().lower()[:64]
    with lab.db.transaction(now):
        at_user, from_address = accounts.attempts(lab.db, user, address, now - THROTTLE, now)
        if at_user >= ATTEMPTS_AT_A_USER or from_address >= ATTEMPTS_FROM_AN_ADDRESS:
            raise Refusal(f"too many wrong passwords. Wait {THROTTLE.seconds // 60} minutes.")
        accounts.add_attempt(lab.db, user, address, now)
    account = accounts.every(lab.db).get(user)
    matches = check_password_hash(
        accounts.password_hash(lab.db, account) if account else _decoy(), password[:MAX_PASSWORD]
    )
    with lab.db.transaction(now):
        if account and account.enabled and matches:
            accounts.forget_attempts(lab.db, user)
            return account
        # An unknown name is not recorded: it may be a password typed into the wrong field.
        subject = user if account else "an unknown user"
        lab.db.audit("password refused", subject, address)
        for_a_while = f"for up to {THROTTLE.seconds // 60} minutes"
        if at_user + 1 == ATTEMPTS_AT_A_USER:
            lab.db.audit("user locked out", subject, f"After {ATTEMPTS_AT_A_USER} wrong passwords, {for_a_while}.")
        if from_address + 1 == ATTEMPTS_FROM_AN_ADDRESS:
            detail = f"After {ATTEMPTS_FROM_AN_ADDRESS} wrong passwords, {for_a_while}."
            lab.db.audit("address locked out", address or "the command line", detail)
    raise Refusal("the user name or password is wrong.")


def _checked(reason: str) -> str:
    if not 0 < len(reason.strip()) <= MAX_REASON:
        raise Refusal(f"give a reason, of at most {MAX_REASON} characters.")
    return reason.strip()


@cache
def _decoy() -> str:
    """So that an unknown name takes as long to refuse as a known one."""
    return generate_password_hash("no such account")
