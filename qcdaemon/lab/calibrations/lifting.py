"""The two ways in which a suspension ends: QA lifts it after an OK check, or a new calibration shows no fault."""

from collections import defaultdict
from collections.abc import Container, Sequence
from datetime import datetime
from statistics import fmean

from qcdaemon.calibration.left_out import left_out_values
from qcdaemon.calibration.locked import Calibration
from qcdaemon.formats.opus import read_opus
from qcdaemon.lab.calibrations.choosing import activation_for, active_on_each
from qcdaemon.lab.calibrations.pairing import Match, is_among, matches, still_accepted, trained_on
from qcdaemon.lab.calibrations.suspensions import fixed_after, holding, suspensions
from qcdaemon.lab.site import Lab
from qcdaemon.lab.users.permissions import Permission, require
from qcdaemon.quality.agreement import IN_A_ROW, MIN_PAIRS, assess, pair_of
from qcdaemon.quality.gates import CHALLENGE_WINDOW
from qcdaemon.quality.units import conversion
from qcdaemon.records.accounts import Signature
from qcdaemon.records.batches import Activation
from qcdaemon.records.checks import Outcome, Pair, Suspension
from qcdaemon.records.errors import Refusal
from qcdaemon.records.spectra import id_key, serial_of, time_of
from qcdaemon.store import checks, signatures

MOST_SAMPLES = 20  # the latest, for a new calibration


def lift_suspension(lab: Lab, name: str, signature: Signature, instrument: str | None = None) -> list[Suspension]:
    """On one instrument, which may be left out if only one is suspended. Returns what was lifted."""
    require(signature, Permission.APPROVE)
    with lab.db.transaction(signature.at):
        instrument = lab.settings.require_instrument(instrument).name if instrument else _the_suspended(lab, name)
        activation = activation_for(lab, name, instrument)
        suspended = holding(lab, activation, instrument)
        if not suspended:
            raise Refusal(f'calibration "{name}" is not suspended on {instrument}.')
        proofs = [(suspension, _proof_of_repair(lab, activation, suspension)) for suspension in suspended]
        still_suspended = {suspension.product for suspension, pairs in proofs if not pairs}
        lifted = [(suspension, pairs) for suspension, pairs in proofs if suspension.product not in still_suspended]
        if not lifted:
            raise Refusal(
                f'calibration "{name}" has had no OK check on {instrument} since it failed. Fix the cause, measure '
                f"{MIN_PAIRS} new samples by both methods ({IN_A_ROW} or more of each product that failed by itself), "
                "and run a check; or activate a new calibration."
            )
        products = sorted({suspension.product for suspension, _ in lifted})
        meaning = f"lifted the suspension of {name} on {instrument} for {', '.join(products)}"
        signed = signatures.add(lab.db, signature, meaning)
        for suspension, pairs in lifted:
            checks.add_lift(lab.db, suspension, pairs[0].acquired, signed)
        detail = {
            "digest": activation.digest,
            "instrument": instrument,
            "products": products,
            "reason": signature.reason,
        }
        lab.db.audit("suspension lifted", name, detail, signature.user)
    return [suspension for suspension, _ in lifted]


def cleared_by(lab: Lab, calibration: Calibration, name: str, instruments: Container[str]) -> list[Suspension]:
    """The suspensions of these instruments whose fault this calibration is shown not to have."""
    products = {id_key(product.code) for product in lab.settings.products_using(name)}
    concerned = [s for s in suspensions(lab) if s.product in products and s.instrument in instruments]
    open_ones = [suspension for suspension in concerned if suspension.holds_for(calibration.digest)]
    return [s for s in open_ones if _is_ok(_evidence(lab, calibration, s, open_ones), s)]


def _the_suspended(lab: Lab, name: str) -> str:
    active = [(a, instrument) for a, instrument in active_on_each(lab) if id_key(a.name) == id_key(name)]
    if not active:
        raise Refusal(f'there is no active calibration named "{name}".', hint="`qcdaemon calibrations` lists them.")
    names = [instrument for activation, instrument in active if holding(lab, activation, instrument)]
    if not names:
        raise Refusal(f'calibration "{name}" is not suspended.')
    if len(names) > 1:
        raise Refusal(f"it is suspended on {' and '.join(names)}. Name one.", hint="Use --instrument.")
    return names[0]


def _proof_of_repair(lab: Lab, activation: Activation, suspension: Suspension) -> list[Pair]:
    """The latest conclusive check's pairs, if it was OK, and is still OK on those that count today."""
    latest = None
    for check in checks.conclusive(lab.db).values():
        if (check.digest, check.instrument) == (activation.digest, suspension.instrument):
            latest = check
    if latest is None or latest.agreement.outcome is not Outcome.OK:
        return []
    start = fixed_after(lab, suspension)
    pairs = [pair for pair in still_accepted(lab, latest.pairs) if pair.acquired > start]
    return pairs if _is_ok(pairs, suspension) else []


