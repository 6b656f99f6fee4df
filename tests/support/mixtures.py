"""Synthetic mixtures of three bands, whose true contents are known."""

import numpy as np

from qcdaemon.calibration.pipeline import Training

AXIS = np.arange(1000.0, 1060)
PURE = np.exp(-(((AXIS - np.array([[1015], [1024], [1040]])) / 6) ** 2))


def mixtures(count, seed=0, noise=0.002):
    rng = np.random.default_rng(seed)
    known = rng.uniform(1, 2, (count, 3))
    return Training(AXIS, known @ PURE + rng.normal(0, noise, (count, len(AXIS))), known, np.arange(count))
