"""The connection, its transactions, and the audit chain that seals them."""

import hashlib
import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter

from qcdaemon.records.errors import Refusal

T = TypeVar("T")
Row = sqlite3.Row
SERVICE = "qcdaemon"  # the actor of what no person did
MIGRATIONS = sorted((Path(__file__).parent / "migrations").glob("*.sql"))
BUSY_SECONDS = 60


class Database:
    """One thread's connection. The rollback journal is used: WAL has a corruption race up to SQLite 3.51.2."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.connection = sqlite3.connect(path, timeout=BUSY_SECONDS, isolation_level=None)
        self.connection.row_factory = Row
        self._unsealed: dict[str, int] = {}  # table: the first row added since the last audit entry
        self._entry, self._now = 0, ""
        try:
            for pragma in ("page_size = 16384", "foreign_keys = ON", "recursive_triggers = ON", "synchronous = EXTRA"):
                self.run(f"PRAGMA {pragma}")
            if self.value("PRAGMA user_version") != len(MIGRATIONS):
                self._migrate()
        except Exception:
            self.close()  # Windows cannot set a damaged file aside while it is open
            raise

    def close(self) -> None:
        self.connection.close()

    def run(self, sql: str, *parameters: object) -> sqlite3.Cursor:
        return self.connection.execute(sql, parameters)

    def rows(self, sql: str, *parameters: object) -> list[Row]:
        return self.connection.execute(sql, parameters).fetchall()

    def row(self, sql: str, *parameters: object) -> Row | None:
        return next(iter(self.rows(sql, *parameters)), None)

    def value(self, sql: str, *parameters: object) -> Any:
        row = self.row(sql, *parameters)
        return row[0] if row else None

    @contextmanager
    def transaction(self, now: datetime, commit: bool = True) -> Iterator[None]:
        """All or nothing. Records added inside must be followed by an audit entry."""
        self.run("BEGIN IMMEDIATE")
        try:
            self._now = stamp(now)
            self._entry = 1 + self.last_entry()
            yield
            assert not self._unsealed, f"no audit entry covers the new rows of {list(self._unsealed)}"
            self.run("COMMIT" if commit else "ROLLBACK")
        finally:
            self._unsealed.clear()
            self.connection.rollback()

    @contextmanager
    def unchanging(self) -> Iterator[None]:
        """For a few quick reads that must agree with each other. Writers wait meanwhile."""
        self.run("SAVEPOINT reading")
        try:
            yield
        finally:
            self.run("RELEASE reading")

    def add(self, table: str, **values: object) -> int:
        row = self.connection.execute(_insert(table, *values), (self._entry, self._now, *values.values())).lastrowid
        assert row is not None
        self._unsealed.setdefault(table, row)
        return row

    @property
    def has_unsealed_rows(self) -> bool:
        return bool(self._unsealed)

    def audit(self, action: str, subject: str, detail: object = "", actor: str = SERVICE) -> None:
        """Append an entry that covers the records added since the last one."""
        hashes = {
            table: rows_hash(self.rows(f"SELECT * FROM {table} WHERE id >= ? ORDER BY id", first))
            for table, first in self._unsealed.items()
        }
        text = detail if isinstance(detail, str) else json.dumps(detail, ensure_ascii=False)
        entry = (self._entry, self._now, actor, action, subject, text, records_hash(hashes))
        self.run("INSERT INTO audit VALUES (?, ?, ?, ?, ?, ?, ?, ?)", *entry, entry_hash(self.head(), entry))
        self._unsealed.clear()
        self._entry += 1

    def last_entry(self) -> int:
        """The highest number ever given, even if that entry has since been deleted."""
        return self.value("SELECT seq FROM sqlite_sequence WHERE name = 'audit'") or 0

    def head(self) -> str:
        return self.value("SELECT hash FROM audit ORDER BY id DESC LIMIT 1") or ""

    def keep(self, data: bytes) -> str:
        sha256 = hashlib.sha256(data).hexdigest()
        self.run("INSERT OR IGNORE INTO content VALUES (?, ?)", sha256, data)
        return sha256

    def content(self, sha256: str) -> bytes:
        data = self.value("SELECT bytes FROM content WHERE sha256 = ?", sha256)
        if not isinstance(data, bytes) or hashlib.sha256(data).hexdigest() != sha256:
            raise Refusal(
                f"the stored file {sha256[:12]} is missing or changed. Tell IT.", hint="Run `qcdaemon audit verify`."
            )
        return data

    def record_tables(self) -> list[str]:
        sql = """SELECT t.name FROM sqlite_master t, pragma_table_info(t.name) c
                 WHERE t.type = 'table' AND c.name = 'entry' ORDER BY t.name"""
        return [row[0] for row in self.rows(sql)]

    def append_only_tables(self) -> list[str]:
        return ["audit", "content", *self.record_tables()]

    def _migrate(self) -> None:
        self.run("BEGIN IMMEDIATE")  # and not executescript, which would commit half-way
        with self.connection:
            version = self.value("PRAGMA user_version")
            if version > len(MIGRATIONS):
                raise Refusal(f"{self.path}: was written by a newer qcdaemon. Upgrade this one.")
            for migration in MIGRATIONS[version:]:
                statement = ""
                for line in migration.read_text(encoding="utf-8").splitlines(keepends=True):
                    statement += line
                    if sqlite3.complete_statement(statement):
                        self.run(statement)
                        statement = ""
            for table in self.append_only_tables():
                for change in ("UPDATE", "DELETE"):
                    self.run(f"""CREATE TRIGGER IF NOT EXISTS {table}_no_{change.lower()} BEFORE {change} ON {table}
                                 BEGIN SELECT RAISE(ABORT, 'records are append-only'); END""")
            self.run(f"PRAGMA user_version = {len(MIGRATIONS)}")


@cache
def _insert(table: str, *columns: str) -> str:
    return f"INSERT INTO {table} (entry, at, {', '.join(columns)}) VALUES (?, ?{', ?' * len(columns)})"


def rows_hash(rows: Iterable[Row]) -> str:
    """Columns that are NULL are left out, so that a migration can add one without breaking the chain."""
    present = [{name: value for name, value in zip(row.keys(), row, strict=True) if value is not None} for row in rows]
    return hashlib.sha256(json.dumps(present, default=repr).encode()).hexdigest()


def records_hash(by_table: Mapping[str, str]) -> str:
    return hashlib.sha256(json.dumps(by_table, sort_keys=True).encode()).hexdigest()


def entry_hash(previous: str, entry: Iterable[object]) -> str:
    return hashlib.sha256(json.dumps([previous, *entry], default=repr).encode()).hexdigest()


def stamp(time: datetime) -> str:
    """A time as stored: these sort as text."""
    return time.astimezone(UTC).isoformat(timespec="microseconds")


def to_json(record: object) -> str:
    return _adapter(type(record)).dump_json(record).decode()  # type: ignore[arg-type]


def from_json(kind: type[T], text: str) -> T:
    return _adapter(kind).validate_json(text)  # type: ignore[arg-type]


def from_row(kind: type[T], row: Row, **others: object) -> T:
    """A record from the columns that have its fields' names, and from `others`."""
    return _adapter(kind).validate_python(dict(row) | others)  # type: ignore[arg-type]


@cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)
