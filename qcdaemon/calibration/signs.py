"""Measuring the signs of an instrument's ageing against a calibration's own spectra, and the levels that should warn.

The air's bands are measured by region, since the places of vapour's lines depend on the resolution.
"""

from bisect import bisect_left
from collections.abc import Iterator

import numpy as np

from qcdaemon.calibration import ageing
from qcdaemon.calibration.locked import Calibration
from qcdaemon.chemometrics.algebra import nonzero
from qcdaemon.chemometrics.bands import bands
from qcdaemon.chemometrics.metrics import point_noise
from qcdaemon.chemometrics.preprocessing import gaussian, within
from qcdaemon.chemometrics.splitting import spaced
from qcdaemon.records.instrument_health import Sign
from qcdaemon.records.spectra import Array, Mask

VAPOUR_REGIONS = ((1350, 1850),)  # its lines above 3500 cm⁻¹ lie where ATR spectra are noisy
CARBON_DIOXIDE_BAND = ((2330, 2370),)
CARBON_DIOXIDE_FLANKS = ((2250, 2280), (2420, 2450))
AIR_REGIONS = ((1300, 2000), (3500, 4000), *ageing.CARBON_DIOXIDE_REGIONS)
LINE_WIDTH = 6.0  # cm⁻¹, as a Gaussian's σ: what is sharper than this is a line, and not a band

HARMFUL_FLAGS = 0.05  # of the spectra
HARMFUL_MOVE = 0.5  # of U
WARNING_SHARE = 0.5  # of what does harm
HEADROOM = 1.5  # a level is at least this many times what nine in ten of the calibration's own spectra show
LEAST_ENERGY = (0.5, 0.65)  # its level is between these shares; a sound instrument's energy varied by 30% in a week
# The most that is tried of each: twice what is worth a warning, even if it does this calibration no harm.
_MOST = {Sign.NOISE: 8.0, Sign.VAPOUR: 0.005, Sign.CARBON_DIOXIDE: 0.2, Sign.SHIFT: 0.8}
# Real vapour has so many lines that they merge, and the guards do not smooth that part away.
_VAPOUR_ENVELOPE = ((1400, 70, 0.15), (1530, 50, 0.4), (1690, 50, 0.4), (3750, 100, 0.4))
_STEPS = np.geomspace(1 / 64, 1, 32)
_MOST_SPECTRA = 60


