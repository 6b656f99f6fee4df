"""Copies of the database, or of what it gained between two marks. The source is not locked while one is written."""

import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from qcdaemon.store import mails
from qcdaemon.store.database import BUSY_SECONDS, Database, Row
from qcdaemon.store.marks import Mark, mark_of, rows_in, steps

_MAGIC = b"SQLite format 3\0"
_NOT_COPIED = ("seen", "session", "attempt", "sqlite_sequence")
_STEPS_A_COMMIT = 16  # much unwritten data would slow down the service's own commits


class FileRole(Enum):
    """What a file is for. It is in the header's application id."""

    LIVE = bytes(4)
    WHOLE = b"qcbk"
    POINT = b"qcbp"  # a scheduled backup: the working state, and the list of parts that hold its records
    PART = b"qcbr"


@dataclass(frozen=True)
class Snapshot:
    mark: Mark
    state: dict[str, list[Row]]  # the tables that change, as they were at the mark


def role_of(path: Path) -> FileRole | None:
    with path.open("rb") as file:
        header = file.read(72)
    return next((role for role in FileRole if header.startswith(_MAGIC) and header.endswith(role.value)), None)


def set_role(db: Database, role: FileRole) -> None:
    db.run(f"PRAGMA application_id = {int.from_bytes(role.value)}")


def snapshot(db: Database) -> Snapshot:
    """With no sessions and no secrets."""
    with db.unchanging():
        mark = mark_of(db)
        names = (row[0] for row in db.rows("SELECT name FROM sqlite_master WHERE type = 'table'"))
        state = {name: db.rows(f"SELECT * FROM {name}") for name in names if name not in (*mark, *_NOT_COPIED)}
    state["memo"] = [row for row in state["memo"] if not row["key"].startswith("secret ")]
    return Snapshot(mark, state)


def new_copy(path: Path, role: FileRole) -> Database:
    """Empty. It needs no journal: a copy that is cut short never takes its name."""
    path.touch(mode=0o600)
    copy = Database(path)
    for pragma in ("foreign_keys = OFF", "journal_mode = OFF", "synchronous = FULL"):
        copy.run(f"PRAGMA {pragma}")
    set_role(copy, role)
    return copy


def copy_records(source: Database, copy: Database, start: Mark, end: Mark) -> None:
    """A kept file's rowid is copied too, since marks count by it."""
    copy.run("BEGIN")
    for table in end:
        columns = "rowid, *" if table == "content" else "*"
        for count, step in enumerate(steps(source, table, start, end), 1):
            _insert(copy, table, rows_in(source, table, step, columns))
            if count % _STEPS_A_COMMIT == 0 and table == "content":
                copy.run("COMMIT")
                copy.run("BEGIN")
    copy.run("COMMIT")


def copy_state(state: dict[str, list[Row]], copy: Database) -> None:
    copy.run("BEGIN")
    for table, rows in state.items():
        _insert(copy, table, rows)
    copy.run("COMMIT")


def put_together(backup: Path, parts: Iterable[Path], target: Path) -> Database:
    """The parts go in before the copy is migrated, since a migration may read the records."""
    target.touch(mode=0o600)
    with closing(_reader(backup)) as reader, closing(sqlite3.connect(target, isolation_level=None)) as writer:
        reader.backup(writer)
        for part in parts:
            writer.execute("ATTACH ? AS part", (str(part),))
            writer.execute("BEGIN")
            for (table,) in writer.execute("SELECT name FROM main.sqlite_master WHERE type = 'table'").fetchall():
                if table not in _NOT_COPIED and (columns := _shared_columns(writer, table)):
                    writer.execute(f"INSERT OR IGNORE INTO main.{table} ({columns}) SELECT {columns} FROM part.{table}")
            writer.execute("COMMIT")
            writer.execute("DETACH part")
    return Database(target)


def structure_faults(db: Database) -> list[str]:
    return [f"The database is damaged: {row[0]}" for row in db.rows("PRAGMA integrity_check(5)") if row[0] != "ok"]


def settings_file(backup: Path) -> str:
    return "".join(_peek(backup, "SELECT value FROM memo WHERE key = 'settings file'"))


def head_of(backup: Path) -> str:
    return "".join(_peek(backup, "SELECT hash FROM audit ORDER BY id DESC LIMIT 1"))


def last_time(backup: Path) -> str:
    return "".join(_peek(backup, "SELECT replace(substr(at, 1, 16), 'T', ' ') FROM audit ORDER BY id DESC LIMIT 1"))


def part_names(point: Path) -> list[str]:
    return _peek(point, "SELECT name FROM backup_part ORDER BY id")


def start_again(db: Database) -> None:
    """After a restore: look at every watched file again, and write every report again."""
    db.run("DELETE FROM seen")
    passes = "SELECT id FROM judgement WHERE verdict = 'PASS'"  # not sent now: each may have been taken back since
    db.run(f"DELETE FROM to_publish WHERE kind = 'batch' AND record IN ({passes})")
    unsent = f"SELECT mail FROM outbox JOIN mail m ON m.id = mail WHERE m.kind = 'batch' AND m.record IN ({passes})"
    for (mail,) in db.rows(unsent):
        mails.add_delivery(db, mail, "nobody else: withheld after a restore")
        db.run("DELETE FROM outbox WHERE mail = ?", mail)
    db.run(f"DELETE FROM to_lims WHERE judgement IN ({passes})")
    db.run("DELETE FROM memo WHERE key = 'index'")
    for kind, ids in (("batch", "judgement WHERE issued"), ("check", "calibration_check"), ("upload", "upload")):
        db.run(f"INSERT INTO to_publish (kind, record, mailed) SELECT ?, id, 0 FROM {ids}", kind)


def has_records(db: Database) -> bool:
    return any(db.row(f"SELECT 1 FROM {table} LIMIT 1") for table in ("content", "account"))


def _insert(copy: Database, table: str, rows: Sequence[Row]) -> None:
    if rows:
        columns = rows[0].keys()
        sql = f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"
        copy.connection.executemany(sql, rows)


def _shared_columns(writer: sqlite3.Connection, table: str) -> str:
    """The part may be of another format. A column that only one has is NULL in these rows."""
    sql = "SELECT name FROM pragma_table_info(?, 'main') INTERSECT SELECT name FROM pragma_table_info(?, 'part')"
    columns = [row[0] for row in writer.execute(sql, (table, table))]
    return ", ".join(["rowid", *columns] if table == "content" else columns)


def _peek(path: Path, sql: str) -> list[str]:
    with closing(_reader(path)) as reader:
        return [row[0] for row in reader.execute(sql)]


def _reader(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(path, timeout=BUSY_SECONDS)
