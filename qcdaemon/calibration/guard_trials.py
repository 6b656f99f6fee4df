"""A calibration's test of its own guards: they must flag foreign bands in time, and let ordinary ageing pass."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from qcdaemon.calibration import ageing
from qcdaemon.calibration.format1_guards import Format1Guards
from qcdaemon.calibration.guard_limits import smoothing_width
from qcdaemon.calibration.pipeline import Training
from qcdaemon.calibration.predictor import Predictor
from qcdaemon.chemometrics.bands import bands
from qcdaemon.chemometrics.metrics import point_noise
from qcdaemon.chemometrics.splitting import spaced
from qcdaemon.records.calibrations import AgeingTrial, GuardTrials
from qcdaemon.records.spectra import Array

POSITIONS = 40
WIDTHS = (1, 2)  # half widths, in units of the guards' smoothing: 10 and 20 cm⁻¹
_HEIGHTS = (1e-5, 10)  # the least and most that are planted, over the spectra's own size
_HALVINGS = 7
_MOST_SPECTRA = 60


def try_guards(predictor: Predictor, data: Training) -> GuardTrials:
    by_value = data.raw[np.argsort(data.y, kind="stable")]
    spectra = spaced(by_value, _MOST_SPECTRA)
    values, flagged = predictor.screen(spectra)
    if not flagged.all():
        spectra, values = spectra[~flagged], values[~flagged]
    trials = try_ageing(predictor, spectra, values)
    move, position = _worst_band(predictor, spectra[[len(spectra) // 4, 3 * len(spectra) // 4]])
    return GuardTrials(move, position, trials, isinstance(predictor.guards, Format1Guards))


def try_ageing(predictor: Predictor, spectra: Array, values: Array) -> tuple[AgeingTrial, ...]:
    """`spectra` (n, points) are on the axis, and `values` (n,) are their results as they are."""
    trials = []
    for change, changed in aged(predictor.axis, spectra):
        new_values, flagged = predictor.screen(changed)
        trials.append(AgeingTrial(change, float(flagged.mean()), float(np.sqrt(np.mean((new_values - values) ** 2)))))
    return tuple(trials)


def aged(axis: Array, spectra: Array) -> Iterator[tuple[str, Array]]:
    """Each ordinary change, and the spectra with it."""
    noise = np.random.default_rng(0).normal(size=spectra.shape) * point_noise(spectra)
    yield "twice the noise", spectra + 3**0.5 * noise
    if ageing.is_mid_infrared(axis):
        yield "0.03 of carbon dioxide", spectra + 0.03 * ageing.carbon_dioxide(axis)
        yield "0.001 of water vapour", spectra + 0.001 * ageing.vapour(axis)
        yield "0.001 of ice", spectra + 0.001 * ageing.ice(axis)
        yield "0.001 of a curved baseline", spectra + 0.001 * ageing.curve(axis)
        yield "a shift of 0.2 cm⁻¹", ageing.shifted(axis, spectra, 0.2)


def _worst_band(predictor: Predictor, spectra: Array) -> tuple[float, float]:
    """The most that one band moves a result before it is flagged, and where. Its height is found by halving."""
    axis = predictor.axis
    modelled = axis[predictor.modelled]
    positions = modelled[np.linspace(0, len(modelled) - 1, POSITIONS).astype(int)]
    narrow = product(positions, smoothing_width(axis) * np.array(WIDTHS))
    broad = product(positions[[0, POSITIONS // 2, -1]], [np.ptp(modelled)])  # these tilt and bend the baseline
    cases = [(centre, width, spectrum) for centre, width in (*narrow, *broad) for spectrum in spectra]
    shapes = np.array([bands(axis, (centre, width, 1)) for centre, width, _ in cases])
    plain = np.array([spectrum for _, _, spectrum in cases])
    values, _ = predictor.screen(plain)
    size = np.ptp(spectra[:, predictor.modelled])
    low, high = (np.full(len(cases), height * size) for height in _HEIGHTS)
    moves = np.zeros(len(cases))
    for _ in range(_HALVINGS):
        middle = np.sqrt(low * high)
        planted, flagged = predictor.screen(plain + middle[:, None] * shapes)
        moves = np.where(flagged, moves, np.maximum(moves, np.abs(planted - values)))
        low = np.where(flagged, low, middle)
        high = np.where(flagged, middle, high)
    return float(moves.max()), float(cases[int(moves.argmax())][0])
