"""Mail that has yet to reach all its recipients."""

import json
from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum

from qcdaemon.records.reports import Audience
from qcdaemon.store import memos
from qcdaemon.store.database import Database, stamp

LONGEST_RETRY = timedelta(minutes=15)
LOGIN_WAIT = "secret login wait"  # a memo that no backup has


class Parking(StrEnum):
    """What the server refused for good."""

    ADDRESS = "address"
    MESSAGE = "message"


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


def is_superseded(db: Database, mail: Mail) -> bool:
    """Nobody gets a revision once anyone has a later one, nor a PASS once a later one is ready to go."""
    sql = """SELECT 1 FROM mail own JOIN judgement j ON own.kind = 'batch' AND j.id = own.record
             JOIN judgement later ON later.test = j.test AND later.id > j.id
             JOIN mail m ON m.kind = 'batch' AND m.record = later.id
             WHERE own.id = ? AND (j.verdict = 'PASS'
                 OR EXISTS (SELECT 1 FROM delivery WHERE mail = m.id AND instr(recipients, '@')))"""
    return bool(db.row(sql, mail.id))


def unpark_earlier(db: Database, mail: Mail) -> None:
    """Those about the same test, which are now superseded and so leave the outbox."""
    sql = "UPDATE outbox SET parked = NULL, due = '' WHERE mail < ? AND test = (SELECT test FROM outbox WHERE mail = ?)"
    db.run(sql, mail.id, mail.id)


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


def next_mail(db: Database, now: datetime) -> Mail | None:
    """New mail goes before any that is tried again, and alerts and changed verdicts before plain reports.

    A retry that is farther ahead than any is ever set means that the clock was put back, so it is due too.
    """
    sql = """SELECT o.*, m.subject FROM outbox o INDEXED BY outbox_order JOIN mail m ON m.id = o.mail
             WHERE o.parked IS NULL AND (o.due <= ? OR o.due > ?)
             ORDER BY o.attempts > 0, o.audience = 'reports', o.mail LIMIT 1"""
    row = db.row(sql, stamp(now), stamp(now + LONGEST_RETRY))
    if row is None:
        return None
    reached = json.loads(row["reached"])
    return Mail(row["mail"], row["subject"], Audience(row["audience"]), reached, row["attempts"], row["message"])


def retry_mail(
    db: Database, mail: Mail, reached: list[str], due: datetime, errors: list[str], parking: Parking | None
) -> None:
    """Each error begins with its address and a colon."""
    sql = "UPDATE outbox SET reached = ?, attempts = attempts + 1, due = ?, error = ?, parked = ? WHERE mail = ?"
    db.run(sql, json.dumps(reached), stamp(due), "\n".join(errors), parking, mail.id)


def parked(db: Database) -> Counter[str]:
    """How many mails wait for a person, by address and reply."""
    counts: Counter[str] = Counter()
    for errors, count in db.rows("SELECT error, count(*) FROM outbox WHERE parked IS NOT NULL GROUP BY 1"):
        counts.update(dict.fromkeys(errors.splitlines(), count))
    return counts


def unpark_for(db: Database, addresses: list[str]) -> None:
    """They have just taken a mail, so they work again."""
    sql = "UPDATE outbox SET parked = NULL, due = '', error = NULL WHERE parked = ? AND instr(char(10) || error, ?)"
    for address in addresses:
        db.run(sql, Parking.ADDRESS, f"\n{address}: ")


def try_all_now(db: Database) -> int:
    """Also what is parked, and a login that was refused. Returns how many mails wait."""
    memos.put(db, LOGIN_WAIT, "")
    db.run("UPDATE outbox SET parked = NULL, due = '' WHERE attempts > 0")
    return db.value("SELECT count(*) FROM outbox")


def retry_all_mail(db: Database) -> None:
    db.run("UPDATE outbox SET due = '' WHERE due != '' AND parked IS NULL")


def mail_done(db: Database, mail: Mail) -> None:
    db.run("DELETE FROM outbox WHERE mail = ?", mail.id)


def unsent_mail(db: Database) -> int:
    return db.value("""SELECT (SELECT count(*) FROM outbox) + (SELECT count(*) FROM to_publish p WHERE mailed
                       AND NOT EXISTS (SELECT 1 FROM mail WHERE kind = p.kind AND record = p.record))""")


def mail_error(db: Database) -> str | None:
    errors = db.value(
        "SELECT error FROM outbox WHERE (attempts > 0) = 1 AND parked IS NULL AND error IS NOT NULL LIMIT 1"
    )
    return errors and errors.replace("\n", "; ")
