"""Conditions that a user can mend. Each message names the cause and the remedy."""

from collections.abc import Iterator
from contextlib import contextmanager


class Refusal(ValueError):
    """What was asked cannot be done; the message is written for the user."""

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
        raise type(refusal)(f"{name}: {refusal}") from None
