"""Pending work is rows here, never a queue in memory: batches to judge and reports to publish."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from qcdaemon.records.reports import Topic
from qcdaemon.store.database import Database, from_row, stamp


@dataclass(frozen=True)
class Publication:
    id: int
    kind: Topic
    record: int
    mailed: bool


def judge_later(db: Database, product: str, batch: str, due: datetime | None = None) -> None:
    sql = """INSERT INTO to_judge VALUES (?, ?, ?, NULL)
             ON CONFLICT (product, batch) DO UPDATE SET due = min(due, excluded.due)"""
    db.run(sql, product, batch, stamp(due) if due else "")


def judge_any_product_later(db: Database, batch: str) -> None:
    db.run("INSERT OR REPLACE INTO to_judge SELECT product, batch, '', NULL FROM test WHERE batch = ?", batch)


def to_judge(db: Database, now: datetime, longest: timedelta = timedelta(days=999)) -> list[tuple[str, str]]:
    """One that is due farther ahead than the `longest` wait was queued before the clock was put back."""
    sql = "SELECT product, batch FROM to_judge WHERE due <= ? OR due > ? ORDER BY due, rowid"
    return [(row[0], row[1]) for row in db.rows(sql, stamp(now), stamp(now + longest))]


def is_queued(db: Database, product: str, batch: str) -> bool:
    """Whether it has records that are not yet judged."""
    return bool(db.row("SELECT 1 FROM to_judge WHERE product = ? AND batch = ? AND due = ''", product, batch))


def postpone_judging(db: Database, product: str, batch: str, due: datetime, error: str) -> None:
    db.run("INSERT OR REPLACE INTO to_judge VALUES (?, ?, ?, ?)", product, batch, stamp(due), error)


def judging_error(db: Database) -> str | None:
    return db.value("SELECT product || ' ' || batch || ': ' || error FROM to_judge WHERE error IS NOT NULL LIMIT 1")


def judged(db: Database, product: str, batch: str) -> None:
    db.run("DELETE FROM to_judge WHERE product = ? AND batch = ?", product, batch)


def publish_later(db: Database, kind: Topic, record: int, mailed: bool = True, urgent: bool = True) -> None:
    db.run("INSERT INTO to_publish (kind, record, mailed, urgent) VALUES (?, ?, ?, ?)", kind, record, mailed, urgent)


def hurry(db: Database, test: int) -> None:
    """All of the test's reports, since its mails must keep their order."""
    sql = "UPDATE to_publish SET urgent = 1 WHERE kind = ? AND record IN (SELECT id FROM judgement WHERE test = ?)"
    db.run(sql, Topic.BATCH, test)


def to_publish(db: Database, limit: int) -> list[Publication]:
    sql = """SELECT id, kind, record, mailed FROM to_publish
             WHERE error IS NULL ORDER BY mailed DESC, urgent DESC, id LIMIT ?"""
    return [from_row(Publication, row) for row in db.rows(sql, limit)]


def published(db: Database, publication: Publication, error: str | None) -> None:
    if error:
        db.run("UPDATE to_publish SET error = ? WHERE id = ?", error, publication.id)
    else:
        db.run("DELETE FROM to_publish WHERE id = ?", publication.id)


def retry_publishing(db: Database) -> None:
    db.run("UPDATE to_publish SET error = NULL WHERE error IS NOT NULL")


def publishing_error(db: Database) -> str | None:
    return db.value("SELECT error FROM to_publish WHERE error IS NOT NULL LIMIT 1")
