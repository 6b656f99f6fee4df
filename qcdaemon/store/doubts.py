"""Doubts, and how they were closed."""

from qcdaemon.records.doubts import Closure, Doubt, Ground
from qcdaemon.records.errors import NotFound
from qcdaemon.store.database import Database, from_row

_DOUBTS = """SELECT d.*, e.closure, e.at AS closed_at, e.entry AS closed_entry FROM doubt d
             LEFT JOIN doubt_end e ON e.doubt = d.id AND e.entry <= ?"""
_EVER = 2**62


def add(db: Database, test: int | None, ground: Ground) -> int:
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


def of_test(db: Database, test: int) -> list[Doubt]:
    return _doubts(db, "d.test = ?", _EVER, test)


def on_every_test(db: Database) -> list[Doubt]:
    """The open ones that restores have raised."""
    return _doubts(db, "d.test IS NULL AND e.id IS NULL", _EVER)


def on_report(db: Database, test: int, up_to_entry: int) -> list[Doubt]:
    """All that have been on the test, as they were then."""
    condition = """d.entry <= ? AND (d.test = ? OR d.id IN (
                       SELECT value FROM judgement j, json_each(j.doubts) WHERE j.test = ? AND j.entry <= ?))"""
    return _doubts(db, condition, up_to_entry, up_to_entry, test, test, up_to_entry)


def tests_under(db: Database, doubt: Doubt) -> list[int]:
    if doubt.test:
        return [doubt.test]
    sql = """SELECT DISTINCT j.test FROM judgement j, json_each(j.doubts) listed
             WHERE j.doubts IS NOT NULL AND listed.value = ?"""
    return [row[0] for row in db.rows(sql, doubt.id)]


def last_entry(db: Database, test: int) -> int:
    """In the audit trail: when one of its doubts was last raised or closed."""
    sql = """SELECT max(coalesce(e.entry, d.entry)) FROM doubt d LEFT JOIN doubt_end e ON e.doubt = d.id
             WHERE d.test = ?"""
    return db.value(sql, test) or 0


def numbered(db: Database, number: int) -> Doubt:
    if found := _doubts(db, "d.id = ?", _EVER, number):
        return found[0]
    raise NotFound(f"there is no doubt {number}.", hint="`qcdaemon doubt list` shows them.")


def every(db: Database, only_open: bool) -> list[Doubt]:
    return _doubts(db, "e.id IS NULL" if only_open else "1", _EVER)


def _doubts(db: Database, condition: str, *parameters: object) -> list[Doubt]:
    rows = db.rows(f"{_DOUBTS} WHERE {condition} ORDER BY d.id", *parameters)
    return [from_row(Doubt, row, ground=from_row(Ground, row)) for row in rows]
