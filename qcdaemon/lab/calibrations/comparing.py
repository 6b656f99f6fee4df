"""A submitted calibration beside the active one, for the person who must approve it."""

from dataclasses import dataclass
from statistics import fmean

from qcdaemon.calibration.locked import Calibration
from qcdaemon.formats.opus import read_opus
from qcdaemon.lab.calibrations.activating import Suitability, own_calibrations, suitability_by_product
from qcdaemon.lab.site import Lab
from qcdaemon.quality.units import conversion
from qcdaemon.records.batches import Activation
from qcdaemon.records.errors import Refusal
from qcdaemon.records.spectra import id_key
from qcdaemon.store import batches, calibrations

RECENT_SPECTRA = 90


@dataclass(frozen=True)
class Routine:
    """Both calibrations on the latest routine spectra."""

    spectra: int
    flagged_by_active: int
    flagged_by_submitted: int
    shift_percent: float | None  # submitted minus active, where neither flags


@dataclass(frozen=True)
class Preview:
    """What it would mean to activate the calibration under one name."""

    name: str
    fits: list[Suitability]
    active: Calibration | None  # the general one
    routine: Routine | None
    own: list[Activation]  # of the instruments that have their own


def previews(lab: Lab, calibration: Calibration) -> list[Preview]:
    names = {id_key(product.calibration): product.calibration for product in lab.settings.product}
    found = []
    for key, name in names.items():
        activation = calibrations.active(lab.db).get((key, None))
        active = lab.calibration(activation.digest) if activation else None
        fits = suitability_by_product(lab, calibration, name)
        routine = _routine(lab, active, calibration) if active and active.digest != calibration.digest else None
        found.append(Preview(name, fits, active, routine, own_calibrations(lab, name)))
    return found


def _routine(lab: Lab, active: Calibration, submitted: Calibration) -> Routine | None:
    try:
        factor = float(conversion(submitted.unit, active.unit))
    except Refusal:
        return None
    readings = batches.latest_readings(lab.db, RECENT_SPECTRA, active.digest)
    spectra = [read_opus(lab.db.content(reading.sha256), reading.file) for reading in readings]
    old, new = active.predict(spectra), submitted.predict(spectra)
    shifts = [
        100 * (b.value * factor / a.value - 1)
        for a, b in zip(old, new, strict=True)
        if a.value and b.value and not a.flags + b.flags
    ]
    by_active, by_submitted = (sum(bool(prediction.flags) for prediction in side) for side in (old, new))
    return Routine(len(spectra), by_active, by_submitted, fmean(shifts) if shifts else None)
