"""What the records say about many judgements at once, in a few queries."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from qcdaemon.records.accounts import SignedAction
from qcdaemon.records.batches import Revision, Specification
from qcdaemon.store import batches
from qcdaemon.store.database import Database, from_row
from qcdaemon.store.reviews import REVIEW

_LISTED = "(SELECT value FROM json_each(?))"
_FACTS = f"""SELECT j.id, t.label, t.opened, {batches.TEST_NUMBER} AS test_number, b.specification, a.name, a.digest,
                    (SELECT at FROM judgement WHERE test = j.test AND issued AND revision = j.revision) AS issued,
                    EXISTS (SELECT 1 FROM judgement WHERE test = j.test AND id > j.id AND issued) AS superseded,
                    (SELECT at FROM notice WHERE kind = 'restore' AND entry <= j.entry ORDER BY id DESC) AS restored,
                    (SELECT hash FROM audit WHERE id = j.entry) AS audit_hash, ({REVIEW}) AS review
             FROM judgement j CROSS JOIN test t ON t.id = j.test CROSS JOIN basis b ON b.id = j.basis
             CROSS JOIN activation a ON a.id = b.activation WHERE j.id IN {_LISTED}"""


@dataclass(frozen=True)
class Facts:
    revision: Revision
    batch: str
    opened: datetime
    test_number: int
    specification: Specification
    calibration: str
    digest: str
    issued: datetime | None
    superseded: bool
    restored: datetime | None
    audit_hash: str
    review: SignedAction | None


def facts(db: Database, judgements: Sequence[int]) -> list[Facts]:
    """In the order given."""
    revisions = batches.revisions_numbered(db, judgements)
    found = {}
    for row in db.rows(_FACTS, json.dumps(judgements)):
        found[row["id"]] = Facts(
            revision=revisions[row["id"]],
            batch=row["label"],
            opened=datetime.fromisoformat(row["opened"]),
            test_number=row["test_number"],
            specification=batches.stored_specification(row["specification"]),
            calibration=row["name"],
            digest=row["digest"],
            issued=row["issued"] and datetime.fromisoformat(row["issued"]),
            superseded=bool(row["superseded"]),
            restored=row["restored"] and datetime.fromisoformat(row["restored"]),
            audit_hash=row["audit_hash"],
            review=_signature(db, row["review"]) if row["review"] else None,
        )
    return [found[number] for number in judgements]


def review_of(db: Database, judgement: int) -> SignedAction | None:
    number = db.value(f"SELECT ({REVIEW}) FROM judgement j WHERE j.id = ?", judgement)
    return _signature(db, number) if number else None


def latest_judgements(db: Database, tests: Sequence[int]) -> list[int]:
    """In the order given."""
    sql = "SELECT (SELECT max(id) FROM judgement WHERE test = value) FROM json_each(?) ORDER BY key"
    return [row[0] for row in db.rows(sql, json.dumps(tests))]


def origins(db: Database, readings: Sequence[int]) -> dict[int, tuple[str | None, str]]:
    """Each reading's operator and instrument."""
    sql = f"SELECT r.id, f.operator, f.instrument FROM result r JOIN file f ON f.id = r.file WHERE r.id IN {_LISTED}"
    return {number: (operator, instrument) for number, operator, instrument in db.rows(sql, json.dumps(readings))}


def lots(db: Database, runs: Sequence[int]) -> dict[int, str]:
    """Each control run's lot."""
    sql = f"SELECT r.id, l.label FROM control_run r JOIN control_lot l ON l.id = r.lot WHERE r.id IN {_LISTED}"
    return dict(map(tuple, db.rows(sql, json.dumps(runs))))


def _signature(db: Database, number: int) -> SignedAction:
    return from_row(SignedAction, db.rows("SELECT * FROM signature WHERE id = ?", number)[0])
