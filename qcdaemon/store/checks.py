"""Checks, suspensions, and the schedule's periods."""

from datetime import datetime
from functools import lru_cache

from qcdaemon.records.accounts import SignedAction
from qcdaemon.records.checks import Check, Month, Outcome, Suspension
from qcdaemon.records.errors import NotFound
from qcdaemon.store.batches import CURRENT_JUDGEMENT, CURRENT_RESULT
from qcdaemon.store.database import Database, Row, from_json, from_row, stamp, to_json

_MEASURED_BY = f"r.digest = ? AND {CURRENT_RESULT} AND (SELECT instrument FROM file WHERE id = r.file) = ?"
_TREND_SPECTRA = 5000


def add(db: Database, check: Check) -> int:
    return db.add(
        "calibration_check",
        digest=check.digest,
        instrument=check.instrument,
        outcome=check.agreement.outcome,
        conclusive=check.agreement.conclusive,
        detail=to_json(check),
        newest=stamp(check.pairs[-1].acquired) if check.pairs else None,
    )


def check(db: Database, number: int) -> Check:
    if detail := db.value("SELECT detail FROM calibration_check WHERE id = ?", number):
        return from_json(Check, detail)
    raise NotFound("there is no such check.")


def history(db: Database, digest: str | None = None, limit: int = -1) -> dict[int, Check]:
    """Latest first."""
    sql = "SELECT id, detail FROM calibration_check WHERE digest = coalesce(?, digest) ORDER BY id DESC LIMIT ?"
    return {row["id"]: _check(row["detail"]) for row in db.rows(sql, digest, limit)}


def between(db: Database, start: datetime, end: datetime) -> list[Check]:
    """Oldest first. `end` is exclusive."""
    sql = "SELECT detail FROM calibration_check WHERE at >= ? AND at < ? ORDER BY id"
    return [_check(row[0]) for row in db.rows(sql, stamp(start), stamp(end))]


def conclusive(db: Database) -> dict[int, Check]:
    """Oldest first."""
    return {row[0]: _check(row[1]) for row in db.rows("SELECT id, detail FROM calibration_check WHERE conclusive")}


def with_outcome(db: Database, outcome: Outcome) -> dict[int, Check]:
    """Oldest first."""
    sql = "SELECT id, detail FROM calibration_check WHERE outcome = ? ORDER BY id"
    return {row[0]: _check(row[1]) for row in db.rows(sql, outcome)}


def failed_after(db: Database, entry: int) -> list[Check]:
    sql = "SELECT detail FROM calibration_check WHERE outcome = ? AND entry > ? ORDER BY id"
    return [_check(row[0]) for row in db.rows(sql, Outcome.FAILED, entry)]


def checked_until(db: Database, digest: str, instrument: str) -> datetime | None:
    """When the newest pair of a conclusive check was measured."""
    sql = """SELECT max(min(at, coalesce(newest, at))) FROM calibration_check
             WHERE digest = ? AND conclusive AND instrument = ?"""
    time = db.value(sql, digest, instrument)
    return datetime.fromisoformat(time) if time else None


def add_lift(db: Database, suspension: Suspension, right_from: datetime, signature: int) -> None:
    _end(db, suspension, signature, right_from=stamp(right_from))


def add_clearing(db: Database, suspension: Suspension, digest: str, signature: int) -> None:
    _end(db, suspension, signature, digest=digest)


def suspension_ends(db: Database, failed_check: int) -> list[Row]:
    """A lift of format 3 has no product and no instrument."""
    sql = """SELECT instrument, product, right_from, digest FROM suspension_end WHERE failed_check = ?
             UNION ALL SELECT NULL, NULL, c.at, NULL FROM lift JOIN calibration_check c ON c.id = failed_check
             WHERE failed_check = ?"""
    return db.rows(sql, failed_check, failed_check)


def lifts(db: Database, digest: str) -> list[SignedAction]:
    sql = """SELECT * FROM signature WHERE id IN (
                 SELECT signature FROM (SELECT signature, failed_check FROM lift UNION
                                        SELECT signature, failed_check FROM suspension_end WHERE digest IS NULL)
                 JOIN calibration_check c ON c.id = failed_check WHERE c.digest = ?)"""
    return [from_row(SignedAction, row) for row in db.rows(sql, digest)]


def first_activated(db: Database, digest: str | None = None) -> datetime | None:
    at = db.value("SELECT at FROM activation WHERE digest = coalesce(?, digest) ORDER BY id LIMIT 1", digest)
    return datetime.fromisoformat(at) if at else None


def months(db: Database, digest: str, instrument: str) -> list[Month]:
    sql = f"""SELECT substr(acquired, 1, 7) AS month, count(*) AS spectra,
                     avg(json_array_length(prediction, '$.flags') > 0) AS flagged,
                     avg(min(json_extract(prediction, '$.ratios.leverage'), 2)) AS leverage
              FROM (SELECT f.acquired, r.prediction FROM result r JOIN file f ON f.id = r.file
                    WHERE {_MEASURED_BY} ORDER BY r.id DESC LIMIT {_TREND_SPECTRA})
              GROUP BY 1 ORDER BY 1 DESC LIMIT 6"""
    return [from_row(Month, row) for row in reversed(db.rows(sql, digest, instrument))]


def recent_without_reference(db: Database, digest: str, instrument: str, limit: int) -> list[Row]:
    sql = f"""SELECT j.code, t.label, j.verdict,
                     (SELECT max(json_extract(prediction, '$.ratios.leverage')) FROM result
                      WHERE test = t.id) AS leverage
              FROM test t CROSS JOIN judgement j ON j.test = t.id AND {CURRENT_JUDGEMENT}
              WHERE j.result IS NOT NULL AND EXISTS (SELECT 1 FROM result r WHERE r.test = t.id AND {_MEASURED_BY})
              AND NOT EXISTS (SELECT 1 FROM reference WHERE batch = t.batch AND product = t.product)
              ORDER BY t.opened DESC LIMIT ?"""
    return db.rows(sql, digest, instrument, limit)


def period_is_done(db: Database, job: str, day: str) -> bool:
    return bool(db.row("SELECT 1 FROM period WHERE job = ? AND day = ?", job, day))


def finish_period(db: Database, job: str, day: str | None) -> None:
    if day:
        db.run("INSERT INTO period VALUES (?, ?)", job, day)


def _end(db: Database, suspension: Suspension, signature: int, **how: str) -> None:
    db.add(
        "suspension_end",
        failed_check=suspension.number,
        instrument=suspension.instrument,
        product=suspension.product,
        signature=signature,
        **how,
    )


@lru_cache(maxsize=2048)
def _check(detail: str) -> Check:
    return from_json(Check, detail)
