"""Pending work is rows here, never a queue in memory: batches to judge, reports to publish, mail to send."""

import json
import secrets
from dataclasses import dataclass
from datetime import datetime, timedelta

from qcdaemon.records.reports import Audience, Notice
from qcdaemon.store.database import Database, Row, from_json, stamp, to_json

LONGEST_RETRY = timedelta(minutes=15)


@dataclass(frozen=True)
class Publication:
    id: int
    kind: str  # batch, check, upload or notice
    record: int
    mailed: bool


@dataclass(frozen=True)
class Mail:
    id: int
    subject: str
    audience: Audience
    reached: list[str]
    attempts: int
    message: bytes


def judge_later(db: Database, product: str, batch: str, due: datetime | None = None) -> None:
    sql = """INSERT INTO to_judge VALUES (?, ?, ?, NULL)
             ON CONFLICT (product, batch) DO UPDATE SET due = min(due, excluded.due)"""
    db.run(sql, product, batch, stamp(due) if due else "")


def judge_any_product_later(db: Database, batch: str) -> None:
    db.run("INSERT OR REPLACE INTO to_judge SELECT product, batch, '', NULL FROM test WHERE batch = ?", batch)


def to_judge(db: Database, now: datetime, longest: timedelta = timedelta(days=999)) -> list[tuple[str, str]]:
    """One that is due farther ahead than the `longest` wait was queued before the clock was put back."""
    sql = "SELECT product, batch FROM to_judge WHERE due <= ? OR due > ? ORDER BY due, rowid"
    return [(row[0], row[1]) for row in db.rows(sql, stamp(now), stamp(now + longest))]


def postpone_judging(db: Database, product: str, batch: str, due: datetime, error: str) -> None:
    db.run("INSERT OR REPLACE INTO to_judge VALUES (?, ?, ?, ?)", product, batch, stamp(due), error)


def judging_error(db: Database) -> str | None:
    return db.value("SELECT product || ' ' || batch || ': ' || error FROM to_judge WHERE error IS NOT NULL LIMIT 1")


def judged(db: Database, product: str, batch: str) -> None:
    db.run("DELETE FROM to_judge WHERE product = ? AND batch = ?", product, batch)


def publish_later(db: Database, kind: str, record: int, mailed: bool = True) -> None:
    db.run("INSERT INTO to_publish (kind, record, mailed) VALUES (?, ?, ?)", kind, record, mailed)


def to_publish(db: Database, limit: int) -> list[Publication]:
    sql = """SELECT id, kind, record, mailed FROM to_publish
             WHERE error IS NULL ORDER BY mailed DESC, id LIMIT ?"""
    return [Publication(*row) for row in db.rows(sql, limit)]


def published(db: Database, publication: Publication, error: str | None) -> None:
    if error:
        db.run("UPDATE to_publish SET error = ? WHERE id = ?", error, publication.id)
    else:
        db.run("DELETE FROM to_publish WHERE id = ?", publication.id)


def retry_publishing(db: Database) -> None:
    db.run("UPDATE to_publish SET error = NULL WHERE error IS NOT NULL")


def publishing_error(db: Database) -> str | None:
    return db.value("SELECT error FROM to_publish WHERE error IS NOT NULL LIMIT 1")


def add_notice(db: Database, kind: str, notice: Notice, sha256: str | None = None) -> int:
    number = db.add("notice", kind=kind, detail=to_json(notice), sha256=sha256)
    publish_later(db, "notice", number)
    return number


def notice(db: Database, number: int) -> Notice:
    return from_json(Notice, db.value("SELECT detail FROM notice WHERE id = ?", number))


def last_notice(db: Database, kind: str) -> Row | None:
    return db.row("SELECT entry, at FROM notice WHERE kind = ? ORDER BY id DESC LIMIT 1", kind)


def was_mailed(db: Database, kind: str, record: int) -> bool:
    return bool(db.row("SELECT 1 FROM mail WHERE kind = ? AND record = ?", kind, record))


def post(db: Database, mail: int, audience: Audience, message: bytes) -> None:
    sql = """INSERT INTO outbox (mail, audience, message, test) VALUES (?, ?, ?,
             (SELECT j.test FROM mail m JOIN judgement j ON j.id = m.record WHERE m.id = ? AND m.kind = 'batch'))"""
    db.run(sql, mail, audience, message, mail)


def supersede_earlier_mail(db: Database, mail: Mail, reached: list[str]) -> None:
    """Who has a later revision must not get an earlier one after it, least of all a PASS after an OOS."""
    sql = "SELECT mail, reached FROM outbox WHERE mail < ? AND test = (SELECT test FROM outbox WHERE mail = ?)"
    for row in db.rows(sql, mail.id, mail.id):
        db.run("UPDATE outbox SET reached = ? WHERE mail = ?", json.dumps([*json.loads(row[1]), *reached]), row[0])


def due_mail(db: Database, now: datetime, limit: int) -> list[Mail]:
    """A retry that lies farther ahead than any is ever set means that the clock was put back, so it is due too."""
    sql = """SELECT o.*, m.subject FROM outbox o JOIN mail m ON m.id = o.mail
             WHERE o.due <= ? OR o.due > ? ORDER BY o.mail LIMIT ?"""
    rows = db.rows(sql, stamp(now), stamp(now + LONGEST_RETRY), limit)
    return [
        Mail(r["mail"], r["subject"], Audience(r["audience"]), json.loads(r["reached"]), r["attempts"], r["message"])
        for r in rows
    ]


def retry_mail(db: Database, mail: Mail, reached: list[str], due: datetime, error: str) -> None:
    sql = "UPDATE outbox SET reached = ?, attempts = attempts + 1, due = ?, error = ? WHERE mail = ?"
    db.run(sql, json.dumps(reached), stamp(due), error, mail.id)


def retry_all_mail(db: Database) -> None:
    db.run("UPDATE outbox SET due = '' WHERE due != ''")


def mail_done(db: Database, mail: Mail) -> None:
    db.run("DELETE FROM outbox WHERE mail = ?", mail.id)


def unsent_mail(db: Database) -> int:
    return db.value("""SELECT (SELECT count(*) FROM outbox) + (SELECT count(*) FROM to_publish p WHERE mailed
                       AND NOT EXISTS (SELECT 1 FROM mail WHERE kind = p.kind AND record = p.record))""")


def mail_error(db: Database) -> str | None:
    return db.value("SELECT error FROM outbox WHERE error IS NOT NULL LIMIT 1")


def memo(db: Database, key: str) -> str:
    return db.value("SELECT value FROM memo WHERE key = ?", key) or ""


def set_memo(db: Database, key: str, value: str) -> None:
    if memo(db, key) != value:
        db.run("INSERT OR REPLACE INTO memo VALUES (?, ?)", key, value)


def secret(db: Database, key: str) -> str:
    """Made at first use, and kept."""
    db.run("INSERT OR IGNORE INTO memo VALUES (?, ?)", f"secret {key}", secrets.token_hex(32))
    return memo(db, f"secret {key}")
