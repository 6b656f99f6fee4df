"""Scoring the control's spectra with a calibration, and storing the runs that they make."""

from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from datetime import datetime, timedelta

from qcdaemon.formats.opus import read_opus
from qcdaemon.lab.calibrations.choosing import is_for
from qcdaemon.lab.site import Lab
from qcdaemon.quality.controls import RUN_TIME, Timeline, deviation_of, group_runs, outcome_of
from qcdaemon.quality.units import conversion
from qcdaemon.records.batches import Activation, FileVersion
from qcdaemon.records.controls import Lot, Maintenance, Run, Spectrometer
from qcdaemon.records.errors import Refusal
from qcdaemon.records.spectra import id_key
from qcdaemon.store import controls

REACH = timedelta(days=30)  # controls this near to a time are scored, which is more than any run can vouch for


def lots_of(lab: Lab, name: str) -> list[Lot]:
    return [lot for lot in controls.lots(lab.db) if id_key(lot.calibration) == id_key(name)]


def update_runs(
    lab: Lab, activation: Activation, start: datetime, end: datetime, also_on: Container[str] = ()
) -> list[Run]:
    """Inside the caller's transaction: score the controls measured around that time. Returns the new runs.

    Only its own instruments' controls are scored, and those of `also_on`, whose spectra it scored while it was theirs.
    """
    new = []
    for lot in lots_of(lab, activation.name):
        versions = controls.unscored(lab.db, activation.digest, id_key(lot.label), start - REACH, end + REACH)
        zone = lab.settings.site.zone
        versions = [v for v in versions if v.acquired and not lot.has_expired(v.acquired.astimezone(zone).date())]
        instruments = {version.instrument for version in versions}
        own = {instrument for instrument in instruments if instrument in also_on or is_for(lab, activation, instrument)}
        versions = [version for version in versions if version.instrument in own]
        if versions and _lot_value(lab, activation, lot):
            _score(lab, activation.digest, versions)
            times = [version.acquired for version in versions if version.acquired]
            runs = _store_runs(lab, activation, lot, min(times) - RUN_TIME, max(times) + RUN_TIME)
            detail = {"files": [v.path for v in versions], "runs": [f"{run.id} {run.outcome}" for run in runs]}
            lab.db.audit("control scored", f"lot {lot.label}", detail)
            new += runs
    return sorted(new, key=lambda run: run.started)


def timeline(runs: Iterable[Run], maintenance: Iterable[Maintenance], spectrometer: Spectrometer) -> Timeline:
    """From one calibration's runs, and all maintenance."""
    own = [run for run in runs if run.spectrometer.key == spectrometer.key]
    instruments = {spectrometer.instrument, *(run.instrument for run in own)}
    return Timeline(own, (event for event in maintenance if event.instrument in instruments))


def _lot_value(lab: Lab, activation: Activation, lot: Lot) -> float | None:
    """In the calibration's unit, if it converts."""
    try:
        return lot.value * float(conversion(lot.unit, lab.calibration(activation.digest).unit))
    except Refusal:
        return None


def _score(lab: Lab, digest: str, versions: Sequence[FileVersion]) -> None:
    calibration = lab.calibration(digest)
    for version in versions:
        spectrum = read_opus(lab.db.content(version.sha256 or ""), version.path)
        age = timedelta(hours=lab.instrument(version.instrument).background_hours)
        (prediction,) = calibration.predict([spectrum], age)
        provisional = not calibration.predictor.acquisition.processed_alike(spectrum)
        controls.add_result(lab.db, version.id, digest, prediction, provisional)


def _store_runs(lab: Lab, activation: Activation, lot: Lot, start: datetime, end: datetime) -> list[Run]:
    """A stored run never changes: a spectrum that comes late can only be part of another."""
    digest = activation.digest
    used = {measurement for run in controls.runs(lab.db, digest) for measurement in run.measurements}
    by_spectrometer = defaultdict(list)
    for reading in controls.readings(lab.db, digest, id_key(lot.label), start, end):
        if reading.measurement not in used:
            by_spectrometer[reading.spectrometer].append(reading)
    value = _lot_value(lab, activation, lot)
    assert value
    margin = lab.settings.margin_for(
        lab.settings.products_using(activation.name) or lab.settings.specifications.values()
    )
    runs = []
    for spectrometer, readings in by_spectrometer.items():
        for group, is_whole in group_runs(readings, margin):
            deviation = deviation_of(group, value) if is_whole else None
            run = Run(
                id=0,
                lot=lot.label,
                digest=digest,
                instrument=spectrometer.instrument,
                serial=spectrometer.serial,
                started=group[0].acquired,
                ended=group[-1].acquired,
                outcome=outcome_of(deviation, margin),
                deviation=deviation,
                margin=margin,
                hours=lab.instrument(spectrometer.instrument).control_hours,
                measurements=tuple(reading.measurement for reading in group),
            )
            runs.append(controls.add_run(lab.db, run, lot.id))
    return runs
