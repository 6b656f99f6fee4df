"""The verdict: a pure function of a test's stored records."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from decimal import Decimal

from qcdaemon.quality.limits import Limits, exact, limits_of
from qcdaemon.records.batches import Judgement, Reading, Result, SampleJudgement, Specification, Use, Verdict
from qcdaemon.records.spectra import Flag

WORST_FIRST = (Verdict.OOS, Verdict.INVALID, Verdict.INCOMPLETE, Verdict.CONFIRM, Verdict.PASS)
_SLIPS = {Flag.ACQUISITION, Flag.SIGNAL}  # faults of the measuring, which say nothing about the sample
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
    cautions: Sequence[str] = ()  # reasons outside the spectra not to PASS
    settled: bool = False  # by an AAS result that is among the references
    floor: Verdict | None = None  # the worst verdict reported so far


@dataclass(frozen=True)
class _Finding:
    verdict: Verdict
    reason: str
    result: Result | None = None
    step: str = ""


@dataclass
class _Tally:
    samples: list[SampleJudgement] = field(default_factory=list)
    uses: dict[int, Use] = field(default_factory=dict)


def judge(evidence: Evidence) -> Judgement:
    specification, limits, tally = evidence.specification, limits_of(evidence.specification), _Tally()
    if not evidence.readings and all(map(limits.admit, evidence.references)):
        reason = "Its measurements were reassigned to another batch."
        return Judgement(Verdict.WITHDRAWN, None, (reason,), _NEXT_STEPS[Verdict.WITHDRAWN], (), {}, 0, 0)
    findings = sorted(_findings(evidence, limits, tally), key=lambda finding: WORST_FIRST.index(finding.verdict))
    verdict = findings[0].verdict if findings else Verdict.PASS
    if evidence.floor and WORST_FIRST.index(evidence.floor) < WORST_FIRST.index(verdict):
        verdict = evidence.floor
        reason = f"It was reported {verdict}, and only a signed action can improve a reported verdict."
        step = (
            "Have the batch rejudged if the cause is mended, or confirm by AAS." if verdict is Verdict.CONFIRM else ""
        )
        findings.insert(0, _Finding(verdict, reason, step=step))

    results = []
    if verdict is Verdict.OOS:
        results = [finding.result for finding in findings if finding.verdict is verdict and finding.result]
    elif verdict in (Verdict.CONFIRM, Verdict.PASS):
        results = [sample.result for sample in tally.samples if sample.result]
        results += evidence.references if evidence.settled else []
    next_step = (findings[0].step if findings else "") or _NEXT_STEPS[verdict]
    if verdict in (Verdict.CONFIRM, Verdict.INVALID) and evidence.references and not evidence.settled:
        next_step = "Have the batch settled by its AAS result."
    if verdict is Verdict.OOS and evidence.settled and not all(map(limits.admit, evidence.references)):
        next_step = "AAS has confirmed the OOS: the batch must not be released."
    samples = max(len(tally.samples), 0 if evidence.settled else specification.samples)
    return Judgement(
        verdict=verdict,
        result=min(results, key=lambda result: limits.room(result.value), default=None),
        reasons=tuple(finding.reason for finding in findings),
        next_step=next_step,
        samples=tuple(tally.samples),
        uses=tally.uses,
        received=sum(min(sample.received, specification.replicates) for sample in tally.samples),
        needed=samples * specification.replicates,
        references=tuple(evidence.references),
        settled=evidence.settled,
    )


def _findings(evidence: Evidence, limits: Limits, tally: _Tally) -> Iterator[_Finding]:
    """Everything that stands in the way of a PASS."""
    specification = evidence.specification
    samples: dict[int, list[Reading]] = {}
    for reading in sorted(evidence.readings, key=lambda reading: (reading.acquired, reading.measurement)):
        if reading.invalidated or (reading.settled and evidence.settled):
            tally.uses[reading.id] = Use.INVALIDATED if reading.invalidated else Use.SETTLED
        else:
            samples.setdefault(reading.sample, []).append(reading)
    factor = limits.factor(evidence.unit, specification.dilution)
    for number in sorted(samples):
        yield from _sample_findings(number, samples[number], specification, factor, tally)
    for reference in evidence.references:
        if not limits.admit(reference):
            reason = f"AAS found {reference.text} {limits.unit}, outside the limits of {limits}."
            yield _Finding(Verdict.OOS, reason, reference)
    if not evidence.settled and len(samples) < specification.samples:
        reason = f"{len(samples)} of {specification.samples} samples have been measured."
        yield _Finding(Verdict.INCOMPLETE, reason, step="Prepare and measure another sample.")
    yield from (_Finding(Verdict.CONFIRM, caution) for caution in evidence.cautions)


def _sample_findings(
    number: int, readings: list[Reading], specification: Specification, factor: Decimal, tally: _Tally
) -> Iterator[_Finding]:
    limits, size = limits_of(specification), specification.replicates
    clean = [reading for reading in readings if _is_clean(reading)]
    flagged = [reading for reading in readings if not _is_clean(reading)]
    first, spare = clean[:size], clean[size:]
    complete = len(first) == size
    tally.uses |= {reading.id: Use.FLAGGED for reading in flagged} | {reading.id: Use.SPARE for reading in spare}
    tally.uses |= {reading.id: Use.USED if complete else Use.WAITING for reading in first}

    def mean(group: list[Reading]) -> Result:
        value = sum(exact(reading.prediction.value or 0) for reading in group) * factor / len(group)
        return limits.result(value, max(reading.prediction.uncertainty or 0 for reading in group) * float(factor))

    rsd = _rsd_percent([reading.prediction.value or 0 for reading in first]) if complete else None
    result = mean(first) if rsd is not None and rsd <= specification.rsd_percent else None
    against_it = [reading for reading in flagged if not _SLIPS.intersection(reading.prediction.flags)]
    outside = result is not None and not limits.admit(result)
    tally.samples.append(SampleJudgement(number, len(clean), result if outside or len(against_it) < 2 else None, rsd))

    if result and outside:
        yield _Finding(Verdict.OOS, f"Sample {number} is {result.text} {limits.unit}; the limits are {limits}.", result)
    for start in range(0, len(spare) - size + 1, size):
        if not limits.admit(further := mean(spare[start : start + size])):
            reason = f"A further set of sample {number} is {further.text} {limits.unit}; the limits are {limits}."
            yield _Finding(Verdict.OOS, reason, further)
    if len(against_it) >= 2:
        flags = ", ".join(flag for flag in Flag if any(flag in reading.prediction.flags for reading in against_it))
        yield _Finding(Verdict.INVALID, f"Sample {number} has {len(against_it)} flagged spectra ({flags}).")
    elif not complete:
        reason = f"Sample {number} has {len(clean)} of the {size} unflagged spectra that it needs."
        yield _Finding(Verdict.INCOMPLETE, reason, step=_measure_again(number, size - len(clean), readings[-1]))
    if complete and not result:
        reason = (
            f"The spectra of sample {number} disagree: RSD {rsd:.2f} %; the limit is {specification.rsd_percent:g} %."
        )
        yield _Finding(Verdict.INVALID, reason)
    if result and not outside:
        margin = result.uncertainty or 0
        if not limits.room(result.value) > margin:
            reason = f"Sample {number} is {result.text} {limits.unit}, within its uncertainty of a limit ({limits})."
            yield _Finding(Verdict.CONFIRM, reason)
        for single in (mean([reading]) for reading in spare):
            if not (limits.admit(single) and abs(single.value - result.value) <= 2 * margin):
                reason = (
                    f"A further spectrum of sample {number} reads {single.text} {limits.unit}, against {result.text}."
                )
                yield _Finding(Verdict.CONFIRM, reason)


def _is_clean(reading: Reading) -> bool:
    """Positively so: a missing number or a NaN is never clean."""
    prediction = reading.prediction
    if prediction.flags or prediction.value is None or prediction.uncertainty is None:
        return False
    return math.isfinite(prediction.value) and 0 <= prediction.uncertainty < math.inf


def _rsd_percent(values: list[float]) -> float:
    mean = math.fsum(values) / len(values)
    sd = math.sqrt(math.fsum((value - mean) ** 2 for value in values) / max(1, len(values) - 1))
    return 100 * sd / max(abs(mean), 1e-100)


def _measure_again(number: int, missing: int, latest: Reading) -> str:
    step = f"easure {missing} more {'spectrum' if missing == 1 else 'spectra'} of sample {number}."
    if latest.prediction.mismatch:
        return f"With the right experiment file and a fresh background, m{step}"
    return f"Clean and refill the crystal, then m{step}" if latest.prediction.flags else f"M{step}"
