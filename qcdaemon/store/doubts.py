"""Doubts, and how they were closed."""

from qcdaemon.records.doubts import Closure, Doubt, Ground
from qcdaemon.records.errors import NotFound
from qcdaemon.store.database import Database, from_row

_DOUBTS = """SELECT d.*, e.closure, e.at AS closed_at FROM doubt d
             LEFT JOIN doubt_end e ON e.doubt = d.id AND e.entry <= ?"""
_EVER = 2**62


def add(db: Database, test: int, ground: Ground) -> int:
    return db.add(
        "doubt",
        test=test,
        cause=ground.cause,
        key=ground.key,
        text=ground.text,
        needs_investigation=ground.needs_investigation,
    )


def close(db: Database, doubt: int, closure: Closure, signature: int | None = None) -> None:
    db.add("doubt_end", doubt=doubt, closure=closure, signature=signature)


def of_test(db: Database, test: int, up_to_entry: int = _EVER) -> list[Doubt]:
    return _doubts(db, "d.test = ? AND d.entry <= ?", up_to_entry, test, up_to_entry)


def numbered(db: Database, number: int) -> Doubt:
    if found := _doubts(db, "d.id = ?", _EVER, number):
        return found[0]
    raise NotFound(f"there is no doubt {number}. `qcdaemon doubt list` shows them.")


def every(db: Database, only_open: bool) -> list[Doubt]:
    return _doubts(db, "e.id IS NULL" if only_open else "1", _EVER)


def _doubts(db: Database, condition: str, *parameters: object) -> list[Doubt]:
    rows = db.rows(f"{_DOUBTS} WHERE {condition} ORDER BY d.id", *parameters)
    return [from_row(Doubt, row, ground=from_row(Ground, row)) for row in rows]
