"""Bad news looks back: the doubts that later runs, maintenance and checks put on a result that was clear."""

from collections.abc import Callable, Iterator
from datetime import datetime

from qcdaemon.quality.controls import Timeline
from qcdaemon.quality.limits import Limits, corrected, exact
from qcdaemon.quality.samples import Sample
from qcdaemon.records.batches import Result
from qcdaemon.records.checks import Failure, Suspension
from qcdaemon.records.controls import Maintenance, Proof, ProofKind, RunOutcome
from qcdaemon.records.doubts import Cause, Ground


def passes_corrected(result: Result, bias: float | None, limits: Limits) -> bool:
    """A bias of None is a failure on scatter, after which nothing is known to pass."""
    return bias is not None and limits.clear(corrected(result.value, bias), result.uncertainty or 0)


def corrected_text(result: Result, bias: float, limits: Limits) -> str:
    return f"{limits.result(exact(corrected(result.value, bias))).text} {limits.unit}"


def maintenance_ground(sample: Sample, time: datetime, proof: Proof, timeline: Timeline) -> Ground | None:
    """From maintenance that followed one of the sample's spectra with no run between."""
    event = timeline.next_after(time)
    if sample.clear_result and isinstance(event, Maintenance) and proof.kind is ProofKind.RUN:
        text = f"{event.instrument} had maintenance with no control run first, which could hide a change in it."
        return Ground(Cause.MAINTENANCE, f"maintenance {event.id}", text)
    return None


def control_grounds(
    sample: Sample,
    time: datetime,
    proof: Proof,
    timeline: Timeline,
    checked_until: Callable[[datetime], datetime | None],
) -> Iterator[Ground]:
    """From each run that followed one of the sample's spectra, up to the first good one.

    With no run before the spectrum, a failed run looks back only as far as AAS had `checked_until` before that run.
    """
    result = sample.clear_result
    if result is None:
        return
    limits = sample.limits
    has_run_before = timeline.run_before(time) is not None
    for run in timeline.runs_to_next_good(time):
        bias = run.deviation or 0
        if run.outcome is RunOutcome.FAILED:
            checked = None if has_run_before else checked_until(run.started)
            in_doubt = (checked is None or time > checked) and not passes_corrected(result, bias, limits)
        else:
            is_outside = not limits.contain(limits.result(exact(corrected(result.value, bias))))
            in_doubt = has_run_before and is_outside and run.id != proof.run and run is timeline.next_after(time)
        if in_doubt:
            text = (
                f"A later control run ({run.id}, {run.outcome}) was {bias:+.2f} % off. "
                f"Corrected by that, sample {sample.number} is {corrected_text(result, bias, limits)}."
            )
            yield Ground(Cause.CONTROL, f"run {run.id}", text)


def check_ground(sample: Sample, time: datetime, suspension: Suspension) -> Ground | None:
    """From a failed check of the instrument that measured one of the sample's spectra."""
    result = sample.clear_result
    key = f"check {suspension.number}"
    if result is None:
        return None
    if time > suspension.check.found_at:
        if suspension.right_from is None or time >= suspension.right_from:
            return None  # while the suspension holds, nothing passes anyway
        text = (
            f"It was measured after check {suspension.number} failed, and before AAS showed the instrument right again."
        )
        return Ground(Cause.CHECK, key, text)
    for failure in suspension.failures:
        if not is_at_risk(failure, time) or passes_corrected(result, failure.bias, sample.limits):
            continue
        if failure.bias is None:
            return Ground(Cause.CHECK, key, f"Check {suspension.number} against AAS failed on scatter.")
        text = (
            f"Check {suspension.number} against AAS found a bias of {failure.bias:+.2f} %. "
            f"Corrected by that, sample {sample.number} is {corrected_text(result, failure.bias, sample.limits)}."
        )
        return Ground(Cause.CHECK, key, text)
    return None


def is_at_risk(failure: Failure, measured: datetime) -> bool:
    return failure.since is None or measured > failure.since
