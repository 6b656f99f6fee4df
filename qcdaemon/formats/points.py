"""What holds for the points of any spectrum that was exported as text."""

import numpy as np

from qcdaemon.records.errors import Refusal
from qcdaemon.records.spectra import Array

MIN_POINTS = 3
_MOST_TRANSMITTANCE = 2  # as a fraction. A spectrum that goes higher is in percent.


def rises_or_falls(x: Array) -> bool:
    return bool(np.isfinite(x).all() and ((x[1:] > x[:-1]).all() or (x[1:] < x[:-1]).all()))


def checked_axis(x: Array) -> Array:
    if len(x) < MIN_POINTS or not rises_or_falls(x):
        raise Refusal(f"a spectrum needs {MIN_POINTS} or more x values that rise or fall throughout, with no repeats.")
    return x


def absorbance_of(transmittance: Array, label: str) -> Array:
    """Many programs write "transmittance" for percent, so the values decide unless the label has a % sign."""
    known = transmittance[np.isfinite(transmittance)]
    is_percent = bool(len(known) and np.median(known) > _MOST_TRANSMITTANCE)
    if not is_percent and ("%" in label or (known > 2 * _MOST_TRANSMITTANCE).any()):
        raise Refusal(f'it is labelled "{label[:40]}", but its values do not look like %T. Export it as absorbance.')
    with np.errstate(all="ignore"):
        return -np.log10(transmittance / 100 if is_percent else transmittance)
