"""The guided path: from a plan of samples to a calibration that QA can approve."""

import io
from dataclasses import fields
from typing import Any

from flask import Blueprint, Response, g, redirect, render_template, request, send_file, url_for
from flask.typing import ResponseReturnValue

from qcdaemon.calibration.building import STAGES
from qcdaemon.console.access import chosen, decimal, done, lab, needs, number, signature
from qcdaemon.console.frame import framed
from qcdaemon.console.references import UPLOAD_BYTES
from qcdaemon.lab.calibrations.activating import suitability_by_product
from qcdaemon.lab.calibrations.history import submission_message
from qcdaemon.lab.plans import builds, planning, standards
from qcdaemon.lab.plans.steps import plan_steps
from qcdaemon.lab.users.permissions import Permission
from qcdaemon.quality import sample_sets
from qcdaemon.quality.sample_sets import Request
from qcdaemon.records.errors import Refusal, about
from qcdaemon.records.method_validations import Criteria
from qcdaemon.records.plans import Plan, Purpose, SampleSet
from qcdaemon.records.system import now
from qcdaemon.records.words import counted, some
from qcdaemon.reporting.plans import reference_table
from qcdaemon.store import calibrations, method_validations, plans

pages = Blueprint("plans", __name__)


@pages.post("/plans")
@needs(Permission.SUBMIT_CALIBRATION)
def begin() -> ResponseReturnValue:
    purpose = request.form.get("purpose", type=Purpose)
    if purpose is None:
        raise Refusal("choose what the plan is for.")
    instrument = None if purpose is Purpose.NEW else chosen("instrument", "the instrument")
    plan = planning.begin_plan(lab(), chosen("name", "the calibration"), purpose, instrument, g.account.user, now())
    return _done(f"Plan {plan.id} is begun.", plan)


@pages.get("/plans/<int:plan>")
@needs(Permission.VIEW)
def overview(plan: int) -> str:
    found = _plan(plan)
    build = builds.latest_build(lab(), found)
    digest = (build and build.digest) or ""
    calibration = lab().calibration(digest) if digest else None
    products = planning.products_of(lab(), found)
    return render_template(
        "console/plan.html.j2",
        **_live(found),
        unplanned={kind: planning.unplanned_products(lab(), found, kind) for kind in (False, True)},
        formulas={product.code: plans.last_formula(lab().db, product.code) for product in products},
        sizes=sample_sets,
        recipes=builds.RECIPES,
        calibration=calibration,
        fits=suitability_by_product(lab(), calibration, found.calibration) if calibration and products else [],
        is_outdated=plans.is_outdated(lab().db, digest),
        is_submitted=calibrations.submitter(lab().db, digest) is not None,
        validations=method_validations.of_calibration(lab().db, digest),
        criteria=Criteria(),
    )


@pages.get("/plans/<int:plan>/live/<any(checklist, standards, validation, build):part>")
@needs(Permission.VIEW, may_idle=True)
def live(plan: int, part: str) -> ResponseReturnValue:
    """A redirect has the browser draw the whole page again."""
    context = _live(_plan(plan))
    if part == "build" and (context["build"] is None or context["build"].has_ended):
        return redirect(url_for("plans.overview", plan=plan), 303)
    return render_template("console/plan_live.html.j2", part=part, **context)


@pages.get("/plans/<int:plan>/sheet")
@needs(Permission.VIEW)
def sheet(plan: int) -> str:
    page = planning.weighing_sheet(lab(), _plan(plan), _sets(plan))
    return framed("Weighing sheet", page, [(f"Plan {plan}", url_for("plans.overview", plan=plan))])


@pages.get("/plans/<int:plan>/table.csv")
@needs(Permission.VIEW)
def table(plan: int) -> Response:
    return send_file(io.BytesIO(reference_table(_sets(plan))), as_attachment=True, download_name=f"plan{plan}.csv")


