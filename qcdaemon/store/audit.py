"""Reading the audit trail and the history of the settings."""

from qcdaemon.store.database import Database


def last_settings(db: Database) -> str | None:
    return db.value("SELECT json FROM settings ORDER BY id DESC LIMIT 1")
