"""One sample's spectra: which of them count, and the result that they give."""

import math
from collections.abc import Sequence
from functools import cached_property

from qcdaemon.quality.limits import exact, limits_of
from qcdaemon.records.batches import Reading, Result, SampleJudgement, Specification, Use
from qcdaemon.records.spectra import Flag

_MEASURING_FAULTS = {Flag.ACQUISITION, Flag.SIGNAL}  # these say nothing about the sample


class Sample:
    """Its result is the mean of its first unflagged spectra, so measuring again cannot pick a better one."""

    def __init__(self, number: int, readings: Sequence[Reading], specification: Specification, unit: str) -> None:
        self.number = number
        self.readings = sorted(readings, key=lambda reading: (reading.acquired, reading.measurement))
        self.limits = limits_of(specification)
        self.size = specification.replicates
        self.rsd_limit = specification.rsd_percent
        self._factor = self.limits.factor(unit, specification.dilution)

        self.clean = [reading for reading in self.readings if is_clean(reading)]
        self.flagged = [reading for reading in self.readings if not is_clean(reading)]
        self.counted = self.clean[: self.size]
        self.spare = self.clean[self.size :]

    @property
    def is_complete(self) -> bool:
        return len(self.counted) == self.size

    @property
    def suspect(self) -> list[Reading]:
        """The flagged spectra that count against the sample."""
        return [reading for reading in self.flagged if _MEASURING_FAULTS.isdisjoint(reading.prediction.flags)]

    @property
    def is_flagged(self) -> bool:
        """One flagged spectrum may be a dirty crystal. Two are the sample."""
        return len(self.suspect) >= 2

    @cached_property
    def rsd_percent(self) -> float | None:
        if not self.is_complete:
            return None
        values = [reading.prediction.value or 0 for reading in self.counted]
        mean = math.fsum(values) / len(values)
        sd = math.sqrt(math.fsum((value - mean) ** 2 for value in values) / max(1, len(values) - 1))
        return 100 * sd / max(abs(mean), 1e-100)

    @cached_property
    def result(self) -> Result | None:
        """None until it has all its spectra, and if they disagree."""
        if self.rsd_percent is not None and self.rsd_percent <= self.rsd_limit:
            return self.mean(self.counted)
        return None

    def further_sets(self) -> list[list[Reading]]:
        """The spare spectra that make up whole sets."""
        return [self.spare[start : start + self.size] for start in range(0, len(self.spare) - self.size + 1, self.size)]

    def mean(self, readings: Sequence[Reading]) -> Result:
        value = sum(exact(reading.prediction.value or 0) for reading in readings) * self._factor / len(readings)
        uncertainty = max(reading.prediction.uncertainty or 0 for reading in readings) * float(self._factor)
        return self.limits.result(value, uncertainty)

    def uses(self) -> dict[int, Use]:
        uses = {reading.id: Use.FLAGGED for reading in self.flagged}
        uses |= {reading.id: Use.SPARE for reading in self.spare}
        return uses | {reading.id: Use.USED if self.is_complete else Use.WAITING for reading in self.counted}

    def judgement(self) -> SampleJudgement:
        """A flagged sample has no reportable value, unless that value is outside the limits."""
        result = self.result
        if result and self.is_flagged and self.limits.contain(result):
            result = None
        return SampleJudgement(self.number, len(self.clean), result, self.rsd_percent)


def is_clean(reading: Reading) -> bool:
    """A missing number or a NaN is never clean."""
    prediction = reading.prediction
    if prediction.flags or prediction.value is None or prediction.uncertainty is None:
        return False
    return math.isfinite(prediction.value) and 0 <= prediction.uncertainty < math.inf
