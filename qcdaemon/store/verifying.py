"""Checking the chain, the records and the kept files against each other.

It reads in short steps and only up to the entry that was last when it began, so a running service is not held up.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby

from qcdaemon.store.database import Database, Row, entry_hash, records_hash, rows_hash

_ROWS_AT_ONCE = 200


def has_hash(db: Database, head: str) -> bool:
    """Whole, or by its first digits."""
    return bool(db.row("SELECT 1 FROM audit WHERE substr(hash, 1, ?) = ?", len(head), head.lower()))


def every_row(db: Database, table: str) -> Iterator[Row]:
    """In the order in which they were added."""
    after = -(2**63)
    while True:
        sql = f"SELECT max(rowid) FROM (SELECT rowid FROM {table} WHERE rowid > ? ORDER BY rowid LIMIT {_ROWS_AT_ONCE})"
        if (last := db.value(sql, after)) is None:
            return
        yield from db.rows(f"SELECT * FROM {table} WHERE rowid > ? AND rowid <= ? ORDER BY rowid", after, last)
        after = last


def chain_faults(db: Database) -> Iterator[str]:
    last = db.last_entry()
    hashes: dict[object, dict[str, str]] = defaultdict(dict)
    for table in db.record_tables():
        for entry, rows in groupby(every_row(db, table), key=lambda row: row["entry"]):
            hashes[entry][table] = hashes[entry].get(table, "") + rows_hash(rows)
    previous, expected = "", 1
    for row in every_row(db, "audit"):
        if last < row["id"] <= db.last_entry():
            break
        *entry, stored_hash = row
        tables = hashes.pop(row["id"], {})
        if row["id"] != expected:
            yield f"Audit entry {expected} is missing."
        elif entry_hash(previous, entry) != stored_hash:
            yield f"Audit entry {row['id']} was changed."
        if records_hash(tables) != row["records"]:
            yield f"The records of audit entry {row['id']} ({row['action']}: {row['subject']}) were changed or deleted."
        previous, expected = stored_hash, row["id"] + 1
    if expected != last + 1:
        yield f"The audit trail ends at entry {expected - 1}, and should end at {last}."
    for entry, tables in hashes.items():
        if not (isinstance(entry, int) and last < entry <= db.last_entry()):
            yield f"Rows of {', '.join(tables)} were added with no audit entry."


def content_faults(db: Database) -> Iterator[str]:
    for sha256, data in every_row(db, "content"):
        if not isinstance(data, bytes) or hashlib.sha256(data).hexdigest() != sha256:
            yield f"The kept file {db.value('SELECT path FROM file WHERE sha256 = ?', sha256) or sha256} was changed."
    for table in db.record_tables():
        for row in db.rows(f"PRAGMA foreign_key_check({table})"):
            missing = "kept file" if row[2] == "content" else row[2]
            yield f"Row {row[1]} of {table} refers to a {missing} that is missing."
    sql = "SELECT subject FROM mail WHERE id NOT IN (SELECT mail FROM outbox UNION SELECT mail FROM delivery)"
    yield from (f'The mail "{row[0]}" is neither sent nor waiting.' for row in db.rows(sql))
