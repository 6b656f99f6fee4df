"""From files of independent spectra and reference values to a method validation."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np

from qcdaemon.calibration.acquisition import on_axis
from qcdaemon.calibration.building import one_thread
from qcdaemon.calibration.guard_trials import try_ageing
from qcdaemon.calibration.independence import require_independent
from qcdaemon.calibration.library import MAX_SPECTRA, is_simulated, with_listed_names
from qcdaemon.calibration.locked import Calibration
from qcdaemon.formats import standards
from qcdaemon.formats.files import read_bytes
from qcdaemon.formats.planned_samples import read_planned_samples
from qcdaemon.formats.spectra import read_data, read_sources
from qcdaemon.quality.method_validation import assess_product
from qcdaemon.quality.recovery import level_names
from qcdaemon.quality.units import conversion
from qcdaemon.records.calibrations import Estimate
from qcdaemon.records.errors import Refusal, about
from qcdaemon.records.method_validations import (
    Criteria,
    Determination,
    MethodValidation,
    PlannedSample,
    ProductFigures,
)
from qcdaemon.records.spectra import Array, Prediction, Spectrum, id_key, instruments_of
from qcdaemon.records.words import counted, some

BREAK = timedelta(hours=4)  # work that goes on past midnight with no such break is still the same day's


@dataclass(frozen=True)
class Inputs:
    """The files' bytes, so that what is judged is what is kept."""

    reference: Path
    table: bytes
    spectra: dict[Path, bytes]
    notes: tuple[str, ...] = ()  # for the report

    @property
    def files(self) -> list[tuple[str, bytes]]:
        return [(self.reference.name, self.table), *((path.name, data) for path, data in self.spectra.items())]


@dataclass(frozen=True, eq=False)
class _Measured:
    sample: PlannedSample
    spectrum: Spectrum
    raw: Array
    prediction: Prediction
    day: str  # as its file records it


def read_inputs(spectra: Sequence[Path], reference: Path) -> Inputs:
    return Inputs(reference, read_bytes(reference, standards.MAX_BYTES), read_sources(*spectra))


def validate(
    calibration: Calibration, inputs: Inputs, criteria: Criteria, author: str, now: datetime
) -> MethodValidation:
    with about(inputs.reference):
        planned = read_planned_samples(inputs.table, lambda own: conversion(own, calibration.unit))
    by_id = {id_key(sample.standard.sample_id): sample for sample in planned}
    spectra = [spectrum for path, data in inputs.spectra.items() for spectrum in read_data(data, path)]
    spectra = list(with_listed_names(spectra, set(by_id)))
    with one_thread():
        measured = _measure(calibration, spectra, by_id)
        products = [
            _figures(calibration, product, planned, measured, criteria)
            for product in sorted({sample.standard.product for sample in planned})
        ]
    unlisted = sorted({spectrum.sample_id for spectrum in spectra if id_key(spectrum.sample_id) not in by_id})
    return MethodValidation(
        digest=calibration.digest,
        unit=calibration.unit,
        simulated=calibration.validation.simulated or any(is_simulated(m.spectrum) for m in measured),
        criteria=criteria,
        products=tuple(products),
        instruments=instruments_of(m.spectrum.measurement or "" for m in measured),
        notes=(*_notes(measured, unlisted), *inputs.notes),
        files=tuple((name, hashlib.sha256(data).hexdigest()) for name, data in inputs.files),
        author=author,
        at=now,
    )


