"""The bench: measurements as they arrive, and held files."""

from typing import Any

from flask import Blueprint, Response, render_template, request
from flask.typing import ResponseReturnValue

from qcdaemon.console.access import chosen, done, lab, needs, number, signature
from qcdaemon.lab.calibrations.control_state import control_states
from qcdaemon.lab.intake import reassigning
from qcdaemon.lab.intake.holds import held_files
from qcdaemon.lab.outgoing.next_steps import step_now
from qcdaemon.lab.plans.steps import measuring_now, site_steps
from qcdaemon.lab.users.permissions import Permission
from qcdaemon.quality.limits import limits_of
from qcdaemon.records.batches import SampleName
from qcdaemon.records.controls import Readiness
from qcdaemon.records.errors import Refusal
from qcdaemon.records.system import now
from qcdaemon.reporting.rendering import asset
from qcdaemon.store import batches, plans

pages = Blueprint("bench", __name__)
LATEST_BATCHES = 6
MOST_HELD = 200


@pages.get("/")
@needs(Permission.VIEW, may_idle=True)
def bench() -> str:
    return render_template("console/bench.html.j2", **_latest())


@pages.get("/bench/live")
@needs(Permission.VIEW, may_idle=True)
def live() -> str:
    return render_template("console/live.html.j2", **_latest())


@pages.get("/console.js")
@needs(Permission.VIEW, may_idle=True)
def script() -> Response:
    return Response(str(asset("console.js")), mimetype="text/javascript")


@pages.get("/held")
@needs(Permission.VIEW)
def held() -> str:
    holds = held_files(lab())
    return render_template("console/held.html.j2", held=holds[-MOST_HELD:], count=len(holds))


@pages.post("/held/reassign")
@needs(Permission.REASSIGN)
def reassign() -> ResponseReturnValue:
    picked = [hold for hold in held_files(lab()) if hold.file in request.form.getlist("file", int)]
    if damaged := [hold.path for hold in picked if not hold.measurement]:
        raise Refusal(f"{damaged[0]} holds no spectrum that can be read, so it cannot be reassigned.")
    revision = reassigning.reassign(lab(), [hold.measurement or "" for hold in picked], named_sample(), signature())
    return done(
        f"Reassigned and signed. The batch is {revision.judgement.verdict}.", "batches.batch", test=revision.test
    )


@pages.post("/held/dismiss")
@needs(Permission.CHANGE_VERDICT)
def dismiss() -> ResponseReturnValue:
    reassigning.dismiss(lab(), request.form.getlist("file", int), signature())
    return done("Dismissed and signed. The files are kept.", "bench.held")


def named_sample() -> SampleName:
    return SampleName(chosen("product", "the product"), request.form.get("batch", "").strip(), number("sample"))


def _latest() -> dict[str, Any]:
    db, cards = lab().db, []
    for test in batches.latest_tests(db, LATEST_BATCHES):
        if revision := batches.latest_revision(db, test.id):
            cards.append((test, revision, limits_of(test.specification)))
    readings = batches.readings_numbered(db, cards[0][1].judgement.uses) if cards else []
    states = [state for state in control_states(lab(), now()) if state.readiness in (Readiness.GOOD, Readiness.DUE)]
    return {
        "cards": cards,
        "readings": sorted(readings, key=lambda reading: reading.acquired),
        "next_step": step_now(lab(), cards[0][0], cards[0][1], now()) if cards else "",
        "held": held_files(lab()),
        "controls": states,
        "measuring": measuring_now(lab(), now()),
        "steps": [] if cards else site_steps(lab(), now()),
        "plan": None if cards else next(iter(plans.every(db)), None),
        "instruments": lab().settings.instrument,
    }
