"""Reading the records in short steps, so that a writer never waits long.

They are only ever added to. So the last rowid of each table, a mark, stands for all the records as they were then.
"""

from collections.abc import Iterator

from qcdaemon.store.database import Database, Row

Mark = dict[str, int]  # a table that is missing had no rows

_ROWS_AT_ONCE = 200
_FILES_AT_ONCE = 8
_BEFORE_ALL = -(2**63)


def mark_of(db: Database) -> Mark:
    with db.unchanging():
        mark = {table: db.value(f"SELECT max(rowid) FROM {table}") or 0 for table in db.append_only_tables()}
        return mark | {"audit": max(mark["audit"], db.last_entry())}


def steps(db: Database, table: str, start: Mark, end: Mark, size: int = 0) -> Iterator[tuple[int, int]]:
    """Ranges of rowids between the marks: after the first, and up to the second."""
    size = size or (_FILES_AT_ONCE if table == "content" else _ROWS_AT_ONCE)
    sql = f"SELECT max(rowid) FROM (SELECT rowid FROM {table} WHERE rowid > ? AND rowid <= ? ORDER BY rowid LIMIT ?)"
    after = start.get(table) or _BEFORE_ALL
    while (last := db.value(sql, after, end.get(table, 0), size)) is not None:
        yield after, last
        after = last


def rows_in(db: Database, table: str, step: tuple[int, int], columns: str = "*") -> list[Row]:
    return db.rows(f"SELECT {columns} FROM {table} WHERE rowid > ? AND rowid <= ? ORDER BY rowid", *step)


def every_row(db: Database, table: str, end: Mark) -> Iterator[Row]:
    """In the order in which they were added."""
    for step in steps(db, table, {}, end):
        yield from rows_in(db, table, step)
