"""Accounts, and the signatures that their owners give."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum


class Role(StrEnum):
    """Each may do all that those before it may, except that an admin does no lab work unless duties overlap."""

    VIEWER = "viewer"
    ANALYST = "analyst"
    QA = "qa"
    ADMIN = "admin"

    def covers(self, needed: "Role") -> bool:
        return list(Role).index(self) >= list(Role).index(needed)


@dataclass(frozen=True)
class Account:
    id: int  # of this version: any change makes another, and so ends the account's sessions
    user: str
    name: str
    role: Role
    enabled: bool
    must_change_password: bool = False  # an admin set it
    small_lab: bool = False  # the site's setting, while they are signed in

    @property
    def state(self) -> str:
        return "enabled" if self.enabled else "disabled"


@dataclass(frozen=True)
class Signature:
    """Who is acting, when and why. It is `signed` only if a password was given."""

    user: str
    name: str
    role: Role
    signed: bool
    at: datetime
    reason: str
    small_lab: bool = False  # the site's setting


@dataclass(frozen=True)
class SignedAction:
    """A stored signature, with what it was given for."""

    user: str
    name: str
    signed: bool
    at: datetime
    reason: str
    meaning: str
    revision: int | None  # that the signer saw
