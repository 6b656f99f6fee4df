"""The audit trail and the history of the settings."""

import json
import re
from datetime import datetime

from qcdaemon.records.reports import AuditEntry
from qcdaemon.records.spectra import id_key
from qcdaemon.records.yearly_review import SettingsVersion
from qcdaemon.store.database import SERVICE, Database, from_row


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


def settings_versions(db: Database) -> list[SettingsVersion]:
    """Oldest first, each with who made it and why, where the audit entry that sealed it says so."""
    sql = """SELECT s.at, json_extract(s.json, '$.product') AS products,
                    coalesce((SELECT name FROM account WHERE user = a.actor AND entry < a.id ORDER BY id DESC),
                             a.actor) AS name, a.actor,
                    CASE WHEN json_valid(a.detail) THEN json_extract(a.detail, '$.reason') END AS reason
             FROM settings s JOIN audit a ON a.id = s.entry ORDER BY s.id"""
    return [
        SettingsVersion(
            at=datetime.fromisoformat(row["at"]),
            products={id_key(product["code"]): product for product in json.loads(row["products"])},
            by=None if row["actor"] == SERVICE else row["name"],
            reason=row["reason"],
        )
        for row in db.rows(sql)
    ]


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


def settings_texts(db: Database) -> list[tuple[int, str]]:
    """Each version with its entry in the audit trail, oldest first."""
    return [(row[0], row[1]) for row in db.rows("SELECT entry, json FROM settings ORDER BY id")]
