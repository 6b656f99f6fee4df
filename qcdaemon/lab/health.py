"""What needs attention."""

import os
from dataclasses import dataclass
from datetime import datetime

from filelock import FileLock, Timeout

from qcdaemon.lab.calibrations import fit_activation
from qcdaemon.lab.holds import held_files
from qcdaemon.lab.site import Lab
from qcdaemon.lab.standing import in_use, standing_of
from qcdaemon.records.batches import Hold
from qcdaemon.records.errors import Refusal
from qcdaemon.records.references import Reference
from qcdaemon.store import batches, files, queues, references


@dataclass(frozen=True)
class Status:
    spectra: int
    held: list[Hold]
    unsent_mail: int
    passed_over: dict[str, int]
    held_references: list[Reference]
    running: bool
    problems: dict[str, str]  # by what is at fault

    @property
    def healthy(self) -> bool:
        return not self.problems


def status(lab: Lab, now: datetime) -> Status:
    db = lab.db
    counts = batches.measurement_count(db), held_files(lab), queues.unsent_mail(db), files.passed_over(db)
    return Status(
        *counts,
        running=_is_running(lab),
        problems=problems(lab, now),
        held_references=references.held(db),
    )


def problems(lab: Lab, now: datetime) -> dict[str, str]:
    return faults(lab) | _calibration_problems(lab, now)


def faults(lab: Lab) -> dict[str, str]:
    """Failures of what the service depends on, each with its remedy."""
    found = {}
    for folder in lab.settings.watched_folders:
        try:
            os.scandir(folder).close()
        except OSError as error:
            found[f"folder {folder}"] = f"{folder} cannot be read ({error.strerror}). Check the share and its mount."
    if cause := queues.memo(lab.db, "mail server") or queues.mail_error(lab.db):
        found["mail"] = f"Mail is waiting: {cause}. It is kept and tried again; check the [email] settings and server."
    if cause := queues.judging_error(lab.db):
        found["judging"] = f"A batch cannot be judged: {cause}"
    if cause := queues.publishing_error(lab.db):
        found["reports"] = f"A report cannot be written: {cause}. It is tried again; check the reports folder."
    return found


def service_lock(lab: Lab) -> FileLock:
    return FileLock(lab.settings.site.data / "service.lock")


def _is_running(lab: Lab) -> bool:
    try:
        with service_lock(lab).acquire(timeout=0):
            return False
    except Timeout:
        return True


def _calibration_problems(lab: Lab, now: datetime) -> dict[str, str]:
    found = {}
    for specification in lab.settings.specifications.values():
        try:
            fit_activation(lab, specification)
        except Refusal as refusal:
            found[f"product {specification.code}"] = refusal.sentence
    for activation, instrument in in_use(lab):
        if not (state := standing_of(lab, activation.digest, instrument, now)).in_force:
            what = f"calibration {activation.name} on {instrument}"
            found[what] = f"The {what} is {state.word}, so no batch can PASS. Add AAS results and run `qcdaemon check`."
    return found
