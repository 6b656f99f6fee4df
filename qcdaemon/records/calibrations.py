"""What a calibration's validation found, apart from its arrays."""

from __future__ import annotations

import math
from dataclasses import dataclass
from datetime import datetime

from qcdaemon.records.spectra import Array, Flag


@dataclass(frozen=True)
class Uncertainty:
    """The error model: a standard deviation of √(a² + b²c²) at concentration c, and Student's t for 95%."""

    a: float
    b: float
    t: float

    def sd(self, concentration: float) -> float:
        return math.hypot(self.a, self.b * concentration)

    def at(self, concentration: float) -> float:
        return self.t * self.sd(concentration)


@dataclass(frozen=True)
class Standard:
    """A row of a reference table: a sample whose concentration on the crystal is known."""

    sample_id: str
    value: float
    group: str
    split: str
    product: str = ""
    constituents: tuple[float, ...] = ()
    moved: bool = False  # its spectra were changed to look like those of a later crystal or instrument


@dataclass(frozen=True)
class Estimate:
    """How one spectrum of a standard was predicted by a model that had not seen its group."""

    standard: Standard
    value: float | None
    flags: tuple[Flag, ...]
    leverage: float | None  # this and the residual are ratios to their limits
    residual: float | None


@dataclass(frozen=True)
class Accuracy:
    """Predictions against references, in concentration units; percentages are of the mean reference."""

    count: int
    r2: float | None
    press: float
    rmse: float
    bias: float
    slope: float | None
    rmse_percent: float | None
    bias_percent: float | None


@dataclass(frozen=True)
class ComponentRow:
    components: int
    fit: Accuracy
    leave_one_out: Accuracy
    leave_fifth_out: Accuracy


@dataclass(frozen=True)
class Permutations:
    """R² and Q² with the responses shuffled between groups."""

    p: float
    fit: tuple[float, ...]
    leave_one_out: tuple[float, ...]
    leave_fifth_out: tuple[float, ...]


@dataclass(frozen=True)
class NewSample:
    """One that moved an older calibration."""

    name: str
    product: str
    known: float
    found: float  # with its group left out
    by_old: float  # by the older calibration


@dataclass(frozen=True)
class AgeingTrial:
    change: str
    flagged: float  # the share of the spectra
    move: float  # of their results, root mean square


@dataclass(frozen=True)
class GuardTrials:
    """What the guards made of changes that were planted in the calibration's own spectra."""

    move: float  # the most that a foreign band moved a result with no flag
    position: float  # of that band
    ageing: tuple[AgeingTrial, ...]
    of_format_1: bool = False


@dataclass(frozen=True)
class Validation:
    recipe: str
    unit: str
    simulated: bool
    groups: int
    low: float
    high: float
    uncertainty: Uncertainty
    cross_validation: Accuracy  # nested: every choice is made again in each fold
    test: Accuracy
    test_apart: Accuracy | None  # without the test rows whose group also has training rows, if there are such
    plain_method: str  # plain PLS, for comparison
    plain_cross_validation: Accuracy
    plain_test: Accuracy
    by_components: tuple[ComponentRow, ...]
    permutations: Permutations
    estimates: tuple[Estimate, ...]
    left_out: tuple[str, ...]
    ranking: tuple[tuple[str, float], ...]  # the best candidates and their RMSECV during tuning
    new_samples: tuple[NewSample, ...] = ()  # in order of measurement
    moved: str = ""  # from which calibration, and how its spectra were changed
    gain_unknown: bool = False  # it was moved by a mean difference
    guard_trials: GuardTrials | None = None  # format 1 has none stored
    advice: str = ""  # which recipe would clearly do better, if one that was tried would

    @property
    def new_errors(self) -> tuple[float, float]:
        """The root mean square error on the new samples, in percent: the older calibration's, then this one's."""
        samples = self.new_samples
        size = math.hypot(*(sample.known for sample in samples)) / 100
        by_old = math.hypot(*(sample.by_old - sample.known for sample in samples))
        return by_old / size, math.hypot(*(sample.found - sample.known for sample in samples)) / size


@dataclass(frozen=True)
class Gate:
    name: str
    passed: bool
    finding: str
    remedy: str


@dataclass(frozen=True, eq=False)
class Envelope:
    """The lowest and highest training absorbance at each x of the modelled region."""

    x: Array
    low: Array
    high: Array


@dataclass(frozen=True, eq=False)
class ModelDetails:
    """The leading pipeline's inner values, for the validation report. Rows are the training spectra."""

    methods: tuple[str, ...]
    components: int
    axis: Array
    raw: Array
    x: Array
    preprocessed: Array
    scores: Array
    coefficients: Array
    vip: Array


@dataclass(frozen=True)
class Origin:
    """Where a calibration came from, for its report. Its file records no date or author."""

    author: str
    at: datetime  # in the zone that the report shows
    submitted: bool  # whether these are of its submission to a site, and not of its building
    instruments: tuple[str, ...]
    measured: dict[Standard, datetime]  # each sample's first spectrum, where its file records the time
