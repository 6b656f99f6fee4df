"""The issued revisions that the LIMS folder has yet to get."""

import json
from collections.abc import Iterable

from qcdaemon.store.database import Database


def add(db: Database, judgement: int) -> None:
    db.run("INSERT INTO to_lims (judgement) VALUES (?)", judgement)


def waiting(db: Database, limit: int = -1) -> list[int]:
    """In the order in which they were issued."""
    return [row[0] for row in db.rows("SELECT judgement FROM to_lims ORDER BY judgement LIMIT ?", limit)]


def mark_staged(db: Database, judgement: int, staging: str, name: str) -> None:
    db.run("UPDATE to_lims SET staging = ?, name = ? WHERE judgement = ?", staging, name, judgement)


def staged(db: Database, staging: str) -> dict[int, str]:
    """The names of those whose files were whole in that folder, in the order in which they were issued."""
    rows = db.rows("SELECT judgement, name FROM to_lims WHERE staging = ? ORDER BY judgement", staging)
    return dict(map(tuple, rows))


def forget_staging(db: Database) -> None:
    db.run("UPDATE to_lims SET staging = NULL, name = NULL WHERE staging IS NOT NULL")


def remove(db: Database, judgements: Iterable[int]) -> None:
    db.run("DELETE FROM to_lims WHERE judgement IN (SELECT value FROM json_each(?))", json.dumps(list(judgements)))
