"""The grounds for doubts that a batch's own records give. Those about the instrument are in `looking_back`."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import timedelta, tzinfo
from decimal import Decimal
from itertools import combinations

from qcdaemon.quality.limits import Limits, exact
from qcdaemon.quality.references import reference_result
from qcdaemon.quality.samples import Sample
from qcdaemon.quality.verdicts import Evidence
from qcdaemon.records.batches import Hold, Reading, Revision, Test, Verdict
from qcdaemon.records.doubts import Cause, Ground, Mention, MentionKind
from qcdaemon.records.errors import Refusal
from qcdaemon.records.ids import are_similar, contains_id, plain_id
from qcdaemon.records.references import Assay, Reference, ReferenceState
from qcdaemon.records.spectra import Flag, Prediction
from qcdaemon.records.words import capitalised

CLOCK_TOLERANCE = timedelta(hours=2)
_NUMBERS = (re.compile(r"(?<![\w.])\d+(?:\.\d+)?"), re.compile(r"(?<![\w.])\d+,\d+"))  # with a point, or a comma


def held_files(holds: Iterable[Hold]) -> Iterator[Ground]:
    for hold in holds:
        yield Ground(Cause.HELD_FILE, f"file {hold.file}", f"The held file {hold.path} names this batch.")


def results_not_counted(results: Iterable[Reference], limits: Limits) -> Iterator[Ground]:
    """A batch's AAS results that are held, or failing and set aside, or in a unit that its limits no longer take."""
    for result in results:
        what = f"{capitalised(result.method_name)} result {result.id}"
        try:
            found = reference_result(result, limits)
        except Refusal as refusal:
            if result.state is not ReferenceState.REJECTED:
                yield Ground(
                    Cause.AAS_ROW, f"unit {result.id}", f"{what} cannot be compared with the limits: {refusal}"
                )
            continue
        is_failing = not limits.contain(found)
        if result.state is ReferenceState.HELD:
            yield Ground(Cause.AAS_ROW, f"held {result.id}", f"{what} is held. {result.doubt}", is_failing)
        elif is_failing and not result.is_current:
            text = f"{what} was {found.text} {limits.unit}, outside the limits, and was {result.state.text}."
            yield Ground(Cause.FAILING_RESULT, f"result {result.id}", text, needs_investigation=True)


def row_not_accepted(mention: Mention, results: Iterable[Reference], limits: Limits) -> Ground | None:
    """It is answered by the same reading, accepted inside the limits; a row left empty, by any such result since."""
    is_failing = _is_inside(mention.value, mention.unit, mention.dilution, limits) is False
    for result in _passing(results, limits):
        if result.value == mention.value and not is_failing:
            return None
        if mention.kind is MentionKind.EMPTY_AAS_ROW and result.entry > mention.entry:
            return None
    return Ground(Cause.AAS_ROW, f"mention {mention.id}", mention.text, is_failing)


def file_not_read(mention: Mention, batch: str, results: Iterable[Reference], limits: Limits) -> Ground | None:
    """It is answered once each line that names the batch holds a reading that was accepted inside the limits."""
    accepted = {result.value for result in _passing(results, limits)}
    for line in (mention.content or "").splitlines():
        numbers = {float(number.replace(",", ".")) for pattern in _NUMBERS for number in pattern.findall(line)}
        if contains_id(line, plain_id(batch)) and accepted.isdisjoint(numbers):
            return Ground(Cause.AAS_ROW, f"mention {mention.id}", mention.text)
    return None


def lost_record(mention: Mention, limits: Limits) -> Ground:
    is_failing = _is_inside(mention.value, mention.unit, mention.dilution, limits) is False
    return Ground(Cause.RESTORE, f"mention {mention.id}", mention.text, mention.needs_investigation or is_failing)


def lost_under_similar_ids(lost: Iterable[Mention], product: str, batch: str, limits: Limits) -> Iterator[Ground]:
    """An OOS or a failing AAS result that a restore took away."""
    for mention in lost:
        is_similar = mention.product == product and mention.name != plain_id(batch) and are_similar(mention.name, batch)
        if is_similar and lost_record(mention, limits).needs_investigation:
            text = f'"{product} {mention.name}" has nearly the same id, and had a failing result before a restore.'
            yield Ground(Cause.RESTORE, f"similar mention {mention.id}", text, needs_investigation=True)


def unused_estimates(samples: Iterable[Sample], is_being_measured: bool) -> Iterator[Ground]:
    """Those outside the limits. One flagged spectrum that was measured again is an ordinary day, and none of these."""
    for sample in samples:
        unused = [(reading, "no control vouches for it") for reading in sample.lost]
        if not sample.is_complete and not is_being_measured:
            unused += [(reading, "its sample is unfinished") for reading in sample.counted]
        mismatched = [reading for reading in sample.flagged if Flag.ACQUISITION in reading.prediction.flags]
        for reading in mismatched:
            if len(mismatched) > 1 or len(reading.prediction.flags) == 1:
                unused.append((reading, "it was not measured as the calibration requires"))
        for reading, why in unused:
            if estimate := outside(reading.prediction, sample.factor, sample.limits):
                text = f"{reading.file} reads {estimate}, and is not used: {why}."
                yield Ground(Cause.UNUSED_ESTIMATE, f"estimate {reading.measurement}", text)


