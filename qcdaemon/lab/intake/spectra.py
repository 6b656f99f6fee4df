"""Taking in the files of an export folder: each is kept, and then scored, held or passed over."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from functools import partial

from qcdaemon.config import Instrument
from qcdaemon.formats import opus
from qcdaemon.formats.files import Arrival, TooLarge, read_bytes
from qcdaemon.formats.names import names_an_instrument_test
from qcdaemon.formats.spectra import has_counter
from qcdaemon.lab.batches.scoring import StoredFile
from qcdaemon.lab.bulk import run_in_bulk
from qcdaemon.lab.intake.holds import end_damage, hold_file
from qcdaemon.lab.intake.placing import place
from qcdaemon.lab.site import Lab
from qcdaemon.records.batches import HoldKind
from qcdaemon.records.errors import NotOpus, NotWhole
from qcdaemon.records.spectra import Kind, Spectrum
from qcdaemon.store import files

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Examined:
    """A file is passed over, or has a fault, or else has a spectrum to score."""

    arrival: Arrival
    data: bytes | None = None
    spectrum: Spectrum | None = None
    passed_over: str | None = None
    fault: str | None = None


def take_in(lab: Lab, instrument: Instrument, arrivals: Sequence[Arrival], now: datetime) -> list[Arrival]:
    """Store these files and their results in one transaction. Returns those that are not whole, to be tried again."""
    examined = [_examine(lab, instrument, arrival) for arrival in arrivals]
    examined.sort(key=lambda item: (item.spectrum and item.spectrum.acquired) or now)
    for item, error in run_in_bulk(partial(_record, lab, instrument, now), examined):
        fault = f"It cannot be scored ({error}). Run `qcdaemon doctor`."
        _record(
            lab, instrument, now, [_Examined(replace(item.arrival, may_be_unfinished=False), item.data, fault=fault)]
        )
        examined.append(replace(item, fault=fault))
    return [item.arrival for item in examined if item.fault]


def _record(lab: Lab, instrument: Instrument, now: datetime, examined: Sequence[_Examined]) -> None:
    with lab.db.transaction(now):
        stored: list[StoredFile] = []
        for item in examined:
            if item.passed_over:
                end_damage(lab, instrument, item.arrival.name, b"")
                log.debug("passed over %s: %s", item.arrival.name, item.passed_over)
            elif item.data and item.spectrum and not item.fault:
                if file := _store(lab, instrument, item.data, item.spectrum):
                    stored.append(file)
            elif not item.arrival.may_be_unfinished:
                _hold_damaged(lab, instrument, item)
        place(lab, stored)
        done = [(item.arrival.name, item.arrival.stamp, item.passed_over) for item in examined if not item.fault]
        files.mark_seen(lab.db, str(instrument.folder), done)
        if lab.db.has_unsealed_rows:
            lab.db.audit(
                "files taken in", instrument.name, [item.arrival.name for item in examined if not item.passed_over]
            )


def _examine(lab: Lab, instrument: Instrument, arrival: Arrival) -> _Examined:
    """The bytes are read once: those that are parsed are those that are hashed and kept."""
    if instrument.ignores(arrival.name):
        return _Examined(arrival, passed_over="ignored by name")
    data = None
    try:
        data = read_bytes(arrival.path, opus.MAX_BYTES)
        spectrum = opus.read_opus(data, arrival.name)
    except TooLarge:
        fault = f"It is over the limit of {opus.MAX_BYTES >> 20} MB, so no copy is kept. Save one spectrum to a file."
        may_be_ours = has_counter(arrival.name)
    except OSError as error:
        fault, may_be_ours = f"It cannot be read ({error.strerror}). Check its permissions.", has_counter(arrival.name)
    except NotWhole as error:
        fault, may_be_ours = error.sentence, has_counter(arrival.name) or bool(data and data.startswith(opus.MAGIC))
    except NotOpus as error:
        fault, may_be_ours = error.sentence, has_counter(arrival.name) and _names_a_product(lab, instrument, arrival)
    else:
        if spectrum.acquired and _too_early(lab, instrument, spectrum.acquired):
            return _Examined(arrival, passed_over="measured before `since`")
        if _is_instrument_test(lab, instrument, arrival, spectrum):
            return _Examined(arrival, passed_over="a test of the instrument")
        if spectrum.kind is Kind.NONE and not (spectrum.of_sample and _names_a_product(lab, instrument, arrival)):
            return _Examined(arrival, passed_over="a background or interferogram")
        if spectrum.kind is Kind.NONE:
            return _Examined(
                arrival, data, spectrum, fault="It has no result spectrum. Save it from OPUS with its absorbance."
            )
        if not spectrum.acquired:
            return _Examined(arrival, data, fault="It records no time of measurement. Measure it again.")
        return _Examined(arrival, data, spectrum)
    if not may_be_ours:
        return _Examined(arrival, passed_over="not an OPUS file")
    if _too_early(lab, instrument, datetime.fromtimestamp(max(arrival.modified, 86400), UTC)):
        return _Examined(arrival, passed_over="measured before `since`")
    return _Examined(arrival, data, fault=fault)


def _too_early(lab: Lab, instrument: Instrument, time: datetime) -> bool:
    return time.astimezone(lab.settings.site.zone).date() < (instrument.since or date.min)


def _names_a_product(lab: Lab, instrument: Instrument, arrival: Arrival) -> bool:
    name = instrument.read_name(opus.without_counter(arrival.name))
    return bool(name and (name.is_control or lab.settings.specification(name.product)))


def _is_instrument_test(lab: Lab, instrument: Instrument, arrival: Arrival, spectrum: Spectrum) -> bool:
    """Polystyrene tests stay with OPUS's own qualification."""
    names = (spectrum.sample_id, spectrum.sample_name or "")
    return any(map(names_an_instrument_test, names)) and not _names_a_product(lab, instrument, arrival)


def _store(lab: Lab, instrument: Instrument, data: bytes, spectrum: Spectrum) -> StoredFile | None:
    """None if these bytes were taken in under this name before."""
    sha256 = lab.db.keep(data)
    end_damage(lab, instrument, spectrum.source, data)
    if files.is_scored_version(lab.db, instrument.name, spectrum.source, sha256):
        return None
    name = instrument.read_name(spectrum.sample_id)
    return StoredFile(files.add(lab.db, instrument.name, sha256, spectrum, name), instrument, name, spectrum)


def _hold_damaged(lab: Lab, instrument: Instrument, item: _Examined) -> None:
    path = item.arrival.name
    sha256 = None if item.data is None else lab.db.keep(item.data)
    if files.is_latest_version(lab.db, instrument.name, path, sha256):
        return
    if item.data is not None:
        end_damage(lab, instrument, path, item.data)
    number = files.add_damaged(
        lab.db, instrument.name, path, sha256, item.spectrum.measurement if item.spectrum else None
    )
    name = instrument.read_name(opus.without_counter(path))
    hold_file(lab, number, path, HoldKind.DAMAGED, item.fault or "", [name] if name else [])
