"""The list of the parts in which scheduled backups keep the records."""

import json
from dataclasses import dataclass
from datetime import datetime

from qcdaemon.store.database import Database, Row, stamp
from qcdaemon.store.marks import Mark, rows_in, steps


@dataclass(frozen=True)
class Part:
    number: int
    name: str
    start: Mark
    end: Mark
    size: int = 0
    sha256: str = ""
    checked: str = ""


def every(db: Database) -> list[Part]:
    """Oldest first."""
    parts: list[Part] = []
    for row in rows(db):
        start = parts[-1].end if parts else {}
        end = json.loads(row["mark"])
        parts.append(Part(row["id"], row["name"], start, end, row["size"], row["sha256"], row["checked"]))
    return parts


def rows(db: Database) -> list[Row]:
    return db.rows("SELECT * FROM backup_part ORDER BY id")


def put(db: Database, part: Part, checked: datetime) -> None:
    values = (part.number, part.name, json.dumps(part.end), part.size, part.sha256, stamp(checked))
    db.run("INSERT OR REPLACE INTO backup_part VALUES (?, ?, ?, ?, ?, ?)", *values)


def next_end(db: Database, start: Mark, end: Mark, most_bytes: int) -> Mark:
    """While the kept files that remain are more than `most_bytes`, a part has only some of those."""
    size = 0
    for step in steps(db, "content", start, end):
        size += sum(row[0] for row in rows_in(db, "content", step, "length(bytes)"))
        if size >= most_bytes and step[1] < end["content"]:
            return start | {"content": step[1]}
    return end


def last_file(db: Database, mark: Mark) -> str:
    return db.value("SELECT sha256 FROM content WHERE rowid = ?", mark.get("content", 0)) or ""
