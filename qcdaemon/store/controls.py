"""Control lots, their files, results and runs, and maintenance."""

import json
from dataclasses import replace
from datetime import date, datetime

from qcdaemon.records.accounts import SignedAction
from qcdaemon.records.batches import FileVersion, Reading
from qcdaemon.records.controls import Lot, Maintenance, Run, RunOutcome
from qcdaemon.records.errors import NotFound
from qcdaemon.records.spectra import Prediction, id_key
from qcdaemon.store.database import Database, Row, from_json, from_row, stamp, to_json

_SIGNED = "s.user, s.name, s.signed, s.at, s.reason, s.meaning, s.revision"
_RUNS = """SELECT r.*, l.label, EXISTS (SELECT 1 FROM json_each(r.measurements) m
                                        JOIN invalidation i ON i.measurement = m.value) AS invalidated
           FROM control_run r JOIN control_lot l ON l.id = r.lot"""


def add_lot(
    db: Database, label: str, calibration: str, value: float, unit: str, expires: date | None, signature: int
) -> None:
    last_day = expires.isoformat() if expires else None
    db.add(
        "control_lot",
        label=label,
        calibration=calibration,
        value=value,
        unit=unit,
        expires=last_day,
        signature=signature,
    )


def lots(db: Database) -> list[Lot]:
    """As each was last registered."""
    sql = f"""SELECT l.id, l.label, l.calibration, l.value, l.unit, l.expires, {_SIGNED}
              FROM control_lot l JOIN signature s ON s.id = l.signature ORDER BY l.id"""
    latest = {}
    for row in db.rows(sql):
        latest[id_key(row["label"]), id_key(row["calibration"])] = from_row(
            Lot, row, signature=from_row(SignedAction, row)
        )
    return list(latest.values())


def lot_value(db: Database, number: int) -> tuple[float, str]:
    value, unit = db.rows("SELECT value, unit FROM control_lot WHERE id = ?", number)[0]
    return value, unit


def add_file(db: Database, file: int, lot: str, acquired: datetime) -> None:
    db.add("control_file", file=file, lot=lot, acquired=stamp(acquired))


def first_measured(db: Database, lot: str) -> datetime | None:
    time = db.value("SELECT min(acquired) FROM control_file WHERE lot = ?", lot)
    return datetime.fromisoformat(time) if time else None


def unscored(db: Database, digest: str, lot: str, start: datetime, end: datetime) -> list[FileVersion]:
    sql = """SELECT f.* FROM control_file c JOIN file f ON f.id = c.file WHERE c.acquired BETWEEN ? AND ? AND c.lot = ?
             AND NOT EXISTS (SELECT 1 FROM control_result WHERE file = c.file AND digest = ?)"""
    return [from_row(FileVersion, row) for row in db.rows(sql, stamp(start), stamp(end), lot, digest)]


def add_result(db: Database, file: int, digest: str, prediction: Prediction, provisional: bool) -> None:
    db.add("control_result", file=file, digest=digest, prediction=to_json(prediction), provisional=provisional)


def readings(db: Database, digest: str, lot: str, start: datetime, end: datetime) -> list[Reading]:
    """One for each measurement, from its first version that is processed as the calibration needs."""
    sql = """SELECT min(r.id) AS id, 1 AS sample, r.prediction, f.acquired, f.measurement, f.instrument, f.path AS file
             FROM control_file c JOIN file f ON f.id = c.file JOIN control_result r ON r.file = c.file AND r.digest = ?
             WHERE c.acquired BETWEEN ? AND ? AND c.lot = ? AND NOT r.provisional
             AND NOT EXISTS (SELECT 1 FROM result WHERE measurement = f.measurement) GROUP BY f.measurement"""
    rows = db.rows(sql, digest, stamp(start), stamp(end), lot)
    return [from_row(Reading, row, prediction=from_json(Prediction, row["prediction"])) for row in rows]


def readings_of(db: Database, run: Run) -> list[Reading]:
    around = readings(db, run.digest, id_key(run.lot), run.started, run.ended)
    return [reading for reading in around if reading.measurement in run.measurements]


