"""Conditions that a user can fix. Each message names the cause and the remedy."""

import errno
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager


class Refusal(ValueError):
    """What was asked cannot be done; the message is written for the user. Only the command line shows the `hint`."""

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message)
        self.hint = hint

    @property
    def sentence(self) -> str:
        """The message where it stands alone, and not after a file's name."""
        return str(self)[:1].upper() + str(self)[1:]


class NotAllowed(Refusal):
    """The person's role does not permit it."""


class NotFound(Refusal):
    """There is no such record."""


class NotOpus(Refusal):
    """The bytes are not an OPUS file."""


class NotWhole(Refusal):
    """An OPUS file is still being written, or is damaged."""


@contextmanager
def about(name: object) -> Iterator[None]:
    """Begin any refusal raised inside with the name of the file that it concerns."""
    try:
        yield
    except Refusal as refusal:
        raise type(refusal)(f"{name}: {refusal}", refusal.hint) from None


def is_expected(error: BaseException) -> bool:
    """Whether its message is enough. Any other error is a bug, and is logged with its traceback."""
    return isinstance(error, Refusal | OSError | sqlite3.OperationalError)


def is_disk_error(error: BaseException) -> bool:
    if isinstance(error, sqlite3.Error):
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF  # the low byte is the primary code
        return code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
