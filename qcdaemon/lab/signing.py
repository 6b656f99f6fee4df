"""Who is acting."""

import getpass
from datetime import datetime

from qcdaemon.records.batches import Signature
from qcdaemon.records.errors import Refusal

MAX_REASON = 2000


def system_user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "unknown user"


def unsigned(reason: str, now: datetime) -> Signature:
    """An action under the operating system's user name."""
    if not 0 < len(reason.strip()) <= MAX_REASON:
        raise Refusal(f"give a reason, of at most {MAX_REASON} characters.")
    user = system_user()
    return Signature(user, user, False, now, reason.strip())
