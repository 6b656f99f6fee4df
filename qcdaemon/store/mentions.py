"""Evidence that is in no batch, and the search for batches whose ids are nearly the same."""

import json

from qcdaemon.records.doubts import Mention, MentionKind
from qcdaemon.records.ids import are_similar, contains_id, plain_id
from qcdaemon.store import queues
from qcdaemon.store.database import Database, from_row

_FIELDS = (
    "kind",
    "key",
    "name",
    "product",
    "text",
    "value",
    "unit",
    "dilution",
    "file",
    "needs_investigation",
    "content",
)
# An id, its beginnings, all that go on from it with a non-digit (":" follows "9"), and all with odd characters.
_SIMILAR = """SELECT batch FROM {table} WHERE batch IN (SELECT value FROM json_each(:starts)) AND +product = :product
    UNION SELECT batch FROM {table} WHERE batch > :id AND batch < :id || '0' AND +product = :product
    UNION SELECT batch FROM {table} WHERE batch >= :id || ':' AND batch < :id || char(127) AND +product = :product
    UNION SELECT batch FROM {table} INDEXED BY {table}_odd_batch WHERE product = :product AND batch GLOB '*[^ -~]*'"""
_SIMILAR_BATCHES = f"{_SIMILAR.format(table='test')} UNION {_SIMILAR.format(table='reference')}"


def add(db: Database, mention: Mention) -> bool:
    """Queues the batches that it may concern. Returns whether it is new."""
    if db.row("SELECT 1 FROM mention WHERE key = ?", mention.key):
        return False
    db.add("mention", **{name: getattr(mention, name) for name in _FIELDS})
    sql = "SELECT DISTINCT product, batch FROM test WHERE instr(?, batch) OR batch GLOB '*[^ -~]*'"
    for product, batch in db.rows(sql, mention.name):
        if mention.product in (None, product) and contains_id(mention.name, plain_id(batch)):
            queues.judge_later(db, product, batch)
    if mention.kind is MentionKind.LOST_RECORD and mention.product:
        for similar in similar_batches(db, mention.product, mention.name):
            queues.judge_later(db, mention.product, similar)
    return True


def all_names(db: Database) -> str:
    """As one text, in which a batch can be looked for at little cost."""
    return db.value("SELECT group_concat(name, ' ') FROM mention") or ""


def of_batch(db: Database, product: str, batch: str) -> list[Mention]:
    plain = plain_id(batch)
    sql = "SELECT * FROM mention WHERE instr(name, ?) AND coalesce(product, ?) = ? ORDER BY id"
    return [from_row(Mention, row) for row in db.rows(sql, plain, product, product) if contains_id(row["name"], plain)]


def lost_records(db: Database) -> list[Mention]:
    rows = db.rows("SELECT * FROM mention WHERE kind = ? ORDER BY id", MentionKind.LOST_RECORD)
    return [from_row(Mention, row) for row in rows]


def after(db: Database, entry: int) -> list[Mention]:
    return [from_row(Mention, row) for row in db.rows("SELECT * FROM mention WHERE entry > ? ORDER BY id", entry)]


def similar_batches(db: Database, product: str, batch: str) -> list[str]:
    """The product's other batches, with spectra or AAS results, whose ids are nearly the same."""
    plain = plain_id(batch)
    starts = json.dumps([plain[:length] for length in range(1, len(plain) + 1)])
    rows = db.connection.execute(_SIMILAR_BATCHES, {"product": product, "id": plain, "starts": starts})
    return [other for (other,) in rows.fetchall() if other != batch and are_similar(other, batch)]
