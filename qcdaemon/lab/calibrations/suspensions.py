"""Whether a calibration is in force. A suspension belongs to the instrument and the product, whatever is activated."""

from datetime import datetime, timedelta

from qcdaemon.lab.calibrations.choosing import active_on_each
from qcdaemon.lab.site import Lab
from qcdaemon.records.batches import Activation
from qcdaemon.records.checks import CalibrationState, Check, Outcome, Suspension
from qcdaemon.records.reports import Audience, Notice, Tone
from qcdaemon.records.spectra import id_key
from qcdaemon.store import calibrations, checks, controls, notices
from qcdaemon.store.database import Row

CHECK_INTERVAL = timedelta(days=90)
WARNING_AHEAD = timedelta(days=14)


def suspensions(lab: Lab) -> list[Suspension]:
    """Every suspension that there has been, oldest first."""
    found = []
    for number, check in checks.with_outcome(lab.db, Outcome.FAILED).items():
        every_end = checks.suspension_ends(lab.db, number)
        for instrument in _instruments_named(lab, check.instrument):
            for product in failed_products(lab, check):
                ends = [end for end in every_end if _ends(lab, end, instrument, product)]
                lifts = [datetime.fromisoformat(end["right_from"]) for end in ends if end["right_from"]]
                cleared = frozenset(end["digest"] for end in ends if end["digest"])
                found.append(Suspension(number, check, instrument, product, min(lifts, default=None), cleared))
    return found


def holding(lab: Lab, activation: Activation, instrument: str) -> list[Suspension]:
    """The suspensions that stop this calibration's products on this instrument."""
    products = {id_key(product.code) for product in lab.settings.products_using(activation.name)}
    return [
        s
        for s in suspensions(lab)
        if s.instrument == instrument and s.product in products and s.holds_for(activation.digest)
    ]


def due_date(lab: Lab, digest: str, instrument: str, now: datetime) -> datetime:
    """For the next conclusive check. Activating the same calibration again does not move it."""
    start = checks.first_activated(lab.db, digest) or now
    return max(checks.checked_until(lab.db, digest, instrument) or start, start) + CHECK_INTERVAL


def calibration_state(lab: Lab, activation: Activation, instrument: str, now: datetime) -> CalibrationState:
    products = sorted({suspension.product for suspension in holding(lab, activation, instrument)})
    due = due_date(lab, activation.digest, instrument, now)
    return CalibrationState(tuple(products), due, now > due)


def state_problem(lab: Lab, activation: Activation, instrument: str, now: datetime) -> str:
    """Why no batch can PASS, and the remedy; empty if the calibration is in force."""
    state = calibration_state(lab, activation, instrument, now)
    what = f"The calibration {activation.name} on {instrument} is {state.status.text}"
    if state.suspended:
        return (
            f"{what}, so no batch of {' or '.join(state.suspended)} can PASS. "
            "Fix the cause, add AAS results for new samples and run a check; then have it lifted."
        )
    return f"{what}, so no batch can PASS. Add AAS results and run a check." if state.overdue else ""


def in_use(lab: Lab) -> list[tuple[Activation, str]]:
    """Each active calibration with each of its instruments that measures one of its products."""
    found = []
    for activation, instrument in active_on_each(lab):
        products = lab.settings.products_using(activation.name)
        if any(lab.instrument(instrument).measures(product.code) for product in products):
            found.append((activation, instrument))
    return found


def fixed_after(lab: Lab, suspension: Suspension) -> datetime:
    """Only samples measured after this say whether the fault is gone: the failure, or the last maintenance since."""
    times = [suspension.check.found_at]
    for maintenance in controls.maintenance(lab.db):
        was_suspended = suspension.right_from is None or maintenance.time < suspension.right_from
        if maintenance.instrument == suspension.instrument and was_suspended:
            times.append(maintenance.time)
    return max(times)


def warn_of_overdue(lab: Lab, now: datetime) -> None:
    """Once two weeks ahead, and once when it happens."""
    for activation, instrument in in_use(lab):
        state = calibration_state(lab, activation, instrument, now)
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


def failed_products(lab: Lab, check: Check) -> list[str]:
    """Those that used the calibration then, and any that has been given it since."""
    products = {*check.products, *(pair.product for pair in check.pairs if pair.product)}
    products |= {id_key(product.code) for product in lab.settings.products_using(check.calibration)}
    for activation in calibrations.active(lab.db).values():
        if activation.digest == check.digest:
            products |= {id_key(product.code) for product in lab.settings.products_using(activation.name)}
    return sorted(products - set(check.agreement.spared))


def _instruments_named(lab: Lab, name: str) -> list[str]:
    """A name that is no longer in the settings could now be any of them, so that renaming lifts nothing."""
    if lab.settings.instrument_named(name):
        return [name]
    return [instrument.name for instrument in lab.settings.instrument]


def _ends(lab: Lab, end: Row, instrument: str, product: str) -> bool:
    if end["instrument"] is None:
        return True
    return end["product"] == product and instrument in _instruments_named(lab, end["instrument"])
