"""Submitted calibrations, their activations, and signatures."""

from qcdaemon.records.batches import Activation, Signature, Test
from qcdaemon.records.errors import Refusal
from qcdaemon.records.spectra import id_key
from qcdaemon.store.database import Database, Row, from_row

_ACTIVATIONS = """SELECT a.id, a.name AS calibration, a.digest, a.waived,
                         s.user, s.name, s.signed, s.at, s.reason, s.meaning, s.revision
                  FROM activation a JOIN signature s ON s.id = a.signature"""


def add_signature(db: Database, signature: Signature, meaning: str, test: int | None = None) -> int:
    s = signature
    return db.add(
        "signature",
        user=s.user,
        name=s.name,
        signed=s.signed,
        meaning=meaning,
        reason=s.reason,
        test=test,
        revision=s.revision,
    )


def signatures_of(db: Database, test: Test, up_to_entry: int) -> tuple[Signature, ...]:
    """Its own, and those that ended a hold on a file that named its batch. One action is listed once."""
    sql = """SELECT *, max(test IS ?) FROM signature WHERE entry <= ? AND (test = ? OR id IN (
                 SELECT e.signature FROM hold h JOIN hold_end e ON e.hold = h.id
                 WHERE h.batch = ? AND coalesce(h.product, ?) = ?))
             GROUP BY entry ORDER BY entry"""
    rows = db.rows(sql, test.id, up_to_entry, test.id, test.batch, test.product, test.product)
    return tuple(from_row(Signature, row) for row in rows)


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
    return Activation(row["id"], row["calibration"], row["digest"], bool(row["waived"]), from_row(Signature, row))


def activation_count(db: Database) -> int:
    return db.value("SELECT count(*) FROM activation")
