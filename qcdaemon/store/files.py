"""The files that were taken in, and the holds on those that could not be placed."""

import json
from collections.abc import Iterable, Sequence
from datetime import datetime

from qcdaemon.records.batches import FileVersion, Hold, HoldKind, PassedOver, SampleName
from qcdaemon.records.errors import Refusal
from qcdaemon.records.ids import plain_id
from qcdaemon.records.spectra import Spectrum, serial_of
from qcdaemon.store.database import Database, from_row, stamp

_OPEN_HOLDS = """SELECT h.*, f.instrument, f.path, f.sha256, f.measurement FROM hold h JOIN file f ON f.id = h.file
                 WHERE NOT EXISTS (SELECT 1 FROM hold_end WHERE hold = h.id)"""


def add(
    db: Database,
    instrument: str,
    sha256: str,
    spectrum: Spectrum,
    name: SampleName | None,
    recorded_as: str | None,
    ignored: bool = False,
) -> int:
    assert spectrum.acquired
    product, batch = name.key if name else (None, None)
    return db.add(
        "file",
        instrument=instrument,
        path=spectrum.source,
        sha256=sha256,
        measurement=spectrum.measurement,
        acquired=stamp(spectrum.acquired),
        operator=spectrum.operator,
        product=product,
        batch=batch,
        recorded_as=recorded_as,
        ignored=ignored or None,
    )


def add_damaged(db: Database, instrument: str, path: str, sha256: str | None, measurement: str | None) -> int:
    return db.add("file", instrument=instrument, path=path, sha256=sha256, measurement=measurement)


def add_hold(db: Database, file: int, kind: HoldKind, cause: str, product: str | None, batch: str | None) -> None:
    db.add("hold", file=file, kind=kind, cause=cause, product=product, batch=batch)


def end_hold(db: Database, hold: int, why: str, signature: int | None) -> None:
    db.add("hold_end", hold=hold, why=why, signature=signature)


def is_stored(db: Database, instrument: str, path: str, sha256: str, ignored: bool) -> bool:
    """Whether these bytes were taken in under this name as a whole spectrum, and were then `ignored` or not."""
    sql = """SELECT 1 FROM file WHERE path = ? AND +instrument = ? AND sha256 = ? AND acquired IS NOT NULL
             AND (ignored IS NULL OR ?)"""
    return bool(db.row(sql, path, instrument, sha256, ignored))


def is_latest_version(db: Database, instrument: str, path: str, sha256: str | None) -> bool:
    sql = "SELECT sha256 IS ? FROM file WHERE path = ? AND +instrument = ? ORDER BY id DESC LIMIT 1"
    return bool(db.value(sql, sha256, path, instrument))


def numbered(db: Database, number: int) -> FileVersion:
    return from_row(FileVersion, db.rows("SELECT * FROM file WHERE id = ?", number)[0])


def versions(db: Database, measurement: str) -> list[FileVersion]:
    """The files that hold the measurement, oldest first."""
    return [
        from_row(FileVersion, row)
        for row in db.rows("SELECT * FROM file WHERE measurement = ? ORDER BY id", measurement)
    ]


def of_test(db: Database, test: int) -> list[FileVersion]:
    sql = "SELECT f.* FROM result r JOIN file f ON f.id = r.file WHERE r.test = ?"
    return [from_row(FileVersion, row) for row in db.rows(sql, test)]


def one_measurement(db: Database, path: str) -> str:
    found = db.rows("SELECT DISTINCT measurement FROM file WHERE path = ? AND acquired IS NOT NULL", path)
    if len(found) != 1:
        raise Refusal(
            f"{path} names {len(found)} measurements. Give it as `status` or a report shows it, or use the console."
        )
    return found[0][0]


def last_measured(db: Database, instrument: str, until: datetime) -> datetime | None:
    time = db.value("SELECT max(acquired) FROM file WHERE instrument = ? AND acquired <= ?", instrument, stamp(until))
    return datetime.fromisoformat(time) if time else None


def last_serial(db: Database, instrument: str) -> str:
    """Of the spectrometer that last saved into the instrument's folder."""
    sql = "SELECT measurement FROM file WHERE +instrument = ? AND acquired IS NOT NULL ORDER BY id DESC LIMIT 1"
    return serial_of(db.value(sql, instrument) or "")


def open_holds(db: Database) -> list[Hold]:
    return _holds(db, "")


def holds_naming(db: Database, product: str, batch: str) -> list[Hold]:
    return _holds(db, "AND h.batch IN (?, ?) AND coalesce(h.product, ?) = ?", batch, plain_id(batch), product, product)


def holds_on_measurement(db: Database, measurement: str) -> list[Hold]:
    return _holds(db, "AND f.measurement = ?", measurement)


def holds_on_path(db: Database, instrument: str, path: str) -> list[Hold]:
    return _holds(db, "AND f.path = ? AND +f.instrument = ?", path, instrument)


def holds_on_file(db: Database, file: int) -> list[Hold]:
    return _holds(db, "AND h.file = ?", file)


def was_held(db: Database, measurement: str, kind: HoldKind) -> bool:
    sql = "SELECT 1 FROM file f JOIN hold h ON h.file = f.id WHERE f.measurement = ? AND h.kind = ?"
    return bool(db.row(sql, measurement, kind))


def mark_old(db: Database, measurement: str) -> None:
    db.run("INSERT OR IGNORE INTO old_measurement VALUES (?)", measurement)


def is_old(db: Database, measurement: str) -> bool:
    """Whether a folder's first scan passed it over."""
    return bool(db.row("SELECT 1 FROM old_measurement WHERE measurement = ?", measurement))


def any_hold_open(db: Database, after_entry: int = 0) -> bool:
    return bool(db.row(f"{_OPEN_HOLDS} AND h.entry > ? LIMIT 1", after_entry))


def stamps(db: Database, folder: str) -> dict[str, int]:
    """How each file of a watched folder looked when it was last dealt with."""
    return {row[0]: row[1] for row in db.run("SELECT path, stamp FROM seen WHERE folder = ?", folder)}


def mark_seen(db: Database, folder: str, files: Iterable[tuple[str, int, PassedOver | None]]) -> None:
    """Each file's path, stamp, and the reason if it was passed over."""
    db.connection.executemany("INSERT OR REPLACE INTO seen VALUES (?, ?, ?, ?)", ((folder, *file) for file in files))


def forget_seen(db: Database, folder: str, paths: Sequence[str]) -> None:
    db.run("DELETE FROM seen WHERE folder = ? AND path IN (SELECT value FROM json_each(?))", folder, json.dumps(paths))


def forget_passed_over(db: Database) -> None:
    db.run("DELETE FROM seen WHERE passed_over IS NOT NULL")


def passed_over(db: Database) -> dict[str, int]:
    sql = "SELECT passed_over, count(*) FROM seen WHERE passed_over IS NOT NULL GROUP BY 1"
    return {PassedOver(row[0]).text: row[1] for row in db.rows(sql)}


def _holds(db: Database, condition: str, *parameters: object) -> list[Hold]:
    return [from_row(Hold, row) for row in db.rows(f"{_OPEN_HOLDS} {condition} ORDER BY h.id", *parameters)]
