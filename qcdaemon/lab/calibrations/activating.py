"""Activating a calibration, and finding the one that may judge a product."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from qcdaemon.calibration.locked import Calibration
from qcdaemon.calibration.qcal import MAX_BYTES, unlock
from qcdaemon.formats.files import read_bytes
from qcdaemon.lab.calibrations.choosing import activation_for
from qcdaemon.lab.calibrations.control_runs import update_runs
from qcdaemon.lab.calibrations.control_state import control_state
from qcdaemon.lab.calibrations.lifting import cleared_by
from qcdaemon.lab.calibrations.suspensions import in_use, state_problem
from qcdaemon.lab.settings_changes import record_settings
from qcdaemon.lab.site import Lab
from qcdaemon.lab.users.permissions import Permission, require
from qcdaemon.quality.gates import WAIVABLE, failed, pass_window, product_gates
from qcdaemon.quality.limits import limits_of
from qcdaemon.records.accounts import Account, Signature
from qcdaemon.records.batches import Activation, Specification
from qcdaemon.records.calibrations import Gate
from qcdaemon.records.controls import Readiness
from qcdaemon.records.errors import Refusal
from qcdaemon.records.spectra import id_key
from qcdaemon.store import calibrations, checks, method_validations, plans, signatures

CONTROL_WAIVER = "control"


@dataclass(frozen=True)
class Suitability:
    """How a calibration suits one product."""

    specification: Specification
    gates: list[Gate]
    window: str  # the results that would PASS; empty if a gate that cannot be waived fails


@dataclass(frozen=True)
class Submission:
    digest: str
    is_new: bool


def site_gates(lab: Lab, calibration: Calibration, specification: Specification) -> list[Gate]:
    """With the challenge samples of the calibration's method validations that passed and are signed."""
    supplied = [
        estimate
        for validation in method_validations.of_calibration(lab.db, calibration.digest)
        if validation.signed and validation.result.passed
        for determination in validation.result.determinations
        for estimate in determination.estimates
    ]
    return product_gates(calibration.tested, specification, supplied)


def suitability(lab: Lab, calibration: Calibration, specification: Specification) -> Suitability:
    gates = site_gates(lab, calibration, specification)
    if failed(gates, waived=True):
        return Suitability(specification, gates, "")
    limits, (low, high) = limits_of(specification), pass_window(calibration.validation, specification)
    return Suitability(
        specification, gates, f"{low:.{limits.decimals + 1}f}–{high:.{limits.decimals + 1}f} {limits.unit}"
    )


def suitability_by_product(lab: Lab, calibration: Calibration, name: str) -> list[Suitability]:
    """For each product that uses the calibration of this name."""
    if products := lab.settings.products_using(name):
        return [suitability(lab, calibration, product) for product in products]
    names = ", ".join(sorted({product.calibration for product in lab.settings.product}))
    raise Refusal(f'no product uses a calibration named "{name}". The settings name: {names}.')


def submit(
    lab: Lab, data: bytes, file: str, person: Account | Signature, now: datetime, reason: str = ""
) -> Submission:
    """Store a calibration for approval, unless the site has it already."""
    require(person, Permission.SUBMIT_CALIBRATION)
    digest = unlock(data).digest
    with lab.db.transaction(now):
        is_new = calibrations.submitter(lab.db, digest) is None
        if is_new:
            calibrations.add(lab.db, data, file, person.user)
            lab.db.audit("calibration submitted", file, {"digest": digest, "reason": reason}, person.user)
    return Submission(digest, is_new)


def activate(
    lab: Lab,
    data: bytes,
    file: str,
    name: str,
    signature: Signature,
    waive: Collection[str] = (),
    instrument: str | None = None,
) -> list[Suitability]:
    """`waive` may name the specificity gate, and the control. Without `instrument`, it is the general calibration."""
    require(signature, Permission.APPROVE)
    calibration = unlock(data)
    if signature.signed and calibrations.submitter(lab.db, calibration.digest) in (None, signature.user):
        raise Refusal("one person submits a calibration, and another approves it.", hint="Use `qcdaemon submit`.")
    fits = suitability_by_product(lab, calibration, name)
    if instrument is not None:
        chosen = lab.settings.require_instrument(instrument)
        instrument = chosen.name
        fits = [fit for fit in fits if chosen.measures(fit.specification.code)]
        if not fits:
            raise Refusal(f'{instrument} measures no product that uses the calibration "{name}".')
    faults = [fault for fit in fits for fault in _faults(lab, calibration, fit.specification, WAIVABLE in waive)]
    if faults:
        can_waive = all(fit.window for fit in fits) and any(failed(fit.gates, WAIVABLE in waive) for fit in fits)
        hint = f"Use --waive {WAIVABLE}." if can_waive else ""
        raise Refusal("\n  ".join(["it was not activated.", *dict.fromkeys(faults)]), hint)
    submit(lab, data, file, signature, signature.at)
    if instrument:
        record_settings(lab, signature.at)  # its folder shows later whether it has been renamed
    cleared = cleared_by(lab, calibration, name, _instruments_given(lab, name, instrument))
    with lab.db.transaction(signature.at):
        where = f" for {instrument}" if instrument else ""
        signed = signatures.add(lab.db, signature, f"approved calibration {name}{where}")
        name = fits[0].specification.calibration
        activation = calibrations.add_activation(
            lab.db, name, calibration.digest, WAIVABLE in waive, CONTROL_WAIVER in waive, signed, instrument
        )
        for suspension in cleared:
            checks.add_clearing(lab.db, suspension, calibration.digest, signed)
        detail = {"digest": calibration.digest, "reason": signature.reason, "waived": sorted(waive)}
        detail["suspensions cleared"] = sorted({f"{s.product} on {s.instrument}" for s in cleared})
        if instrument:
            detail["instrument"] = instrument
        lab.db.audit("calibration activated", name, detail, signature.user)
        update_runs(lab, activation, signature.at, signature.at)
    return fits