@pages.post("/plans/<int:plan>/samples")
@needs(Permission.SUBMIT_CALIBRATION)
def plan_samples(plan: int) -> ResponseReturnValue:
    form = request.form
    validates = bool(form.get("validates"))
    rows = zip(form.getlist("excipient"), form.getlist("amount"), strict=False)
    wanted = Request([f"{name}={amount}" for name, amount in rows if (name + amount).strip()], flask=decimal("flask"))
    if not validates:
        wanted = Request(wanted.formula, number("samples"), number("days"), wanted.flask)
    found = _plan(plan)
    samples = planning.plan_samples(lab(), found, form.get("product", ""), wanted, validates, g.account.user, now())
    planned = counted(len(samples.preparations), "sample")
    return _done(f"Planned {planned} of {samples.product}. Print the weighing sheet.", found)


@pages.post("/plans/<int:plan>/values")
@needs(Permission.SUBMIT_CALIBRATION, most_bytes=UPLOAD_BYTES)
def enter_values(plan: int) -> ResponseReturnValue:
    """Only the fields that were edited count, so that a page left open takes back no value that came since."""
    found = _plan(plan)
    as_planned: list[str] = []
    if file := request.files.get("file"):
        with about(file.filename):
            changed, as_planned = standards.upload_values(lab(), found, file.read(), g.account.user, now())
    else:
        rows = zip(*(request.form.getlist(key) for key in ("name", "shown", "value")), strict=False)
        edited = {name: value for name, shown, value in rows if value.strip() != shown}
        changed = standards.type_values(lab(), found, edited, g.account.user, now())
    message = f"Saved for {some(changed)}." if changed else "No value was changed."
    if as_planned:
        message += f" Passed over, as they are the planned amounts: {some(as_planned)}. Type any that was really found."
    return _done(message, found)


@pages.post("/plans/<int:plan>/set-aside")
@needs(Permission.SUBMIT_CALIBRATION)
def set_aside(plan: int) -> ResponseReturnValue:
    name = chosen("name", "a sample")
    standards.set_spectra_aside(lab(), _plan(plan), [name], signature())
    return _done(f"Signed. Measure {name} again.", _plan(plan))


@pages.post("/plans/<int:plan>/build")
@needs(Permission.SUBMIT_CALIBRATION)
def build(plan: int) -> ResponseReturnValue:
    form = request.form
    leave_out, include_flagged = bool(form.get("leave_out")), bool(form.get("include_flagged"))
    builds.request_build(lab(), _plan(plan), form.get("recipe"), leave_out, include_flagged, g.account.user, now())
    return _done("It is being built. You can leave this page meanwhile.", _plan(plan))


@pages.post("/plans/<int:plan>/validate")
@needs(Permission.SUBMIT_CALIBRATION)
def validate(plan: int) -> ResponseReturnValue:
    limits: dict[str, Any] = {f.name: decimal(f.name) for f in fields(Criteria) if request.form.get(f.name)}
    criteria = Criteria(recovery=(decimal("lowest"), decimal("highest")), **limits)
    added = builds.validate_build(lab(), _plan(plan), request.form.get("digest", ""), criteria, signature())
    return _done(f"Signed. Method validation {added.id} is {added.result.outcome}.", _plan(plan))


@pages.post("/plans/<int:plan>/submit")
@needs(Permission.SUBMIT_CALIBRATION)
def submit(plan: int) -> ResponseReturnValue:
    submission = builds.submit_build(lab(), _plan(plan), request.form.get("digest", ""), g.account, now())
    return _done(submission_message(lab(), submission, now()), _plan(plan))


def _plan(number: int) -> Plan:
    return plans.numbered(lab().db, number)


def _sets(plan: int) -> list[SampleSet]:
    validates = bool(request.args.get("validation"))
    return [samples for samples in plans.sets_of(lab().db, _plan(plan).id) if samples.validates == validates]


def _live(plan: Plan) -> dict[str, Any]:
    build = builds.latest_build(lab(), plan)
    return {
        "plan": plan,
        "steps": plan_steps(lab(), plan, now()),
        "standards": standards.standards_of(lab(), plan, validates=False),
        "validation_samples": standards.standards_of(lab(), plan, validates=True),
        "instruments": [i for i in lab().settings.instrument if plan.instrument in (None, i.name)],
        "build": build,
        "stage": builds.stage_of(lab(), build) if build else None,
        "stages": STAGES + 2,
    }


def _done(message: str, plan: Plan) -> ResponseReturnValue:
    return done(message, "plans.overview", plan=plan.id)