class Gauge:
    def __init__(self, calibration: Calibration) -> None:
        self._predictor = calibration.predictor
        self._guards = calibration.current_guards
        data = calibration.library.training()
        self._axis = data.axis
        self._usual = data.raw.mean(axis=0)
        self._noise = point_noise(data.raw)
        self._own = spaced(data.raw, _MOST_SPECTRA)

    def measure(self, raw: Array) -> dict[Sign, Array]:
        """Each sign that this calibration's axis can show, (n,). It is NaN where a spectrum cannot show it."""
        with np.errstate(all="ignore"):
            return {sign: self._measure(sign, raw) for sign in self._signs()}

    def energy(self, x: Array, background: Array) -> float:
        """Of a background's single beam, in the modelled region. The median passes over the air's lines."""
        modelled = self._axis[self._predictor.modelled]
        light = background[(x >= modelled[0]) & (x <= modelled[-1])]
        return float(np.median(light)) if len(light) else np.nan

    def levels(self) -> dict[Sign, float]:
        """Half of what raises flags or moves results, when it is added to the calibration's own spectra."""
        levels = {}
        for sign in self._signs():
            own = np.nan_to_num(np.abs(self._measure(sign, self._own)))
            levels[sign] = max(WARNING_SHARE * self._harmful(sign), HEADROOM * float(np.quantile(own, 0.9)))
        # Half the light gives twice the noise. Energy warns a little sooner, as it names the cause.
        levels[Sign.ENERGY] = float(np.clip(1.1 / levels[Sign.NOISE], *LEAST_ENERGY))
        return levels

    def _signs(self) -> Iterator[Sign]:
        yield Sign.NOISE
        if ageing.is_mid_infrared(self._axis):
            if self._in(VAPOUR_REGIONS).any():
                yield Sign.VAPOUR
            if self._in(CARBON_DIOXIDE_BAND).any() and self._in(CARBON_DIOXIDE_FLANKS).any():
                yield Sign.CARBON_DIOXIDE
        if self._guards.most_shift:
            yield Sign.SHIFT

    def _in(self, regions: tuple[tuple[float, float], ...]) -> Mask:
        return within(self._axis, regions)

    def _measure(self, sign: Sign, raw: Array) -> Array:
        change = raw - self._usual
        if sign is Sign.NOISE:
            return self._noise_ratio(change)
        if sign is Sign.VAPOUR:
            return self._lines(change[:, self._in(VAPOUR_REGIONS)])
        if sign is Sign.CARBON_DIOXIDE:
            band = change[:, self._in(CARBON_DIOXIDE_BAND)].mean(axis=1)
            return np.abs(band - change[:, self._in(CARBON_DIOXIDE_FLANKS)].mean(axis=1))
        return self._shifts(raw)

    def _noise_ratio(self, change: Array) -> Array:
        """From fourth differences, as `point_noise`, and away from the air's lines."""
        ratios = np.abs(np.diff(change, 4)) / 70**0.5 / nonzero(self._noise[2:-2])
        is_quiet = np.isfinite(ratios).any(axis=0)
        if ageing.is_mid_infrared(self._axis):
            is_quiet &= ~self._in(AIR_REGIONS)[2:-2]
        return 1.4826 * np.median(ratios[:, is_quiet], axis=1)

    def _lines(self, change: Array) -> Array:
        """The RMS of what is sharp. Taking the smooth part away twice leaves nothing of a band, however strong."""
        width = LINE_WIDTH / float(np.median(np.diff(self._axis)))
        for _ in range(2):
            change = change - gaussian(change, width)
        edge = change.shape[1] // 10
        return np.sqrt(np.mean(change[:, edge : change.shape[1] - edge] ** 2, axis=1))

    def _shifts(self, raw: Array) -> Array:
        """A foreign band can look like a shift, so one counts only if no flag is left once it is undone."""
        shifts = self._guards.shifts(raw)
        _, flagged = self._predictor.screen(ageing.shifted(self._axis, raw, -shifts[:, None]))
        return np.where(flagged, np.nan, shifts)

    def _harmful(self, sign: Sign) -> float:
        """The least of the sign, as it is measured, that does harm; or else the most that is tried."""
        values, was_flagged = self._predictor.screen(self._own)
        most_move = HARMFUL_MOVE * self._predictor.uncertainty.at(float(np.mean(values)))

        def does_harm(amount: float) -> bool:
            new_values, flagged = self._predictor.screen(self._aged(sign, amount))
            move = np.sqrt(np.mean((new_values - values) ** 2))
            return bool(np.mean(flagged & ~was_flagged) >= HARMFUL_FLAGS or move > most_move)

        amounts: list[float] = (_MOST[sign] * _STEPS).tolist()
        amount = amounts[bisect_left(amounts[:-1], True, key=does_harm)]
        if sign is Sign.SHIFT:
            return amount
        return float(np.median(self._measure(sign, self._aged(sign, amount))))

    def _aged(self, sign: Sign, amount: float) -> Array:
        if sign is Sign.NOISE:
            return self._own + amount * self._noise * np.random.default_rng(0).normal(size=self._own.shape)
        either_way = amount * np.resize([1.0, -1.0], (len(self._own), 1))
        if sign is Sign.VAPOUR:
            return self._own + either_way * (ageing.vapour(self._axis) + bands(self._axis, *_VAPOUR_ENVELOPE))
        if sign is Sign.CARBON_DIOXIDE:
            return self._own + either_way * ageing.carbon_dioxide(self._axis)
        return ageing.shifted(self._axis, self._own, either_way)
