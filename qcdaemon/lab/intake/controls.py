"""Control lots, their runs and maintenance, and what each means for the batches around it."""

from collections.abc import Sequence
from datetime import date, datetime
from functools import partial

from qcdaemon.formats.names import LOT
from qcdaemon.lab.batches.judging import judge_queued
from qcdaemon.lab.calibrations.choosing import active_on_each
from qcdaemon.lab.calibrations.control_runs import REACH, timeline, update_runs
from qcdaemon.lab.calibrations.looking_back import (
    Passed,
    describe,
    has_passed,
    judge_again,
    right_until,
    tests_measured,
)
from qcdaemon.lab.calibrations.suspensions import in_use
from qcdaemon.lab.site import Lab
from qcdaemon.lab.users.permissions import Permission, require
from qcdaemon.quality.controls import deviation_of, outcome_of
from qcdaemon.quality.units import conversion, quantity
from qcdaemon.records.accounts import Signature
from qcdaemon.records.batches import Activation, Test
from qcdaemon.records.controls import CONTROL, Run, RunOutcome
from qcdaemon.records.errors import Refusal
from qcdaemon.records.spectra import id_key
from qcdaemon.records.words import some
from qcdaemon.reporting.controls import failed_run_notice
from qcdaemon.store import batches, calibrations, controls, files, notices, queues, signatures


def add_lot(lab: Lab, label: str, name: str, value: str, expires: date | None, signature: Signature) -> list[Run]:
    """`value` is as on the crystal. Returns the runs that its spectra, if measured already, make."""
    require(signature, Permission.APPROVE)
    label = label.strip()
    if not LOT.fullmatch(label) or not label.isprintable():
        raise Refusal(f"a lot's name has up to 60 characters and no underscore or slash, as in {CONTROL}_L2407_1.")
    active = [activation for activation, _ in active_on_each(lab) if id_key(activation.name) == id_key(name)]
    active = active or [calibrations.require_active(lab.db, name)]
    name = active[0].name
    known = quantity(value)
    with lab.db.transaction(signature.at):
        for digest in dict.fromkeys(activation.digest for activation in active):
            _require_runs_to_stay_good(lab, digest, label, _within_range(lab, digest, value))
        signed = signatures.add(lab.db, signature, f"registered the control lot {label} at {value}")
        controls.add_lot(lab.db, label, name, float(known.amount), known.unit, expires, signed)
        detail = {
            "calibration": name,
            "value": value,
            "expires": str(expires or ""),
            "reason": signature.reason,
        }
        lab.db.audit("control lot registered", label, detail, signature.user)
        runs = process_controls(lab, controls.first_measured(lab.db, id_key(label)) or signature.at, signature.at)
        judge_queued(lab, signature.at)
    return runs


def process_controls(lab: Lab, start: datetime, end: datetime) -> list[Run]:
    """Inside the caller's transaction: make runs of the control spectra of that time, and queue what they decide."""
    runs = []
    for activation in dict.fromkeys(activation for activation, _ in active_on_each(lab)):
        for run in update_runs(lab, activation, start, end):
            passed = _judge_around(lab, run)
            if run.outcome is RunOutcome.FAILED:
                _announce_failure(lab, activation, run, passed)
            runs.append(run)
    return runs


def invalidate_run(lab: Lab, number: int, signature: Signature) -> None:
    """For a laboratory cause, such as the wrong vial. All is then as if it had not been measured."""
    require(signature, Permission.CHANGE_VERDICT)
    with lab.db.transaction(signature.at):
        run = controls.run(lab.db, number)
        if run.invalidated:
            raise Refusal(f"control run {number} is invalidated already.")
        signed = signatures.add(lab.db, signature, f"invalidated control run {number}")
        for measurement in run.measurements:
            batches.add_invalidation(lab.db, measurement, signed)
        lab.db.audit("control run invalidated", f"run {number}", {"reason": signature.reason}, signature.user)
        _judge_around(lab, run)
        judge_queued(lab, signature.at)