def _measure(calibration: Calibration, spectra: list[Spectrum], by_id: dict[str, PlannedSample]) -> list[_Measured]:
    listed = [spectrum for spectrum in spectra if id_key(spectrum.sample_id) in by_id]
    if not listed:
        raise Refusal(
            "no spectrum has a row in the reference table. A file's sample id is its name without the counter: the "
            f"spectra have {some([s.sample_id for s in spectra], 3)}, and the table has "
            f"{some(list(by_id), 3) or 'no rows'}."
        )
    if len(listed) > MAX_SPECTRA:
        raise Refusal(f"{len(listed)} spectra are over the limit of {MAX_SPECTRA}. Validate on a selection.")
    samples = [by_id[id_key(spectrum.sample_id)] for spectrum in listed]
    raw = np.array([_whole(spectrum, calibration.library.axis) for spectrum in listed])
    pairs = [(spectrum, sample.standard) for spectrum, sample in zip(listed, samples, strict=True)]
    require_independent(calibration.library, pairs, raw)
    return list(map(_Measured, samples, listed, raw, calibration.predict(listed), _recorded_days(listed)))


def _whole(spectrum: Spectrum, axis: Array) -> Array:
    """With its gaps filled, to compare and to age. The prediction is of the spectrum itself, and flags any gap."""
    row = on_axis(spectrum, axis)
    known = np.abs(row) < 1e30
    return np.interp(axis, axis[known], row[known]) if known.any() else np.zeros(len(axis))


def _recorded_days(spectra: Sequence[Spectrum]) -> list[str]:
    days: dict[datetime | None, str] = {None: ""}
    last = None
    for time in sorted(spectrum.acquired for spectrum in spectra if spectrum.acquired):
        days[time] = days[last] if last and time - last < BREAK else time.date().isoformat()
        last = time
    return [days[spectrum.acquired] for spectrum in spectra]


def _figures(
    calibration: Calibration,
    product: str,
    planned: Sequence[PlannedSample],
    measured: Sequence[_Measured],
    criteria: Criteria,
) -> ProductFigures:
    own = [m for m in measured if m.sample.standard.product == product]
    present = {m.sample for m in own}
    missing = [s.standard.sample_id for s in planned if s.standard.product == product and s not in present]
    predictor = calibration.predictor
    unflagged = np.array([m.raw for m in own if not m.prediction.flags])
    trials = try_ageing(predictor, unflagged, predictor.screen(unflagged)[0]) if len(unflagged) else ()
    uncertainty = calibration.validation.uncertainty
    return assess_product(product, _determinations(own), missing, trials, criteria, uncertainty, calibration.unit)


def _determinations(measured: Sequence[_Measured]) -> list[Determination]:
    levels = level_names([m.sample.standard.value for m in measured])
    spellings: dict[str, str] = {}  # so that "Ann" and "ANN" are one analyst
    estimates: dict[tuple[PlannedSample, str, str], list[Estimate]] = {}
    for m in measured:
        name = " ".join((m.sample.analyst or m.spectrum.operator or "").split())
        analyst = spellings.setdefault(id_key(name), name)
        p = m.prediction
        estimate = Estimate(m.sample.standard, p.value, p.flags, p.ratios.get("leverage"), p.residual)
        estimates.setdefault((m.sample, m.sample.day or m.day, analyst), []).append(estimate)
    return [
        Determination(sample.standard, sample.level or levels[sample.standard.value], day, analyst, tuple(own))
        for (sample, day, analyst), own in estimates.items()
    ]


def _notes(measured: Sequence[_Measured], unlisted: Sequence[str]) -> tuple[str, ...]:
    notes = []
    if flagged := sum(bool(m.prediction.flags) for m in measured):
        notes.append(f"Flagged: {flagged} of {len(measured)} spectra. The figures include their estimates.")
    notes += dict.fromkeys(f"A spectrum is flagged. {m.prediction.mismatch}" for m in measured if m.prediction.mismatch)
    given = {m.sample.day for m in measured}
    recorded = {m.day for m in measured}
    if "" not in recorded and len(given) > len(recorded):
        notes.append(f"The table gives {len(given)} days, but the files record {counted(len(recorded), 'day')}.")
    if unlisted:
        notes.append(f"Left out, as the table has no row for them: the spectra of {some(unlisted, 30)}.")
    return tuple(notes)
