"""Uploads and their AAS results."""

from qcdaemon.records.references import Reference, Upload
from qcdaemon.store.database import Database, Row, from_json, from_row

_REFERENCES = """SELECT *, coalesce((SELECT state FROM reference_state WHERE reference = r.id ORDER BY id DESC LIMIT 1),
                                    CASE doubt WHEN '' THEN 'accepted' ELSE 'held' END) AS state
                 FROM reference r"""


def of_batch(db: Database, product: str, batch: str) -> list[Reference]:
    return _references(db, "batch = ? AND product = ?", batch, product)


def every(db: Database) -> list[Reference]:
    return _references(db, "1")


def held(db: Database) -> list[Reference]:
    return _references(db, "doubt != '' AND state = 'held'")


def latest(db: Database, count: int) -> list[Reference]:
    return _references(db, "id >= ?", next_id(db) - count)[::-1]


def uploads(db: Database, count: int) -> list[Row]:
    return db.rows("SELECT id, file, user FROM upload ORDER BY id DESC LIMIT ?", count)


def numbered(db: Database, number: int) -> Reference | None:
    return next(iter(_references(db, "id = ?", number)), None)


def was_uploaded(db: Database, sha256: str) -> bool:
    return bool(db.row("SELECT 1 FROM upload WHERE sha256 = ?", sha256))


def upload(db: Database, number: int) -> Upload | None:
    detail = db.value("SELECT detail FROM upload WHERE id = ?", number)
    return detail and from_json(Upload, detail)


def _references(db: Database, condition: str, *parameters: object) -> list[Reference]:
    return [from_row(Reference, row) for row in db.rows(f"{_REFERENCES} WHERE {condition} ORDER BY id", *parameters)]


def next_id(db: Database) -> int:
    return 1 + (db.value("SELECT max(id) FROM reference") or 0)
