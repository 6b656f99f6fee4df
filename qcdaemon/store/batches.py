"""Tests, their readings and their judgements."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache

from qcdaemon.records.batches import (
    Activation,
    BatchLine,
    Judgement,
    Reading,
    Revision,
    Specification,
    Test,
    Verdict,
)
from qcdaemon.records.errors import NotFound, Refusal
from qcdaemon.records.spectra import Prediction, id_key
from qcdaemon.records.words import counted
from qcdaemon.store import calibrations, format3
from qcdaemon.store.database import Database, Row, from_json, stamp, to_json

CURRENT_RESULT = "r.id = (SELECT max(id) FROM result WHERE measurement = r.measurement)"
CURRENT_JUDGEMENT = "j.id = (SELECT max(id) FROM judgement WHERE test = t.id)"
_TESTS = "SELECT t.*, b.id AS basis, b.activation, b.specification FROM test t JOIN basis b ON b.test = t.id"
_LATEST_BASIS = "b.id = (SELECT max(id) FROM basis WHERE test = t.id)"
_READINGS = """SELECT r.id, r.sample, r.prediction, r.measurement,
                      f.acquired, f.instrument, f.path, f.sha256, f.operator,
                      EXISTS (SELECT 1 FROM invalidation WHERE measurement = r.measurement) AS invalidated,
                      EXISTS (SELECT 1 FROM settlement WHERE test = r.test AND entry >= r.entry) AS settled
               FROM result r JOIN file f ON f.id = r.file"""


@dataclass(frozen=True)
class Search:
    text: str = ""
    product: str = ""
    verdict: str = ""
    start: datetime | None = None
    end: datetime | None = None  # exclusive
    unsettled: bool = False
    batch: str = ""  # whole, where `text` is any part


def tests_of(db: Database, product: str, batch: str) -> list[Test]:
    """Earliest first."""
    sql = f"{_TESTS} WHERE t.batch = ? AND t.product = ? AND {_LATEST_BASIS} ORDER BY t.opened"
    return [_test(db, row) for row in db.rows(sql, batch, product)]


def test(db: Database, number: int, basis: int | None = None) -> Test:
    """As it stands, or under an earlier basis."""
    row = db.row(f"{_TESTS} WHERE t.id = ? AND b.id = coalesce(?, b.id) ORDER BY b.id DESC", number, basis)
    if row is None:
        raise NotFound(f"there is no test {number}.")
    return _test(db, row)


def one_test(db: Database, product: str, batch: str, ordinal: int | None) -> Test:
    """`ordinal` counts the batch's tests from 1, and may be left out if there is only one."""
    tests = tests_of(db, id_key(product), id_key(batch))
    if not tests:
        raise NotFound(f"there is no batch {product} {batch}. `qcdaemon batches` lists them.")
    if (ordinal or 1) > len(tests) or (ordinal is None and len(tests) > 1):
        raise Refusal(
            f"{product} {batch} has {counted(len(tests), 'test')}. Choose with --test, from 1 for the earliest."
        )
    return tests[(ordinal or 1) - 1]


def tests_named(db: Database, product: str | None, batch: str | None) -> list[Test]:
    """Of any product, if none is given."""
    sql = "SELECT id FROM test WHERE batch = ? AND product = coalesce(?, product)"
    return [test(db, row[0]) for row in db.rows(sql, batch, product)]


def latest_tests(db: Database, count: int) -> list[Test]:
    """By the arrival of their latest spectrum."""
    rows = db.rows(f"SELECT test FROM result r WHERE {CURRENT_RESULT} ORDER BY id DESC LIMIT ?", 20 * count)
    return [test(db, number) for number in list(dict.fromkeys(row[0] for row in rows))[:count]]


def latest_readings(db: Database, count: int, digest: str) -> list[Reading]:
    return _readings(db, "r.id IN (SELECT id FROM result WHERE digest = ? ORDER BY id DESC LIMIT ?)", digest, count)


def add_basis(db: Database, test: int, activation: Activation, specification: Specification) -> int:
    return db.add("basis", test=test, activation=activation.id, specification=to_json(specification))


def add_judgement(
    db: Database,
    test: Test,
    judgement: Judgement,
    unit: str,
    revision: int,
    issued: bool,
    change: str,
    floor: Verdict | None,
    standing: str,
) -> int:
    """What lists show has columns of its own, beside the whole judgement."""
    listed = {
        "code": test.specification.code,
        "verdict": judgement.verdict,
        "spectra": len(judgement.uses),
        "unit": unit,
    }
    history = {"revision": revision, "issued": issued, "change": change, "floor": floor, "standing": standing}
    result = judgement.result and judgement.result.text
    return db.add(
        "judgement", test=test.id, basis=test.basis, result=result, detail=to_json(judgement), **listed, **history
    )


def current_result(db: Database, measurement: str) -> Row | None:
    return db.row("SELECT * FROM result WHERE measurement = ? ORDER BY id DESC LIMIT 1", measurement)


