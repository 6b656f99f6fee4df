"""Whole copies of the database."""

import sqlite3
from contextlib import closing
from pathlib import Path

from qcdaemon.store.database import BUSY_SECONDS, Database

_MAGIC = b"SQLite format 3\0"
_BACKUP_ID = b"qcbk"  # in the header's application id, which tells a backup from a site's live database


def is_backup(path: Path) -> bool:
    with path.open("rb") as file:
        header = file.read(72)
    return header.startswith(_MAGIC) and header.endswith(_BACKUP_ID)


def mark_as_backup(db: Database, marked: bool) -> None:
    db.run(f"PRAGMA application_id = {int.from_bytes(_BACKUP_ID) if marked else 0}")


def settings_file(backup: Path) -> str:
    return _peek(backup, "SELECT value FROM memo WHERE key = 'settings file'")


def head_of(backup: Path) -> str:
    return _peek(backup, "SELECT hash FROM audit ORDER BY id DESC")


def last_time(backup: Path) -> str:
    return _peek(backup, "SELECT replace(substr(at, 1, 16), 'T', ' ') FROM audit ORDER BY id DESC")


def copy_database(source: Path, target: Path) -> Database:
    """SQLite's own backup, which is safe while others write. The copy has no sessions and no cookie key."""
    target.touch(mode=0o600)
    with closing(_reader(source)) as reader, closing(sqlite3.connect(target)) as writer:
        reader.backup(writer)
    copy = Database(target)
    for sql in ("PRAGMA secure_delete = ON", "DELETE FROM session", "DELETE FROM memo WHERE key LIKE 'secret %'"):
        copy.run(sql)
    return copy


def structure_faults(db: Database) -> list[str]:
    return [f"The database is damaged: {row[0]}" for row in db.rows("PRAGMA integrity_check(5)") if row[0] != "ok"]


def has_records(db: Database) -> bool:
    return any(db.row(f"SELECT 1 FROM {table} LIMIT 1") for table in ("content", "account"))


def start_again(db: Database) -> None:
    """After a restore: look at every watched file again, and write every report again."""
    db.run("DELETE FROM seen")
    passes = "SELECT id FROM judgement WHERE verdict = 'PASS'"  # not sent now: each may have been taken back since
    db.run(f"DELETE FROM to_publish WHERE kind = 'batch' AND record IN ({passes})")
    db.run(f"DELETE FROM outbox WHERE mail IN (SELECT id FROM mail WHERE kind = 'batch' AND record IN ({passes}))")
    db.run(f"DELETE FROM to_lims WHERE judgement IN ({passes})")
    db.run("DELETE FROM memo WHERE key = 'index'")
    for kind, ids in (("batch", "judgement WHERE issued"), ("check", "calibration_check"), ("upload", "upload")):
        db.run(f"INSERT INTO to_publish (kind, record, mailed) SELECT ?, id, 0 FROM {ids}", kind)


def _peek(path: Path, sql: str) -> str:
    with closing(_reader(path)) as reader:
        return (reader.execute(sql).fetchone() or [""])[0]


def _reader(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(path, timeout=BUSY_SECONDS)
