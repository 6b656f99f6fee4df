"""What needs attention, and telling people once when it breaks and once when it recovers."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from filelock import FileLock, Timeout

from qcdaemon.lab.calibrations.activating import usable_activation
from qcdaemon.lab.calibrations.suspensions import calibration_state, in_use
from qcdaemon.lab.intake.holds import held_files
from qcdaemon.lab.site import Lab
from qcdaemon.records.batches import Hold
from qcdaemon.records.errors import Refusal
from qcdaemon.records.references import Reference
from qcdaemon.records.reports import Notice
from qcdaemon.store import batches, files, queues, references

MIN_FREE_BYTES = 200 * 2**20
MAIL_GRACE_SECONDS = 60  # a retry or two is no fault

Problems = dict[str, str]  # by what is at fault: the cause and the remedy


class AlreadyServed(Refusal):
    """Another process holds the site."""


@dataclass(frozen=True)
class Status:
    spectra: int
    held: list[Hold]
    held_references: list[Reference]
    unsent_mail: int
    passed_over: dict[str, int]
    running: bool
    problems: Problems

    @property
    def healthy(self) -> bool:
        return not self.problems


def status(lab: Lab, now: datetime) -> Status:
    return Status(
        spectra=batches.measurement_count(lab.db),
        held=held_files(lab),
        held_references=references.held(lab.db),
        unsent_mail=queues.unsent_mail(lab.db),
        passed_over=files.passed_over(lab.db),
        running=is_running(lab),
        problems=problems(lab, now),
    )


def problems(lab: Lab, now: datetime) -> Problems:
    """With what only the service could see, as it last saw it."""
    seen_by_service = json.loads(queues.memo(lab.db, "service faults") or "{}")
    return seen_by_service | faults(lab) | dict(_calibration_problems(lab, now))


def faults(lab: Lab) -> Problems:
    """Failures of what the service depends on."""
    db, site = lab.db, lab.settings.site
    found = {f"folder {folder}": _folder_fault(lab, folder) for folder in lab.settings.watched_folders}
    for folder in (site.reports, site.data):
        if os.access(folder, os.F_OK) and (free := shutil.disk_usage(folder).free) < MIN_FREE_BYTES:
            found["disk"] = (
                f"The disk of {folder} has only {free >> 20} MB free. Make room; new files wait in their folder."
            )
    if cause := queues.memo(db, "mail server") or queues.mail_error(db):
        found["mail"] = f"Mail is waiting: {cause}. It is kept and tried again; check the [email] settings and server."
    if cause := queues.judging_error(db):
        found["judging"] = f"A batch cannot be judged: {cause}"
    if cause := queues.publishing_error(db):
        found["reports"] = f"A report cannot be written: {cause}. It is tried again; check the reports folder."
    return {what: cause for what, cause in found.items() if cause}


def announce_faults(lab: Lab, found: Problems, now: datetime, grace: float = 0, told: Problems | None = None) -> None:
    """A change is announced once it has lasted `grace` seconds. Faults that were `told` by other means are not."""
    before = announced_faults(lab), json.loads(queues.memo(lab.db, "changing faults") or "{}")
    announced, notices = before[0] | (told or {}), []
    changing = {what: before[1].get(what, now.timestamp()) for what in sorted(found.keys() ^ announced.keys())}
    for what, since in list(changing.items()):
        if abs(now.timestamp() - since) >= (MAIL_GRACE_SECONDS if what == "mail" and what in found else grace):
            del changing[what]
            if what in found:
                announced[what] = found[what]
                notices.append(fault_notice(what, found[what]))
            else:
                summary = f"It works again, and what was waiting is being done. The fault was: {announced.pop(what)}"
                notices.append(Notice("RECOVERED", what, "good", summary))
    if (announced, changing) != before:
        with lab.db.transaction(now):
            queues.set_memo(lab.db, "announced faults", json.dumps(announced))
            queues.set_memo(lab.db, "changing faults", json.dumps(changing))
            for notice in notices:
                queues.add_notice(lab.db, "fault", notice)
                lab.db.audit(notice.word.lower(), notice.title, notice.summary)


def announced_faults(lab: Lab) -> Problems:
    return json.loads(queues.memo(lab.db, "announced faults") or "{}")


def fault_notice(what: str, cause: str) -> Notice:
    return Notice("FAULT", what, "bad", cause, "Tell IT. The service recovers by itself once the cause is mended.")


def remember_mounts(lab: Lab) -> None:
    """An unmounted share looks like an empty folder, unless it is known to have been a mount."""
    for folder in filter(os.path.ismount, lab.settings.watched_folders):
        queues.set_memo(lab.db, f"mount {folder}", "seen")


@contextmanager
def only_instance(data: Path, wait: float = 2) -> Iterator[None]:
    """Holds the site whose data folder this is. The wait outlasts a command that holds it for an instant."""
    lock = FileLock(data / "service.lock")
    try:
        lock.acquire(timeout=wait)
    except Timeout:
        raise AlreadyServed(f"{data}: another qcdaemon is serving this site. Stop it first.") from None
    try:
        yield
    finally:
        lock.release()


def is_running(lab: Lab) -> bool:
    try:
        with only_instance(lab.settings.site.data, wait=0):
            return False
    except AlreadyServed:
        return True


def _folder_fault(lab: Lab, folder: Path) -> str:
    try:
        with os.scandir(folder) as entries:
            is_empty = next(entries, None) is None
    except OSError as error:
        return f"{folder} cannot be read ({error.strerror}). Check the folder, its share and its mount."
    if is_empty and queues.memo(lab.db, f"mount {folder}") and not os.path.ismount(folder):
        return f"{folder} is empty because its share is no longer mounted. Mount it again."
    return ""


def _calibration_problems(lab: Lab, now: datetime) -> Iterator[tuple[str, str]]:
    for specification in lab.settings.specifications.values():
        try:
            usable_activation(lab, specification)
        except Refusal as refusal:
            yield f"product {specification.code}", f"{specification.code}: {refusal}"
    for activation, instrument in in_use(lab):
        if not (state := calibration_state(lab, activation.digest, instrument, now)).in_force:
            what = f"calibration {activation.name} on {instrument}"
            remedy = "Add AAS results and run a check" + ("; then have it lifted." if state.suspended_by else ".")
            yield what, f"The {what} is {state.word}, so no batch can PASS. {remedy}"
