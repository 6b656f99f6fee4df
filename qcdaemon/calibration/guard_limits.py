"""Fitting the guards, and setting each limit by the harm that it prevents.

A limit is never tighter than the calibration's own spectra need, as seen by guards that were fitted without them.
"""

from dataclasses import dataclass, replace

import numpy as np

from qcdaemon.calibration.acquisition import EDGE_POINTS
from qcdaemon.calibration.ageing import CARBON_DIOXIDE_REGIONS, is_mid_infrared
from qcdaemon.calibration.folds import out_of_fold
from qcdaemon.calibration.guards import MOST_NOISE, STATISTICS, Guards, Noise, View, roughness
from qcdaemon.calibration.pipeline import Training
from qcdaemon.chemometrics.algebra import Subspace, compact, nonzero
from qcdaemon.chemometrics.heads import FoldData, Line
from qcdaemon.chemometrics.metrics import robust_limit, robust_sd
from qcdaemon.chemometrics.pls import coefficients, fit_pls, nipals
from qcdaemon.chemometrics.preprocessing import within
from qcdaemon.chemometrics.splitting import k_folds
from qcdaemon.records.calibrations import Uncertainty
from qcdaemon.records.spectra import Array, Indices, Mask

FALSE_ALARM_RATE = 0.001
SMOOTHING = 10.0  # cm⁻¹, as a Gaussian's σ
MOST_SHIFT = 0.5  # cm⁻¹
HARM = 0.01  # of a typical value: about the U of a good calibration
RESIDUAL_SHARE = 0.22  # of the harm: most of a foreign band may look like the analyte, and leave no residual
HEADROOM = 1.1  # on the residual that the noise explains, since a spectrum's noise is only estimated
OUTSIDE_SHARE = 0.15  # of the analyte's own signal
OUTSIDE_SDS = 12.0  # of a point's noise
LEAST_GAP = 3.0  # SDs of the scores


@dataclass(frozen=True, eq=False)
class Guarding:
    guards: Guards
    limits: Array  # in the order of STATISTICS
    statistics: Array  # (n, 5): each training spectrum's statistics under guards that never saw its group


def fit_guards(
    data: Training, modelled: Indices, predicted: Array, uncertainty: Uncertainty, folds: int = 10
) -> Guarding:
    """`predicted` are the model's cross-validated values for the training spectra."""
    view = view_of(data.axis, modelled)
    outside_view = view_of(data.axis, _outside_columns(data.axis, modelled))
    seen = view.of(data.raw)
    seen_outside = outside_view.of(data.raw)
    typical = float(np.mean(np.abs(data.y)))
    b = _regression_vector(seen, data)
    length = float(np.linalg.norm(b)) or 1.0
    harmless = RESIDUAL_SHARE * HARM * typical / length
    signal = typical * float(np.abs(b).max()) / length**2  # the height of the analyte's net spectrum

    # A component that is smaller than a harmless change is noise, and would only hide a part of each foreign band.
    most = most_components(data)
    components = max(1, int(np.sum(Subspace.of(seen, most).scores(seen).std(axis=0) > harmless / 2)))
    noise_outside = robust_sd(Subspace.of(seen_outside, most).residual(seen_outside))
    tolerance = nonzero(np.maximum(OUTSIDE_SHARE * signal, OUTSIDE_SDS * noise_outside))
    noise = Noise(nonzero(np.median(roughness(data.raw), axis=0)), covered=MOST_NOISE)

    def fitted(rows: Mask | slice) -> Guards:
        region = Subspace.of(seen[rows], components)
        scores = region.scores(seen[rows])
        spread = nonzero(scores.std(axis=0))
        inputs = scores / spread
        y = data.y[rows]
        line = Line(np.linalg.lstsq(inputs, y - y.mean(), rcond=None)[0], float(y.mean()))
        outside = Subspace.of(seen_outside[rows], most)
        return Guards(data.axis, view, region, noise, 0.0, spread, inputs, line, outside_view, outside, tolerance)

    held_out = np.empty((len(data.y), len(STATISTICS)))
    shifts = np.empty(len(data.y))
    for train in k_folds(data.groups, data.y, folds):
        guards = fitted(train)
        held_out[~train] = guards.statistics(data.raw[~train], predicted[~train])
        shifts[~train] = guards.shifts(data.raw[~train])
    shows_shifts = np.sqrt(np.mean(shifts**2)) < MOST_SHIFT / 10 and np.all(np.diff(modelled) == 1)

    usual = dict(zip(STATISTICS, usual_limits(held_out).tolist(), strict=True))
    from_noise = HEADROOM * usual["residual"] ** 0.5 or harmless
    by_harm = {
        "leverage": 0.0,
        "residual": max(harmless, from_noise) ** 2,
        "outside": 1.0,
        "neighbour": LEAST_GAP**2,
        "amplitude": uncertainty.at(typical) ** 2,
    }
    guards = replace(
        fitted(slice(None)),
        noise=replace(noise, covered=max(harmless / from_noise, 1.0)),
        most_shift=MOST_SHIFT if shows_shifts else 0.0,
    )
    return Guarding(guards, np.array([max(usual[name], by_harm[name]) for name in STATISTICS]), held_out)


def usual_limits(statistics: Array) -> Array:
    return np.array([robust_limit(column, FALSE_ALARM_RATE) for column in statistics.T])


def most_components(data: Training) -> int:
    return max(1, min(10, data.group_count // 3))


def view_of(axis: Array, columns: Indices) -> View:
    return View(columns, smoothing_width(axis) / float(np.median(np.diff(axis))))


def smoothing_width(axis: Array) -> float:
    """On a short axis, which may not be in wavenumbers, it stays under a fiftieth of its length."""
    return min(SMOOTHING, float(np.ptp(axis)) / 50)


def _regression_vector(seen: Array, data: Training) -> Array:
    """Of a PLS with as few components as will do. More would fit noise, and make the vector needlessly long."""
    train = k_folds(data.groups, data.y, 5)
    most = max(1, min(10, data.group_count - 4, seen.shape[1]))
    scores = nipals(compact(seen), data.y[:, None], train, most).scores
    lines = FoldData(scores, np.broadcast_to(data.y, train.shape), train).lines
    errors = np.sqrt(np.mean((out_of_fold(np.moveaxis(lines, -1, 0), train) - data.y) ** 2, axis=1))
    enough = int(np.argmax(errors <= 1.25 * errors.min())) + 1
    return coefficients(fit_pls(seen, data.y, enough), data.y)


def _outside_columns(axis: Array, modelled: Indices) -> Indices:
    columns = np.setdiff1d(np.arange(EDGE_POINTS, len(axis) - EDGE_POINTS), modelled)
    if is_mid_infrared(axis):
        return columns[~within(axis[columns], CARBON_DIOXIDE_REGIONS)]
    return columns
