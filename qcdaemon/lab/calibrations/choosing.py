"""Which calibration is an instrument's: its own, or else the general one of that name.

An activation names its instrument, and the settings can change that name. So its folder is compared too, and where the
two disagree the instrument has no calibration until QA names it in another activation.
"""

from contextlib import suppress

from qcdaemon.lab.site import Lab
from qcdaemon.records.batches import Activation
from qcdaemon.records.errors import Refusal
from qcdaemon.store import audit, calibrations


def activation_for(lab: Lab, name: str, instrument: str) -> Activation:
    """`instrument` may be a name that stored files have, and the settings no longer do."""
    if not calibrations.for_one_instrument(lab.db, name):
        return calibrations.require_active(lab.db, name)
    instrument, folder = _as_it_is_now(lab, instrument)
    if former := _former_name(lab, name, instrument, folder):
        raise Refusal(
            f'instrument "{instrument}" may be the one that was named "{former}", so its calibration is not known. '
            f"Put the name back, or have QA activate a calibration for {instrument}.",
            hint=f'Run `qcdaemon activate FILE --name "{name}" --instrument "{instrument}"`.',
        )
    return calibrations.require_active(lab.db, name, instrument)


def active_on_each(lab: Lab) -> list[tuple[Activation, str]]:
    """Under each name, each instrument that has a calibration."""
    found = []
    for name in calibrations.active_names(lab.db):
        for instrument in lab.settings.instrument:
            with suppress(Refusal):
                found.append((activation_for(lab, name, instrument.name), instrument.name))
    return found


def is_for(lab: Lab, activation: Activation, instrument: str) -> bool:
    """Whether it is the instrument's calibration, or one that this replaced: an open test keeps its calibration."""
    try:
        current = activation_for(lab, activation.name, instrument)
    except Refusal:
        return False
    if current.is_like(activation):
        return True
    if current.instrument or activation.instrument:
        return current.instrument == activation.instrument
    own = [
        other for other in calibrations.for_one_instrument(lab.db, activation.name) if other.instrument == instrument
    ]
    return not own or own[-1].id < activation.id  # otherwise the instrument had its own at the time


def _as_it_is_now(lab: Lab, instrument: str) -> tuple[str, str]:
    """Its name and its folder."""
    if known := lab.settings.instrument_named(instrument):
        return instrument, str(known.folder)
    folder = audit.last_folder(lab.db, instrument)
    for renamed in lab.settings.instrument:
        if str(renamed.folder) == folder:
            return renamed.name, folder
    return instrument, folder


def _former_name(lab: Lab, name: str, instrument: str, folder: str) -> str | None:
    """By the latest activation that may have meant this instrument."""
    folders_now = {str(known.folder) for known in lab.settings.instrument}
    for activation in reversed(calibrations.for_one_instrument(lab.db, name)):
        meant = activation.instrument or ""
        then = audit.folders_at_activation(lab.db, activation.id)
        if meant == instrument:
            if then[meant] == folder:
                return None
            return next((other for other in then if then[other] == folder), None)
        if then[meant] == folder:
            return meant
        has_gone = not lab.settings.instrument_named(meant) and then[meant] not in folders_now
        if has_gone and instrument not in then:
            return meant
    return None
