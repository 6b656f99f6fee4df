"""Mail that has yet to reach all its recipients."""

import json
from dataclasses import dataclass
from datetime import datetime, timedelta

from qcdaemon.records.reports import Audience
from qcdaemon.store.database import Database, stamp

LONGEST_RETRY = timedelta(minutes=15)


@dataclass(frozen=True)
class Mail:
    id: int
    subject: str
    audience: Audience
    reached: list[str]
    attempts: int
    message: bytes


def post(db: Database, mail: int, audience: Audience, message: bytes) -> None:
    sql = """INSERT INTO outbox (mail, audience, message, test) VALUES (?, ?, ?,
             (SELECT j.test FROM mail m JOIN judgement j ON j.id = m.record WHERE m.id = ? AND m.kind = 'batch'))"""
    db.run(sql, mail, audience, message, mail)


def supersede_earlier_mail(db: Database, mail: Mail, reached: list[str]) -> None:
    """Who has a later revision must not get an earlier one after it, least of all a PASS after an OOS."""
    sql = "SELECT mail, reached FROM outbox WHERE mail < ? AND test = (SELECT test FROM outbox WHERE mail = ?)"
    for row in db.rows(sql, mail.id, mail.id):
        db.run("UPDATE outbox SET reached = ? WHERE mail = ?", json.dumps([*json.loads(row[1]), *reached]), row[0])


def told_before(db: Database, mail: Mail) -> list[str]:
    """Everyone who got an earlier mail about the same test."""
    sql = """SELECT d.recipients FROM outbox o JOIN judgement j ON j.test = o.test
             JOIN mail m ON m.kind = 'batch' AND m.record = j.id JOIN delivery d ON d.mail = m.id
             WHERE o.mail = ? AND m.id < o.mail"""
    return [to for row in db.rows(sql, mail.id) for to in row[0].split(", ") if "@" in to]


def told_after(db: Database, entry: int) -> list[str]:
    """Everyone who has got a mail about a batch, or of a restore, since that entry in the audit trail."""
    sql = """SELECT DISTINCT d.recipients FROM delivery d JOIN mail m ON m.id = d.mail WHERE d.entry > ?
             AND (m.kind = 'batch' OR (m.kind = 'notice'
                  AND m.record IN (SELECT id FROM notice WHERE kind = 'restore')))"""
    return sorted({to for row in db.rows(sql, entry) for to in row[0].split(", ") if "@" in to})


def also_to(db: Database, mail: Mail) -> list[str]:
    """Whom its notice names, beside its audience."""
    sql = """SELECT named.value FROM mail m JOIN notice n ON m.kind = 'notice' AND n.id = m.record,
             json_each(n.detail, '$.also_to') named WHERE m.id = ?"""
    return [row[0] for row in db.rows(sql, mail.id)]


def due_mail(db: Database, now: datetime, limit: int) -> list[Mail]:
    """A retry that is farther ahead than any is ever set means that the clock was put back, so it is due too."""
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
