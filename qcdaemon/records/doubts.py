"""Doubts: everything that counts against a batch without being an OOS."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum


class Cause(StrEnum):
    CONTROL = "control"  # a later run
    MAINTENANCE = "maintenance"
    CHECK = "check"
    HELD_FILE = "held_file"
    AAS_ROW = "aas_row"  # that is not accepted
    FAILING_RESULT = "failing_result"  # by AAS, since replaced or rejected
    UNUSED_ESTIMATE = "unused_estimate"
    ESTIMATE_ELSEWHERE = "estimate_elsewhere"  # reassigned, renamed or ignored
    OTHER_TEST = "other_test"
    SIMILAR_ID = "similar_id"
    RENAMED = "renamed"
    TIME = "time"
    PREPARATIONS = "preparations"
    RESTORE = "restore"

    @property
    def closes_itself(self) -> bool:
        """When its ground is gone. The others' could also go by a change of settings, so they need a signed action."""
        return self not in (Cause.CHECK, Cause.FAILING_RESULT, Cause.TIME, Cause.PREPARATIONS, Cause.RESTORE)

    @property
    def is_of_batch(self) -> bool:
        """It counts against each of the batch's tests, and QA answers it once for all of them."""
        return self in (
            Cause.HELD_FILE,
            Cause.AAS_ROW,
            Cause.FAILING_RESULT,
            Cause.ESTIMATE_ELSEWHERE,
            Cause.SIMILAR_ID,
            Cause.RESTORE,
        )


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
    test: int | None  # None after a restore: it is on every test that is first judged while it is open
    ground: Ground
    closure: Closure | None = None
    closed_at: datetime | None = None
    entry: int = 0  # in the audit trail
    closed_entry: int | None = None

    @property
    def is_open(self) -> bool:
        return self.closure is None


class MentionKind(StrEnum):
    AAS_ROW = "aas_row"  # that was refused, or skipped as not a sample
    EMPTY_AAS_ROW = "empty_aas_row"  # whose result has yet to be filled in
    AAS_FILE = "aas_file"  # that could not be read at all
    SPECTRUM = "spectrum"  # that was ignored, or renamed before it was seen
    LOST_RECORD = "lost_record"  # that a restore took away


@dataclass(frozen=True)
class Mention:
    """Evidence that is in no batch. It counts against any that its `name` contains, now or later."""

    kind: MentionKind
    key: str  # the same evidence is stored once
    name: str  # a plain id
    product: str | None  # None if it could be any
    text: str
    value: float | None = None  # these three are an AAS row's, as far as they could be read
    unit: str | None = None
    dilution: float | None = None
    file: int | None = None  # a spectrum's
    needs_investigation: bool = False
    content: str | None = None  # an AAS file's text
    id: int = 0
    entry: int = 0
