"""Doubts: everything that counts against a batch without being an OOS."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum


class Cause(StrEnum):
    CONTROL = "control"
    MAINTENANCE = "maintenance"
    CHECK = "check"

    @property
    def closes_itself(self) -> bool:
        """When its ground is gone. Otherwise that takes a signed action too."""
        return self in (Cause.CONTROL, Cause.MAINTENANCE)


@dataclass(frozen=True)
class Ground:
    """Evidence for a doubt. `key` names that evidence, so that it raises one doubt and no more."""

    cause: Cause
    key: str
    text: str
    needs_investigation: bool = False


class Closure(StrEnum):
    GROUND_GONE = "ground_gone"
    SIGNED = "signed"
    SETTLED = "settled"  # which lasts only as long as the settlement


@dataclass(frozen=True)
class Doubt:
    id: int
    at: datetime
    test: int
    ground: Ground
    closure: Closure | None = None
    closed_at: datetime | None = None

    @property
    def is_open(self) -> bool:
        return self.closure is None
