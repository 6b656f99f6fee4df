"""What a file in an export folder is: a sample's spectrum, something to pass over, or a fault."""

import logging
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from qcdaemon.config import Instrument
from qcdaemon.formats import opus
from qcdaemon.formats.files import Arrival, Locked, TooLarge
from qcdaemon.formats.names import names_an_instrument_test
from qcdaemon.formats.spectra import has_counter
from qcdaemon.lab.site import Lab
from qcdaemon.records.batches import PassedOver
from qcdaemon.records.errors import NotOpus, NotWhole
from qcdaemon.records.spectra import Kind, Spectrum

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Examined:
    """A file has a fault, or is passed over, or else is to be scored. One that is passed over may have a spectrum."""

    arrival: Arrival
    data: bytes | None = None
    spectrum: Spectrum | None = None
    passed_over: PassedOver | None = None
    fault: str | None = None


def examine(lab: Lab, instrument: Instrument, arrival: Arrival) -> Examined:
    """The bytes are read once: those that are parsed are those that are hashed and kept."""
    examined = _read(lab, instrument, arrival)
    if not instrument.ignores(arrival.name):
        return examined
    if examined.fault:
        return Examined(arrival, passed_over=PassedOver.IGNORED)
    return replace(examined, passed_over=PassedOver.IGNORED)


def _read(lab: Lab, instrument: Instrument, arrival: Arrival) -> Examined:
    data = None
    may_be_ours = has_counter(arrival.name)
    try:
        data = arrival.read()
        return _whole(lab, instrument, arrival, data, opus.read_opus(data, arrival.name))
    except TooLarge:
        fault = f"It is over the limit of {opus.MAX_BYTES >> 20} MB, so no copy is kept. Save one spectrum to a file."
    except Locked:
        fault = "Another program, such as OPUS, has it locked. Close it there, and it is read within a minute."
    except OSError as error:
        remedy = "Check its permissions." if isinstance(error, PermissionError) else "Check its disk or its share."
        fault = f"It cannot be read ({error.strerror}). {remedy}"
    except NotWhole as error:
        fault = error.sentence
        may_be_ours = may_be_ours or bool(data and data.startswith(opus.MAGIC))
    except NotOpus as error:
        fault = error.sentence
        may_be_ours = may_be_ours and _names_a_product(lab, instrument, arrival)
    except Exception as error:  # one file must never stop the rest
        log.exception("cannot read %s", arrival.name)
        fault = f"It cannot be read ({error!r}). Save it again from OPUS, and tell IT."
        may_be_ours = True
    if not may_be_ours:
        return Examined(arrival, passed_over=PassedOver.NOT_OPUS)
    if lab.is_before_since(instrument, datetime.fromtimestamp(max(arrival.modified, 86400), UTC)):
        return Examined(arrival, passed_over=PassedOver.TOO_EARLY)
    return Examined(arrival, data, fault=fault)


def _whole(lab: Lab, instrument: Instrument, arrival: Arrival, data: bytes, spectrum: Spectrum) -> Examined:
    is_early = spectrum.acquired is not None and lab.is_before_since(instrument, spectrum.acquired)
    if spectrum.kind is Kind.NONE:
        if is_early:
            return Examined(arrival, passed_over=PassedOver.TOO_EARLY)
        if spectrum.of_sample and _names_a_product(lab, instrument, arrival):
            return Examined(
                arrival, data, spectrum, fault="It has no result spectrum. Save it from OPUS with its absorbance."
            )
        return Examined(arrival, passed_over=PassedOver.BACKGROUND)
    if not spectrum.acquired:
        return Examined(arrival, data, fault="It records no time of measurement. Measure it again.")
    names = (spectrum.sample_id, spectrum.sample_name or "")
    if any(map(names_an_instrument_test, names)) and not _names_a_product(lab, instrument, arrival):
        return Examined(arrival, data, spectrum, PassedOver.INSTRUMENT_TEST)
    return Examined(arrival, data, spectrum, PassedOver.TOO_EARLY if is_early else None)


def _names_a_product(lab: Lab, instrument: Instrument, arrival: Arrival) -> bool:
    name = instrument.read_name(opus.without_counter(arrival.name))
    return bool(name and (name.is_control or name.is_standard or lab.settings.specification(name.product)))
