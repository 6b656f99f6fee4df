"""Checking the chain, the records and the kept files against each other, up to a mark."""

import hashlib
import heapq
from collections.abc import Iterator
from itertools import groupby

from qcdaemon.store.database import Database, entry_hash, records_hash, rows_hash
from qcdaemon.store.marks import Mark, every_row, mark_of, steps

_CHECKED_AT_ONCE = 10_000


def has_hash(db: Database, head: str) -> bool:
    """Whole, or by its first digits."""
    sql = "SELECT 1 FROM audit WHERE id > ? AND id <= ? AND substr(hash, 1, ?) = ?"
    ranges = steps(db, "audit", {}, mark_of(db), _CHECKED_AT_ONCE)
    return any(db.row(sql, *step, len(head), head.lower()) for step in ranges)


def hash_of_entry(db: Database, entry: int) -> str:
    return db.value("SELECT hash FROM audit WHERE id = ?", entry) or ""


def faults(db: Database, end: Mark) -> Iterator[str]:
    yield from chain_faults(db, end)
    yield from content_faults(db, end)
    yield from reference_faults(db, {}, end)


def chain_faults(db: Database, end: Mark, after: int = 0, previous: str = "") -> Iterator[str]:
    """A database that holds only the entries `after` one needs that one's hash, `previous`."""
    sealed = _hashes_by_entry(db, end)
    entry, tables = next(sealed)
    expected = after + 1
    for row in every_row(db, "audit", end):
        *fields, stored_hash = row
        if row["id"] != expected:
            yield f"Audit entry {expected} is missing."
        elif entry_hash(previous, fields) != stored_hash:
            yield f"Audit entry {row['id']} was changed."
        while entry < row["id"]:
            yield _unsealed(tables)
            entry, tables = next(sealed)
        own = {}
        if entry == row["id"]:
            own = tables
            entry, tables = next(sealed)
        if records_hash(own) != row["records"]:
            yield f"The records of audit entry {row['id']} ({row['action']}: {row['subject']}) were changed or deleted."
        previous = stored_hash
        expected = row["id"] + 1
    if expected != end.get("audit", 0) + 1:
        yield f"The audit trail ends at entry {expected - 1}, and should end at {end.get('audit', 0)}."
    if tables:
        yield _unsealed(tables)


def content_faults(db: Database, end: Mark) -> Iterator[str]:
    for sha256, data in every_row(db, "content", end):
        if not isinstance(data, bytes) or hashlib.sha256(data).hexdigest() != sha256:
            yield f"The kept file {db.value('SELECT path FROM file WHERE sha256 = ?', sha256) or sha256} was changed."


def reference_faults(db: Database, start: Mark, end: Mark) -> Iterator[str]:
    """Of the rows between the marks. SQLite's own check would read a whole table in one step."""
    for table in db.record_tables():
        for key in db.rows(f"PRAGMA foreign_key_list({table})"):
            parent = key["table"]
            target = key["to"] or db.value("SELECT name FROM pragma_table_info(?) WHERE pk", parent)
            sql = f"""SELECT rowid FROM {table} t WHERE rowid > ? AND rowid <= ? AND t.{key["from"]} IS NOT NULL
                      AND NOT EXISTS (SELECT 1 FROM {parent} p WHERE p.{target} = t.{key["from"]})"""
            missing = "kept file" if parent == "content" else parent
            for step in steps(db, table, start, end, _CHECKED_AT_ONCE):
                for row in db.rows(sql, *step):
                    yield f"Row {row[0]} of {table} refers to a {missing} that is missing."
    sql = """SELECT subject FROM mail m WHERE id > ? AND id <= ? AND NOT EXISTS (SELECT 1 FROM outbox WHERE mail = m.id)
             AND NOT EXISTS (SELECT 1 FROM delivery WHERE mail = m.id)"""
    for step in steps(db, "mail", start, end, _CHECKED_AT_ONCE):
        yield from (f'The mail "{row[0]}" is neither sent nor waiting.' for row in db.rows(sql, *step))


def _hashes_by_entry(db: Database, end: Mark) -> Iterator[tuple[float, dict[str, str]]]:
    """Each entry with the hash of its rows in each table, in order; then one that is after all, with none."""

    def of_table(table: str) -> Iterator[tuple[int, str, str]]:
        for entry, rows in groupby(every_row(db, table, end), key=lambda row: row["entry"]):
            yield entry if isinstance(entry, int) else 0, table, rows_hash(rows)

    for entry, found in groupby(heapq.merge(*map(of_table, db.record_tables())), key=lambda item: item[0]):
        tables: dict[str, str] = {}
        for _, table, rows in found:
            tables[table] = tables.get(table, "") + rows
        yield entry, tables
    yield float("inf"), {}


def _unsealed(tables: dict[str, str]) -> str:
    return f"Rows of {', '.join(tables)} were added with no audit entry."
