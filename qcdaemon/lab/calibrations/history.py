"""Each calibration's life: submitted, activated, checked, suspended, lifted."""

from dataclasses import dataclass
from datetime import datetime

from qcdaemon.lab.calibrations.suspensions import calibration_state, in_use
from qcdaemon.lab.site import Lab
from qcdaemon.records.words import counted
from qcdaemon.store import calibrations, checks


@dataclass(frozen=True)
class History:
    digest: str
    file: str
    submitted_by: str
    state: str
    events: list[tuple[datetime, str]]


def calibration_histories(lab: Lab, now: datetime) -> list[History]:
    activations, using, histories = calibrations.activations(lab.db), list(in_use(lab)), []
    for row in calibrations.submitted(lab.db):
        digest = row["sha256"]
        events = [(datetime.fromisoformat(row["at"]), f"Submitted by {row['submitted_by']}")]
        own = [activation for activation in activations if activation.digest == digest]
        for activation in own:
            waiver, signature = ", specificity waived" if activation.waived else "", activation.signature
            events.append(
                (signature.at, f"Activated as {activation.name} by {signature.name}{waiver}: {signature.reason}")
            )
        for check in reversed(checks.history(lab.db, digest).values()):
            events.append(
                (
                    check.at,
                    f"Check {check.agreement.outcome} on {check.instrument}, {counted(len(check.pairs), 'pair')}",
                )
            )
        events += [(s.at, f"Suspension lifted by {s.name}: {s.reason}") for s in checks.lifts(lab.db, digest)]
        states = [
            f"active as {activation.name}, {calibration_state(lab, digest, instrument, now).word} on {instrument}"
            for activation, instrument in using
            if activation.digest == digest
        ]
        state = "; ".join(states) or ("retired" if own else "awaiting approval")
        histories.append(
            History(digest, row["file"], row["submitted_by"], state, sorted(events, key=lambda event: event[0]))
        )
    return histories
