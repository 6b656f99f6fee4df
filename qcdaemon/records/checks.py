"""Checks of a calibration against AAS."""

from __future__ import annotations

import math
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from functools import cached_property

from qcdaemon.records.spectra import serial_of, time_of


class Outcome(StrEnum):
    OK = "OK"
    WARNING = "WARNING"
    FAILED = "FAILED"
    INSUFFICIENT = "INSUFFICIENT"


@dataclass(frozen=True)
class Pair:
    """A sample's stored prediction and its AAS result, both as iron on the crystal in the calibration's unit."""

    name: str
    acquired: datetime
    predicted: float
    reference: float
    sd: float  # validated, at the reference value
    uncertainty: float
    reference_uncertainty: float = 0.0
    references: tuple[int, ...] = ()
    measurements: tuple[str, ...] = ()
    product: str = ""

    @property
    def last_measured(self) -> datetime:
        return max(map(time_of, self.measurements), default=self.acquired)

    @property
    def percent(self) -> float:
        return 100 * (self.predicted - self.reference) / self.reference

    @property
    def sds(self) -> float:
        return (self.predicted - self.reference) / self.sd

    @property
    def en(self) -> float:
        return (self.predicted - self.reference) / math.hypot(self.uncertainty, self.reference_uncertainty)


@dataclass(frozen=True)
class Spread:
    """Differences in percent."""

    count: int
    bias: float
    sd: float
    half_90: float  # half the width of the bias's confidence interval
    half_95: float
    validated_sd: float
    p: float  # of so large an SD, given the validated one


@dataclass(frozen=True)
class Failure:
    """One way in which a check failed."""

    product: str  # empty if it is of all pairs together
    bias: float | None  # None for a failure on scatter, which no correction undoes
    since: datetime | None = None  # spectra measured after this are at risk; None for all


@dataclass(frozen=True)
class PassedBatch:
    """One that had its PASS when bad news came."""

    name: str
    result: str
    corrected: str
    has_doubt: bool
    link: str


@dataclass(frozen=True)
class Agreement:
    outcome: Outcome
    conclusive: bool
    reasons: tuple[str, ...]
    margin: float
    all_pairs: Spread | None = None
    trimmed: Spread | None = None  # without the pair farthest from the median
    farthest: int | None = None
    slope: tuple[float, float] | None = None  # and half its 95% interval
    within_u: float | None = None
    failures: tuple[Failure, ...] = ()
    spared: tuple[str, ...] = ()  # the products whose own pairs show that a failure is not theirs


@dataclass(frozen=True)
class Month:
    month: str
    spectra: int
    flagged: float  # a share
    leverage: float | None  # the mean, over its limit


@dataclass(frozen=True)
class Check:
    calibration: str
    digest: str
    instrument: str
    unit: str
    at: datetime
    agreement: Agreement
    pairs: tuple[Pair, ...]
    earlier: tuple[Pair, ...]  # from the check before, so that runs are seen across checks
    exclusions: tuple[tuple[str, str], ...]
    months: tuple[Month, ...]
    suggestions: tuple[tuple[str, str], ...]
    passed_since: tuple[tuple[str, str], ...]  # product and batch, after a failure
    suspended: bool
    products: tuple[str, ...] = ()  # that used the calibration
    found: datetime | None = None  # `at`, or later if the instrument's clock is ahead of ours
    at_risk: tuple[PassedBatch, ...] = ()

    @cached_property
    def serials(self) -> frozenset[str]:
        return frozenset(serial_of(measurement) for pair in self.pairs for measurement in pair.measurements)

    @property
    def found_at(self) -> datetime:
        return self.found or self.at


@dataclass(frozen=True)
class Suspension:
    """What a failed check means for one product on one instrument."""

    number: int  # the check's
    check: Check
    instrument: str
    product: str
    right_from: datetime | None  # if it was lifted: since when the instrument is shown to be right
    cleared: frozenset[str]  # the calibrations that showed at their activation that they do not have the fault

    def holds_for(self, digest: str) -> bool:
        return self.right_from is None and digest not in self.cleared

    @property
    def failed_alone(self) -> bool:
        return any(failure.product == self.product for failure in self.check.agreement.failures)

    @property
    def failures(self) -> tuple[Failure, ...]:
        """A product with no pairs of its own may have any of the biases that were found."""
        every = self.check.agreement.failures
        return tuple(failure for failure in every if failure.product in ("", self.product)) or every


class CalibrationStatus(StrEnum):
    IN_FORCE = "in_force"
    SUSPENDED = "suspended"
    OVERDUE = "overdue"

    @property
    def text(self) -> str:
        return self.value.replace("_", " ")


@dataclass(frozen=True)
class CalibrationState:
    """Whether a calibration may give a PASS on one instrument."""

    suspended: tuple[str, ...]  # products
    due: datetime
    overdue: bool

    @property
    def status(self) -> CalibrationStatus:
        if self.suspended:
            return CalibrationStatus.SUSPENDED
        if self.overdue:
            return CalibrationStatus.OVERDUE
        return CalibrationStatus.IN_FORCE

    @property
    def in_force(self) -> bool:
        return self.status is CalibrationStatus.IN_FORCE
