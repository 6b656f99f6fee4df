"""The managers' weekly digest."""

from collections import Counter
from datetime import date, datetime, timedelta
from statistics import fmean

from qcdaemon.lab.batches.doubts import subject_of
from qcdaemon.lab.calibrations.control_runs import lots_of
from qcdaemon.lab.calibrations.control_state import control_trends
from qcdaemon.lab.calibrations.health_trends import health_warnings
from qcdaemon.lab.calibrations.suspensions import calibration_state, in_use
from qcdaemon.lab.intake.holds import held_files
from qcdaemon.lab.site import Lab
from qcdaemon.quality.limits import limits_of
from qcdaemon.records.batches import BatchLine, Verdict
from qcdaemon.records.controls import ControlTrend, Readiness
from qcdaemon.records.reports import Audience, Listing, Notice, Tone
from qcdaemon.records.words import counted, some
from qcdaemon.store import batch_lists, checks, doubts, notices, references

WEEK = timedelta(days=7)
TREND_WEEKS = 4
MOST_LISTED = 15
EXPIRY_WARNING = timedelta(days=30)


def send_weekly_digest(lab: Lab, now: datetime, period: str | None = None) -> Notice:
    notice = weekly_digest(lab, now)
    with lab.db.transaction(now):
        notices.add(lab.db, "digest", notice)
        checks.finish_period(lab.db, "digest", period)
        lab.db.audit("digest issued", notice.title)
    return notice


def weekly_digest(lab: Lab, now: datetime) -> Notice:
    recent = batch_lists.lines(lab.db, batch_lists.Search(start=now - TREND_WEEKS * WEEK))
    verdicts = Counter(line.verdict for line in recent if line.opened >= now - WEEK)
    open_items, states = _open_items(lab), _calibrations(lab, now)
    trends = control_trends(lab, now)
    in_force = all(
        calibration_state(lab, activation, instrument, now).in_force for activation, instrument in in_use(lab)
    )
    care = Listing("Instruments that need care", ("Instrument", "Warning"), tuple(health_warnings(lab).items()))
    has_remarks = any(_control_remarks(lab, trend, now) for trend in trends)
    all_well = in_force and not (open_items.rows or care.rows or has_remarks)
    counts = ", ".join(f"{verdicts[verdict]} {verdict}" for verdict in Verdict if verdicts[verdict])
    today = now.astimezone(lab.settings.site.zone).date()
    return Notice(
        word="WEEKLY DIGEST",
        title=f"{counted(verdicts.total(), 'batch', 'batches')} in the week to {today}",
        tone=Tone.PLAIN if all_well else Tone.CAUTION,
        summary=f"{counts}." if counts else "No batch was measured.",
        next_step="" if all_well else "See what is open, and the state of the calibrations and controls, below.",
        listings=tuple(
            listing
            for listing in (open_items, care, _trends(lab, recent, now), states, _controls(lab, trends, now))
            if listing.rows
        ),
        audience=Audience.REPORTS,
    )


def _trends(lab: Lab, recent: list[BatchLine], now: datetime) -> Listing:
    rows = []
    for product in lab.settings.specifications.values():
        limits = limits_of(product)
        own = [line for line in recent if (line.product, line.unit) == (product.code, limits.unit) and line.result]
        weeks = [
            [float(line.result or 0) for line in own if max(0, (now - line.opened) // WEEK) == back]
            for back in reversed(range(TREND_WEEKS))
        ]
        means = (f"{fmean(week):.{limits.decimals}f} ({len(week)})" if week else "–" for week in weeks)
        rows.append((f"{product.code}, {limits.unit}", *means))
    ends = (
        f"To {(now - back * WEEK).astimezone(lab.settings.site.zone):%d %b}" for back in reversed(range(TREND_WEEKS))
    )
    return Listing("Each week's mean result (and batches)", ("Product", *ends), tuple(rows))


def _open_items(lab: Lab) -> Listing:
    items = {
        verdict.value: [
            f"{line.product} {line.batch}"
            for line in batch_lists.lines(lab.db, batch_lists.Search(verdict=verdict, unsettled=True))
        ]
        for verdict in (Verdict.OOS, Verdict.INVALID, Verdict.CONFIRM, Verdict.INCOMPLETE)
    }
    items["Doubts"] = [f"{subject_of(lab, doubt)} (doubt {doubt.id})" for doubt in doubts.every(lab.db, only_open=True)]
    items["Held files"] = [hold.path for hold in held_files(lab)]
    items["Held AAS results"] = [reference.name for reference in references.held(lab.db)]
    return Listing(
        "Open", ("What", "Which"), tuple((what, some(names, MOST_LISTED)) for what, names in items.items() if names)
    )


def _calibrations(lab: Lab, now: datetime) -> Listing:
    rows, zone = [], lab.settings.site.zone
    for activation, instrument in in_use(lab):
        state = calibration_state(lab, activation, instrument, now)
        last = next(
            (c for c in checks.history(lab.db, activation.digest, 50).values() if c.instrument == instrument), None
        )
        told = (
            f"{last.agreement.outcome} on {last.at.astimezone(zone).date()}, with {counted(len(last.pairs), 'pair')}."
            if last
            else "None yet."
        )
        whose = ", its own" if activation.instrument else ""
        rows.append(
            (
                f"{activation.name} on {instrument}{whose}",
                state.status.text,
                f"{told} A conclusive one is due by {state.due.astimezone(zone).date()}.",
            )
        )
    return Listing("Calibrations", ("Calibration", "State", "Last check"), tuple(rows))


def _controls(lab: Lab, trends: list[ControlTrend], now: datetime) -> Listing:
    rows = []
    for trend in trends:
        outcomes = Counter(run.outcome for run in trend.runs if run.started >= now - WEEK and not run.invalidated)
        runs = ", ".join(f"{count} {outcome}" for outcome, count in outcomes.items()) or "None"
        remarks = " ".join(_control_remarks(lab, trend, now))
        if trend.state.readiness is Readiness.WAIVED:
            remarks = trend.state.text
        rows.append((f"{trend.state.calibration} on {trend.state.instrument}", runs, remarks or "–"))
    return Listing("Controls", ("Calibration", "Runs this week", "Remarks"), tuple(rows))


def _control_remarks(lab: Lab, trend: ControlTrend, now: datetime) -> list[str]:
    remarks = list(trend.warnings)
    if trend.state.readiness in (Readiness.FAILED, Readiness.NO_LOT):
        remarks.append(trend.state.text)
    elif lots := lots_of(lab, trend.state.calibration):
        last = max(lots, key=lambda lot: lot.expires or date.max)
        if last.has_expired((now + EXPIRY_WARNING).date()):
            remarks.append(f"Lot {last.label} expires on {last.expires}; register the next one.")
    return remarks
