"""What the bench, the Controls page and the weekly digest say about the control."""

from datetime import datetime, timedelta

from qcdaemon.lab.calibrations.control_runs import lots_of, timeline
from qcdaemon.lab.calibrations.suspensions import in_use
from qcdaemon.lab.site import Lab
from qcdaemon.quality.controls import RUN_SPECTRA, RUN_TIME, run_warnings
from qcdaemon.records.batches import Activation
from qcdaemon.records.controls import CONTROL, ControlState, ControlTrend, Readiness, Run, RunOutcome, Spectrometer
from qcdaemon.records.spectra import Prediction
from qcdaemon.store import controls, files
from qcdaemon.store.database import from_json

CHARTED_RUNS = 60
_LOOKED_AT = 20  # runs


def control_states(lab: Lab, now: datetime) -> list[ControlState]:
    return [control_state(lab, activation, instrument, now) for activation, instrument in in_use(lab)]


def control_trends(lab: Lab, now: datetime) -> list[ControlTrend]:
    trends = []
    for activation, instrument in in_use(lab):
        runs = controls.latest_runs(lab.db, activation.digest, instrument, CHARTED_RUNS)
        maintenance = [event for event in controls.maintenance(lab.db) if event.instrument == instrument]
        since_repair = [run for run in runs if not maintenance or run.started > maintenance[-1].time]
        state = control_state(lab, activation, instrument, now)
        trends.append(ControlTrend(state, tuple(runs), tuple(maintenance), tuple(run_warnings(since_repair))))
    return trends


def control_state(lab: Lab, activation: Activation, instrument: str, now: datetime) -> ControlState:
    readiness, text = _readiness(lab, activation, instrument, lab.instrument_time(instrument, now))
    if readiness in (Readiness.DUE, Readiness.NO_LOT):
        text += _about_the_last_file(lab, activation, instrument, now)
    if len(lab.settings.instrument) > 1:
        text = f"{instrument}: {text}"
    return ControlState(activation.name, instrument, readiness, text)


def _readiness(lab: Lab, activation: Activation, instrument: str, now: datetime) -> tuple[Readiness, str]:
    zone = lab.settings.site.zone
    runs = controls.latest_runs(lab.db, activation.digest, instrument, _LOOKED_AT)
    spectrometer = Spectrometer(instrument, files.last_serial(lab.db, instrument))
    events = timeline(runs, controls.maintenance(lab.db), spectrometer)
    time = now + timedelta(microseconds=1)
    run = events.run_before(time)
    if run and run.outcome is RunOutcome.FAILED:
        return Readiness.FAILED, (
            f"Control run {run.id} failed, {run.deviation:+.2f} % off. Find the cause, then measure the control again; "
            "until then, no batch that is measured can PASS."
        )
    if run and events.proof(time).run == run.id:
        until = run.good_until.astimezone(zone)
        day = "" if until.date() == now.astimezone(zone).date() else f" on {until:%d %b}"
        return Readiness.GOOD, f"Control good until {until:%H:%M}{day}."
    if activation.control_waived:
        return Readiness.WAIVED, "The control is waived."
    lots = [lot for lot in lots_of(lab, activation.name) if not lot.has_expired(now.astimezone(zone).date())]
    if not lots:
        return Readiness.NO_LOT, (
            f"Calibration {activation.name} has no control lot in date, so no batch can PASS. Have QA register one."
        )
    names = " or ".join(f"{CONTROL}_{lot.label}_1" for lot in lots[-2:])
    step = f"Measure the control: {RUN_SPECTRA} spectra, named {names}."
    last = next(events.before(time), None)
    if isinstance(last, Run) and last.outcome is RunOutcome.FLAGGED:
        step += " Its last spectra were flagged or disagreed, so clean the crystal first."
    return Readiness.DUE, step


def _about_the_last_file(lab: Lab, activation: Activation, instrument: str, now: datetime) -> str:
    """Why a control that was just measured has made no run."""
    file = controls.latest_file(lab.db, instrument)
    if file is None or file["is_in_a_run"] or abs(now - datetime.fromisoformat(file["acquired"])) > RUN_TIME:
        return ""
    if file["prediction"] is None:
        return f" {file['path']} is kept, but its lot is not registered for {activation.name}, or has expired."
    prediction = from_json(Prediction, file["prediction"])
    if prediction.flags:
        return f" {file['path']} is flagged ({', '.join(prediction.flags)}). {prediction.mismatch}".rstrip()
    return f" {file['path']} has arrived."
