"""A method validation: a locked calibration's test on independent samples."""

import math
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from statistics import fmean

from qcdaemon.records.accounts import SignedAction
from qcdaemon.records.calibrations import AgeingTrial, Estimate, Standard
from qcdaemon.records.errors import Refusal
from qcdaemon.records.spectra import Flag


@dataclass(frozen=True)
class Criteria:
    """In percent, but for the correlation. None leaves a figure reported and not judged."""

    recovery: tuple[float, float] = (98.0, 102.0)
    repeatability: float = 1.5
    intermediate_precision: float = 2.0
    correlation: float | None = None
    robustness: float | None = None

    def __post_init__(self) -> None:
        low, high = self.recovery
        if not 0 < low < 100 < high < math.inf:
            raise Refusal(f"the recovery limits are {low:g} and {high:g}. Give one below 100, then one above it.")
        for limit in (self.repeatability, self.intermediate_precision, self.robustness):
            if limit is not None and not 0 < limit < math.inf:
                raise Refusal(f"a limit of {limit:g} % cannot be used. Give a number above zero.")
        if self.correlation is not None and not 0 < self.correlation < 1:
            raise Refusal(f"a correlation of {self.correlation:g} cannot be used. Give a number between 0 and 1.")


@dataclass(frozen=True)
class PlannedSample:
    """A row of the reference table. What the table does not give is empty."""

    standard: Standard
    level: str
    day: str
    analyst: str


@dataclass(frozen=True)
class Determination:
    """One sample's spectra, by one analyst on one day."""

    standard: Standard
    level: str
    day: str  # empty if it is not known, as is the analyst
    analyst: str
    estimates: tuple[Estimate, ...]

    @property
    def found(self) -> float | None:
        values = [estimate.value for estimate in self.estimates if estimate.value is not None]
        return fmean(values) if values else None

    @property
    def recovery(self) -> float | None:
        return None if self.found is None else 100 * self.found / self.standard.value

    @property
    def flags(self) -> list[Flag]:
        return sorted({flag for estimate in self.estimates for flag in estimate.flags})


@dataclass(frozen=True)
class Interval:
    value: float
    half: float | None  # of the 95% confidence interval; None if there are too few results


@dataclass(frozen=True)
class Level:
    name: str
    known: float  # the mean reference value
    samples: int
    recovery: Interval


@dataclass(frozen=True)
class Source:
    """A row of an analysis of variance."""

    name: str
    freedom: int
    mean_square: float
    variance: float


@dataclass(frozen=True)
class Precision:
    """Relative standard deviations, in percent. None where the design cannot show one."""

    sources: tuple[Source, ...]  # the residual is last
    repeatability: float | None
    intermediate: float | None


@dataclass(frozen=True)
class Linearity:
    slope: Interval
    intercept: Interval
    correlation: float
    residual_sd: float


class Status(StrEnum):
    MET = "met"
    FAILED = "failed"
    NOT_SHOWN = "not_shown"  # the samples are too few to tell
    REPORTED = "reported"  # it has no criterion


@dataclass(frozen=True)
class Finding:
    name: str
    criterion: str
    found: str
    status: Status


@dataclass(frozen=True)
class ProductFigures:
    product: str  # empty if the table names none
    determinations: tuple[Determination, ...]
    levels: tuple[Level, ...]  # lowest first
    precision: Precision
    linearity: Linearity | None
    range: tuple[float, float] | None
    robustness: tuple[AgeingTrial, ...]  # moves are in percent of the mean reference value
    findings: tuple[Finding, ...]

    @property
    def runs(self) -> list[tuple[str, str]]:
        """Each day and analyst that has a determination."""
        return sorted({(d.day, d.analyst) for d in self.determinations})


@dataclass(frozen=True)
class MethodValidation:
    digest: str  # of the calibration
    unit: str
    simulated: bool
    criteria: Criteria
    products: tuple[ProductFigures, ...]
    instruments: tuple[str, ...]
    notes: tuple[str, ...]
    files: tuple[tuple[str, str], ...]  # each input's name and SHA-256; the reference table is first
    author: str
    at: datetime

    @property
    def outcome(self) -> str:
        statuses = {finding.status for product in self.products for finding in product.findings}
        if Status.FAILED in statuses:
            return "FAILED"
        if Status.NOT_SHOWN in statuses or not statuses:
            return "INCOMPLETE"
        return "PASSED"

    @property
    def passed(self) -> bool:
        return self.outcome == "PASSED"

    @property
    def determinations(self) -> list[Determination]:
        return [determination for product in self.products for determination in product.determinations]

    @property
    def recovery(self) -> float | None:
        """The mean of every determination's."""
        recoveries = [d.recovery for d in self.determinations if d.recovery is not None]
        return fmean(recoveries) if recoveries else None

    @property
    def repeatability(self) -> float | None:
        return _worst([product.precision.repeatability for product in self.products])

    @property
    def intermediate_precision(self) -> float | None:
        return _worst([product.precision.intermediate for product in self.products])


@dataclass(frozen=True)
class StoredValidation:
    """A method validation that a site keeps with its calibration."""

    id: int
    result: MethodValidation
    report: str  # the SHA-256 of the report as it was added
    added: SignedAction
    signed: SignedAction | None


def _worst(figures: list[float | None]) -> float | None:
    """Not known, if one product's is not."""
    known = [figure for figure in figures if figure is not None]
    return max(known) if known and len(known) == len(figures) else None
