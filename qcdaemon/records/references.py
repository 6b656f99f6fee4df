"""AAS results, and the files that they came in."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import date, datetime
from enum import StrEnum

AAS = "AAS"  # the method of a reference result that names none


class Fate(StrEnum):
    ACCEPTED = "accepted"
    SKIPPED = "skipped"
    REFUSED = "refused"
    HELD = "held"  # not accepted until a person decides


class Skip(StrEnum):
    """Why a row was skipped."""

    OTHER_ELEMENT = "other_element"
    NOT_A_SAMPLE = "not_a_sample"  # a blank, a standard, or a row whose type says so
    DUPLICATE = "duplicate"


@dataclass(frozen=True)
class Assay:
    """A row that gives iron in the solution aspirated. It has a sample id, or a product and batch."""

    value: float
    unit: str
    dilution: float | None
    sample_id: str = ""
    product: str = ""
    batch: str = ""
    sample: int | None = None
    uncertainty: float | None = None
    day: date | None = None
    correction: str = ""  # the reason, if it replaces an earlier result
    method: str | None = None


@dataclass(frozen=True)
class RowOutcome:
    line: int
    name: str
    fate: Fate
    note: str
    assay: Assay | None = None
    outside: bool = False  # the limits, with no spectra whose report would say so
    skip: Skip | None = None
    cells: str = ""  # as typed, if there is no assay
    is_empty: bool = False  # it has no result, not even a word
    makes_oos: bool = False
    lacks_spectra: bool = False

    @property
    def needs_attention(self) -> bool:
        return self.outside or self.fate in (Fate.REFUSED, Fate.HELD)


@dataclass(frozen=True)
class StandardCurve:
    """Absorbance = intercept + slope × concentration."""

    concentrations: tuple[float, ...]
    absorbances: tuple[float, ...]
    unit: str
    slope: float
    intercept: float
    r2: float


@dataclass(frozen=True)
class Upload:
    file: str
    layout: str
    rows: tuple[RowOutcome, ...]
    curve: StandardCurve | None = None
    sha256: str = ""

    def count(self, *fates: Fate) -> int:
        return sum(row.fate in fates for row in self.rows)

    @property
    def counts(self) -> dict[str, int]:
        """The first three add up to the rows: held rows are among the refused."""
        refused, held = self.count(Fate.REFUSED, Fate.HELD), self.count(Fate.HELD)
        return {
            "accepted": self.count(Fate.ACCEPTED),
            "skipped": self.count(Fate.SKIPPED),
            "refused": refused,
            "held": held,
        }


class ReferenceState(StrEnum):
    ACCEPTED = "accepted"
    HELD = "held"
    SUPERSEDED = "superseded"
    REJECTED = "rejected"

    @property
    def text(self) -> str:
        return "replaced" if self is ReferenceState.SUPERSEDED else self.value


@dataclass(frozen=True)
class Reference:
    """A stored AAS result. Product and batch are keys."""

    id: int
    at: datetime
    product: str
    batch: str
    sample: int | None
    value: float
    unit: str
    dilution: float
    uncertainty: float | None
    day: date | None
    correction: str
    doubt: str  # why it was held
    state: ReferenceState
    entry: int  # in the audit trail
    test: int | None = None  # that it is bound to, once the batch has one
    method: str | None = None

    @property
    def method_name(self) -> str:
        return self.method or AAS

    @property
    def is_current(self) -> bool:
        return self.state in (ReferenceState.ACCEPTED, ReferenceState.HELD)

    @property
    def name(self) -> str:
        return f"{self.product} {self.batch}" + (f" sample {self.sample}" if self.sample is not None else "")
