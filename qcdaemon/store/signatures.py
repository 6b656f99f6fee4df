"""Signatures."""

from qcdaemon.records.accounts import Signature, SignedAction
from qcdaemon.records.batches import Test
from qcdaemon.store.database import Database, from_row

# A stored signature never changes, so neither can these words.
REVIEWED = "reviewed it as"
IS_REVIEW = f"s.meaning GLOB '{REVIEWED} *'"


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


def of_test(db: Database, test: Test, up_to_entry: int = 2**62) -> dict[int, SignedAction]:
    """By audit entry: its own, and those that ended a hold on a file that named its batch, or decided an AAS result."""
    sql = """SELECT *, max(test IS :test) FROM signature WHERE entry <= :entry AND id IN (
                 SELECT id FROM signature WHERE test = :test
                 UNION SELECT e.signature FROM hold h JOIN hold_end e ON e.hold = h.id
                       WHERE h.batch = :batch AND coalesce(h.product, :product) = :product
                 UNION SELECT s.signature FROM reference r JOIN reference_state s ON s.reference = r.id
                       JOIN reference_test t ON t.reference = r.id
                       WHERE r.batch = :batch AND r.product = :product AND t.test = :test)
             GROUP BY entry ORDER BY entry"""
    names = {"test": test.id, "entry": up_to_entry, "batch": test.batch, "product": test.product}
    return {row["entry"]: from_row(SignedAction, row) for row in db.connection.execute(sql, names).fetchall()}
