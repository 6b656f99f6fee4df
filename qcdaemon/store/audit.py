"""The audit trail and the history of the settings."""

import re

from qcdaemon.records.reports import AuditEntry
from qcdaemon.store.database import Database, from_row


def add_settings(db: Database, text: str) -> None:
    db.add("settings", json=text)


def last_settings(db: Database) -> str | None:
    return db.value("SELECT json FROM settings ORDER BY id DESC LIMIT 1")


def entries(db: Database, words: str = "", before: int | None = None, limit: int = -1) -> list[AuditEntry]:
    """Latest first. The words may be, in any letter case, in who acted, what they did, to what, or the detail."""
    pattern = "%" + re.sub(r"([%_\\])", r"\\\1", words) + "%"
    sql = r"""SELECT * FROM audit WHERE id < ? AND actor || ' ' || action || ' ' || subject || ' ' || detail
              LIKE ? ESCAPE '\' ORDER BY id DESC LIMIT ?"""
    return [from_row(AuditEntry, row) for row in db.rows(sql, before or 2**62, pattern, limit)]