def latest_file(db: Database, instrument: str) -> Row | None:
    """The control file that came last, and whether it is in a run."""
    sql = """SELECT c.lot, c.acquired, f.path, EXISTS (SELECT 1 FROM control_run WHERE ended >= c.acquired
                                                       AND instrument = f.instrument) AS is_in_a_run,
                    (SELECT prediction FROM control_result WHERE file = c.file ORDER BY id DESC) AS prediction
             FROM control_file c JOIN file f ON f.id = c.file WHERE f.instrument = ? ORDER BY c.id DESC LIMIT 1"""
    return db.row(sql, instrument)


def add_run(db: Database, run: Run, lot: int) -> Run:
    number = db.add(
        "control_run",
        lot=lot,
        digest=run.digest,
        instrument=run.instrument,
        serial=run.serial,
        started=stamp(run.started),
        ended=stamp(run.ended),
        outcome=run.outcome,
        deviation=run.deviation,
        margin=run.margin,
        hours=run.hours,
        measurements=json.dumps(run.measurements),
    )
    return replace(run, id=number)


def runs(db: Database, digest: str | None = None) -> list[Run]:
    """In order of measurement."""
    return _runs(db, "r.digest = coalesce(?, r.digest) ORDER BY r.started, r.id", digest)


def runs_between(db: Database, start: datetime, end: datetime) -> list[Run]:
    """In order of measurement. `end` is exclusive."""
    return _runs(db, "r.started >= ? AND r.started < ? ORDER BY r.started, r.id", stamp(start), stamp(end))


def run_invalidations(db: Database, start: datetime, end: datetime) -> dict[int, SignedAction]:
    """For each of those runs that was invalidated, the signature that did it."""
    sql = f"""SELECT r.id, {_SIGNED} FROM control_run r, json_each(r.measurements) m
              JOIN invalidation i ON i.measurement = m.value JOIN signature s ON s.id = i.signature
              WHERE r.started >= ? AND r.started < ?"""
    return {row["id"]: from_row(SignedAction, row) for row in db.rows(sql, stamp(start), stamp(end))}


def latest_runs(db: Database, digest: str, instrument: str, count: int) -> list[Run]:
    """In order of measurement."""
    return _runs(db, "r.digest = ? AND r.instrument = ? ORDER BY r.started DESC LIMIT ?", digest, instrument, count)[
        ::-1
    ]


def run(db: Database, number: int) -> Run:
    if found := _runs(db, "r.id = ?", number):
        return found[0]
    raise NotFound(f"there is no control run {number}.", hint="`qcdaemon control list` shows them.")


def is_in_a_run(db: Database, measurement: str) -> bool:
    return any(not run.invalidated for run in _runs(db, "instr(r.measurements, ?)", json.dumps(measurement)))


def add_maintenance(db: Database, instrument: str, time: datetime, signature: int) -> None:
    db.add("maintenance", instrument=instrument, time=stamp(time), signature=signature)


def maintenance(db: Database) -> list[Maintenance]:
    sql = f"""SELECT m.id, m.instrument, m.time, {_SIGNED}
              FROM maintenance m JOIN signature s ON s.id = m.signature ORDER BY m.time"""
    return [from_row(Maintenance, row, signature=from_row(SignedAction, row)) for row in db.rows(sql)]


def breaks_after(db: Database, entry: int) -> list[tuple[str, datetime]]:
    """The instrument and time of each maintenance, and each valid failed run, that was stored after this entry."""
    rows = db.rows("SELECT instrument, time FROM maintenance WHERE entry > ?", entry)
    found = {(instrument, datetime.fromisoformat(time)) for instrument, time in rows}
    failed = _runs(db, "r.entry > ? AND r.outcome = ?", entry, RunOutcome.FAILED)
    return sorted(found | {(run.instrument, run.started) for run in failed if not run.invalidated})


def _runs(db: Database, condition: str, *parameters: object) -> list[Run]:
    rows = db.rows(f"{_RUNS} WHERE {condition}", *parameters)
    return [from_row(Run, row, lot=row["label"], measurements=json.loads(row["measurements"])) for row in rows]
