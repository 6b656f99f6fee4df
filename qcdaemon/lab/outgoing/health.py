"""What needs attention."""

import json
from collections.abc import Iterator
from concurrent.futures import wait
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from qcdaemon.lab.calibrations.activating import usable_activation
from qcdaemon.lab.calibrations.control_state import control_states
from qcdaemon.lab.calibrations.health_trends import health_warnings
from qcdaemon.lab.calibrations.suspensions import in_use, state_problem
from qcdaemon.lab.folders import disk_fault, folder_fault, hung_text, in_background, was_mounted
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
from qcdaemon.records.words import counted, some
from qcdaemon.store import batches, doubts, files, memos, outbox, queues, references

DISK = "disk"
FOLDER = "folder"
MAIL = "mail"
PARKED = "refused mail"
LIMS = "LIMS folder"
PDF = "PDF"
PRODUCT = "product"
ANSWER_SECONDS = 5.0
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
    if not is_running(lab):
        seen_by_service = {what: text for what, text in seen_by_service.items() if not what.startswith(FOLDER)}
        seen_by_service |= _folder_faults(lab)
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
    """Failures of what the service depends on. This touches no folder that could be on a share."""
    found = {}
    if cause := disk_fault(lab.settings.site.data):
        found[DISK] = cause
    if error := memos.get(lab.db, "mail server") or outbox.mail_error(lab.db):
        found[MAIL] = f"Mail is waiting: {error}. It is kept and tried again; check the [email] settings and server."
    if parked := outbox.parked(lab.db):
        refusals = some([f"{counted(count, 'mail')} for {reply}" for reply, count in parked.items()], 3)
        found[PARKED] = f"The mail server refuses {refusals}. They are kept: fix the address, or have them tried again."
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


def _folder_faults(lab: Lab) -> Problems:
    """With no service to say."""
    reports = lab.settings.site.reports
    asked = [(DISK, reports, in_background(partial(disk_fault, reports)))]
    for folder in lab.settings.watched_folders:
        asked.append(
            (f"{FOLDER} {folder}", folder, in_background(partial(folder_fault, folder, was_mounted(lab, folder))))
        )
    wait([answer for _, _, answer in asked], ANSWER_SECONDS)
    found = {what: answer.result() if answer.done() else hung_text(folder) for what, folder, answer in asked}
    return {what: cause for what, cause in found.items() if cause}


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
