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


def folders_at_activation(db: Database, activation: int) -> dict[str, str]:
    """Each instrument's folder, as the settings then had it."""
    sql = """SELECT json_extract(value, '$.name'), json_extract(value, '$.folder') FROM json_each(
                 (SELECT json FROM settings WHERE entry <= (SELECT entry FROM activation WHERE id = ?)
                  ORDER BY id DESC LIMIT 1), '$.instrument')"""
    return {row[0]: row[1] for row in db.rows(sql, activation)}


def last_folder(db: Database, instrument: str) -> str:
    """In the last settings that had an instrument of this name."""
    sql = """SELECT json_extract(i.value, '$.folder') FROM settings s, json_each(s.json, '$.instrument') i
             WHERE json_extract(i.value, '$.name') = ? ORDER BY s.id DESC LIMIT 1"""
    return db.value(sql, instrument) or ""


def settings_versions(db: Database) -> list[tuple[int, str]]:
    """Each with its entry in the audit trail, oldest first."""
    return [(row[0], row[1]) for row in db.rows("SELECT entry, json FROM settings ORDER BY id")]
