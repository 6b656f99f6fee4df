"""Reading a residual spectrum for the analyst."""

import numpy as np

from qcdaemon.calibration.ageing import is_mid_infrared
from qcdaemon.records.spectra import Array

_CLEAN = "Clean the crystal with a solvent, take a new background, and measure again."


def likely_cause(axis: Array, residual: Array) -> str:
    """With its remedy, by where the residual is largest."""
    at = int(np.nanargmax(np.abs(residual)))
    position = float(axis[at])
    if not is_mid_infrared(axis):
        return f"It is largest at {position:.0f}. Check the sample and the instrument, and measure again."
    where = f"It is largest at {position:.0f} cm⁻¹"
    if 2830 < position < 2980 and residual[at] > 0:
        return f"{where}, which suggests grease or a fingerprint. {_CLEAN}"
    if 2830 < position < 2980:
        return f"{where}, and negative: the crystal may be partly dry, or was greasy for the background. {_CLEAN}"
    if 2980 <= position < 3700 or position < 800:
        return (
            f"{where}, among water's bands. The crystal may be partly dry, the background old or dry, or the detector "
            "iced. Cover the crystal, take a new background of water, and measure again."
        )
    if position >= 3700 or 1500 < position < 2000:
        return f"{where}: a residue, or water vapour. Check the purge and the desiccant. {_CLEAN}"
    return f"{where}, which suggests a foreign substance or a residue. {_CLEAN} If it stays, use AAS."
