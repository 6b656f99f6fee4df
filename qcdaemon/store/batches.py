"""Tests, their readings and their judgements."""

import json
from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from functools import lru_cache

from qcdaemon.records.batches import (
    Activation,
    Judgement,
    Place,
    Reading,
    Revision,
    SampleName,
    Specification,
    Test,
    Verdict,
)
from qcdaemon.records.checks import CalibrationStatus
from qcdaemon.records.errors import NotFound, Refusal
from qcdaemon.records.spectra import Prediction, id_key
from qcdaemon.records.words import counted
from qcdaemon.store import calibrations, format3
from qcdaemon.store.database import Database, Row, from_json, from_row, stamp, to_json

CURRENT_RESULT = "r.id = (SELECT max(id) FROM result WHERE measurement = r.measurement)"
CURRENT_JUDGEMENT = "j.id = (SELECT max(id) FROM judgement WHERE test = t.id)"
# Within its batch, as `tests_of` orders them. This is the number that people see.
TEST_NUMBER = """(SELECT count(*) FROM test e
                  WHERE e.batch = t.batch AND e.product = t.product AND (e.opened, e.id) <= (t.opened, t.id))"""
# A test's terms are in the table `basis`. The audit trail seals the names of tables and columns, so they stay.
_TESTS = "SELECT t.*, b.id AS terms, b.activation, b.specification FROM test t JOIN basis b ON b.test = t.id"
_LATEST_TERMS = "b.id = (SELECT max(id) FROM basis WHERE test = t.id)"
_READINGS = """SELECT r.id, r.sample, r.prediction, r.measurement,
                      f.acquired, f.instrument, f.path, f.sha256, f.operator, f.entry, f.at, f.recorded_as,
                      EXISTS (SELECT 1 FROM invalidation WHERE measurement = r.measurement) AS invalidated,
                      EXISTS (SELECT 1 FROM settlement WHERE test = r.test AND entry >= r.entry) AS settled
               FROM result r JOIN file f ON f.id = r.file"""


def tests_of(db: Database, product: str, batch: str) -> list[Test]:
    """Earliest first."""
    sql = f"{_TESTS} WHERE t.batch = ? AND t.product = ? AND {_LATEST_TERMS} ORDER BY t.opened"
    return [_test(db, row) for row in db.rows(sql, batch, product)]


def test(db: Database, number: int, terms: int | None = None) -> Test:
    """As it is now, or under earlier terms."""
    row = db.row(f"{_TESTS} WHERE t.id = ? AND b.id = coalesce(?, b.id) ORDER BY b.id DESC", number, terms)
    if row is None:
        raise NotFound(f"there is no test {number}.")
    return _test(db, row)


def test_numbers(db: Database, tests: Iterable[int]) -> dict[int, int]:
    """Each test's number within its batch, by its id."""
    sql = f"SELECT t.id, {TEST_NUMBER} FROM test t WHERE t.id IN (SELECT value FROM json_each(?))"
    return dict(map(tuple, db.rows(sql, json.dumps(list(tests)))))


def require_tests(db: Database, product: str, batch: str) -> list[Test]:
    """By the names that a user typed."""
    if tests := tests_of(db, id_key(product), id_key(batch)):
        return tests
    raise NotFound(f"there is no batch {product} {batch}.", hint="`qcdaemon batches` lists them.")


def one_test(db: Database, product: str, batch: str, ordinal: int | None) -> Test:
    """`ordinal` counts the batch's tests from 1, and may be left out if there is only one."""
    tests = require_tests(db, product, batch)
    if ordinal is None and len(tests) == 1:
        return tests[0]
    if ordinal is None or ordinal > len(tests):
        raise Refusal(
            f"{product} {batch} has {counted(len(tests), 'test')}. Choose with --test, from 1 for the earliest."
        )
    return tests[ordinal - 1]


def readings_measured(db: Database, after: datetime | None, until: datetime | None) -> dict[int, list[Reading]]:
    """By test, earliest first."""
    sql = f"""SELECT r.id, r.test FROM file f CROSS JOIN result r ON r.file = f.id AND {CURRENT_RESULT}
              WHERE f.acquired > ? AND f.acquired <= ?"""
    test_of = dict(map(tuple, db.rows(sql, stamp(after) if after else "", stamp(until) if until else "z")))
    by_test = defaultdict(list)
    for reading in sorted(readings_numbered(db, test_of), key=lambda reading: reading.acquired):
        by_test[test_of[reading.id]].append(reading)
    return by_test


