"""What the air and an ageing spectrometer add to a mid-infrared spectrum. Each shape is about 1 at its highest."""

import numpy as np

from qcdaemon.chemometrics.bands import bands
from qcdaemon.records.spectra import Array

CARBON_DIOXIDE_REGIONS = ((2260, 2420), (640, 700))


def is_mid_infrared(axis: Array) -> bool:
    """Otherwise the axis may be in nanometres, and the air's bands are not where these shapes put them."""
    return bool(axis.min() < 1300 and axis.max() > 2600)


def carbon_dioxide(axis: Array) -> Array:
    return bands(axis, (2360, 10, 1), (2338, 12, 0.8), (668, 3, 0.5))


def vapour(axis: Array) -> Array:
    """Sharp lines over the ranges of water vapour's. They are not at its true positions."""
    centres = (*range(1380, 1900, 19), *range(3560, 3920, 23))
    return bands(axis, *((centre, 3, abs(np.sin(centre))) for centre in centres))


def ice(axis: Array) -> Array:
    """On a cooled detector."""
    return bands(axis, (3250, 110, 1), (1640, 110, 0.06), (830, 100, 0.25))


def curve(axis: Array) -> Array:
    """A baseline that bends more than a parabola does."""
    return np.sin(3 * np.pi * (axis - axis.min()) / np.ptp(axis))


def shifted(axis: Array, spectra: Array, shift: Array | float) -> Array:
    """With each band `shift` higher on the axis. For a small part of a band's width, two derivatives are enough."""
    slope = np.gradient(spectra, axis, axis=-1)
    return spectra - shift * slope + shift**2 / 2 * np.gradient(slope, axis, axis=-1)
