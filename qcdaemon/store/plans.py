"""Plans, with their samples' files and values, and their builds."""

import hashlib
import json
from dataclasses import dataclass
from datetime import datetime

from qcdaemon.records.errors import NotFound
from qcdaemon.records.plans import Build, Plan, Preparation, Purpose, SampleSet
from qcdaemon.store.database import Database, from_json, from_row, to_json

_BUILDS = "SELECT b.*, e.digest, e.error FROM build b LEFT JOIN build_end e ON e.build = b.id"


@dataclass(frozen=True)
class StandardFile:
    name: str
    measurement: str
    path: str
    sha256: str
    acquired: datetime


@dataclass(frozen=True)
class Planned:
    plan: int
    samples: SampleSet
    preparation: Preparation


def add(db: Database, calibration: str, purpose: Purpose, user: str, start: str | None, instrument: str | None) -> Plan:
    number = db.add("plan", calibration=calibration, purpose=purpose, user=user, start=start, instrument=instrument)
    return numbered(db, number)


def numbered(db: Database, number: int) -> Plan:
    if row := db.row("SELECT * FROM plan WHERE id = ?", number):
        return from_row(Plan, row)
    raise NotFound(f"there is no plan {number}.")


def every(db: Database) -> list[Plan]:
    """Latest first."""
    return [from_row(Plan, row) for row in db.rows("SELECT * FROM plan ORDER BY id DESC")]


def add_set(db: Database, plan: int, samples: SampleSet) -> None:
    db.add("sample_set", plan=plan, detail=to_json(samples))


def sets_of(db: Database, plan: int) -> list[SampleSet]:
    rows = db.rows("SELECT detail FROM sample_set WHERE plan = ? ORDER BY id", plan)
    return [from_json(SampleSet, row[0]) for row in rows]


def last_formula(db: Database, product: str) -> tuple[str, ...]:
    sql = "SELECT detail FROM sample_set WHERE json_extract(detail, '$.product') = ? ORDER BY id DESC LIMIT 1"
    detail = db.value(sql, product)
    return from_json(SampleSet, detail).formula if detail else ()


def planned(db: Database, name: str) -> Planned | None:
    for plan, detail in db.rows("SELECT plan, detail FROM sample_set WHERE instr(detail, ?)", f'"name":"{name}"'):
        samples = from_json(SampleSet, detail)
        for preparation in samples.preparations:
            if preparation.name == name:
                return Planned(plan, samples, preparation)
    return None


def add_file(db: Database, plan: int, name: str, file: int, measurement: str) -> None:
    db.add("standard_file", plan=plan, name=name, file=file, measurement=measurement)


def files_of(db: Database, plan: int) -> list[StandardFile]:
    """One for each measurement, in order of arrival. Those set aside, or since reassigned to a batch, are left out."""
    sql = """SELECT s.name, s.measurement, f.path, f.sha256, f.acquired
             FROM standard_file s JOIN file f ON f.id = s.file
             WHERE s.plan = ? AND s.file = (SELECT max(file) FROM standard_file WHERE measurement = s.measurement)
             AND s.measurement NOT IN (SELECT measurement FROM standard_set_aside)
             AND NOT EXISTS (SELECT 1 FROM result WHERE measurement = s.measurement) ORDER BY s.id"""
    return [from_row(StandardFile, row) for row in db.rows(sql, plan)]


def last_measured(db: Database) -> tuple[int, str, datetime] | None:
    """The plan and the sample of the latest file to arrive, and when it did."""
    row = db.row("SELECT plan, name, at FROM standard_file ORDER BY id DESC LIMIT 1")
    return (row[0], row[1], datetime.fromisoformat(row[2])) if row else None


def set_aside(db: Database, plan: int, file: StandardFile, signature: int) -> None:
    db.add("standard_set_aside", plan=plan, name=file.name, measurement=file.measurement, signature=signature)


