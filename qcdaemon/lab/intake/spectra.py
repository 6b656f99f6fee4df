"""Taking in the files of an export folder: each is kept, and then scored, held or passed over."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from functools import partial

from qcdaemon.config import Instrument
from qcdaemon.formats import opus
from qcdaemon.formats.files import Arrival, TooLarge, read_bytes
from qcdaemon.formats.spectra import has_counter
from qcdaemon.lab.bulk import run_in_bulk
from qcdaemon.lab.intake.placing import Placer, StoredFile
from qcdaemon.lab.site import Lab
from qcdaemon.records.batches import HoldKind
from qcdaemon.records.errors import NotOpus, NotWhole
from qcdaemon.records.spectra import Kind, Spectrum
from qcdaemon.store import files
from qcdaemon.store.database import stamp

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
        placer = Placer(lab)
        stored: list[StoredFile] = []
        for item in examined:
            if item.passed_over:
                placer.end_damage(instrument, item.arrival.name, b"")
                log.debug("passed over %s: %s", item.arrival.name, item.passed_over)
            elif item.spectrum and not item.fault:
                stored += filter(None, [_store(lab, placer, instrument, item, item.spectrum)])
            elif not item.arrival.may_be_unfinished:
                _hold_damaged(lab, placer, instrument, item)
        placer.place(stored)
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
    return bool(name and lab.settings.specification(name.product))


def _store(lab: Lab, placer: Placer, instrument: Instrument, item: _Examined, spectrum: Spectrum) -> StoredFile | None:
    assert item.data and spectrum.acquired
    sha256, path = lab.db.keep(item.data), item.arrival.name
    placer.end_damage(instrument, path, item.data)
    if files.is_scored_version(lab.db, instrument.name, path, sha256):
        return None
    name = instrument.read_name(spectrum.sample_id)
    product, batch = name.key if name else (None, None)
    number = lab.db.add(
        "file",
        instrument=instrument.name,
        path=path,
        sha256=sha256,
        measurement=spectrum.measurement,
        acquired=stamp(spectrum.acquired),
        operator=spectrum.operator,
        product=product,
        batch=batch,
    )
    return StoredFile(number, instrument, path, name, spectrum)


def _hold_damaged(lab: Lab, placer: Placer, instrument: Instrument, item: _Examined) -> None:
    path, sha256 = item.arrival.name, None if item.data is None else hashlib.sha256(item.data).hexdigest()
    if not files.is_latest_version(lab.db, instrument.name, path, sha256):
        if item.data is not None:
            placer.end_damage(instrument, path, item.data)
            lab.db.keep(item.data)
        measurement = item.spectrum and item.spectrum.measurement
        number = lab.db.add("file", instrument=instrument.name, path=path, sha256=sha256, measurement=measurement)
        placer.hold(number, path, instrument.read_name(opus.without_counter(path)), HoldKind.DAMAGED, item.fault or "")
