"""Reading the audit trail and the history of the settings."""

import re

from qcdaemon.records.reports import AuditEntry
from qcdaemon.store.database import Database, from_row


def last_settings(db: Database) -> str | None:
    return db.value("SELECT json FROM settings ORDER BY id DESC LIMIT 1")


def entries(db: Database, words: str = "", before: int | None = None, limit: int = -1) -> list[AuditEntry]:
    """Latest first. The words are sought, in any letter case, in who acted, what they did, to what, and the detail."""
    pattern = "%" + re.sub(r"([%_\\])", r"\\\1", words) + "%"
    sql = r"""SELECT * FROM audit WHERE id < ? AND actor || ' ' || action || ' ' || subject || ' ' || detail
              LIKE ? ESCAPE '\' ORDER BY id DESC LIMIT ?"""
    return [from_row(AuditEntry, row) for row in db.rows(sql, before or 2**62, pattern, limit)]