def set_aside_notes(db: Database, plan: int) -> list[tuple[str, str]]:
    """Each sample's name, with who set spectra of it aside and why."""
    sql = """SELECT a.name, s.name || ' set ' || count(*) || ' of its spectra aside: ' || s.reason
             FROM standard_set_aside a JOIN signature s ON s.id = a.signature WHERE a.plan = ?
             GROUP BY a.name, s.id ORDER BY s.id"""
    return [(row[0], row[1]) for row in db.rows(sql, plan)]


def add_value(db: Database, plan: int, name: str, value: float | None, sha256: str | None, correction: str) -> None:
    """Without a `correction`, it is a repeat determination."""
    db.add("standard_value", plan=plan, name=name, value=value, sha256=sha256, correction=correction or None)


def values_of(db: Database, plan: int) -> dict[str, float]:
    sql = """SELECT name, avg(value) FROM standard_value v WHERE plan = ? AND value IS NOT NULL
             AND entry >= (SELECT coalesce(max(entry), 0) FROM standard_value
                           WHERE plan = v.plan AND name = v.name AND correction IS NOT NULL) GROUP BY name"""
    return {row[0]: row[1] for row in db.rows(sql, plan)}


def earlier_values(db: Database, plan: int, name: str) -> list[tuple[float, str | None]]:
    """All that were entered for it before this transaction, each with its correction."""
    sql = """SELECT value, correction FROM standard_value
             WHERE plan = ? AND name = ? AND entry <= ? AND value IS NOT NULL"""
    return [(row[0], row[1]) for row in db.rows(sql, plan, name, db.last_entry())]


def inputs_of(db: Database, plan: int) -> str:
    """A hash of all that a build would now be made from. Saving a file again changes nothing."""
    names = {p.name for samples in sets_of(db, plan) if not samples.validates for p in samples.preparations}
    files = sorted((file.name, file.measurement) for file in files_of(db, plan) if file.name in names)
    values = sorted(item for item in values_of(db, plan).items() if item[0] in names)
    return hashlib.sha256(json.dumps([files, values]).encode()).hexdigest()


def is_outdated(db: Database, digest: str) -> bool:
    """Whether a plan built this calibration from spectra or values that have changed since."""
    built = db.rows(f"{_BUILDS} WHERE e.digest = ?", digest)
    return bool(built) and all(row["inputs"] != inputs_of(db, row["plan"]) for row in built)


def was_standard(db: Database, measurement: str) -> bool:
    return bool(db.row("SELECT 1 FROM standard_file WHERE measurement = ?", measurement))


def add_build(db: Database, plan: int, user: str, recipe: str | None, include_flagged: bool) -> int:
    return db.add(
        "build", plan=plan, user=user, recipe=recipe, include_flagged=include_flagged, inputs=inputs_of(db, plan)
    )


def end_build(db: Database, build: int, qcal: bytes | None, error: str | None) -> None:
    db.add("build_end", build=build, digest=db.keep(qcal) if qcal else None, error=error)


def build(db: Database, number: int) -> Build:
    if row := db.row(f"{_BUILDS} WHERE b.id = ?", number):
        return from_row(Build, row)
    raise NotFound(f"there is no build {number}.")


def builds_of(db: Database, plan: int) -> list[Build]:
    """Oldest first."""
    return [from_row(Build, row) for row in db.rows(f"{_BUILDS} WHERE b.plan = ? ORDER BY b.id", plan)]


def next_build(db: Database) -> Build | None:
    row = db.row(f"{_BUILDS} WHERE e.id IS NULL ORDER BY b.id LIMIT 1")
    return from_row(Build, row) if row else None


def plan_that_built(db: Database, digest: str) -> int | None:
    return db.value("SELECT b.plan FROM build b JOIN build_end e ON e.build = b.id WHERE e.digest = ?", digest)


def builder(db: Database, digest: str) -> tuple[str, datetime]:
    """Who had it built, and when."""
    found = from_row(Build, db.rows(f"{_BUILDS} WHERE e.digest = ? ORDER BY b.id", digest)[0])
    return found.user, found.at