def estimate_elsewhere(measurement: str, prediction: Prediction, evidence: Evidence, what: str) -> Ground | None:
    """A spectrum that was, or may be, of this batch. `what` says which it is, and where it went."""
    factor = evidence.limits.factor(evidence.unit, evidence.specification.dilution)
    if estimate := outside(prediction, factor, evidence.limits):
        return Ground(
            Cause.ESTIMATE_ELSEWHERE, f"elsewhere {measurement}", f"{what} It reads {estimate} as this product."
        )
    return None


def odd_readings(samples: Iterable[Sample], is_too_early: Callable[[Reading], bool]) -> Iterator[Ground]:
    """Those that may not be what their names or times say."""
    for sample in samples:
        for reading in sample.readings:
            which = f"{sample.number} {reading.acquired:%Y-%m-%d}"
            if reading.recorded_as:
                text = f'Sample {sample.number} was measured as "{reading.recorded_as}", and its files were renamed.'
                yield Ground(Cause.RENAMED, f"renamed {which} {reading.recorded_as}", text)
            if reading.arrived and reading.acquired - reading.arrived > CLOCK_TOLERANCE:
                text = f"{reading.file} records a time over two hours after it arrived. Check the clock."
                yield Ground(Cause.TIME, f"time {which}", text)
            elif is_too_early(reading):
                text = (
                    f"{reading.file} is new, but records a time before the since setting. Check the instrument's clock."
                )
                yield Ground(Cause.TIME, f"time {which}", text)


def preparations_differ(samples: Iterable[Sample], limits: Limits) -> Iterator[Ground]:
    results = [(sample.number, sample.result) for sample in samples if sample.result]
    for (first, one), (second, other) in combinations(results, 2):
        if not (limits.contain(one) and limits.contain(other)):
            continue  # that is an OOS
        uncertainty = max(one.uncertainty or 0, other.uncertainty or 0)
        if abs(one.value - other.value) > max(2 * uncertainty, limits.width / 3):
            text = f"Samples {first} and {second} differ too much: {one.text} and {other.text} {limits.unit}."
            yield Ground(Cause.PREPARATIONS, f"samples {first} {second} {one.text} {other.text}", text)


def other_test(other: Test, verdict: Verdict, zone: tzinfo) -> Ground:
    text = f"This batch's test of {other.opened.astimezone(zone).date()} is {verdict}."
    return Ground(Cause.OTHER_TEST, f"test {other.id} {verdict}", text, verdict is Verdict.OOS)


def similar_id(name: str, key: str, verdict: Verdict) -> Ground:
    text = f'"{name}" has nearly the same id, and is {verdict}.'
    return Ground(Cause.SIMILAR_ID, f"similar {key} {verdict}", text, verdict is Verdict.OOS)


def similar_result(name: str, key: str) -> Ground:
    text = f'"{name}" has nearly the same id, and an AAS result outside the limits.'
    return Ground(Cause.SIMILAR_ID, f"similar {key} {Verdict.OOS}", text, needs_investigation=True)


def is_in_verdict(result: Reference, stored: Revision | None, verdicts: Sequence[Verdict]) -> bool:
    """Whether its test's verdict speaks for it: an OOS shows it, and a PASS that followed it has QA's answer.

    `verdicts` are the stored one, and any that the test is about to get, apart from its doubts.
    """
    if Verdict.OOS in verdicts:
        return True
    if stored is None or stored.entry < result.entry or result.state is ReferenceState.HELD:
        return False
    return stored.judgement.verdict is Verdict.PASS


def failing_ids(results: Iterable[Reference], limits: Limits) -> list[int]:
    """Of those outside the limits that QA has not rejected."""
    kept = [result for result in results if result.state is not ReferenceState.REJECTED]
    return [result.id for result in kept if _is_inside(result.value, result.unit, result.dilution, limits) is False]


def outside(prediction: Prediction, factor: Decimal, limits: Limits) -> str:
    """The estimate with its unit, if it is outside the limits."""
    if prediction.value is None or not math.isfinite(prediction.value):
        return ""
    result = limits.result(exact(prediction.value) * factor)
    return "" if limits.contain(result) else f"{result.text} {limits.unit}"


def _passing(results: Iterable[Reference], limits: Limits) -> list[Reference]:
    accepted = [result for result in results if result.state is ReferenceState.ACCEPTED]
    return [result for result in accepted if _is_inside(result.value, result.unit, result.dilution, limits)]


def _is_inside(value: float | None, unit: str | None, dilution: float | None, limits: Limits) -> bool | None:
    """None if that cannot be told."""
    if value is None or not unit or not dilution:
        return None
    try:
        return limits.contain(reference_result(Assay(value, unit, dilution), limits))
    except Refusal:
        return None
