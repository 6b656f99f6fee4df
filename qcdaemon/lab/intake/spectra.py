"""Taking in the files of an export folder: each is kept, and then scored, held or passed over."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial

import numpy as np

from qcdaemon.config import Instrument
from qcdaemon.formats import opus
from qcdaemon.formats.files import Arrival
from qcdaemon.formats.names import planned_id
from qcdaemon.lab.batches.scoring import StoredFile, stored_file
from qcdaemon.lab.bulk import run_in_bulk
from qcdaemon.lab.intake.examining import Examined, examine
from qcdaemon.lab.intake.holds import end_damage, hold_file, mention_ignored, mention_spectrum
from qcdaemon.lab.intake.placing import place
from qcdaemon.lab.intake.recorded_names import records_another_batch
from qcdaemon.lab.site import Lab
from qcdaemon.records.batches import HoldKind, PassedOver
from qcdaemon.records.spectra import Spectrum
from qcdaemon.store import batches, files, memos

log = logging.getLogger(__name__)


def take_in(lab: Lab, instrument: Instrument, arrivals: Sequence[Arrival], now: datetime) -> list[Arrival]:
    """Store these files and their results in one transaction. Returns those that are not whole, to be tried again."""
    examined = [examine(lab, instrument, arrival) for arrival in arrivals]
    examined.sort(key=lambda item: (item.spectrum and item.spectrum.acquired) or now)
    for item, error in run_in_bulk(partial(_record, lab, instrument, now), examined):
        fault = f"It cannot be scored ({error}). Tell IT."
        _record(
            lab, instrument, now, [Examined(replace(item.arrival, may_be_unfinished=False), item.data, fault=fault)]
        )
        examined.append(replace(item, fault=fault))
    return [item.arrival for item in examined if item.fault]


def finish_first_scan(lab: Lab, instrument: Instrument) -> None:
    """From now on, a sample's spectrum is kept even if `ignore` or `since` would pass it over."""
    memos.put(lab.db, _first_scan(instrument), "done")


def is_first_scan(lab: Lab, instrument: Instrument) -> bool:
    return not memos.get(lab.db, _first_scan(instrument))


def _first_scan(instrument: Instrument) -> str:
    return f"first scan {instrument.folder}"


def _record(lab: Lab, instrument: Instrument, now: datetime, examined: Sequence[Examined]) -> None:
    with lab.db.transaction(now):
        is_first = is_first_scan(lab, instrument)
        stored = []
        seen = []
        for item in examined:
            arrival = item.arrival
            if item.fault:
                if not arrival.may_be_unfinished:
                    _hold_unreadable(lab, instrument, arrival.name, item.data, item.fault, item.spectrum)
                continue
            passed_over = item.passed_over
            if item.data and item.spectrum and not (passed_over and _is_old(lab, item.spectrum, is_first)):
                if passed_over is PassedOver.TOO_EARLY:
                    passed_over = None  # it is held: the instrument's clock may have been reset
                if file := _store(lab, instrument, item.data, item.spectrum, ignored=passed_over is not None):
                    stored.append(file)
            if passed_over:
                end_damage(lab, instrument, arrival.name, item.data or b"")
                log.debug("passed over %s: %s", arrival.name, passed_over.text)
            seen.append((arrival.name, arrival.stamp, passed_over))
        place(lab, stored)
        files.mark_seen(lab.db, str(instrument.folder), seen)
        if lab.db.has_unsealed_rows:
            names = [item.arrival.name for item in examined if item.spectrum or item.fault]
            lab.db.audit("files taken in", instrument.name, names)


def _is_old(lab: Lab, spectrum: Spectrum, is_first: bool) -> bool:
    """Whether it was there at the first scan, under any name, or is in a batch already."""
    measurement = spectrum.measurement or ""
    if is_first:
        files.mark_old(lab.db, measurement)
    return files.is_old(lab.db, measurement) or batches.place_of(lab.db, measurement) is not None


def _store(lab: Lab, instrument: Instrument, data: bytes, spectrum: Spectrum, ignored: bool) -> StoredFile | None:
    """Returns the file, if it is to be placed."""
    path = spectrum.source
    sha256 = lab.db.keep(data)
    end_damage(lab, instrument, path, data)
    if files.is_stored(lab.db, instrument.name, path, sha256, ignored) and not _is_renamed_back(lab, spectrum):
        return None
    if twin := _twin(lab, spectrum):
        cause = (
            f"It records the same instrument and time as {twin}, but holds another spectrum, as when a series is "
            "split into files. Measure each replicate by itself, and have this file dismissed."
        )
        _hold_unreadable(lab, instrument, path, data, cause, None)
        return None
    name = None if ignored else instrument.read_name(spectrum.sample_id)
    recorded = spectrum.sample_name if records_another_batch(lab, instrument, name, spectrum) else None
    number = files.add(lab.db, instrument.name, sha256, spectrum, name, recorded, ignored)
    if recorded:
        mention_spectrum(
            lab, number, f"renamed {number}", recorded, f'{path} was measured as "{recorded}", and renamed.'
        )
    if ignored:
        mention_ignored(lab, number, path)
        return None
    return StoredFile(number, instrument, name, spectrum, instrument.name)


def _is_renamed_back(lab: Lab, spectrum: Spectrum) -> bool:
    """Only for a standard does the latest name count."""
    name = planned_id(spectrum.sample_id)
    return name is not None and files.versions(lab.db, spectrum.measurement or "")[-1].batch != name


def _twin(lab: Lab, spectrum: Spectrum) -> str:
    """The file, if any, that has the same time and processing but other values. Saving again changes the processing."""
    for version in files.versions(lab.db, spectrum.measurement or ""):
        if not version.acquired:
            continue
        other = stored_file(lab, version).spectrum
        is_alike = (other.kind, other.processing, other.y.shape) == (
            spectrum.kind,
            spectrum.processing,
            spectrum.y.shape,
        )
        if is_alike and not np.allclose(other.y, spectrum.y, rtol=1e-4, atol=1e-6, equal_nan=True):
            return version.path
    return ""


def _hold_unreadable(
    lab: Lab, instrument: Instrument, path: str, data: bytes | None, cause: str, spectrum: Spectrum | None
) -> None:
    sha256 = None if data is None else lab.db.keep(data)
    if files.is_latest_version(lab.db, instrument.name, path, sha256):
        return
    if data is not None:
        end_damage(lab, instrument, path, data)
    number = files.add_damaged(lab.db, instrument.name, path, sha256, spectrum.measurement if spectrum else None)
    name = instrument.read_name(opus.without_counter(path))
    hold_file(lab, number, path, HoldKind.DAMAGED, cause, [name] if name else [])
