"""Calibrations and their checks."""

import io

from flask import Blueprint, Response, g, render_template, request, send_file, url_for
from flask.typing import ResponseReturnValue

from qcdaemon.calibration.locked import Calibration
from qcdaemon.console.access import done, lab, needs, number, signature
from qcdaemon.console.frame import Link, framed
from qcdaemon.lab.calibrations.activating import CONTROL_WAIVER, activate, obstacles, reach_of, site_gates, submit
from qcdaemon.lab.calibrations.checking import run_checks
from qcdaemon.lab.calibrations.comparing import previews
from qcdaemon.lab.calibrations.history import calibration_histories, calibration_history, submission_message
from qcdaemon.lab.calibrations.lifting import lift_suspension
from qcdaemon.lab.calibrations.method_validations import sign_validation, signed_message, validation_report
from qcdaemon.lab.calibrations.reports import calibration_report
from qcdaemon.lab.calibrations.suspensions import calibration_state, in_use
from qcdaemon.lab.plans.planning import products_of
from qcdaemon.lab.plans.steps import plan_steps
from qcdaemon.lab.users.permissions import Permission
from qcdaemon.quality.gates import WAIVABLE
from qcdaemon.records.errors import NotFound, Refusal
from qcdaemon.records.spectra import id_key
from qcdaemon.records.system import now
from qcdaemon.reporting.checks import check_notice, lift_message, render_check
from qcdaemon.store import batches, calibrations, checks, method_validations, plans

pages = Blueprint("calibrations", __name__)
UPLOAD_BYTES = 256 * 2**20
LATEST_CHECKS = 60
LATEST_PLANS = 10


@pages.get("/calibrations")
@needs(Permission.VIEW)
def listing() -> str:
    settings = lab().settings
    latest = plans.every(lab().db)[:LATEST_PLANS]
    return render_template(
        "console/calibrations.html.j2",
        histories=calibration_histories(lab(), now())[::-1],
        plans=[(plan, plan_steps(lab(), plan, now())) for plan in latest],
        names=list({id_key(product.calibration): product.calibration for product in settings.product}.values()),
        instruments=[instrument.name for instrument in settings.instrument],
    )


@pages.post("/calibrations")
@needs(Permission.SUBMIT_CALIBRATION, most_bytes=UPLOAD_BYTES)
def upload() -> ResponseReturnValue:
    if not (file := request.files.get("file")):
        raise Refusal("choose a .qcal file.")
    submission = submit(lab(), file.read(), (file.filename or "")[:200], g.account, now())
    return done(submission_message(lab(), submission, now()), "calibrations.calibration", digest=submission.digest)


@pages.get("/calibrations/<digest>")
@needs(Permission.VIEW)
def calibration(digest: str) -> str:
    found = _stored(digest)
    return render_template(
        "console/calibration.html.j2",
        calibration=found,
        history=calibration_history(lab(), digest, now()),
        plan=plans.plan_that_built(lab().db, digest),
        is_outdated=plans.is_outdated(lab().db, digest),
        previews=previews(lab(), found),
        validations=method_validations.of_calibration(lab().db, digest)[::-1],
        instruments=[instrument.name for instrument in lab().settings.instrument],
    )


@pages.get("/calibrations/<digest>/report")
@needs(Permission.VIEW)
def validation(digest: str) -> str:
    found = _built_or_stored(digest)
    plan = plans.plan_that_built(lab().db, digest)
    products = products_of(lab(), plans.numbered(lab().db, plan)) if plan else lab().settings.specifications.values()
    gates = {product.code: site_gates(lab(), found, product) for product in products}
    state = ""
    if calibrations.submitter(lab().db, digest):
        history = calibration_history(lab(), digest, now())
        state = "" if history.awaits_approval else f"It is {history.state}."
    return framed("Validation report", calibration_report(lab(), found, gates, state), _about_calibration(digest))


@pages.get("/calibrations/<digest>/file")
@needs(Permission.VIEW)
def download(digest: str) -> Response:
    data = lab().db.content(_built_or_stored(digest).digest)
    return send_file(io.BytesIO(data), as_attachment=True, download_name=f"{digest[:12]}.qcal")


@pages.get("/validations/<int:validation>")
@needs(Permission.VIEW)
def method_validation(validation: int) -> str:
    found = method_validations.numbered(lab().db, validation)
    page = validation_report(lab(), found)
    return framed(f"Method validation {validation}", page, _about_calibration(found.result.digest))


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
    in_the_way = obstacles(lab(), name, now(), instrument)
    windows = "; ".join(f"{fit.specification.code} {fit.window}" for fit in fits)
    start = (
        ["Approved, but not yet ready.", *in_the_way]
        if in_the_way
        else [f"Approved and active. PASS windows: {windows}."]
    )
    message = " ".join([*start, *reach_of(lab(), name, instrument)])
    return done(message, "calibrations.calibration", "caution" if in_the_way else "plain", digest=digest)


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
    found = checks.check(lab().db, check)
    links = {}
    for pair in found.pairs:
        if pair.measurements and (place := batches.place_of(lab().db, pair.measurements[0])):
            links[pair.name] = url_for("batches.batch", test=place.test)
    about = [("All checks", url_for("calibrations.check_history")), *_about_calibration(found.digest)]
    return framed(f"Check {check}", render_check(found, lab().letterhead(), links), about)


@pages.post("/checks/lift")
@needs(Permission.APPROVE)
def lift() -> ResponseReturnValue:
    lifted = lift_suspension(lab(), request.form.get("name", ""), signature(), request.form.get("instrument"))
    return done(f"Signed. {lift_message(lifted)}", "calibrations.check_history")


def _about_calibration(digest: str) -> list[Link]:
    links = []
    if plan := plans.plan_that_built(lab().db, digest):
        links.append((f"Plan {plan}", url_for("plans.overview", plan=plan)))
    if calibrations.submitter(lab().db, digest):
        links.append((f"Calibration {digest[:12]}", url_for("calibrations.calibration", digest=digest)))
    return links


def _built_or_stored(digest: str) -> Calibration:
    return lab().calibration(digest) if plans.plan_that_built(lab().db, digest) else _stored(digest)


def _stored(digest: str) -> Calibration:
    if calibrations.submitter(lab().db, digest) is None:
        raise NotFound("there is no such calibration.")
    return lab().calibration(digest)