def latest_tests(db: Database, count: int) -> list[Test]:
    """By the arrival of their latest file, so that scoring an old one again does not make it new."""
    rows = db.rows(f"SELECT test FROM result r WHERE {CURRENT_RESULT} ORDER BY file DESC LIMIT ?", 20 * count)
    return [test(db, number) for number in list(dict.fromkeys(row[0] for row in rows))[:count]]


def latest_readings(db: Database, count: int, digest: str) -> list[Reading]:
    return _readings(db, "r.id IN (SELECT id FROM result WHERE digest = ? ORDER BY id DESC LIMIT ?)", digest, count)


def add_test(
    db: Database, name: SampleName, opened: datetime, activation: Activation, specification: Specification
) -> Test:
    product, batch = name.key
    number = db.add("test", product=product, batch=batch, label=name.batch, opened=stamp(opened))
    terms = add_terms(db, number, activation, specification)
    return Test(number, product, batch, name.batch, opened, terms, specification, activation)


def add_terms(db: Database, test: int, activation: Activation, specification: Specification) -> int:
    return db.add("basis", test=test, activation=activation.id, specification=to_json(specification))


def add_result(db: Database, measurement: str, file: int, place: Place, digest: str, prediction: Prediction) -> None:
    db.add(
        "result",
        measurement=measurement,
        file=file,
        test=place.test,
        sample=place.sample,
        digest=digest,
        prediction=to_json(prediction),
        provisional=place.provisional,
    )


def add_invalidation(db: Database, measurement: str, signature: int) -> None:
    db.add("invalidation", measurement=measurement, signature=signature)


def add_settlement(db: Database, test: int, signature: int) -> None:
    db.add("settlement", test=test, signature=signature)


def add_judgement(
    db: Database,
    test: Test,
    judgement: Judgement,
    *,
    unit: str,
    revision: int,
    issued: bool,
    change: str,
    floor: Verdict | None,
    calibration_status: CalibrationStatus,
    rules: int,
) -> int:
    """What lists show has columns of its own, beside the whole judgement."""
    return db.add(
        "judgement",
        test=test.id,
        basis=test.terms,
        detail=to_json(judgement),
        code=test.specification.code,
        verdict=judgement.verdict,
        result=judgement.result.text if judgement.result else None,
        unit=unit,
        spectra=len(judgement.uses),
        revision=revision,
        issued=issued,
        change=change,
        floor=floor,
        standing=calibration_status,
        rules=rules,
        doubts=json.dumps(judgement.doubts) if judgement.doubts else None,
    )


def place_of(db: Database, measurement: str) -> Place | None:
    row = db.row("SELECT * FROM result WHERE measurement = ? ORDER BY id DESC LIMIT 1", measurement)
    return from_row(Place, row) if row else None


def readings(db: Database, test: int) -> list[Reading]:
    return _readings(db, f"r.test = ? AND {CURRENT_RESULT}", test)


def moved_away(db: Database, product: str, batch: str) -> list[tuple[Reading, Test]]:
    """The readings that this batch had, with the test of another batch that each is now in."""
    sql = """SELECT max(r.id), now.test FROM test t JOIN result r ON r.test = t.id
             JOIN result now ON now.id = (SELECT max(id) FROM result WHERE measurement = r.measurement)
             JOIN test there ON there.id = now.test
             WHERE t.batch = ? AND t.product = ? AND (there.batch != t.batch OR there.product != t.product)
             GROUP BY r.measurement"""
    return [(readings_numbered(db, [row[0]])[0], test(db, row[1])) for row in db.rows(sql, batch, product)]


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


def decided_before_controls(db: Database, test: int) -> int:
    """The audit entry of its last verdict under the first rules, which knew no controls; 0 if it has none."""
    sql = """SELECT max(entry) FROM judgement
             WHERE test = ? AND coalesce(rules, 1) = 1 AND verdict NOT IN ('INCOMPLETE', 'WITHDRAWN')"""
    return db.value(sql, test) or 0


def had_verdict_before(db: Database, test: int, entry: int) -> bool:
    sql = "SELECT 1 FROM judgement WHERE test = ? AND entry < ? AND verdict NOT IN ('INCOMPLETE', 'WITHDRAWN')"
    return bool(db.row(sql, test, entry))


def had_floor(db: Database, test: int) -> bool:
    """Whether it has ever been OOS or INVALID, or CONFIRM apart from its doubts."""
    return bool(db.row("SELECT 1 FROM judgement WHERE test = ? AND floor IS NOT NULL", test))


