"""Spectra to predictions with their flags. This needs numpy alone."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property

import numpy as np

from qcdaemon.calibration.acquisition import Acquisition, covers, on_axis
from qcdaemon.calibration.format1_guards import Format1Guards
from qcdaemon.calibration.guards import STATISTICS, Guards
from qcdaemon.calibration.pipeline import Pipeline, average, modelled_columns
from qcdaemon.chemometrics.algebra import nonzero
from qcdaemon.records.calibrations import Uncertainty
from qcdaemon.records.spectra import Array, Flag, Indices, Mask, Prediction, Spectrum

RANGE_MARGIN = 0.05  # of the calibrated span
_ROWS_AT_ONCE = 64


@dataclass(frozen=True, eq=False)
class Predictor:
    """The average of one or more pipelines, with its guards."""

    axis: Array
    acquisition: Acquisition
    pipelines: tuple[Pipeline, ...]
    guards: Guards | Format1Guards
    limits: Array  # in the order of STATISTICS
    low: float
    high: float
    uncertainty: Uncertainty

    @cached_property
    def modelled(self) -> Indices:
        return modelled_columns(self.pipelines)

    @cached_property
    def _read(self) -> Indices:
        return np.union1d(self.modelled, self.guards.outside_columns)

    def predict(self, spectra: Sequence[Spectrum], background_age: timedelta | None = None) -> list[Prediction]:
        straight = isinstance(self.guards, Format1Guards)  # it predicts as it always has
        predictions = []
        for start in range(0, len(spectra), _ROWS_AT_ONCE):
            part = spectra[start : start + _ROWS_AT_ONCE]
            raw = np.array([on_axis(spectrum, self.axis, straight) for spectrum in part])
            whole = np.isfinite(raw)[:, self._read].all(axis=1)
            with np.errstate(all="ignore"):
                region = raw[:, self.modelled]
                varies = np.ptp(region, axis=1) > 1e-7 * np.abs(region).max(axis=1)
                values, statistics = self.evaluate(raw)
            for row, spectrum in enumerate(part):
                covered = bool(whole[row]) or covers(spectrum, self.axis, self._read)
                mismatch = self.acquisition.mismatch(spectrum) or _stale(spectrum, background_age)
                if not covered and not mismatch:
                    ends = self.axis[self._read[[0, -1]]]
                    mismatch = f"It does not cover {ends[0]:.0f}–{ends[1]:.0f} at the calibration's spacing."
                value = float(values[row]) if varies[row] else math.nan
                predictions.append(self.with_flags(value, statistics[row], mismatch))
        return predictions

    def evaluate(self, raw: Array) -> tuple[Array, Array]:
        """Concentrations (n,) and guard statistics (n, 5) of spectra on the axis."""
        raw = self.guards.aligned(raw)
        values = average(self.pipelines, raw)
        return values, self.guards.statistics(raw, values)

    def screen(self, raw: Array) -> tuple[Array, Mask]:
        """Concentrations (n,), and whether each is flagged."""
        values, statistics = self.evaluate(raw)
        return values, np.array(
            [bool(self.with_flags(*row).flags) for row in zip(values.tolist(), statistics, strict=True)]
        )

    def with_flags(self, value: float, statistics: Array, mismatch: str = "") -> Prediction:
        """One value, with its uncertainty and the flags that it and its guard statistics raise."""
        raised = {Flag.ACQUISITION} if mismatch else set()
        ratios = dict(zip(STATISTICS, (statistics / nonzero(self.limits)).tolist(), strict=True))
        finite = {name: ratio for name, ratio in ratios.items() if math.isfinite(ratio)}
        if not math.isfinite(value):
            return Prediction(None, None, None, tuple(raised or {Flag.SIGNAL}), {}, mismatch)
        if len(finite) < len(ratios) and not mismatch:
            raised.add(Flag.SIGNAL)
        raised.update(STATISTICS[name] for name, ratio in finite.items() if ratio > 1)
        margin = RANGE_MARGIN * (self.high - self.low)
        if not self.low - margin <= value <= self.high + margin:
            raised.add(Flag.RANGE)
        flags = tuple(flag for flag in Flag if flag in raised) if raised else ()
        leverage = float(statistics[0]) if "leverage" in finite else None
        return Prediction(value, self.uncertainty.at(value), leverage, flags, finite, mismatch)


def _stale(spectrum: Spectrum, limit: timedelta | None) -> str:
    if limit is None or spectrum.acquired is None or spectrum.background is None:
        return ""
    age = abs(spectrum.acquired - spectrum.background)
    if age <= limit:
        return ""
    hour = timedelta(hours=1)
    return f"Its background was {age / hour:.1f} h old; the limit is {limit / hour:g} h."
