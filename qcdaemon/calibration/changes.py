"""How a new crystal or instrument changes spectra, estimated from a few new samples of known value."""

from dataclasses import dataclass, replace

import numpy as np

from qcdaemon.calibration.guards import Guards
from qcdaemon.calibration.pipeline import Training
from qcdaemon.chemometrics.algebra import squares
from qcdaemon.records.spectra import Array

MOST_SHIFT = 3.0  # cm⁻¹
_ROUNDS = 3


@dataclass(frozen=True, eq=False)
class Change:
    """An old spectrum is shifted along the axis, multiplied by the gain and its tilt, and given the offset."""

    axis: Array
    ramp: Array  # from -1 to 1 across the modelled region, and level beyond it
    offset: Array
    gain: float = 1.0
    tilt: float = 0.0
    shift: float = 0.0

    def apply(self, old: Array) -> Array:
        return _shifted(self.axis, old, self.shift) * self._factors + self.offset

    def undo(self, new: Array) -> Array:
        return _shifted(self.axis, (new - self.offset) / self._factors, -self.shift)

    @property
    def _factors(self) -> Array:
        return self.gain * (1 + self.tilt * self.ramp)

    @property
    def is_mean_difference(self) -> bool:
        return bool(self.offset.any())

    def __str__(self) -> str:
        if self.is_mean_difference:
            return "the mean difference between the new and old spectra"
        gain = 100 * self.gain - 100
        return f"a gain of {gain:+.1f} %, a tilt of {100 * self.tilt:+.2f} % and a shift of {self.shift:+.2f}"


def fit_change(guards: Guards, old: Training, new: Training) -> Change:
    """As a crystal changes them, if the new spectra then look like old ones. Otherwise by their mean difference."""
    change = _crystal_change(guards, new)
    undone = change.undo(new.raw)
    distances = squares(guards.region.scores(guards.view.of(undone)) / guards.spread)
    if np.median(distances) > 2 * squares(guards.inputs).max():
        return _mean_difference(change, old, new)
    return change


def _crystal_change(guards: Guards, new: Training) -> Change:
    """The shift and tilt show in the residuals. A gain looks like a stronger sample, so only the values show it."""
    axis = new.axis
    view = guards.view
    ends = axis[view.columns[[0, -1]]]
    change = Change(axis, np.interp(axis, ends, (-1, 1)), np.zeros(len(axis)))
    at_zero = float(guards.second_estimate(np.zeros((1, len(axis))))[0])
    for _ in range(_ROUNDS):
        undone = change.undo(new.raw)
        effects = (-np.gradient(undone, axis, axis=1), undone * change.ramp)
        columns = np.column_stack([guards.region.across(view.of(effect)).ravel() for effect in effects])
        shift, tilt = np.linalg.lstsq(columns, guards.region.residual(view.of(undone)).ravel(), rcond=None)[0]
        shift = np.clip(change.shift + shift, -MOST_SHIFT, MOST_SHIFT)
        change = replace(change, shift=float(shift), tilt=float(np.clip(change.tilt + tilt, -0.5, 0.5)))
        found = guards.second_estimate(change.undo(new.raw))
        gain = change.gain * np.sum(found - at_zero) / np.sum(new.y - at_zero)
        change = replace(change, gain=float(np.clip(np.nan_to_num(gain, nan=1), 0.2, 5)))
    return change


def _mean_difference(change: Change, old: Training, new: Training) -> Change:
    """From the old spectrum that the new samples' mean value leads one to expect."""
    centred = old.y - old.y.mean()
    slope = centred @ old.raw / (centred @ centred)
    expected = old.raw.mean(axis=0) + (new.y.mean() - old.y.mean()) * slope
    return Change(change.axis, change.ramp, new.raw.mean(axis=0) - expected)


def _shifted(axis: Array, spectra: Array, shift: float) -> Array:
    from scipy.interpolate import CubicSpline

    if not shift:
        return spectra
    return CubicSpline(axis, spectra, axis=1)(np.clip(axis - shift, axis[0], axis[-1]))
