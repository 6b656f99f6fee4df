"""The settings in force, and a change that waits for QA."""

from flask import Blueprint, render_template, request
from flask.typing import ResponseReturnValue

from qcdaemon.console.access import done, lab, needs, signature
from qcdaemon.lab.settings_changes import fingerprint, waiting
from qcdaemon.lab.users.approving_settings import approve_settings
from qcdaemon.lab.users.permissions import Permission
from qcdaemon.quality.limits import limits_of

pages = Blueprint("settings", __name__)


@pages.get("/settings")
@needs(Permission.VIEW)
def overview() -> str:
    found = waiting(lab())
    in_force = [(product, limits_of(product)) for product in lab().settings.specifications.values()]
    return render_template("console/settings.html.j2", changes=found, seen=fingerprint(found), in_force=in_force)


@pages.post("/settings/approve")
@needs(Permission.APPROVE)
def approve() -> ResponseReturnValue:
    approve_settings(lab(), request.form.get("seen", ""), signature())
    return done("Signed. The new settings are in force.", "settings.overview")
