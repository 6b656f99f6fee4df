"""Checks, suspensions, and the schedule's periods."""

from datetime import datetime

from qcdaemon.records.accounts import SignedAction
from qcdaemon.records.checks import Check, Month
from qcdaemon.records.errors import NotFound
from qcdaemon.store.batches import CURRENT_JUDGEMENT, CURRENT_RESULT
from qcdaemon.store.database import Database, Row, from_json, from_row, to_json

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
    )


def add_lift(db: Database, failed_check: int, signature: int) -> None:
    db.add("lift", failed_check=failed_check, signature=signature)


def check(db: Database, number: int) -> Check:
    if detail := db.value("SELECT detail FROM calibration_check WHERE id = ?", number):
        return from_json(Check, detail)
    raise NotFound("there is no such check.")


def history(db: Database, digest: str | None = None, limit: int = -1) -> dict[int, Check]:
    """Latest first."""
    sql = "SELECT id, detail FROM calibration_check WHERE digest = coalesce(?, digest) ORDER BY id DESC LIMIT ?"
    return {row["id"]: from_json(Check, row["detail"]) for row in db.rows(sql, digest, limit)}


def conclusive(db: Database, digest: str) -> list[Row]:
    """Oldest first, with whether a failure's suspension was lifted."""
    sql = """SELECT id, at, instrument, outcome, EXISTS (SELECT 1 FROM lift WHERE failed_check = c.id) AS lifted
             FROM calibration_check c WHERE digest = ? AND conclusive ORDER BY id"""
    return db.rows(sql, digest)


def lifts(db: Database, digest: str) -> list[SignedAction]:
    sql = """SELECT * FROM signature WHERE id IN (
                 SELECT signature FROM lift JOIN calibration_check c ON c.id = failed_check WHERE c.digest = ?)"""
    return [from_row(SignedAction, row) for row in db.rows(sql, digest)]


def first_activated(db: Database, digest: str | None = None) -> datetime | None:
    at = db.value("SELECT at FROM activation WHERE digest = coalesce(?, digest) ORDER BY id LIMIT 1", digest)
    return datetime.fromisoformat(at) if at else None


def passed_since(db: Database, digest: str, instrument: str, check: int | None) -> list[tuple[str, str]]:
    """The batches that are PASS on spectra taken in after that check, or ever."""
    sql = f"""SELECT j.code, t.label FROM test t JOIN judgement j ON j.test = t.id AND {CURRENT_JUDGEMENT}
              WHERE j.verdict = 'PASS' AND NOT json_extract(j.detail, '$.result.by_aas') AND EXISTS (
                  SELECT 1 FROM result r WHERE r.test = t.id AND {_MEASURED_BY}
                  AND r.entry > coalesce((SELECT entry FROM calibration_check WHERE id = ?), 0))
              ORDER BY t.opened"""
    return [(row[0], row[1]) for row in db.rows(sql, digest, instrument, check)]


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
