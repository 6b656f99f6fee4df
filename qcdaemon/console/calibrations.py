"""Calibrations and their checks."""

from flask import Blueprint, g, render_template, request
from flask.typing import ResponseReturnValue

from qcdaemon.calibration.locked import Calibration
from qcdaemon.console.access import done, lab, needs, number, signature
from qcdaemon.lab.calibrations.activating import CONTROL_WAIVER, activate, obstacles, reach_of, submit
from qcdaemon.lab.calibrations.checking import run_checks
from qcdaemon.lab.calibrations.comparing import previews
from qcdaemon.lab.calibrations.history import calibration_histories
from qcdaemon.lab.calibrations.lifting import lift_suspension
from qcdaemon.lab.calibrations.method_validations import sign_validation, signed_message, validation_report
from qcdaemon.lab.calibrations.reports import calibration_report
from qcdaemon.lab.calibrations.suspensions import calibration_state, in_use
from qcdaemon.lab.users.permissions import Permission
from qcdaemon.quality.gates import WAIVABLE
from qcdaemon.records.errors import NotFound, Refusal
from qcdaemon.records.system import now
from qcdaemon.reporting.checks import check_notice, lift_message, render_check
from qcdaemon.store import calibrations, checks, method_validations

pages = Blueprint("calibrations", __name__)
UPLOAD_BYTES = 256 * 2**20
LATEST_CHECKS = 60


@pages.get("/calibrations")
@needs(Permission.VIEW)
def listing() -> str:
    return render_template("console/calibrations.html.j2", histories=calibration_histories(lab(), now())[::-1])


@pages.post("/calibrations")
@needs(Permission.SUBMIT_CALIBRATION, most_bytes=UPLOAD_BYTES)
def upload() -> ResponseReturnValue:
    if not (file := request.files.get("file")):
        raise Refusal("choose a .qcal file.")
    digest = submit(lab(), file.read(), (file.filename or "")[:200], g.account, now())
    return done("Submitted. A second person must approve it.", "calibrations.calibration", digest=digest)


@pages.get("/calibrations/<digest>")
@needs(Permission.VIEW)
def calibration(digest: str) -> str:
    found = _stored(digest)
    (history,) = (history for history in calibration_histories(lab(), now()) if history.digest == digest)
    return render_template(
        "console/calibration.html.j2",
        calibration=found,
        history=history,
        previews=previews(lab(), found),
        validations=method_validations.of_calibration(lab().db, digest)[::-1],
        instruments=[instrument.name for instrument in lab().settings.instrument],
    )


@pages.get("/calibrations/<digest>/report")
@needs(Permission.VIEW)
def validation(digest: str) -> str:
    found = _stored(digest)
    gates = {fit.specification.code: fit.gates for preview in previews(lab(), found) for fit in preview.fits}
    return calibration_report(lab(), found, gates)


@pages.get("/validations/<int:validation>")
@needs(Permission.VIEW)
def method_validation(validation: int) -> bytes:
    return validation_report(lab(), method_validations.numbered(lab().db, validation))


@pages.post("/validations/sign")
@needs(Permission.APPROVE)
def sign_method_validation() -> ResponseReturnValue:
    signed = sign_validation(lab(), number("validation"), signature())
    return done(signed_message(signed), "calibrations.calibration", digest=signed.result.digest)


@pages.post("/calibrations/<digest>/approve")
@needs(Permission.APPROVE)
def approve(digest: str) -> ResponseReturnValue:
    data, name = lab().db.content(_stored(digest).digest), request.form.get("name", "")
    waive = set(request.form.getlist("waive")) & {WAIVABLE, CONTROL_WAIVER}
    instrument = request.form.get("instrument") or None
    fits = activate(lab(), data, digest, name, signature(), waive, instrument)
    windows = "; ".join(f"{fit.specification.code} {fit.window}" for fit in fits)
    remarks = (*reach_of(lab(), name, instrument), *obstacles(lab(), name, now(), instrument))
    message = " ".join([f"Approved and active. PASS windows: {windows}.", *remarks])
    return done(message, "calibrations.calibration", digest=digest)


@pages.get("/checks")
@needs(Permission.VIEW)
def check_history() -> str:
    states = [(active, name, calibration_state(lab(), active, name, now())) for active, name in in_use(lab())]
    history = [(n, check, check_notice(check)) for n, check in checks.history(lab().db, limit=LATEST_CHECKS).items()]
    return render_template("console/checks.html.j2", states=states, history=history)


@pages.post("/checks")
@needs(Permission.RUN_CHECK)
def check_now() -> ResponseReturnValue:
    outcomes = [check.agreement.outcome for check in run_checks(lab(), g.account.user, now()).values()]
    return done(f"Checked: {', '.join(outcomes) or 'there is no active calibration'}.", "calibrations.check_history")


@pages.get("/checks/<int:check>")
@needs(Permission.VIEW)
def check_report(check: int) -> str:
    return render_check(checks.check(lab().db, check), lab().letterhead())


@pages.post("/checks/lift")
@needs(Permission.APPROVE)
def lift() -> ResponseReturnValue:
    lifted = lift_suspension(lab(), request.form.get("name", ""), signature(), request.form.get("instrument"))
    return done(f"Signed. {lift_message(lifted)}", "calibrations.check_history")


def _stored(digest: str) -> Calibration:
    if calibrations.submitter(lab().db, digest) is None:
        raise NotFound("there is no such calibration.")
    return lab().calibration(digest)
