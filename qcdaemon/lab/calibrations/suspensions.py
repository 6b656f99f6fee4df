"""Whether a calibration is in force. This belongs to its digest and instrument: activating again clears nothing."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from qcdaemon.lab.site import Lab
from qcdaemon.lab.users.permissions import Permission, require
from qcdaemon.records.accounts import Signature
from qcdaemon.records.batches import Activation
from qcdaemon.records.checks import CalibrationState, Outcome
from qcdaemon.records.errors import Refusal
from qcdaemon.records.reports import Audience, Notice, Tone
from qcdaemon.records.spectra import id_key
from qcdaemon.store import calibrations, checks, notices, signatures
from qcdaemon.store.database import Row

CHECK_INTERVAL = timedelta(days=90)
WARNING_AHEAD = timedelta(days=14)


def calibration_state(lab: Lab, digest: str, instrument: str, now: datetime) -> CalibrationState:
    history = checks.conclusive(lab.db, digest)
    own = [datetime.fromisoformat(row["at"]) for row in history if row["instrument"] == instrument]
    due = (own[-1] if own else checks.first_activated(lab.db, digest) or now) + CHECK_INTERVAL
    failed = (row for row in history if row["outcome"] == Outcome.FAILED and not row["lifted"])
    return CalibrationState(tuple(row["id"] for row in failed if _concerns(lab, row, instrument)), due, now > due)


def in_use(lab: Lab) -> Iterator[tuple[Activation, str]]:
    """Each active calibration with each instrument that measures a product of its."""
    active, seen = calibrations.active(lab.db), set()
    for instrument in lab.settings.instrument:
        for key, specification in lab.settings.specifications.items():
            activation = active.get(id_key(specification.calibration))
            measures_it = instrument.product is None or id_key(instrument.product) == key
            if activation and measures_it and (activation.digest, instrument.name) not in seen:
                seen.add((activation.digest, instrument.name))
                yield activation, instrument.name


def lift_suspension(lab: Lab, name: str, signature: Signature) -> list[str]:
    """Lift it on each instrument whose latest conclusive check is OK. Returns those instruments."""
    require(signature, Permission.APPROVE)
    with lab.db.transaction(signature.at):
        digest = calibrations.require_active(lab.db, name).digest
        history = checks.conclusive(lab.db, digest)
        latest = {row["instrument"]: row for row in history}
        suspended = {
            i.name: calibration_state(lab, digest, i.name, signature.at).suspended_by for i in lab.settings.instrument
        }
        if not any(suspended.values()):
            raise Refusal(f'calibration "{name}" is not suspended.')
        fixed = {
            instrument: failures
            for instrument, failures in suspended.items()
            if failures
            and (last := latest.get(instrument))
            and last["outcome"] == Outcome.OK
            and last["id"] > failures[-1]
        }
        if not fixed:
            raise Refusal(
                f'calibration "{name}" has had no OK check since it failed. Fix the cause, add AAS results and run '
                "`qcdaemon check`; or activate a new calibration."
            )
        signed = signatures.add(lab.db, signature, f"lifted the suspension of {name}")
        for failure in sorted({failure for failures in fixed.values() for failure in failures}):
            checks.add_lift(lab.db, failure, signed)
        detail = {"digest": digest, "instruments": list(fixed), "reason": signature.reason}
        lab.db.audit("suspension lifted", name, detail, signature.user)
    return list(fixed)


def warn_of_overdue(lab: Lab, now: datetime) -> None:
    """Once two weeks ahead, and once when it happens."""
    for activation, instrument in list(in_use(lab)):
        state = calibration_state(lab, activation.digest, instrument, now)
        word, day = "OVERDUE" if state.overdue else "DUE SOON", state.due.astimezone(lab.settings.site.zone).date()
        kind = f"{word} {activation.digest} {instrument} {day}"
        if now >= state.due - WARNING_AHEAD and not notices.last(lab.db, kind):
            notice = Notice(
                word=word,
                title=f"calibration {activation.name} on {instrument} needs a check by {day}",
                tone=Tone.BAD if state.overdue else Tone.CAUTION,
                summary=f"After {CHECK_INTERVAL.days} days with no conclusive check, no batch can PASS.",
                next_step="Send recent batches to AAS and upload the results; a check needs six or more.",
                audience=Audience.BOTH,
            )
            with lab.db.transaction(now):
                notices.add(lab.db, kind, notice)
                lab.db.audit(
                    f"calibration {word.lower()}", activation.name, {"instrument": instrument, "due": str(day)}
                )


def _concerns(lab: Lab, check: Row, instrument: str) -> bool:
    """A failure under a name that is no longer in the settings concerns all, so that renaming lifts nothing."""
    return check["instrument"] == instrument or not lab.settings.instrument_named(check["instrument"])
