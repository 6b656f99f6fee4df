"""What was mailed, and which of those mails are alerts that wait for a person."""

from qcdaemon.records.reports import MailLine, Topic
from qcdaemon.store.database import Database, from_row

_MAILS = """SELECT m.*, j.test, o.error, o.mail IS NOT NULL AS waiting,
                   (SELECT group_concat(recipients, ', ') FROM delivery WHERE mail = m.id) AS delivered_to,
                   (SELECT s.name || ': ' || s.reason FROM acknowledgement a JOIN signature s ON s.id = a.signature
                    WHERE a.mail = m.id) AS acknowledged
            FROM mail m LEFT JOIN outbox o ON o.mail = m.id
            LEFT JOIN judgement j ON m.kind = 'batch' AND j.id = m.record"""
_OPEN = "m.alert AND m.id NOT IN (SELECT mail FROM acknowledgement)"


def add(db: Database, kind: Topic, record: int, message_id: str, subject: str, alert: bool) -> int:
    return db.add("mail", kind=kind, record=record, message_id=message_id, subject=subject, alert=alert)


def add_delivery(db: Database, mail: int, recipients: str) -> None:
    db.add("delivery", mail=mail, recipients=recipients)


def add_acknowledgement(db: Database, mail: int, signature: int) -> None:
    db.add("acknowledgement", mail=mail, signature=signature)


def exists(db: Database, kind: Topic, record: int) -> bool:
    return bool(db.row("SELECT 1 FROM mail WHERE kind = ? AND record = ?", kind, record))


def of_test(db: Database, test: int) -> list[MailLine]:
    return _mails(db, "m.kind = 'batch' AND m.record IN (SELECT id FROM judgement WHERE test = ?) ORDER BY m.id", test)


def numbered(db: Database, number: int) -> MailLine | None:
    return next(iter(_mails(db, "m.id = ?", number)), None)


def alerts(db: Database, is_open: bool, limit: int) -> list[MailLine]:
    """Latest first."""
    return _mails(db, f"m.alert AND ({_OPEN}) = ? ORDER BY m.id DESC LIMIT ?", is_open, limit)


def open_alert_count(db: Database) -> int:
    return db.value(f"SELECT count(*) FROM mail m WHERE {_OPEN}")


def _mails(db: Database, condition: str, *parameters: object) -> list[MailLine]:
    return [from_row(MailLine, row) for row in db.rows(f"{_MAILS} WHERE {condition}", *parameters)]
