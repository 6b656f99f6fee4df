"""Uploads and their AAS results."""

from qcdaemon.records.accounts import SignedAction
from qcdaemon.records.errors import NotFound
from qcdaemon.records.references import Assay, Reference, ReferenceState, Upload
from qcdaemon.store.database import Database, Row, from_json, from_row, to_json
from qcdaemon.store.searching import contains_all

_REFERENCES = """SELECT *, coalesce((SELECT state FROM reference_state WHERE reference = r.id ORDER BY id DESC LIMIT 1),
                                    CASE doubt WHEN '' THEN 'accepted' ELSE 'held' END) AS state,
                        (SELECT test FROM reference_test WHERE reference = r.id) AS test
                 FROM reference r"""


def add(db: Database, assay: Assay, sha256: str, line: int, doubt: str) -> int:
    """With a `doubt`, it is held."""
    return db.add(
        "reference",
        sha256=sha256,
        line=line,
        doubt=doubt,
        product=assay.product,
        batch=assay.batch,
        sample=assay.sample,
        value=assay.value,
        unit=assay.unit,
        dilution=assay.dilution,
        uncertainty=assay.uncertainty,
        correction=assay.correction,
        method=assay.method,
        day=assay.day.isoformat() if assay.day else None,
    )


def set_state(db: Database, reference: int, state: ReferenceState, signature: int | None = None) -> None:
    db.add("reference_state", reference=reference, state=state, signature=signature)


def bind(db: Database, reference: int, test: int) -> None:
    db.add("reference_test", reference=reference, test=test)


def changes(db: Database, reference: int) -> list[Row]:
    """Each later state of the result: its entry, time, state and any signature."""
    return db.rows("SELECT entry, at, state, signature FROM reference_state WHERE reference = ? ORDER BY id", reference)


def uploader(db: Database, reference: Reference) -> str:
    sql = "SELECT u.user FROM reference r JOIN upload u ON u.sha256 = r.sha256 AND u.entry = r.entry WHERE r.id = ?"
    return db.value(sql, reference.id) or ""


def add_upload(db: Database, upload: Upload, user: str) -> int:
    return db.add("upload", sha256=upload.sha256, file=upload.file, user=user, detail=to_json(upload))


def of_batch(db: Database, product: str, batch: str) -> list[Reference]:
    return _references(db, "batch = ? AND product = ?", batch, product)


def every(db: Database) -> list[Reference]:
    return _references(db, "1")


def held(db: Database) -> list[Reference]:
    return _references(db, "doubt != '' AND state = 'held'")


def latest(db: Database, words: str, before: int | None, count: int) -> list[Reference]:
    """Latest first. Each word may be in the product, the batch, the method or the state."""
    sql, values = contains_all("product || ' ' || batch || ' ' || coalesce(method, 'AAS') || ' ' || state", words)
    rows = db.rows(f"{_REFERENCES} WHERE id < ? AND {sql} ORDER BY id DESC LIMIT ?", before or 2**62, *values, count)
    return [from_row(Reference, row) for row in rows]


def decision(db: Database, reference: int) -> SignedAction | None:
    """The latest signature that accepted or rejected it."""
    sql = """SELECT s.* FROM reference_state r JOIN signature s ON s.id = r.signature
             WHERE r.reference = ? ORDER BY r.id DESC LIMIT 1"""
    row = db.row(sql, reference)
    return from_row(SignedAction, row) if row else None


def uploads(db: Database, count: int) -> list[Row]:
    return db.rows("SELECT id, file, user FROM upload ORDER BY id DESC LIMIT ?", count)


def numbered(db: Database, number: int) -> Reference | None:
    return next(iter(_references(db, "id = ?", number)), None)


def was_uploaded(db: Database, sha256: str) -> bool:
    return bool(db.row("SELECT 1 FROM upload WHERE sha256 = ?", sha256))


def upload(db: Database, number: int) -> Upload:
    if detail := db.value("SELECT detail FROM upload WHERE id = ?", number):
        return from_json(Upload, detail)
    raise NotFound("there is no such upload.")


def _references(db: Database, condition: str, *parameters: object) -> list[Reference]:
    return [from_row(Reference, row) for row in db.rows(f"{_REFERENCES} WHERE {condition} ORDER BY id", *parameters)]
