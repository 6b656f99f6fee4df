"""The report of a calibration that a site keeps."""

from qcdaemon.calibration.locked import Calibration
from qcdaemon.lab.site import Lab
from qcdaemon.records.calibrations import Gate
from qcdaemon.reporting.validation import render_validation
from qcdaemon.store import accounts, calibrations, plans


def calibration_report(lab: Lab, calibration: Calibration, gates: dict[str, list[Gate]], state: str = "") -> str:
    """The file records no date or author, so they are those of its submission, or else of its build."""
    digest = calibration.digest
    is_submitted = calibrations.submitter(lab.db, digest) is not None
    if is_submitted:
        user, at = calibrations.submission(lab.db, digest)
    else:
        user, at = plans.builder(lab.db, digest)
    account = accounts.every(lab.db).get(user)
    author = f"{account.name} ({user})" if account else user
    origin = calibration.origin(author, at.astimezone(lab.settings.site.zone), submitted=is_submitted)
    return render_validation(calibration.tested, calibration.model_details(), digest, gates, origin, state)
