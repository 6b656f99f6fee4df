"""The time and the operating system's user, for the outermost layers to pass inward."""

import getpass
import os
from collections.abc import Callable
from datetime import UTC, datetime


def now() -> datetime:
    return datetime.now(UTC)


def system_user() -> str:
    try:
        return os.environ.get("SUDO_USER") or getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "unknown user"


Clock = Callable[[], datetime]
