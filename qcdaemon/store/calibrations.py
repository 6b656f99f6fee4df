"""Submitted calibrations and their activations."""

from datetime import datetime

from qcdaemon.records.accounts import SignedAction
from qcdaemon.records.batches import Activation
from qcdaemon.records.errors import Refusal
from qcdaemon.records.spectra import id_key
from qcdaemon.store.database import Database, Row, from_row

_ACTIVATIONS = """SELECT a.id, a.name AS calibration, a.digest, a.waived, a.control_waived, a.instrument,
                         s.user, s.name, s.signed, s.at, s.reason, s.meaning, s.revision
                  FROM activation a JOIN signature s ON s.id = a.signature"""


def add(db: Database, data: bytes, file: str, user: str) -> None:
    db.add("calibration", sha256=db.keep(data), file=file, submitted_by=user)


def add_activation(
    db: Database, name: str, digest: str, waived: bool, control_waived: bool, signature: int, instrument: str | None
) -> Activation:
    number = db.add(
        "activation",
        name=name,
        digest=digest,
        waived=waived,
        control_waived=control_waived,
        signature=signature,
        instrument=instrument,
    )
    return activation(db, number)


def submitter(db: Database, digest: str) -> str | None:
    return db.value("SELECT submitted_by FROM calibration WHERE sha256 = ?", digest)


def submission(db: Database, digest: str) -> tuple[str, datetime]:
    """By whom, and when."""
    row = db.rows("SELECT submitted_by, at FROM calibration WHERE sha256 = ?", digest)[0]
    return row["submitted_by"], datetime.fromisoformat(row["at"])


def activations(db: Database) -> list[Activation]:
    """Oldest first."""
    return [_activation(row) for row in db.rows(f"{_ACTIVATIONS} ORDER BY a.id")]


def for_one_instrument(db: Database, name: str) -> list[Activation]:
    """Every activation under the name that was not general, oldest first."""
    rows = db.rows(f"{_ACTIVATIONS} WHERE a.instrument IS NOT NULL ORDER BY a.id")
    return [_activation(row) for row in rows if id_key(row["calibration"]) == id_key(name)]


def active(db: Database, before: datetime | None = None) -> dict[tuple[str, str | None], Activation]:
    """The latest activations, by the name's key and the instrument, which is None for the general one.

    An instrument that is given the general calibration no longer has its own, and follows later general ones.
    """
    latest: dict[tuple[str, str | None], Activation] = {}
    for activation in activations(db):
        if before and activation.signature.at >= before:
            continue
        name = id_key(activation.name)
        general = latest.get((name, None))
        if activation.instrument and general and activation.is_like(general):
            latest.pop((name, activation.instrument), None)
        else:
            latest[name, activation.instrument] = activation
    return latest


def active_names(db: Database) -> list[str]:
    return list({key: activation.name for (key, _), activation in active(db).items()}.values())


def require_active(db: Database, name: str, instrument: str | None = None) -> Activation:
    """The instrument's own, or else the general one."""
    latest = active(db)
    if found := latest.get((id_key(name), instrument)) or latest.get((id_key(name), None)):
        return found
    where = f" for {instrument}" if instrument else ""
    raise Refusal(
        f'there is no active calibration named "{name}"{where}. Have QA activate one.',
        hint=f'Run `qcdaemon activate FILE --name "{name}"`.',
    )


def submitted(db: Database) -> list[Row]:
    return db.rows("SELECT * FROM calibration ORDER BY id")


def activation(db: Database, number: int) -> Activation:
    return _activation(db.rows(f"{_ACTIVATIONS} WHERE a.id = ?", number)[0])


def _activation(row: Row) -> Activation:
    return Activation(
        row["id"],
        row["calibration"],
        row["digest"],
        bool(row["waived"]),
        bool(row["control_waived"]),
        from_row(SignedAction, row),
        row["instrument"],
    )


def activation_count(db: Database) -> int:
    return db.value("SELECT count(*) FROM activation")
