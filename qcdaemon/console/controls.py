"""Control lots, their runs and maintenance."""

from flask import Blueprint, render_template, request
from flask.typing import ResponseReturnValue

from qcdaemon.console.access import done, lab, needs, number, signature
from qcdaemon.formats.dates import Dates
from qcdaemon.lab.calibrations.control_state import control_trends
from qcdaemon.lab.calibrations.health_trends import health_trends
from qcdaemon.lab.intake.controls import add_lot, invalidate_run, passed_since_last_run, record_maintenance
from qcdaemon.lab.users.permissions import Permission
from qcdaemon.records.controls import CONTROL
from qcdaemon.records.system import now
from qcdaemon.reporting.controls import control_chart, maintenance_message
from qcdaemon.reporting.instrument_health import health_charts, warning_text
from qcdaemon.store import controls

pages = Blueprint("controls", __name__)


@pages.get("/controls")
@needs(Permission.VIEW)
def listing() -> str:
    settings = lab().settings
    trends = [(trend, control_chart(trend, settings.site.zone)) for trend in control_trends(lab(), now())]
    at_risk = {instrument.name: passed_since_last_run(lab(), instrument.name) for instrument in settings.instrument}
    names = list(dict.fromkeys(trend.state.calibration for trend, _ in trends))
    health = {
        (found.calibration, found.instrument): (
            [warning_text(warning) for warning in found.warnings],
            health_charts(found, settings.site.zone),
        )
        for found in health_trends(lab())
    }
    return render_template(
        "console/controls.html.j2",
        trends=trends,
        health=health,
        lots=controls.lots(lab().db),
        at_risk=at_risk,
        names=names,
    )


@pages.post("/controls/lots")
@needs(Permission.APPROVE)
def register() -> ResponseReturnValue:
    form = request.form
    expires = Dates([]).read(form["expires"]) if form.get("expires") else None
    label = form.get("lot", "").strip()
    add_lot(lab(), label, form.get("name", ""), form.get("value", ""), expires, signature())
    return done(f"Signed. Measure it as {CONTROL}_{label}_1.", "controls.listing")


@pages.post("/controls/invalidate")
@needs(Permission.CHANGE_VERDICT)
def invalidate() -> ResponseReturnValue:
    invalidate_run(lab(), number("run"), signature())
    return done("Signed. The run is invalidated, and its batches are judged again.", "controls.listing")


@pages.post("/controls/maintenance")
@needs(Permission.RECORD_MAINTENANCE)
def maintenance() -> ResponseReturnValue:
    at_risk = record_maintenance(lab(), request.form.get("instrument", ""), signature())
    return done(f"Signed. {maintenance_message(at_risk)}", "controls.listing")