def judged_after(db: Database, entry: int) -> list[Revision]:
    return [_revision(row) for row in db.rows("SELECT * FROM judgement WHERE entry > ? ORDER BY id", entry)]


def last_judged(db: Database) -> dict[int, int]:
    """Each test's latest judgement's entry in the audit trail."""
    return {row[0]: row[1] for row in db.rows("SELECT test, max(entry) FROM judgement GROUP BY test")}


def was_reported(db: Database, test: int) -> bool:
    """A test that was withdrawn before it had any other verdict was not: nobody has heard of it."""
    return bool(db.row("SELECT 1 FROM judgement WHERE test = ? AND issued AND verdict != ?", test, Verdict.WITHDRAWN))


def scored_after(db: Database, entry: int) -> dict[int, list[int]]:
    """The files that were scored in each test, even if they have since left it."""
    scored: dict[int, list[int]] = {}
    for number, file in db.rows("SELECT DISTINCT test, file FROM result WHERE entry > ? ORDER BY test, file", entry):
        scored.setdefault(number, []).append(file)
    return scored


def add_report(db: Database, judgement: int, page: bytes) -> None:
    db.add("report", judgement=judgement, sha256=db.keep(page))


def report(db: Database, judgement: int) -> bytes | None:
    sha256 = db.value("SELECT sha256 FROM report WHERE judgement = ?", judgement)
    return db.content(sha256) if sha256 else None


def count_not_made_by(db: Database, rules: int) -> int:
    return db.value("SELECT count(*) FROM judgement WHERE coalesce(rules, 1) != ?", rules)


def last_judgement_id(db: Database) -> int:
    return db.value("SELECT max(id) FROM judgement") or 0


def last_issued(db: Database, test: int) -> Revision | None:
    row = db.row("SELECT * FROM judgement WHERE test = ? AND issued ORDER BY id DESC LIMIT 1", test)
    return _revision(row) if row else None


def issued_revisions(db: Database, test: int) -> list[Revision]:
    return [_revision(row) for row in db.rows("SELECT * FROM judgement WHERE test = ? AND issued ORDER BY id", test)]


def revisions_numbered(db: Database, ids: Iterable[int]) -> dict[int, Revision]:
    rows = db.rows("SELECT * FROM judgement WHERE id IN (SELECT value FROM json_each(?))", json.dumps(list(ids)))
    return {row["id"]: _revision(row) for row in rows}


def revision(db: Database, number: int) -> Revision:
    if row := db.row("SELECT * FROM judgement WHERE id = ?", number):
        return _revision(row)
    raise NotFound("there is no such revision.")


def specifications_of(db: Database, tests: Iterable[int]) -> dict[int, Specification]:
    """That each test is judged by now."""
    sql = f"{_TESTS} WHERE t.id IN (SELECT value FROM json_each(?)) AND {_LATEST_TERMS}"
    return {row["id"]: stored_specification(row["specification"]) for row in db.rows(sql, json.dumps(list(tests)))}


@lru_cache(maxsize=256)
def stored_specification(text: str) -> Specification:
    return from_json(Specification, text)


def _test(db: Database, row: Row) -> Test:
    return Test(
        id=row["id"],
        product=row["product"],
        batch=row["batch"],
        label=row["label"],
        opened=datetime.fromisoformat(row["opened"]),
        terms=row["terms"],
        specification=stored_specification(row["specification"]),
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
            first_entry=row["entry"],
            arrived=datetime.fromisoformat(row["at"]),
            recorded_as=row["recorded_as"],
        )
        for row in db.rows(f"{_READINGS} WHERE {condition} ORDER BY r.sample, f.acquired", *parameters)
    ]


def _revision(row: Row) -> Revision:
    detail = row["detail"]
    status = row["standing"]
    if row["rules"] is None:
        detail = format3.judgement_json(detail)
        status = format3.calibration_status(status)
    return Revision(
        id=row["id"],
        test=row["test"],
        terms=row["basis"],
        at=datetime.fromisoformat(row["at"]),
        number=row["revision"],
        issued=bool(row["issued"]),
        change=row["change"],
        judgement=from_json(Judgement, detail),
        floor=row["floor"] and Verdict(row["floor"]),
        calibration_status=CalibrationStatus(status),
        rules=row["rules"] or 1,
        entry=row["entry"],
    )
