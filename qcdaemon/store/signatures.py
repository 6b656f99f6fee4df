"""Signatures."""

from qcdaemon.records.accounts import Signature, SignedAction
from qcdaemon.records.batches import Test
from qcdaemon.store.database import Database, from_row


def add(db: Database, signature: Signature, meaning: str, test: int | None = None, revision: int | None = None) -> int:
    """`test` and `revision` are what the signer saw."""
    return db.add(
        "signature",
        user=signature.user,
        name=signature.name,
        signed=signature.signed,
        meaning=meaning,
        reason=signature.reason,
        test=test,
        revision=revision,
    )


def of_test(db: Database, test: Test, up_to_entry: int) -> tuple[SignedAction, ...]:
    """Its own, and those that ended a hold on a file that named its batch. One action is listed once."""
    sql = """SELECT *, max(test IS ?) FROM signature WHERE entry <= ? AND (test = ? OR id IN (
                 SELECT e.signature FROM hold h JOIN hold_end e ON e.hold = h.id
                 WHERE h.batch = ? AND coalesce(h.product, ?) = ?))
             GROUP BY entry ORDER BY entry"""
    rows = db.rows(sql, test.id, up_to_entry, test.id, test.batch, test.product, test.product)
    return tuple(from_row(SignedAction, row) for row in rows)
