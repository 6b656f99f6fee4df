"""Each calibration's life: submitted, activated, checked, suspended, lifted."""

from dataclasses import dataclass
from datetime import datetime

from qcdaemon.lab.calibrations.activating import Submission
from qcdaemon.lab.calibrations.suspensions import calibration_state, in_use
from qcdaemon.lab.site import Lab
from qcdaemon.records.words import counted
from qcdaemon.store import calibrations, checks, method_validations
from qcdaemon.store.database import Row

_AWAITING = "awaiting approval"


@dataclass(frozen=True)
class History:
    digest: str
    file: str
    submitted_by: str
    state: str
    events: list[tuple[datetime, str]]

    @property
    def awaits_approval(self) -> bool:
        return self.state == _AWAITING


def calibration_histories(lab: Lab, now: datetime) -> list[History]:
    return [_history(lab, row, now) for row in calibrations.submitted(lab.db)]


def calibration_history(lab: Lab, digest: str, now: datetime) -> History:
    return next(_history(lab, row, now) for row in calibrations.submitted(lab.db) if row["sha256"] == digest)


def submission_message(lab: Lab, submission: Submission, now: datetime) -> str:
    name = submission.digest[:12]
    if submission.is_new:
        return f"Submitted as {name}. A second person must approve it."
    return f"Nothing was submitted: the site has {name} already, and it is {_state(lab, submission.digest, now)}."


def _history(lab: Lab, row: Row, now: datetime) -> History:
    digest = row["sha256"]
    return History(digest, row["file"], row["submitted_by"], _state(lab, digest, now), _events(lab, row))


def _state(lab: Lab, digest: str, now: datetime) -> str:
    states = []
    for activation, instrument in in_use(lab):
        if activation.digest == digest:
            status = calibration_state(lab, activation, instrument, now).status
            whose = f"{instrument}'s own " if activation.instrument else ""
            states.append(f"active as {whose}{activation.name}, {status.text} on {instrument}")
    if states:
        return "; ".join(states)
    if any(activation.digest == digest for activation in calibrations.active(lab.db).values()):
        return "used by no instrument"
    return "retired" if checks.first_activated(lab.db, digest) else _AWAITING


def _events(lab: Lab, submitted: Row) -> list[tuple[datetime, str]]:
    digest = submitted["sha256"]
    events = [(datetime.fromisoformat(submitted["at"]), f"Submitted by {submitted['submitted_by']}")]
    for activation in calibrations.activations(lab.db):
        if activation.digest == digest:
            signature = activation.signature
            waiver = ", specificity waived" if activation.waived else ""
            if activation.control_waived:
                waiver += ", control waived"
            where = f" for {activation.instrument}" if activation.instrument else ""
            what = f"Activated as {activation.name}{where} by {signature.name}{waiver}: {signature.reason}"
            events.append((signature.at, what))
    for validation in method_validations.of_calibration(lab.db, digest):
        what = f"Method validation {validation.id}, {validation.result.outcome},"
        added = validation.added
        events.append((added.at, f"{what} added by {added.name}: {added.reason}"))
        if signed := validation.signed:
            events.append((signed.at, f"{what} signed by {signed.name}: {signed.reason}"))
    for check in reversed(checks.history(lab.db, digest).values()):
        pairs = counted(len(check.pairs), "pair")
        events.append((check.at, f"Check {check.agreement.outcome} on {check.instrument}, {pairs}"))
    for lift in checks.lifts(lab.db, digest):
        events.append((lift.at, f"Suspension lifted by {lift.name}: {lift.reason}"))
    return sorted(events, key=lambda event: event[0])
