"""The control chart, and the mail about a failed run."""

from bisect import bisect_right
from collections.abc import Sequence
from datetime import tzinfo

import numpy as np
from markupsafe import Markup

from qcdaemon.records.batches import Test
from qcdaemon.records.checks import PassedBatch
from qcdaemon.records.controls import ControlTrend, Maintenance, Run, RunOutcome
from qcdaemon.records.reports import Audience, Listing, Notice, Tone
from qcdaemon.records.words import counted, some
from qcdaemon.reporting.svg import Chart, span

_FARTHEST = 3  # margins: a run farther out is drawn at the edge


def failed_run_notice(run: Run, calibration: str, at_risk: Sequence[PassedBatch], zone: tzinfo) -> Notice:
    summary = (
        f"Run {run.id} of lot {run.lot}, measured {run.started.astimezone(zone):%Y-%m-%d %H:%M}, is "
        f"{run.deviation:+.2f} % off its value; the margin is ±{run.margin:.2f} %."
    )
    next_step = "Find the cause, then measure the control again. Until a run is good, no new batch can PASS."
    if any(batch.has_doubt for batch in at_risk):
        next_step = f"Hold the batches marked with a doubt. {next_step}"
    if not at_risk:
        summary += " No batch has passed since the run before."
    listings = (at_risk_listing(at_risk, "the last good run"),) if at_risk else ()
    title = f"calibration {calibration} on {run.instrument}"
    return Notice("CONTROL FAILED", title, Tone.BAD, summary, next_step, listings, Audience.BOTH)


def at_risk_listing(at_risk: Sequence[PassedBatch], since: str) -> Listing:
    """Those with a doubt come first, since a mail may have to cut the list."""
    ordered = sorted(at_risk, key=lambda batch: not batch.has_doubt)
    return Listing(
        f"{counted(len(ordered), 'batch', 'batches')} passed since {since}",
        ("Batch", "Result", "Corrected", "Now"),
        tuple((b.name, b.result, b.corrected, "in doubt" if b.has_doubt else "still clear") for b in ordered),
        tuple(batch.link for batch in ordered),
    )


def control_chart(trend: ControlTrend, zone: tzinfo) -> Markup | None:
    return runs_chart(trend.runs, trend.maintenance, zone)


def runs_chart(oldest_first: Sequence[Run], work: Sequence[Maintenance], zone: tzinfo) -> Markup | None:
    runs = [run for run in oldest_first if run.deviation is not None and not run.invalidated]
    if not runs:
        return None
    margin = runs[-1].margin
    order = np.arange(len(runs))
    deviations = np.array([run.deviation for run in runs], dtype=float)
    is_good = np.array([run.outcome is RunOutcome.GOOD for run in runs])
    reach = np.clip(deviations, -_FARTHEST * margin, _FARTHEST * margin)
    x = (-0.8, len(runs) - 0.2)
    chart = Chart("Control chart", "Run", x, "Deviation, %", span(reach, [-margin, margin], pad=0.15))
    chart.x_ticks(
        [(n, f"{runs[n].started.astimezone(zone):%d %b}") for n in sorted({0, len(runs) // 2, len(runs) - 1})]
    )
    chart.level(margin, "margin").level(-margin).level(0, style="faint")
    times = [run.started for run in runs]
    for maintenance in work:
        if maintenance.time >= times[0]:
            chart.upright(bisect_right(times, maintenance.time) - 0.5, "own dashed")
    chart.line(order, deviations, "faint").points(order[is_good], deviations[is_good], "own")
    return chart.points(order[~is_good], deviations[~is_good], "bad", "triangle").svg()


def maintenance_message(at_risk: Sequence[Test]) -> str:
    step = "Measure the control when the work is done."
    if not at_risk:
        return step
    return (
        f"The control was not measured first, so these now have a doubt: {some([t.name for t in at_risk], 12)}. {step}"
    )
