"""Absorption bands of a given position and width."""

import numpy as np

from qcdaemon.records.spectra import Array

Band = tuple[float, float, float]  # centre, half width, height


def bands(axis: Array, *listed: Band) -> Array:
    """Mostly Gaussian, with Lorentzian wings."""
    offsets = [((axis - centre) / width, height) for centre, width, height in listed]
    return np.sum([height * (0.7 * np.exp2(-(u**2)) + 0.3 / (1 + u**2)) for u, height in offsets], axis=0)
