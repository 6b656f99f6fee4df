"""The verdict: a pure function of a test's stored records."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from qcdaemon.quality.limits import Limits, exact, limits_of
from qcdaemon.quality.samples import Sample
from qcdaemon.records.batches import Judgement, Reading, Result, Specification, Use, Verdict, methods_of
from qcdaemon.records.checks import CalibrationStatus
from qcdaemon.records.controls import Proof
from qcdaemon.records.doubts import Cause, Doubt
from qcdaemon.records.spectra import Flag
from qcdaemon.records.words import capitalised, counted

# Stored with each judgement. Raise it with any change that could give the same evidence another verdict or result.
RULES = 2

WORST_FIRST = (Verdict.OOS, Verdict.INVALID, Verdict.INCOMPLETE, Verdict.CONFIRM, Verdict.PASS)
_NEXT_STEPS = {
    Verdict.OOS: "Hold the batch and open an OOS investigation.",
    Verdict.INVALID: "Find the cause, then have the sample invalidated and measure it again, or use AAS.",
    Verdict.CONFIRM: "Confirm by AAS before the batch is released.",
    Verdict.PASS: "Review this report; a person then releases the batch.",
    Verdict.WITHDRAWN: "Disregard earlier reports under this batch number.",
}


@dataclass(frozen=True)
class Evidence:
    specification: Specification
    unit: str  # the calibration's
    readings: Sequence[Reading]
    references: Sequence[Result] = ()  # accepted AAS results
    calibration_status: CalibrationStatus = CalibrationStatus.IN_FORCE
    settled: bool = False  # by an AAS result that is among the references
    floor: Verdict | None = None  # the worst verdict reported so far
    proofs: Mapping[int, Proof] = field(default_factory=dict)  # by reading; with none, the spectra alone are judged
    doubts: Sequence[Doubt] = ()  # that are open

    @property
    def limits(self) -> Limits:
        return limits_of(self.specification)

    @property
    def failing_references(self) -> list[Result]:
        return [reference for reference in self.references if not self.limits.contain(reference)]

    def set_aside(self, reading: Reading) -> Use | None:
        """Why a signed action has taken the reading out, if one has."""
        if reading.invalidated:
            return Use.INVALIDATED
        if reading.settled and self.settled:
            return Use.SETTLED
        return None


@dataclass(frozen=True)
class _Finding:
    """Something that prevents a PASS, and the best verdict that it allows."""

    verdict: Verdict
    reason: str
    result: Result | None = None
    step: str = ""


def is_worse(verdict: Verdict, other: Verdict) -> bool:
    return WORST_FIRST.index(verdict) < WORST_FIRST.index(other)


def judge(evidence: Evidence) -> Judgement:
    if not evidence.readings and not evidence.failing_references:
        reason = "Its measurements were reassigned to another batch."
        return Judgement(Verdict.WITHDRAWN, None, (reason,), _NEXT_STEPS[Verdict.WITHDRAWN], (), {}, 0, 0)

    samples = samples_of(evidence)
    findings = [finding for sample in samples for finding in _sample_findings(sample)]
    findings += _batch_findings(evidence, samples)
    findings.sort(key=lambda finding: WORST_FIRST.index(finding.verdict))
    worst = findings[0] if findings else _Finding(Verdict.PASS, "")
    if evidence.floor and is_worse(evidence.floor, worst.verdict):
        worst = _reported_before(evidence.floor)
        findings.insert(0, worst)
    if worst.verdict is Verdict.PASS and any(sample.waits_for_control for sample in samples):
        worst = _Finding(Verdict.INCOMPLETE, "No control run vouches for its spectra yet.", step="Measure the control.")
        findings.append(worst)

    uses = {reading.id: use for reading in evidence.readings if (use := evidence.set_aside(reading))}
    for sample in samples:
        uses |= sample.uses()
    samples_needed = len(samples) if evidence.settled else max(len(samples), evidence.specification.samples)
    return Judgement(
        verdict=worst.verdict,
        result=_result(worst.verdict, findings, samples, evidence),
        reasons=tuple(finding.reason for finding in findings),
        next_step=_next_step(worst, evidence),
        samples=tuple(sample.judgement() for sample in samples),
        uses=uses,
        received=sum(len(sample.counted) for sample in samples),
        needed=samples_needed * evidence.specification.replicates,
        references=tuple(evidence.references),
        settled=evidence.settled,
        proofs=dict(evidence.proofs),
        doubts=tuple(doubt.id for doubt in evidence.doubts),
    )


def samples_of(evidence: Evidence) -> list[Sample]:
    by_number = defaultdict(list)
    for reading in evidence.readings:
        if not evidence.set_aside(reading):
            by_number[reading.sample].append(reading)
    return [
        Sample(number, by_number[number], evidence.specification, evidence.unit, evidence.proofs)
        for number in sorted(by_number)
    ]


def _sample_findings(sample: Sample) -> Iterator[_Finding]:
    yield from _outside_the_limits(sample)
    yield from _no_result(sample)
    if sample.result and sample.limits.contain(sample.result):
        yield from _not_certain(sample, sample.result)


def _outside_the_limits(sample: Sample) -> Iterator[_Finding]:
    limits = sample.limits
    results = [("Sample", sample.result)]
    results += [("A further set of sample", sample.mean(readings)) for readings in sample.further_sets()]
    for what, result in results:
        if result and not limits.contain(result):
            reason = f"{what} {sample.number} is {result.text} {limits.unit}; the limits are {limits}."
            yield _Finding(Verdict.OOS, reason, result)


def _no_result(sample: Sample) -> Iterator[_Finding]:
    number = sample.number
    if sample.is_flagged:
        raised = {flag for reading in sample.suspect for flag in reading.prediction.flags}
        flags = ", ".join(flag for flag in Flag if flag in raised)
        yield _Finding(Verdict.INVALID, f"Sample {number} has {len(sample.suspect)} flagged spectra ({flags}).")
    elif not sample.is_complete:
        reason = f"Sample {number} has {len(sample.counted)} of the {sample.size} unflagged spectra that it needs."
        if sample.lost:
            reason += f" No control run can vouch for {len(sample.lost)} more."
        yield _Finding(Verdict.INCOMPLETE, reason, step=_measure_more(sample))
    if sample.is_complete and not sample.result:
        scatter = f"RSD {sample.rsd_percent:.2f} %; the limit is {sample.rsd_limit:g} %"
        yield _Finding(Verdict.INVALID, f"The spectra of sample {number} disagree: {scatter}.")


def _not_certain(sample: Sample, result: Result) -> Iterator[_Finding]:
    limits = sample.limits
    uncertainty = result.uncertainty or 0
    if not limits.clear(result.value, uncertainty):
        reason = f"Sample {sample.number} is {result.text} {limits.unit}, within its uncertainty of a limit ({limits})."
        yield _Finding(Verdict.CONFIRM, reason)
    elif not limits.clear(value := sample.corrected_value(), uncertainty):
        reason = (
            f"Corrected by its control run's deviation, sample {sample.number} is {limits.result(exact(value)).text} "
            f"{limits.unit}, which is not inside the limits by its uncertainty."
        )
        yield _Finding(Verdict.CONFIRM, reason)
    for reading in sample.spare:
        spare = sample.mean([reading])
        if not limits.contain(spare) or abs(spare.value - result.value) > 2 * uncertainty:
            reads = f"{spare.text} {limits.unit}, against {result.text}"
            yield _Finding(Verdict.CONFIRM, f"A further spectrum of sample {sample.number} reads {reads}.")


def _batch_findings(evidence: Evidence, samples: Sequence[Sample]) -> Iterator[_Finding]:
    limits = evidence.limits
    for reference in evidence.failing_references:
        method = capitalised(reference.method_name)
        reason = f"{method} found {reference.text} {limits.unit}, outside the limits of {limits}."
        yield _Finding(Verdict.OOS, reason, reference)
    if not evidence.settled and len(samples) < evidence.specification.samples:
        reason = f"{len(samples)} of {evidence.specification.samples} samples have been measured."
        yield _Finding(Verdict.INCOMPLETE, reason, step="Prepare and measure another sample.")
    if evidence.calibration_status is not CalibrationStatus.IN_FORCE:
        reason = f"The calibration was {evidence.calibration_status.text} when the batch was judged."
        yield _Finding(Verdict.CONFIRM, reason)
    for doubt in evidence.doubts:
        yield _Finding(Verdict.CONFIRM, f"Doubt {doubt.id}: {doubt.ground.text}", step=_doubt_step(doubt))


def _doubt_step(doubt: Doubt) -> str:
    if doubt.ground.cause is Cause.OTHER_TEST:
        return "Bring the batch's other test to its outcome."
    if doubt.ground.needs_investigation:
        return f"Hold the batch and investigate; QA can then close doubt {doubt.id}."
    return f"Confirm by AAS, or have QA close doubt {doubt.id}."


def _reported_before(floor: Verdict) -> _Finding:
    reason = f"It was reported {floor}, and only a signed action can improve a reported verdict."
    if floor is Verdict.CONFIRM:
        return _Finding(floor, reason, step="Have the batch rejudged if the cause is fixed, or confirm by AAS.")
    return _Finding(floor, reason)


def _result(
    verdict: Verdict, findings: Sequence[_Finding], samples: Sequence[Sample], evidence: Evidence
) -> Result | None:
    """The one nearest to, or farthest beyond, a limit."""
    if verdict is Verdict.OOS:
        results = [finding.result for finding in findings if finding.result]
    elif verdict in (Verdict.CONFIRM, Verdict.PASS):
        results = [sample.result for sample in samples if sample.result]
        if evidence.settled:
            results += evidence.references
    else:
        return None
    return min(results, key=lambda result: evidence.limits.room(result.value), default=None)


def _next_step(worst: _Finding, evidence: Evidence) -> str:
    method = methods_of(evidence.references)
    if evidence.settled and evidence.failing_references:
        method = capitalised(methods_of(evidence.failing_references))
        return f"{method} has confirmed the OOS: the batch must not be released."
    if worst.verdict is Verdict.OOS:
        is_from_reference = worst.result in evidence.references
        if evidence.references and not evidence.settled and not is_from_reference:
            where = "outside the limits too" if evidence.failing_references else "inside the limits"
            return f"Its {method} result is {where}. Hold the batch and finish the investigation; QA then settles it."
        return _NEXT_STEPS[Verdict.OOS]
    if any(doubt.ground.cause is Cause.HELD_FILE for doubt in evidence.doubts):
        return "Fix the held file that names this batch."  # which may be the missing spectrum
    if worst.verdict in (Verdict.CONFIRM, Verdict.INVALID) and evidence.references and not evidence.settled:
        return f"Have the batch settled by its {method} result."
    return worst.step or _NEXT_STEPS[worst.verdict]


def _measure_more(sample: Sample) -> str:
    missing = counted(sample.size - len(sample.counted), "more spectrum", "more spectra")
    what = f"{missing} of sample {sample.number}"
    latest = sample.readings[-1].prediction
    if sample.readings[-1] in sample.lost:
        return f"After a good control run, measure {what}."
    if latest.mismatch:
        return f"With the right experiment file and a fresh background, measure {what}."
    if latest.flags:
        return f"Clean and refill the crystal, then measure {what}."
    return f"Measure {what}."
