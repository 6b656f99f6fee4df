"""Small values that the service keeps between runs. Nothing that is reported depends on them."""

import secrets

from qcdaemon.store.database import Database


def get(db: Database, key: str) -> str:
    return db.value("SELECT value FROM memo WHERE key = ?", key) or ""


def put(db: Database, key: str, value: str) -> None:
    if get(db, key) != value:
        db.run("INSERT OR REPLACE INTO memo VALUES (?, ?)", key, value)


def secret(db: Database, key: str) -> str:
    """Made at first use, and kept."""
    db.run("INSERT OR IGNORE INTO memo VALUES (?, ?)", f"secret {key}", secrets.token_hex(32))
    return get(db, f"secret {key}")
