"""Notices: mails that are not about one batch."""

from qcdaemon.records.reports import Notice, Topic
from qcdaemon.store import queues
from qcdaemon.store.database import Database, Row, from_json, to_json


def add(db: Database, kind: str, notice: Notice, sha256: str | None = None) -> int:
    """`kind` is a key that `last` finds again, so that one thing is not told twice."""
    number = db.add("notice", kind=kind, detail=to_json(notice), sha256=sha256)
    queues.publish_later(db, Topic.NOTICE, number)
    return number


def numbered(db: Database, number: int) -> Notice:
    return from_json(Notice, db.value("SELECT detail FROM notice WHERE id = ?", number))


def last(db: Database, kind: str) -> Row | None:
    return db.row("SELECT entry, at FROM notice WHERE kind = ? ORDER BY id DESC LIMIT 1", kind)


def is_followed(db: Database, number: int) -> bool:
    """Whether a later notice has the same kind and title."""
    sql = """SELECT 1 FROM notice n JOIN notice later ON later.kind = n.kind AND later.id > n.id
             WHERE n.id = ? AND json_extract(later.detail, '$.title') = json_extract(n.detail, '$.title') LIMIT 1"""
    return bool(db.row(sql, number))
