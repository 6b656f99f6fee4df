"""Waiting after a refused login, so that the service never locks the mail account."""

import hmac
import json
from datetime import datetime, timedelta
from typing import Any

from qcdaemon.config import Email
from qcdaemon.lab.site import Lab
from qcdaemon.records.errors import Refusal
from qcdaemon.service.smtp import LoginRefused
from qcdaemon.store import memos, outbox

FIRST_WAIT = timedelta(minutes=5)
LONGEST_WAIT = timedelta(hours=6)


def require_no_wait(lab: Lab, email: Email, now: datetime) -> None:
    last = _last_refusal(lab, email)
    if last and timedelta() <= now - datetime.fromisoformat(last["at"]) < _wait(last["count"]):
        raise LoginRefused(last["text"])


def begin_wait(lab: Lab, email: Email, refusal: LoginRefused, now: datetime) -> LoginRefused:
    """Returns the refusal, with when it is tried again."""
    count = _last_refusal(lab, email).get("count", 0) + 1
    until = (now + _wait(count)).astimezone(lab.settings.site.zone)
    text = f"{refusal}. To keep the account from being locked, the next try is at {until:%H:%M} or with a new password"
    last = {"at": now.isoformat(), "count": count, "text": text, "credentials": _credentials(lab, email)}
    memos.put(lab.db, outbox.LOGIN_WAIT, json.dumps(last))
    return LoginRefused(text)


def _wait(refusals: int) -> timedelta:
    return min(FIRST_WAIT * 3 ** min(refusals - 1, 10), LONGEST_WAIT)


def _last_refusal(lab: Lab, email: Email) -> dict[str, Any]:
    """Of these very settings and this password."""
    last = json.loads(memos.get(lab.db, outbox.LOGIN_WAIT) or "{}")
    return last if last and last["credentials"] == _credentials(lab, email) else {}


def _credentials(lab: Lab, email: Email) -> str:
    try:
        password = email.password()
    except (Refusal, OSError, UnicodeError):
        password = ""  # connecting says why
    return hmac.new(memos.secret(lab.db, "logins").encode(), repr((email, password)).encode(), "sha256").hexdigest()
