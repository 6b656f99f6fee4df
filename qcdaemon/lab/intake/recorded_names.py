"""Telling a renamed file by the sample name that OPUS recorded inside it."""

import re

from qcdaemon.config import Instrument
from qcdaemon.formats.names import possible_batches
from qcdaemon.lab.site import Lab
from qcdaemon.records.batches import SampleName
from qcdaemon.records.spectra import Spectrum, id_key
from qcdaemon.store import batches


def records_another_batch(lab: Lab, instrument: Instrument, name: SampleName | None, spectrum: Spectrum) -> bool:
    """`name` is the file's own. A lab may record the same sample name in every file, such as "Drops 25 mg"."""
    text = spectrum.sample_name
    if not text or text == spectrum.sample_id:
        return False
    recorded = instrument.read_name(text)
    if recorded is None:
        return _holds_another_batch(text, name)
    if name and (name.key == recorded.key or name.is_same_kind(recorded)):
        return False
    if recorded.is_control or recorded.is_standard:
        return True
    if instrument.product:  # the pattern has no product, so almost any text fits it
        return _holds_another_batch(text, name) or bool(batches.tests_of(lab.db, *recorded.key))
    if lab.settings.specification(recorded.product):
        return True
    is_same_batch = name is not None and id_key(name.batch) == id_key(recorded.batch)
    return not is_same_batch and bool(possible_batches(recorded.batch))


def _holds_another_batch(text: str, name: SampleName | None) -> bool:
    """A part of it has the form of the file's own batch id, or the file has no such id."""
    parts = possible_batches(text)
    if name is None or name.is_standard:
        return bool(parts)
    own = id_key(name.batch)
    if own in parts:
        return False
    if _form(own) == own and not name.is_control:  # no digits, as in TRIAL
        return bool(parts)
    return any(_form(part) == _form(own) for part in parts)


def _form(batch: str) -> str:
    return re.sub(r"\d+", "#", batch)
