"""Who may do what. The console asks this table too, to hide a form or refuse it before its upload is read."""

import re
from collections.abc import Iterable
from enum import Enum, auto

from qcdaemon.records.accounts import Account, Role, Signature
from qcdaemon.records.errors import NotAllowed
from qcdaemon.records.ids import plain_id


class Permission(Enum):
    VIEW = auto()
    CHANGE_OWN_PASSWORD = auto()
    UPLOAD_RESULTS = auto()
    RUN_CHECK = auto()
    SUBMIT_CALIBRATION = auto()
    ACKNOWLEDGE = auto()
    RETRY_MAIL = auto()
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
    Permission.RETRY_MAIL: Role.VIEWER,
    Permission.REASSIGN: Role.ANALYST,
    Permission.RECORD_MAINTENANCE: Role.ANALYST,
    Permission.CHANGE_VERDICT: Role.QA,
    Permission.REVIEW: Role.QA,
    Permission.APPROVE: Role.QA,
    Permission.KEEP_ACCOUNTS: Role.ADMIN,
}


def may(person: Account | Signature, permission: Permission) -> bool:
    needed = _LEAST_ROLE[permission]
    if person.role is Role.ADMIN and needed in (Role.ANALYST, Role.QA):
        return _duties_overlap(person)
    return person.role.covers(needed)


def require(person: Account | Signature, permission: Permission) -> None:
    if may(person, permission):
        return
    needed = _LEAST_ROLE[permission]
    if person.role is Role.ADMIN:
        raise NotAllowed(f"this needs the role {needed}: an admin keeps accounts, and does no lab work.")
    raise NotAllowed(f"this needs the role {needed}, and yours is {person.role}.")


def require_another_person(signature: Signature, operators: Iterable[str]) -> None:
    """Nobody judges their own measurements. `operators` are as the files record them."""
    own = {_words(signature.user), _words(signature.user.partition("@")[0]), _words(signature.name)} - {frozenset()}
    for operator in operators:
        if _words(operator.rpartition("\\")[2]) in own and not _duties_overlap(signature):
            raise NotAllowed(f'you measured this batch, as "{operator}", so another person must sign this.')


def _duties_overlap(person: Account | Signature) -> bool:
    """A site with no accounts cannot tell its people apart."""
    return person.small_lab or (isinstance(person, Signature) and not person.signed)


def _words(name: str) -> frozenset[str]:
    """So that "Last, First" and first.last are one name."""
    return frozenset(re.findall(r"[^\W_]+", plain_id(name)))
