"""Which of a search's candidates to average.

The single best of many is often only the luckiest, and the ten best are often ten copies of the same luck. A weighted
average of all candidates does better, but would be slow and too long to read. So a few are found that stand for it.
"""

import numpy as np

from qcdaemon.calibration.recipe import MOST_PIPELINES
from qcdaemon.calibration.tuning import Trial
from qcdaemon.chemometrics.algebra import squares
from qcdaemon.records.spectra import Array

SHARPNESS = 1.2  # a weight is the loss to the power of -SHARPNESS × √groups: more samples tell candidates apart better
LEAST_WEIGHT = 0.01  # of the best candidate's


def to_average(trials: list[Trial], groups: int) -> list[Trial]:
    """From trials that come best first: the best, and those with which its plain mean is nearest the weighted one."""
    if trials[0].loss == 0:
        return trials[:1]
    losses = np.array([trial.loss for trial in trials])
    weights = (losses[0] / losses) ** (SHARPNESS * np.sqrt(groups))
    errors = np.array([trial.errors for trial in trials])
    offsets = errors - np.average(errors, axis=0, weights=weights)
    return [trials[row] for row in sorted(_cancelling(offsets[weights >= LEAST_WEIGHT]))]


def _cancelling(offsets: Array) -> list[int]:
    """Rows whose mean is near zero: the first, then again and again the one that brings it nearest."""
    chosen = [0]
    while len(chosen) < min(MOST_PIPELINES, len(offsets)):
        distances = squares(offsets + offsets[chosen].sum(axis=0))
        distances[chosen] = np.inf
        chosen.append(int(distances.argmin()))
    means = np.cumsum(offsets[chosen], axis=0) / np.arange(1, len(chosen) + 1)[:, None]
    return chosen[: int(squares(means).argmin()) + 1]
