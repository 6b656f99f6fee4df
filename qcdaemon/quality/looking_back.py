"""Bad news looks back: the doubts that later runs, maintenance and checks put on a result that was clear."""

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


def control_ground(
    sample: Sample, time: datetime, proof: Proof, timeline: Timeline, checked_until: datetime | None
) -> Ground | None:
    """From what followed one of the sample's spectra. With no good run before it, a failed run looks back only as far
    as AAS has `checked_until`."""
    result = sample.clear_result
    event = timeline.next_after(time)
    if result is None or event is None:
        return None
    if isinstance(event, Maintenance):
        if proof.kind is not ProofKind.RUN:
            return None
        text = f"{event.instrument} had maintenance with no control run first, which could hide a change in it."
        return Ground(Cause.MAINTENANCE, f"maintenance {event.id}", text)

    limits = sample.limits
    bias = event.deviation or 0
    has_run_before = timeline.run_before(time) is not None
    if event.outcome is RunOutcome.FAILED:
        is_checked = not has_run_before and checked_until is not None and time <= checked_until
        in_doubt = not is_checked and not passes_corrected(result, bias, limits)
    else:
        in_doubt = has_run_before and not limits.contain(limits.result(exact(corrected(result.value, bias))))
    if not in_doubt or event.id == proof.run:
        return None
    text = (
        f"The next control run ({event.id}, {event.outcome}) was {bias:+.2f} % off. "
        f"Corrected by that, sample {sample.number} is {corrected_text(result, bias, limits)}."
    )
    return Ground(Cause.CONTROL, f"run {event.id}", text)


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