def passed_since_last_run(lab: Lab, instrument: str) -> list[Test]:
    """The tests that maintenance would put a doubt on, unless the control is measured first."""
    found = []
    for activation, name in in_use(lab):
        runs = controls.latest_runs(lab.db, activation.digest, instrument, 20) if name == instrument else []
        if decisive := [run for run in runs if run.deviation is not None and not run.invalidated]:
            products = lab.settings.products_using(activation.name)
            tests = tests_measured(
                lab, instrument, {decisive[-1].serial}, decisive[-1].started, decisive[-1].good_until
            )
            found += [
                test for test in tests if lab.settings.specification(test.product) in products and has_passed(lab, test)
            ]
    return found


def record_maintenance(lab: Lab, name: str, signature: Signature) -> list[Test]:
    """It ends the proof. Returns the tests that had passed with no run since, and so get a doubt."""
    require(signature, Permission.RECORD_MAINTENANCE)
    instrument = lab.settings.require_instrument(name).name
    with lab.db.transaction(signature.at):
        at_risk = passed_since_last_run(lab, instrument)
        time = lab.instrument_time(instrument, signature.at)
        controls.add_maintenance(
            lab.db, instrument, time, signatures.add(lab.db, signature, f"recorded maintenance of {instrument}")
        )
        lab.db.audit("maintenance recorded", instrument, {"reason": signature.reason}, signature.user)
        for test in at_risk:
            queues.judge_later(lab.db, test.product, test.batch)
        judge_queued(lab, signature.at)
        judged = {test.id for test in at_risk}
        # The service judges the rest of the month's tests, in steps that hold up no other verdict.
        for test in tests_measured(lab, instrument, {files.last_serial(lab.db, instrument)}, time - REACH, None):
            if test.id not in judged:
                queues.judge_later(lab.db, test.product, test.batch)
    return at_risk


def _within_range(lab: Lab, digest: str, value: str) -> float:
    """A lot's value in the calibration's unit."""
    validation = lab.calibration(digest).validation
    known = quantity(value)
    on_crystal = float(known.amount * conversion(known.unit, validation.unit))
    if not (on_crystal > 0 and validation.low <= on_crystal <= validation.high):
        raise Refusal(
            f"{value} is outside the calibrated range, {validation.low:.4g}–{validation.high:.4g} {validation.unit}. "
            "Give the iron as it is on the crystal, after any dilution."
        )
    return on_crystal


def _require_runs_to_stay_good(lab: Lab, digest: str, label: str, value: float) -> None:
    """A run that was good only by the lot's wrong value must not go on vouching."""
    wrong = []
    for run in controls.runs(lab.db, digest):
        if id_key(run.lot) == id_key(label) and run.outcome is RunOutcome.GOOD and not run.invalidated:
            deviation = deviation_of(controls.readings_of(lab.db, run), value)
            if outcome_of(deviation, run.margin) is RunOutcome.FAILED:
                wrong.append(str(run.id))
    if wrong:
        raise Refusal(f"at that value, control run {some(wrong, 20)} of this lot would fail. Invalidate those first.")


def _judge_around(lab: Lab, run: Run) -> list[Passed]:
    """Queue the tests from the good run before to the run after. Returns those that passed before this one."""
    events = timeline(controls.runs(lab.db, run.digest), [], run.spectrometer)
    judge_between = partial(judge_again, lab, run.instrument, {run.serial})
    following = events.next_after(run.ended)
    judge_between(run.started, following.started if isinstance(following, Run) else None)
    for earlier in events.before(run.started):
        if isinstance(earlier, Run) and earlier.outcome is RunOutcome.GOOD:
            return judge_between(earlier.started, run.started)
    passed = judge_between(run.started - REACH, run.started)
    if run.outcome is RunOutcome.FAILED:
        return judge_between(right_until(lab, run.instrument, before=run.started), run.started)
    return passed


def _announce_failure(lab: Lab, activation: Activation, run: Run, passed: Sequence[Passed]) -> None:
    products = lab.settings.products_using(activation.name)
    at_risk = [
        describe(lab, p, [run.deviation]) for p in passed if lab.settings.specification(p.test.product) in products
    ]
    notice = failed_run_notice(run, activation.name, at_risk, lab.settings.site.zone)
    notices.add(lab.db, "control", notice)
    lab.db.audit("control failed", f"run {run.id}", notice.summary)
