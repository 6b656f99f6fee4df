"""One sample's spectra: which of them count, and the result that they give."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from statistics import fmean

from qcdaemon.quality.limits import corrected, exact, limits_of
from qcdaemon.records.batches import Reading, Result, SampleJudgement, Specification, Use
from qcdaemon.records.controls import Proof, ProofKind
from qcdaemon.records.spectra import Flag

_MEASURING_FAULTS = {Flag.ACQUISITION, Flag.SIGNAL}  # these say nothing about the sample


class Sample:
    """Its result is the mean of the first unflagged spectra that a control vouches for: nobody picks them."""

    def __init__(
        self,
        number: int,
        readings: Sequence[Reading],
        specification: Specification,
        unit: str,
        proofs: Mapping[int, Proof],
    ) -> None:
        self.number = number
        self.readings = sorted(readings, key=lambda reading: (reading.acquired, reading.measurement))
        self.limits = limits_of(specification)
        self.size = specification.replicates
        self.rsd_limit = specification.rsd_percent
        self.factor = self.limits.factor(unit, specification.dilution)

        self.clean = [reading for reading in self.readings if is_clean(reading)]
        self.flagged = [reading for reading in self.readings if not is_clean(reading)]
        self._proofs = proofs
        self.lost = self._with_proof(self.clean, ProofKind.LOST)
        waiting = self._with_proof(self.clean, ProofKind.WAITING)
        usable = [reading for reading in self.clean if reading not in self.lost and reading not in waiting] + waiting
        self.counted = usable[: self.size]
        self.spare = usable[self.size :]

    @property
    def waits_for_control(self) -> bool:
        return bool(self._with_proof(self.counted, ProofKind.WAITING))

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
        """The other whole sets of spectra. Those that no control vouches for can still make an OOS."""
        sets = [self.counted]
        for readings in (self.clean, self.spare):
            for start in range(0, len(readings) - self.size + 1, self.size):
                if readings[start : start + self.size] not in sets:
                    sets.append(readings[start : start + self.size])
        return sets[1:]

    @property
    def clear_result(self) -> Result | None:
        """The result, if it is inside the limits by more than its uncertainty."""
        if self.result and self.limits.clear(self.result.value, self.result.uncertainty or 0):
            return self.result
        return None

    def corrected_value(self) -> float:
        """The result, with each spectrum corrected by the deviation of the run that vouches for it."""
        values = []
        for reading in self.counted:
            proof = self._proofs.get(reading.id)
            values.append(corrected(self.mean([reading]).value, proof.deviation if proof else 0))
        return fmean(values)

    def mean(self, readings: Sequence[Reading]) -> Result:
        value = sum(exact(reading.prediction.value or 0) for reading in readings) * self.factor / len(readings)
        uncertainty = max(reading.prediction.uncertainty or 0 for reading in readings) * float(self.factor)
        return self.limits.result(value, uncertainty)

    def uses(self) -> dict[int, Use]:
        uses = {reading.id: Use.FLAGGED for reading in self.flagged}
        uses |= {reading.id: Use.SPARE for reading in self.spare}
        uses |= {reading.id: Use.NOT_VOUCHED for reading in self.lost}
        return uses | {reading.id: Use.USED if self.is_complete else Use.WAITING for reading in self.counted}

    def judgement(self) -> SampleJudgement:
        """A flagged sample has no reportable value, unless that value is outside the limits."""
        result = self.result
        if result and self.is_flagged and self.limits.contain(result):
            result = None
        return SampleJudgement(self.number, len(self.counted) + len(self.spare), result, self.rsd_percent)

    def _with_proof(self, readings: Sequence[Reading], kind: ProofKind) -> list[Reading]:
        return [reading for reading in readings if reading.id in self._proofs and self._proofs[reading.id].kind is kind]


def is_clean(reading: Reading) -> bool:
    """A missing number or a NaN is never clean."""
    prediction = reading.prediction
    if prediction.flags or prediction.value is None or prediction.uncertainty is None:
        return False
    return math.isfinite(prediction.value) and 0 <= prediction.uncertainty < math.inf
