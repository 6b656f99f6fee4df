"""The yearly review as a report."""

from dataclasses import dataclass
from datetime import datetime, tzinfo

import numpy as np
from markupsafe import Markup

from qcdaemon.quality.capability import CAPABLE, ENOUGH_RESULTS
from qcdaemon.quality.limits import limits_of
from qcdaemon.records.batches import Verdict
from qcdaemon.records.checks import Outcome
from qcdaemon.records.controls import RunOutcome
from qcdaemon.records.reports import Letterhead, Tone
from qcdaemon.records.words import counted
from qcdaemon.records.yearly_review import ControlRuns, Series, YearlyReview
from qcdaemon.reporting.controls import runs_chart
from qcdaemon.reporting.rendering import render
from qcdaemon.reporting.svg import Chart, span

MOST_LISTED = 1000  # tests; a longer list belongs in an export
_FARTHEST = 1.5  # widths of the limits from their middle: a result farther out is drawn at the edge
_HALF_A_DAY = 12 * 3600


@dataclass(frozen=True)
class Headline:
    word: str
    tone: Tone
    concerns: tuple[str, ...]


def render_review(review: YearlyReview, letterhead: Letterhead) -> str:
    zone = letterhead.zone
    return render(
        "yearly_review.html.j2",
        letterhead=letterhead,
        review=review,
        headline=headline(review),
        result_charts=[_results_chart(series, zone) for series in review.series],
        control_charts=[_control_chart(review, group, zone) for group in review.controls],
        limits_of=limits_of,
        run_outcomes=RunOutcome,
        enough=ENOUGH_RESULTS,
        most_listed=MOST_LISTED,
    )


def headline(review: YearlyReview) -> Headline:
    concerns = _concerns(review)
    if not review.tests:
        return Headline("NO TESTS", Tone.PLAIN, concerns)
    if review.oos:
        return Headline(f"{len(review.oos)} OOS", Tone.BAD if review.still_oos else Tone.CAUTION, concerns)
    return Headline("NO OOS", Tone.CAUTION if concerns else Tone.GOOD, concerns)


def _concerns(review: YearlyReview) -> tuple[str, ...]:
    """What the reader should look at, gravest first."""
    verdicts = review.verdicts
    undecided = sum(verdicts.get(verdict, 0) for verdict in (Verdict.INVALID, Verdict.INCOMPLETE, Verdict.CONFIRM))
    failed_checks = sum(check.agreement.outcome is Outcome.FAILED for check in review.checks)
    failed_runs = sum(group.count(RunOutcome.FAILED) for group in review.controls)
    changes = sum(not change.is_added for change in review.changes)
    concerns = []
    if review.still_oos:
        concerns.append(f"{counted(review.still_oos, 'test')} still OOS")
    if replaced := len(review.oos) - review.still_oos:
        concerns.append(f"{counted(replaced, 'test')} no longer OOS")
    if any(series.counted.ppk is not None and series.counted.ppk < CAPABLE for series in review.series):
        concerns.append(f"a Ppk below {CAPABLE}")
    if failed_checks:
        concerns.append(counted(failed_checks, "failed check"))
    if failed_runs:
        concerns.append(counted(failed_runs, "failed control run"))
    if changes:
        concerns.append(f"{counted(changes, 'change')} of specification")
    if undecided:
        concerns.append(f"{counted(undecided, 'test')} not yet decided")
    if review.awaiting_review:
        concerns.append(f"{counted(review.awaiting_review, 'test')} awaiting review")
    return tuple(concerns)


def _results_chart(series: Series, zone: tzinfo) -> Markup:
    limits = limits_of(series.specification)
    low, high = float(limits.low), float(limits.high)
    times = np.array([judged.opened.timestamp() for judged in series.results])
    values = np.array([judged.result.value for judged in series.results if judged.result])
    is_oos = np.array([judged.verdict is Verdict.OOS for judged in series.results])
    by_reference = np.array([judged.result.by_aas for judged in series.results if judged.result])

    reach = np.clip(values, limits.middle - _FARTHEST * limits.width, limits.middle + _FARTHEST * limits.width)
    x = span([times[0] - _HALF_A_DAY, times[-1] + _HALF_A_DAY])
    chart = Chart("Results", "Measured", x, f"Result, {limits.unit}", span(reach, [low, high], pad=0.15))
    days = {f"{datetime.fromtimestamp(at, zone):%d %b %y}": at for at in np.linspace(times[0], times[-1], 3)}
    chart.x_ticks([(at, day) for day, at in days.items()])
    for chosen, style, mark in (
        (~is_oos & ~by_reference, "plain", "dot"),
        (~is_oos & by_reference, "own", "square"),
        (is_oos & ~by_reference, "bad", "triangle"),
        (is_oos & by_reference, "bad", "square"),
    ):
        chart.points(times[chosen], values[chosen], style, mark)
    if series.counted.mean is not None:
        chart.level(series.counted.mean, style="own")
    return chart.level(low, str(limits.low)).level(high, str(limits.high)).svg()


def _control_chart(review: YearlyReview, group: ControlRuns, zone: tzinfo) -> Markup | None:
    return runs_chart(group.runs, [work for work in review.maintenance if work.instrument == group.instrument], zone)