def _is_ok(pairs: Sequence[Pair], suspension: Suspension) -> bool:
    own = [pair for pair in pairs if pair.product == suspension.product]
    if suspension.failed_alone and len(own) < IN_A_ROW:
        return False
    return assess(pairs, suspension.check.agreement.margin).outcome is Outcome.OK


def _evidence(
    lab: Lab, calibration: Calibration, suspension: Suspension, open_ones: Sequence[Suspension]
) -> list[Pair]:
    """Samples measured since the failure, and the failed pairs if those are few, as this calibration reads them.

    The samples that were to show a repair may have failed the old calibration again, so all open failures count.
    """
    start = fixed_after(lab, suspension)
    failures = [other.check for other in open_ones if other.instrument == suspension.instrument]
    failed = {measurement for check in failures for pair in check.pairs for measurement in pair.measurements}
    instruments = (suspension.instrument, suspension.check.instrument)
    found = [m for m in matches(lab) if m.readings and m.reference and m.readings[0].instrument in instruments]
    since = [match for match in found if match.readings[0].acquired > start]
    pairs = _predicted(lab, calibration, since[-MOST_SAMPLES:])
    paired = {reading.measurement for match in found for reading in match.readings}
    pairs += _new_standards(calibration, suspension, start, {serial_of(measurement) for measurement in failed}, paired)
    pairs = sorted(pairs, key=lambda pair: pair.acquired)[-MOST_SAMPLES:]
    if len(pairs) >= MIN_PAIRS:
        return pairs
    before = [match for match in found if any(reading.measurement in failed for reading in match.readings)]
    before = [match for match in before if match not in since]
    return sorted(_predicted(lab, calibration, before) + pairs, key=lambda pair: pair.acquired)


def _predicted(lab: Lab, calibration: Calibration, found: Sequence[Match]) -> list[Pair]:
    """A sample that the calibration was trained on is left out in turn. One that it flags proves nothing."""
    left_out = left_out_values(calibration, {reading.measurement for match in found for reading in match.readings})
    trained = trained_on(calibration)
    pairs = []
    for match in found:
        assert match.test and match.reference
        values = [left_out[reading.measurement] for reading in match.readings if reading.measurement in left_out]
        if not values and not any(is_among(reading, trained) for reading in match.readings):
            spectra = [read_opus(lab.db.content(reading.sha256), reading.file) for reading in match.readings]
            values = [p.value for p in calibration.predict(spectra) if p.value is not None and not p.flags]
        if values:
            known = match.reference * float(
                conversion(lab.calibration(match.test.activation.digest).unit, calibration.unit)
            )
            model = calibration.validation.uncertainty
            pairs.append(
                pair_of(match.name, match.readings[0].acquired, fmean(values), known, model, match.test.product)
            )
    return pairs


def _new_standards(
    calibration: Calibration, suspension: Suspension, start: datetime, serials: set[str], paired: set[str]
) -> list[Pair]:
    """The latest of its own standards that the suspended spectrometer measured after `start`, each left out in turn."""
    by_standard = defaultdict(list)
    for standard, measurement in zip(calibration.library.standards, calibration.library.measurements, strict=True):
        if not measurement or measurement in paired or standard.value <= 0 or standard.moved:
            continue
        if serial_of(measurement) in serials and time_of(measurement) > start:
            by_standard[standard].append(measurement)
    in_order = sorted(by_standard, key=lambda standard: time_of(by_standard[standard][0]))
    products = {standard: standard.product or _product_like(standard.value, suspension) for standard in in_order}
    of_product = [standard for standard in in_order if products[standard] == suspension.product]
    is_enough = suspension.failed_alone and len(of_product) >= MIN_PAIRS
    latest = (of_product if is_enough else in_order)[-MOST_SAMPLES:]
    values = left_out_values(calibration, {measurement for standard in latest for measurement in by_standard[standard]})
    model = calibration.validation.uncertainty
    pairs = []
    for standard in latest:
        own = by_standard[standard]
        predicted = fmean(values[measurement] for measurement in own)
        pairs.append(pair_of(standard.sample_id, time_of(own[0]), predicted, standard.value, model, products[standard]))
    return pairs


def _product_like(value: float, suspension: Suspension) -> str:
    """A standard that names no product stands for the suspended one if its value is near that of the failed pairs."""
    failed = [pair.reference for pair in suspension.check.pairs if pair.product == suspension.product]
    is_near = bool(failed) and abs(value / fmean(failed) - 1) <= CHALLENGE_WINDOW
    return suspension.product if is_near else ""
