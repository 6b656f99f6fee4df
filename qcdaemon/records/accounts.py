"""Accounts and what each may do."""

from dataclasses import dataclass
from enum import StrEnum

from qcdaemon.records.errors import NotAllowed


class Role(StrEnum):
    """Each may do all that those before it may."""

    VIEWER = "viewer"
    ANALYST = "analyst"
    QA = "qa"
    ADMIN = "admin"

    def covers(self, needed: "Role") -> bool:
        return list(Role).index(self) >= list(Role).index(needed)

    def require(self, needed: "Role") -> None:
        if not self.covers(needed):
            raise NotAllowed(f"this needs the role {needed} or higher, and yours is {self}.")


@dataclass(frozen=True)
class Account:
    id: int  # of this version: any change makes another, and so ends the account's sessions
    user: str
    name: str
    role: Role
    enabled: bool
