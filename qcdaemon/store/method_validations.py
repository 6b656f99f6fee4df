"""Method validations, their inputs, and QA's signatures on them."""

from collections.abc import Iterable

from qcdaemon.records.accounts import SignedAction
from qcdaemon.records.errors import NotFound
from qcdaemon.records.method_validations import MethodValidation, StoredValidation
from qcdaemon.store.database import Database, Row, from_json, from_row, to_json

_VALIDATIONS = """SELECT v.*, a.signature AS approval
                  FROM method_validation v LEFT JOIN method_validation_approval a ON a.validation = v.id"""


def add(
    db: Database, result: MethodValidation, report: bytes, files: Iterable[tuple[str, bytes]], signature: int
) -> int:
    number = db.add(
        "method_validation", digest=result.digest, report=db.keep(report), detail=to_json(result), signature=signature
    )
    for name, data in files:
        db.add("method_validation_file", validation=number, name=name, sha256=db.keep(data))
    return number


def add_approval(db: Database, number: int, signature: int) -> None:
    db.add("method_validation_approval", validation=number, signature=signature)


def numbered(db: Database, number: int) -> StoredValidation:
    row = db.row(f"{_VALIDATIONS} WHERE v.id = ?", number)
    if row is None:
        raise NotFound(f"there is no method validation {number}.", hint="`qcdaemon validation list` shows them.")
    return _stored(db, row)


def every(db: Database) -> list[StoredValidation]:
    """Oldest first."""
    return [_stored(db, row) for row in db.rows(f"{_VALIDATIONS} ORDER BY v.id")]


def of_calibration(db: Database, digest: str) -> list[StoredValidation]:
    """Oldest first."""
    return [_stored(db, row) for row in db.rows(f"{_VALIDATIONS} WHERE v.digest = ? ORDER BY v.id", digest)]


def approval_count(db: Database) -> int:
    return db.value("SELECT count(*) FROM method_validation_approval")


def _stored(db: Database, row: Row) -> StoredValidation:
    signed = _signature(db, row["approval"]) if row["approval"] else None
    result = from_json(MethodValidation, row["detail"])
    return StoredValidation(row["id"], result, row["report"], _signature(db, row["signature"]), signed)


def _signature(db: Database, number: int) -> SignedAction:
    return from_row(SignedAction, db.rows("SELECT * FROM signature WHERE id = ?", number)[0])
