"""A finished calibration: what a .qcal file holds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property

import numpy as np

from qcdaemon.calibration.guard_limits import fit_guards
from qcdaemon.calibration.guard_trials import try_guards
from qcdaemon.calibration.guards import Guards
from qcdaemon.calibration.library import Library
from qcdaemon.calibration.predictor import Predictor
from qcdaemon.chemometrics.pls import fit_pls, vip
from qcdaemon.records.calibrations import Envelope, ModelDetails, Origin, Standard, Validation
from qcdaemon.records.spectra import Prediction, Spectrum, instruments_of, serial_of, time_of


@dataclass(frozen=True, eq=False)
class Calibration:
    predictor: Predictor
    validation: Validation
    library: Library
    recipe: str  # as JSON, so that a candidate can be built the same way
    digest: str = ""  # the SHA-256 of its file

    @property
    def unit(self) -> str:
        return self.validation.unit

    def predict(self, spectra: Sequence[Spectrum], background_age: timedelta | None = None) -> list[Prediction]:
        """One prediction for each spectrum. A value that has flags is an estimate only, and must not be reported."""
        return self.predictor.predict(spectra, background_age)

    @cached_property
    def serials(self) -> frozenset[str]:
        """Of the spectrometers that it was moved to, or else built on, where its files record one."""
        rows = list(zip(self.library.standards, map(serial_of, self.library.measurements), strict=True))
        latest = frozenset(serial for standard, serial in rows if serial and not standard.moved)
        return latest or frozenset(serial for _, serial in rows if serial)

    @cached_property
    def tested(self) -> Validation:
        """The validation, with the guards' test of themselves. A format 1 file has none, so it is made now."""
        if self.validation.guard_trials:
            return self.validation
        return replace(self.validation, guard_trials=try_guards(self.predictor, self.library.training()))

    @cached_property
    def current_guards(self) -> Guards:
        """To explain a spectrum with. For a format 1 file they are fitted now, and raise no flag."""
        predictor = self.predictor
        if isinstance(predictor.guards, Guards):
            return predictor.guards
        data = self.library.training()
        return fit_guards(data, predictor.modelled, data.y, predictor.uncertainty).guards

    @cached_property
    def envelope(self) -> Envelope:
        columns = self.predictor.modelled
        span = slice(columns[0], columns[-1] + 1)
        raw = self.library.raw[self.library.rows("train"), span]
        return Envelope(self.library.axis[span], raw.min(axis=0), raw.max(axis=0))

    def origin(self, author: str, at: datetime, submitted: bool = False) -> Origin:
        measured: dict[Standard, datetime] = {}
        for standard, measurement in zip(self.library.standards, self.library.measurements, strict=True):
            if measurement:
                time = time_of(measurement).astimezone(at.tzinfo)
                measured[standard] = min(time, measured.get(standard, time))
        return Origin(author, at, submitted, instruments_of(self.library.measurements), measured)

    def model_details(self) -> ModelDetails:
        data = self.library.training()
        leading = self.predictor.pipelines[0]
        trace = leading.trace(data.raw)
        target = leading.method.target(data.known, trace.size)[:, 0]
        # A kernel model has no coefficients of its own, so these are of the best line through the same scores.
        line = np.linalg.lstsq(trace.scores, target - target.mean(), rcond=None)[0]
        return ModelDetails(
            methods=tuple(str(pipeline.method) for pipeline in self.predictor.pipelines),
            components=leading.method.components,
            axis=data.axis,
            raw=data.raw,
            x=data.axis[leading.preprocessor.columns],
            preprocessed=trace.preprocessed,
            scores=trace.scores,
            coefficients=leading.rotations @ line,
            vip=vip(fit_pls(trace.preprocessed, target, leading.method.components), target),
        )
