"""What needs attention."""

import json
import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from qcdaemon.lab.calibrations.activating import usable_activation
from qcdaemon.lab.calibrations.control_state import control_states
from qcdaemon.lab.calibrations.health_trends import health_warnings
from qcdaemon.lab.calibrations.suspensions import in_use, state_problem
from qcdaemon.lab.intake.holds import held_files
from qcdaemon.lab.locking import is_running
from qcdaemon.lab.outgoing.attaching import pdf_fault
from qcdaemon.lab.outgoing.lims import lims_fault
from qcdaemon.lab.settings_changes import waiting
from qcdaemon.lab.site import Lab
from qcdaemon.records.batches import Hold
from qcdaemon.records.controls import ControlState, Readiness
from qcdaemon.records.errors import Refusal
from qcdaemon.records.references import Reference
from qcdaemon.records.words import some
from qcdaemon.store import batches, doubts, files, memos, outbox, queues, references

MIN_FREE_BYTES = 200 * 2**20
DISK = "disk"
MAIL = "mail"
LIMS = "LIMS folder"
PDF = "PDF"
PRODUCT = "product"
_SERVICE_FAULTS = "service faults"

Problems = dict[str, str]  # by what is at fault: the cause and the remedy


@dataclass(frozen=True)
class Status:
    spectra: int
    held: list[Hold]
    held_references: list[Reference]
    unsent_mail: int
    passed_over: dict[str, int]
    running: bool
    problems: Problems
    warnings: list[str]  # of an instrument's health. They stop no PASS.

    @property
    def healthy(self) -> bool:
        return not self.problems


def status(lab: Lab, now: datetime) -> Status:
    return Status(
        spectra=batches.measurement_count(lab.db),
        held=held_files(lab),
        held_references=references.held(lab.db),
        unsent_mail=outbox.unsent_mail(lab.db),
        passed_over=files.passed_over(lab.db),
        running=is_running(lab),
        problems=problems(lab, now),
        warnings=[f"{instrument}: {text}" for instrument, text in health_warnings(lab).items()],
    )


def problems(lab: Lab, now: datetime) -> Problems:
    """With what only the service could see, as it last saw it."""
    seen_by_service = json.loads(memos.get(lab.db, _SERVICE_FAULTS) or "{}")
    found = seen_by_service | faults(lab) | dict(_calibration_problems(lab, now))
    for doubt in doubts.on_every_test(lab.db):
        found["restore"] = f"After the restore, no new batch can PASS until QA closes doubt {doubt.id}."
    if changes := waiting(lab):
        found["settings to sign"] = (
            f"A change of {some([change.key for change in changes], 3)} waits for QA's signature. "
            "The old values are in force."
        )
    return found


def faults(lab: Lab) -> Problems:
    """Failures of what the service depends on."""
    found = {}
    for folder in lab.settings.watched_folders:
        if cause := _folder_fault(lab, folder):
            found[f"folder {folder}"] = cause
    for folder in (lab.settings.site.reports, lab.settings.site.data):
        if os.access(folder, os.F_OK) and (free := shutil.disk_usage(folder).free) < MIN_FREE_BYTES:
            found[DISK] = (
                f"The disk of {folder} has only {free >> 20} MB free. Make room; new files wait in their folder."
            )
    if error := memos.get(lab.db, "mail server") or outbox.mail_error(lab.db):
        found[MAIL] = f"Mail is waiting: {error}. It is kept and tried again; check the [email] settings and server."
    if error := queues.judging_error(lab.db):
        found["judging"] = f"A batch cannot be judged: {error}"
    if error := queues.publishing_error(lab.db):
        found["reports"] = f"A report cannot be written: {error}. It is tried again; check the reports folder."
    if cause := lims_fault(lab):
        found[LIMS] = cause
    if cause := pdf_fault(lab):
        found[PDF] = cause
    return found


def remember_service_faults(lab: Lab, found: Problems) -> None:
    """Those that only the running service can see, for `problems` in other processes."""
    memos.put(lab.db, _SERVICE_FAULTS, json.dumps(found))


def remember_mounts(lab: Lab) -> None:
    """An unmounted share looks like an empty folder, unless it is known to have been a mount."""
    for folder in filter(os.path.ismount, lab.settings.watched_folders):
        memos.put(lab.db, f"mount {folder}", "seen")


def _folder_fault(lab: Lab, folder: Path) -> str:
    try:
        with os.scandir(folder) as entries:
            is_empty = next(entries, None) is None
    except OSError as error:
        return f"{folder} cannot be read ({error.strerror}). Check the folder, its share and its mount."
    if is_empty and memos.get(lab.db, f"mount {folder}") and not os.path.ismount(folder):
        return f"{folder} is empty because its share is no longer mounted. Mount it again."
    return ""


def _calibration_problems(lab: Lab, now: datetime) -> Iterator[tuple[str, str]]:
    for specification in lab.settings.specifications.values():
        refusals = []
        for measuring in lab.settings.instrument:
            try:
                if measuring.measures(specification.code):
                    usable_activation(lab, specification, measuring.name)
            except Refusal as refusal:
                refusals.append(f"{specification.code}: {refusal}")
        if refusals:
            yield f"{PRODUCT} {specification.code}", " ".join(dict.fromkeys(refusals))
    for activation, instrument in in_use(lab):
        if problem := state_problem(lab, activation, instrument, now):
            yield f"calibration {activation.name} on {instrument}", problem
    for state in control_states(lab, now):
        if state.readiness in (Readiness.NO_LOT, Readiness.FAILED):
            yield control_subject(state), state.text


def control_subject(state: ControlState) -> str:
    return f"control for {state.calibration} on {state.instrument}"
