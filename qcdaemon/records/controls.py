"""Control lots, their runs, and what those prove about a spectrum."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import date, datetime, timedelta
from enum import StrEnum

from qcdaemon.records.accounts import SignedAction

CONTROL = "CONTROL"  # in a file's name, where a product's code would be


@dataclass(frozen=True)
class Lot:
    """A stable liquid of known value. Registering it again replaces this, for later runs."""

    id: int
    label: str
    calibration: str  # its name
    value: float  # on the crystal
    unit: str
    expires: date | None  # its last day of use
    signature: SignedAction

    def has_expired(self, day: date) -> bool:
        return self.expires is not None and day > self.expires


class RunOutcome(StrEnum):
    GOOD = "good"
    FAILED = "failed"
    FLAGGED = "flagged"  # it shows no bias, and proves nothing


@dataclass(frozen=True)
class Spectrometer:
    """What a spectrum was measured on. Without a serial number, its folder is all that tells."""

    instrument: str
    serial: str

    @property
    def key(self) -> tuple[str, str]:
        return ("", self.serial) if self.serial else (self.instrument, "")


@dataclass(frozen=True)
class Run:
    """A control's spectra, as one calibration predicts them."""

    id: int
    lot: str
    digest: str
    instrument: str
    serial: str
    started: datetime
    ended: datetime
    outcome: RunOutcome
    deviation: float | None  # of its mean from the lot's value, in percent
    margin: float
    hours: float  # how far before and after itself it can vouch
    measurements: tuple[str, ...]
    invalidated: bool = False

    @property
    def spectrometer(self) -> Spectrometer:
        return Spectrometer(self.instrument, self.serial)

    @property
    def good_until(self) -> datetime:
        return self.started + timedelta(hours=self.hours)


@dataclass(frozen=True)
class Maintenance:
    id: int
    instrument: str
    time: datetime
    signature: SignedAction


class ProofKind(StrEnum):
    RUN = "run"
    WAIVED = "waived"
    BEFORE_CONTROLS = "before_controls"  # its test had a verdict before there were controls
    WAITING = "waiting"  # a run may yet vouch for it
    LOST = "lost"  # none ever can


@dataclass(frozen=True)
class Proof:
    """That the instrument was right when one spectrum was measured."""

    kind: ProofKind
    run: int | None = None
    deviation: float = 0.0


class Readiness(StrEnum):
    GOOD = "good"
    WAIVED = "waived"
    DUE = "due"
    FAILED = "failed"
    NO_LOT = "no_lot"


@dataclass(frozen=True)
class ControlState:
    """Whether a batch measured now would be vouched for, and the sentence that tells the analyst."""

    calibration: str
    instrument: str
    readiness: Readiness
    text: str


@dataclass(frozen=True)
class ControlTrend:
    """One calibration's latest runs on one instrument, oldest first."""

    state: ControlState
    runs: tuple[Run, ...]
    maintenance: tuple[Maintenance, ...]
    warnings: tuple[str, ...]
