"""Each instrument's health by day, and the files that it is worked out from."""

from datetime import date, datetime

from qcdaemon.records.batches import FileVersion
from qcdaemon.records.instrument_health import HealthDay
from qcdaemon.store.database import Database, from_json, from_row, stamp, to_json


def put(db: Database, digest: str, instrument: str, day: date, health: HealthDay) -> None:
    db.run("INSERT OR REPLACE INTO health_day VALUES (?, ?, ?, ?)", digest, instrument, str(day), to_json(health))


def latest(db: Database, digest: str, instrument: str, count: int) -> list[HealthDay]:
    """Oldest first."""
    sql = "SELECT detail FROM health_day WHERE digest = ? AND instrument = ? ORDER BY day DESC LIMIT ?"
    return [from_json(HealthDay, row[0]) for row in reversed(db.rows(sql, digest, instrument, count))]


def first_energies(db: Database, digest: str, instrument: str, serial: str, count: int) -> list[float]:
    sql = """SELECT json_extract(detail, '$.values.energy') AS energy FROM health_day
             WHERE digest = ? AND instrument = ? AND json_extract(detail, '$.serial') = ? AND energy > 0
             ORDER BY day LIMIT ?"""
    return [row[0] for row in db.rows(sql, digest, instrument, serial, count)]


def last_file(db: Database) -> int:
    return db.value("SELECT max(id) FROM file") or 0


def times_after(db: Database, instrument: str, file: int, start: datetime) -> list[datetime]:
    """When the files that were stored after this one were measured, if after `start`."""
    sql = "SELECT acquired FROM file WHERE id > ? AND +instrument = ? AND +acquired > ?"
    return [datetime.fromisoformat(row[0]) for row in db.rows(sql, file, instrument, stamp(start))]


def files_measured(db: Database, instrument: str, after: datetime, until: datetime) -> list[FileVersion]:
    """In order of measurement, without those whose clock was hours ahead: one would stay the latest for ever."""
    sql = """SELECT * FROM file WHERE instrument = ? AND acquired > ? AND acquired <= ? AND ignored IS NULL
             AND julianday(acquired) < julianday(at, '+2 hours') ORDER BY acquired"""
    return [from_row(FileVersion, row) for row in db.rows(sql, instrument, stamp(after), stamp(until))]
