"""A product's records over a period, read in bulk: no query here is made once for each test."""

import json
from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime

from qcdaemon.records.accounts import SignedAction
from qcdaemon.records.batches import Result, Verdict
from qcdaemon.records.reports import Happening
from qcdaemon.records.yearly_review import Judged, Period
from qcdaemon.store.batches import CURRENT_JUDGEMENT, CURRENT_RESULT, stored_specification
from qcdaemon.store.database import Database, Row, from_row, stamp
from qcdaemon.store.reviews import AWAITS_REVIEW

_IN_PERIOD = "t.product = ? AND t.opened >= ? AND t.opened < ?"


def judgements(db: Database, product: str, period: Period) -> dict[int, list[Judged]]:
    """By test, in order of measurement: its OOS judgements, and last of all its latest."""
    sql = f"""SELECT t.id, t.label, t.opened, j.entry, j.at, j.revision, j.verdict, j.result,
                     b.specification, b.activation,
                     json_extract(j.detail, '$.result.value') AS value,
                     json_extract(j.detail, '$.result.uncertainty') AS uncertainty,
                     json_extract(j.detail, '$.result.by_aas') AS by_aas, {CURRENT_JUDGEMENT} AS is_latest
              FROM test t CROSS JOIN judgement j ON j.test = t.id CROSS JOIN basis b ON b.id = j.basis
              WHERE {_IN_PERIOD} AND (j.verdict = 'OOS' OR {CURRENT_JUDGEMENT}) ORDER BY t.opened, t.id, j.id"""
    by_test = defaultdict(list)
    for row in _rows(db, sql, product, period):
        by_test[row["id"]].append(_judged(row))
    return dict(by_test)


def awaiting_review(db: Database, product: str, period: Period) -> set[int]:
    sql = f"""SELECT t.id FROM test t CROSS JOIN judgement j ON j.test = t.id AND {CURRENT_JUDGEMENT}
              WHERE {_IN_PERIOD} AND {AWAITS_REVIEW}"""
    return {row[0] for row in _rows(db, sql, product, period)}


def measurement_count(db: Database, product: str, period: Period) -> int:
    sql = f"""SELECT count(*) FROM test t CROSS JOIN result r ON r.test = t.id AND {CURRENT_RESULT}
              WHERE {_IN_PERIOD}"""
    return _rows(db, sql, product, period)[0][0]


def invalidated_counts(db: Database, product: str, period: Period) -> dict[int, int]:
    """How many measurements were invalidated, in each test that has any."""
    sql = f"""SELECT t.id, count(*) FROM invalidation i
              CROSS JOIN result r ON r.measurement = i.measurement AND {CURRENT_RESULT}
              CROSS JOIN test t ON t.id = r.test WHERE {_IN_PERIOD} GROUP BY t.id"""
    return {row[0]: row[1] for row in _rows(db, sql, product, period)}


def signatures_on(db: Database, tests: Iterable[int]) -> dict[int, list[Happening]]:
    """By test, oldest first."""
    sql = "SELECT * FROM signature WHERE test IN (SELECT value FROM json_each(?)) ORDER BY id"
    by_test = defaultdict(list)
    for row in db.rows(sql, json.dumps(list(tests))):
        signature = from_row(SignedAction, row)
        by_test[row["test"]].append(Happening(row["entry"], signature.at, signature.meaning, signature))
    return dict(by_test)


def _rows(db: Database, sql: str, product: str, period: Period) -> list[Row]:
    return db.rows(sql, product, stamp(period.start), stamp(period.end))


def _judged(row: Row) -> Judged:
    result = None
    if row["result"] is not None:
        result = Result(row["value"], row["result"], row["uncertainty"], bool(row["by_aas"]))
    return Judged(
        test=row["id"],
        batch=row["label"],
        opened=datetime.fromisoformat(row["opened"]),
        entry=row["entry"],
        at=datetime.fromisoformat(row["at"]),
        revision=row["revision"],
        verdict=Verdict(row["verdict"]),
        result=result,
        specification=stored_specification(row["specification"]),
        activation=row["activation"],
        is_latest=bool(row["is_latest"]),
    )