def reach_of(lab: Lab, name: str, instrument: str | None = None) -> list[str]:
    """After an activation: the instruments that it was for, or that it left alone."""
    if instrument is not None:
        instrument = lab.settings.require_instrument(instrument).name
        if calibrations.require_active(lab.db, name, instrument).instrument:
            return [f"It is {instrument}'s own calibration, and stays so when a general one is activated."]
        return [f"It is the general calibration, so {instrument} now has none of its own, and follows the general one."]
    return [
        f"{own.instrument} keeps its own calibration, {own.digest[:12]}. To end that, activate this one for it too."
        for own in own_calibrations(lab, name)
    ]


def own_calibrations(lab: Lab, name: str) -> list[Activation]:
    """Of the instruments in the settings."""
    active = calibrations.active(lab.db)
    keys = [(id_key(name), instrument.name) for instrument in lab.settings.instrument]
    return [active[key] for key in keys if key in active]


def obstacles(lab: Lab, name: str, now: datetime, instrument: str | None = None) -> list[str]:
    """What still prevents a PASS now that this calibration is active."""
    given = _instruments_given(lab, name, instrument)
    found = []
    for activation, used_on in in_use(lab):
        if id_key(activation.name) == id_key(name) and used_on in given:
            found.append(state_problem(lab, activation, used_on, now))
            control = control_state(lab, activation, used_on, now)
            if control.readiness in (Readiness.NO_LOT, Readiness.FAILED):
                found.append(control.text)
    return list(dict.fromkeys(filter(None, found)))


def stored_calibration(lab: Lab, start: str) -> bytes | None:
    """The file of a calibration that the site already has, by the first eight or more digits of its digest."""
    found = [row["sha256"] for row in calibrations.submitted(lab.db) if row["sha256"].startswith(start.lower())]
    return lab.db.content(found[0]) if len(found) == 1 and len(start) >= 8 else None


def calibration_file(lab: Lab, file: Path) -> bytes:
    """The file's bytes; if there is no such file, those of the stored calibration whose digest starts so."""
    if not file.exists() and (stored := stored_calibration(lab, str(file))):
        return stored
    return read_bytes(file, MAX_BYTES)


def usable_activation(lab: Lab, specification: Specification, instrument: str) -> Activation:
    """The product's active calibration on the instrument, if it passes the gates under today's settings."""
    name = specification.calibration
    activation = activation_for(lab, name, instrument)
    if faults := _faults(lab, lab.calibration(activation.digest), specification, activation.waived):
        raise Refusal(f'calibration "{name}" is not fit for use. {" ".join(faults)}')
    return activation


def _instruments_given(lab: Lab, name: str, instrument: str | None) -> set[str]:
    """Those that an activation is for."""
    if instrument is not None:
        return {lab.settings.require_instrument(instrument).name}
    have_their_own = {own.instrument for own in own_calibrations(lab, name)}
    return {known.name for known in lab.settings.instrument if known.name not in have_their_own}


def _faults(lab: Lab, calibration: Calibration, specification: Specification, waived: bool) -> list[str]:
    if calibration.validation.simulated and not lab.settings.site.simulated:
        return [
            "It was made from simulated spectra, and is only for a practice site, whose settings say simulated = true."
        ]
    if plans.is_outdated(lab.db, calibration.digest):
        return ["Its plan's spectra or values have changed since it was built. Have it built and approved again."]
    faults = []
    for gate in failed(site_gates(lab, calibration, specification), waived):
        fault = f"{specification.code} fails the {gate.name} gate. {gate.finding} {gate.remedy}"
        if gate.name == WAIVABLE:
            fault += " Where no such samples can be made, QA can waive this gate, which every report then says."
        faults.append(fault)
    return faults
