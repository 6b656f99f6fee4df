"""Working out each day's health from a few of the files that an instrument measured anyway."""

import logging
from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from functools import lru_cache

import numpy as np

from qcdaemon.calibration.acquisition import on_axis
from qcdaemon.calibration.locked import Calibration
from qcdaemon.calibration.signs import Gauge
from qcdaemon.formats.opus import read_background, read_opus
from qcdaemon.lab.calibrations.control_runs import lots_of
from qcdaemon.lab.calibrations.suspensions import in_use
from qcdaemon.lab.site import Lab
from qcdaemon.records.batches import Activation, FileVersion
from qcdaemon.records.controls import CONTROL
from qcdaemon.records.errors import Refusal
from qcdaemon.records.instrument_health import HealthDay, Sign
from qcdaemon.records.spectra import Spectrum, id_key
from qcdaemon.store import checks, controls, health_days, memos

log = logging.getLogger(__name__)
CHARTED_DAYS = 90
FEWEST_SPECTRA = 3  # so that one bad spectrum is never a day's median
MOST_SPECTRA = 9


def update_health_days(lab: Lab, now: datetime) -> None:
    """For each day that has new files. Those from before a calibration was activated say nothing about it."""
    last_file = health_days.last_file(lab.db)
    for activation, instrument in in_use(lab):
        digest = activation.digest
        key = f"health files {digest} {instrument}"
        done = int(memos.get(lab.db, key) or 0)
        if done == last_file:
            continue
        start = max(checks.first_activated(lab.db, digest) or now, now - timedelta(days=CHARTED_DAYS))
        times = health_days.times_after(lab.db, instrument, done, start)
        days = {measured.astimezone(lab.settings.site.zone).date() for measured in times}
        found = {}
        for day in days:
            try:
                found[day] = _health(lab, digest, _files_of(lab, activation, instrument, day, start))
            except (Refusal, ValueError, LookupError):  # this runs between scorings, and must never hold them up
                log.exception("the health of %s on %s cannot be worked out", instrument, day)
        with lab.db.transaction(now):
            for day, health in found.items():
                if health:
                    health_days.put(lab.db, digest, instrument, day, health)
            memos.put(lab.db, key, str(last_file))


def _files_of(lab: Lab, activation: Activation, instrument: str, day: date, start: datetime) -> list[FileVersion]:
    """Of the calibration's products and controls. On a day of maintenance, only those measured after it."""
    midnight = datetime.combine(day, time(), lab.settings.site.zone)
    end = midnight + timedelta(days=1)
    repairs = [event.time for event in controls.maintenance(lab.db) if event.instrument == instrument]
    after = max(start, midnight, *(repair for repair in repairs if repair < end))
    products = {id_key(product.code) for product in lab.settings.products_using(activation.name)}
    lots = {(CONTROL, id_key(lot.label)) for lot in lots_of(lab, activation.name)}
    files = health_days.files_measured(lab.db, instrument, after, end)
    return [file for file in files if file.product in products or (file.product, file.batch) in lots]


def _health(lab: Lab, digest: str, files: Sequence[FileVersion]) -> HealthDay | None:
    calibration = lab.calibration(digest)
    usable = _usable(lab, calibration, files)
    if len(usable) < FEWEST_SPECTRA:
        return None
    gauge, levels = _gauge(calibration)
    measured = gauge.measure(np.array([on_axis(spectrum, calibration.predictor.axis) for spectrum, _ in usable]))
    backgrounds = [read_background(data) for _, data in usable]
    measured[Sign.ENERGY] = np.array([gauge.energy(*background) for background in backgrounds if background])
    known = {sign: values[np.isfinite(values)] for sign, values in measured.items()}
    medians = {sign: float(np.median(values)) for sign, values in known.items() if len(values) >= FEWEST_SPECTRA}
    last, _ = usable[-1]
    assert last.acquired
    return HealthDay(last.acquired, last.serial or "", medians, levels)


def _usable(lab: Lab, calibration: Calibration, files: Sequence[FileVersion]) -> list[tuple[Spectrum, bytes]]:
    """Of a few measurements spread over the day, the version of each that is as the calibration requires."""
    times = list(dict.fromkeys(file.acquired for file in files))  # a measurement's versions share one
    chosen = {times[n * len(times) // MOST_SPECTRA] for n in range(MOST_SPECTRA) if times}
    usable = {}
    for file in files:
        if file.acquired in chosen:
            data = lab.db.content(file.sha256 or "")
            spectrum = read_opus(data, file.path)
            if not calibration.predictor.acquisition.mismatch(spectrum):
                usable[file.acquired] = spectrum, data
    return list(usable.values())


@lru_cache(maxsize=8)
def _gauge(calibration: Calibration) -> tuple[Gauge, dict[Sign, float]]:
    gauge = Gauge(calibration)
    return gauge, gauge.levels()
