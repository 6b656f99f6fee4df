"""The audit trail and the history of the settings."""

import json
from datetime import datetime

from qcdaemon.records.errors import NotFound
from qcdaemon.records.reports import AuditEntry
from qcdaemon.records.spectra import id_key
from qcdaemon.records.yearly_review import SettingsVersion
from qcdaemon.store import accounts
from qcdaemon.store.database import SERVICE, Database, from_row
from qcdaemon.store.searching import all_of, contains, without_accents, words_of

_SEARCHED_AT_ONCE = 20_000  # a long read would hold up the service's writes


def add_settings(db: Database, text: str) -> None:
    db.add("settings", json=text)


def last_settings(db: Database) -> str | None:
    return db.value("SELECT json FROM settings ORDER BY id DESC LIMIT 1")


def entries(db: Database, words: str = "", before: int | None = None, limit: int = -1) -> list[AuditEntry]:
    """Latest first. Each word may be in who acted or their full name, what they did, to what, or the detail."""
    names = {user: without_accents(account.name) for user, account in accounts.every(db).items()}
    conditions = []
    for word in words_of(words):
        sql, values = contains("actor || ' ' || action || ' ' || subject || ' ' || detail", word)
        users = [user for user, name in names.items() if without_accents(word) in name]
        conditions.append((f"actor IN (SELECT value FROM json_each(?)) OR {sql}", [json.dumps(users), *values]))
    sql, values = all_of(conditions)
    sql = f"SELECT * FROM audit WHERE id < ? AND id >= ? AND {sql} ORDER BY id DESC LIMIT ?"
    found: list[AuditEntry] = []
    for end in range(min(before or 2**62, db.last_entry() + 1), 0, -_SEARCHED_AT_ONCE):
        wanted = limit if limit < 0 else limit - len(found)
        found += [from_row(AuditEntry, row) for row in db.rows(sql, end, end - _SEARCHED_AT_ONCE, *values, wanted)]
        if len(found) == limit:
            break
    return found


def entry(db: Database, number: int) -> AuditEntry:
    if row := db.row("SELECT * FROM audit WHERE id = ?", number):
        return from_row(AuditEntry, row)
    raise NotFound("there is no such entry.")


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
