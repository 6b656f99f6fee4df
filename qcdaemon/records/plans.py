"""Plans: the way from a list of samples to weigh to an active calibration."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

PLAN = "PLAN"  # begins a planned sample's name
STANDARD = "_STANDARD"  # a planned sample's product, in a file's record. No product's code has an underscore.


def planned_name(plan: int, number: int) -> str:
    return f"{PLAN}{plan}-{number:02}"


class Purpose(StrEnum):
    NEW = "new"
    MOVE = "move"
    CANDIDATE = "candidate"

    @property
    def text(self) -> str:
        return {"new": "A new calibration", "move": "A move to a new crystal", "candidate": "A candidate"}[self]


@dataclass(frozen=True)
class Plan:
    id: int
    at: datetime
    calibration: str  # the name that it will be activated under
    purpose: Purpose
    user: str
    start: str | None  # the digest of the calibration that it begins from
    instrument: str | None


@dataclass(frozen=True)
class Preparation:
    """A sample to weigh out. Its amounts are as on the crystal."""

    name: str
    split: str
    day: int
    iron: float
    excipients: tuple[float, ...]
    level: int | None = None  # percent of the limits' middle, where its excipients are normal


@dataclass(frozen=True)
class SampleSet:
    """One product's samples, in the order in which they are measured."""

    product: str
    validates: bool  # they test the calibration, and are no part of it
    unit: str
    flask: float  # in the unit's own mL or g
    replicates: int
    formula: tuple[str, ...]  # the excipients as typed, such as "sucrose=200 mg/mL"
    excipients: tuple[str, ...]
    preparations: tuple[Preparation, ...]


@dataclass(frozen=True)
class Build:
    """It waits or runs until it has a digest or an error."""

    id: int
    at: datetime
    plan: int
    user: str
    recipe: str | None  # None for the recipe of the calibration that the plan begins from
    include_flagged: bool
    digest: str | None
    error: str | None

    @property
    def has_ended(self) -> bool:
        return bool(self.digest or self.error)
