"""Submitted calibrations and their activations."""

from qcdaemon.records.accounts import SignedAction
from qcdaemon.records.batches import Activation
from qcdaemon.records.errors import Refusal
from qcdaemon.records.spectra import id_key
from qcdaemon.store.database import Database, Row, from_row

_ACTIVATIONS = """SELECT a.id, a.name AS calibration, a.digest, a.waived, a.control_waived,
                         s.user, s.name, s.signed, s.at, s.reason, s.meaning, s.revision
                  FROM activation a JOIN signature s ON s.id = a.signature"""


def add(db: Database, data: bytes, file: str, user: str) -> None:
    db.add("calibration", sha256=db.keep(data), file=file, submitted_by=user)


def add_activation(db: Database, name: str, digest: str, waived: bool, control_waived: bool, signature: int) -> None:
    db.add("activation", name=name, digest=digest, waived=waived, control_waived=control_waived, signature=signature)


def submitter(db: Database, digest: str) -> str | None:
    return db.value("SELECT submitted_by FROM calibration WHERE sha256 = ?", digest)


def activations(db: Database) -> list[Activation]:
    """Oldest first."""
    return [_activation(row) for row in db.rows(f"{_ACTIVATIONS} ORDER BY a.id")]


def active(db: Database) -> dict[str, Activation]:
    """The latest activation under each name, by the name's key."""
    return {id_key(activation.name): activation for activation in activations(db)}


def require_active(db: Database, name: str) -> Activation:
    if found := active(db).get(id_key(name)):
        return found
    raise Refusal(f'there is no active calibration named "{name}". Run `qcdaemon activate FILE --name "{name}"`.')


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
    )


def activation_count(db: Database) -> int:
    return db.value("SELECT count(*) FROM activation")
