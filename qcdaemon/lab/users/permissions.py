"""Who may do what. The console asks this table too, to hide a form or refuse it before its upload is read."""

from enum import Enum, auto

from qcdaemon.records.accounts import Account, Role, Signature
from qcdaemon.records.errors import NotAllowed


class Permission(Enum):
    VIEW = auto()
    CHANGE_OWN_PASSWORD = auto()
    UPLOAD_RESULTS = auto()
    RUN_CHECK = auto()
    SUBMIT_CALIBRATION = auto()
    ACKNOWLEDGE = auto()
    REASSIGN = auto()
    RECORD_MAINTENANCE = auto()
    CHANGE_VERDICT = auto()  # anything that could improve one
    REVIEW = auto()
    APPROVE = auto()
    KEEP_ACCOUNTS = auto()


_LEAST_ROLE = {
    Permission.VIEW: Role.VIEWER,
    Permission.CHANGE_OWN_PASSWORD: Role.VIEWER,
    Permission.UPLOAD_RESULTS: Role.ANALYST,
    Permission.RUN_CHECK: Role.ANALYST,
    Permission.SUBMIT_CALIBRATION: Role.ANALYST,
    Permission.ACKNOWLEDGE: Role.ANALYST,
    Permission.REASSIGN: Role.ANALYST,
    Permission.RECORD_MAINTENANCE: Role.ANALYST,
    Permission.CHANGE_VERDICT: Role.QA,
    Permission.REVIEW: Role.QA,
    Permission.APPROVE: Role.QA,
    Permission.KEEP_ACCOUNTS: Role.ADMIN,
}


def may(person: Account | Signature, permission: Permission) -> bool:
    return person.role.covers(_LEAST_ROLE[permission])


def require(person: Account | Signature, permission: Permission) -> None:
    if not may(person, permission):
        raise NotAllowed(f"this needs the role {_LEAST_ROLE[permission]} or higher, and yours is {person.role}.")