def readings(db: Database, test: int) -> list[Reading]:
    return _readings(db, f"r.test = ? AND {CURRENT_RESULT}", test)


def readings_numbered(db: Database, ids: Iterable[int]) -> list[Reading]:
    return _readings(db, "r.id IN (SELECT value FROM json_each(?))", json.dumps(list(ids)))


def span(db: Database, test: int) -> tuple[datetime, ...]:
    """When its first and last spectra were measured."""
    sql = "SELECT min(f.acquired), max(f.acquired) FROM result r JOIN file f ON f.id = r.file WHERE r.test = ?"
    return tuple(datetime.fromisoformat(time) for time in db.rows(sql, test)[0] if time)


def last_arrival(db: Database, test: int) -> datetime:
    return datetime.fromisoformat(db.value("SELECT at FROM result WHERE test = ? ORDER BY id DESC LIMIT 1", test))


def settled_at(db: Database, test: int) -> int:
    """The audit entry of its latest settlement; 0 if there is none."""
    return db.value("SELECT max(entry) FROM settlement WHERE test = ?", test) or 0


def measurement_count(db: Database) -> int:
    return db.value("SELECT count(DISTINCT measurement) FROM result")


def latest_revision(db: Database, test: int) -> Revision | None:
    row = db.row("SELECT * FROM judgement WHERE test = ? ORDER BY id DESC LIMIT 1", test)
    return _revision(row) if row else None


def last_judgement_id(db: Database) -> int:
    return db.value("SELECT max(id) FROM judgement") or 0


def issued_revisions(db: Database, test: int) -> list[Revision]:
    return [_revision(row) for row in db.rows("SELECT * FROM judgement WHERE test = ? AND issued ORDER BY id", test)]


def revision(db: Database, number: int) -> Revision:
    if row := db.row("SELECT * FROM judgement WHERE id = ?", number):
        return _revision(row)
    raise NotFound("there is no such revision.")


def lines(db: Database, search: Search, limit: int = -1, offset: int = 0) -> list[BatchLine]:
    """Latest first."""
    conditions = {
        "instr(t.product || ' ' || t.batch, ?)": id_key(search.text),
        "t.batch = ?": id_key(search.batch),
        "t.product = ?": id_key(search.product),
        "j.verdict = ?": search.verdict.upper(),
        "json_extract(j.detail, '$.settled') != ?": search.unsettled,
        "t.opened >= ?": search.start and stamp(search.start),
        "t.opened < ?": search.end and stamp(search.end),
    }
    given = {condition: value for condition, value in conditions.items() if value}
    sql = f"""SELECT t.id, j.code, t.label, t.opened, j.verdict, j.result, j.unit, j.spectra, j.revision
              FROM test t CROSS JOIN judgement j ON j.test = t.id AND {CURRENT_JUDGEMENT}
              WHERE {" AND ".join(given) or "1"} ORDER BY t.opened DESC, t.id DESC LIMIT ? OFFSET ?"""
    return [
        BatchLine(number, code, label, datetime.fromisoformat(opened), Verdict(verdict), *rest)
        for number, code, label, opened, verdict, *rest in db.rows(sql, *given.values(), limit, offset)
    ]


@lru_cache(maxsize=256)
def _specification(text: str) -> Specification:
    return from_json(Specification, text)


def _test(db: Database, row: Row) -> Test:
    return Test(
        id=row["id"],
        product=row["product"],
        batch=row["batch"],
        label=row["label"],
        opened=datetime.fromisoformat(row["opened"]),
        basis=row["basis"],
        specification=_specification(row["specification"]),
        activation=calibrations.activation(db, row["activation"]),
    )


def _readings(db: Database, condition: str, *parameters: object) -> list[Reading]:
    return [
        Reading(
            id=row["id"],
            sample=row["sample"],
            acquired=datetime.fromisoformat(row["acquired"]),
            prediction=from_json(Prediction, row["prediction"]),
            measurement=row["measurement"],
            instrument=row["instrument"],
            file=row["path"],
            sha256=row["sha256"],
            operator=row["operator"] or "",
            invalidated=bool(row["invalidated"]),
            settled=bool(row["settled"]),
        )
        for row in db.rows(f"{_READINGS} WHERE {condition} ORDER BY r.sample, f.acquired", *parameters)
    ]


def _revision(row: Row) -> Revision:
    return Revision(
        id=row["id"],
        test=row["test"],
        basis=row["basis"],
        at=datetime.fromisoformat(row["at"]),
        number=row["revision"],
        issued=bool(row["issued"]),
        change=row["change"],
        judgement=from_json(Judgement, row["detail"] if row["rules"] else format3.judgement_json(row["detail"])),
        floor=row["floor"] and Verdict(row["floor"]),
        standing=row["standing"],
        entry=row["entry"],
    )
