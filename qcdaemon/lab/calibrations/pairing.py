"""Pairing AAS results with the predictions that were stored at the time."""

from collections import defaultdict
from collections.abc import Container, Iterator
from dataclasses import dataclass
from statistics import fmean

from qcdaemon.calibration.locked import Calibration
from qcdaemon.formats.opus import without_counter
from qcdaemon.lab.site import Lab
from qcdaemon.quality.limits import limits_of
from qcdaemon.quality.references import owner, reference_result
from qcdaemon.quality.verdicts import Evidence, judge
from qcdaemon.records.batches import Reading, Test, Use
from qcdaemon.records.checks import Pair
from qcdaemon.records.errors import Refusal
from qcdaemon.records.references import Reference, ReferenceState
from qcdaemon.records.spectra import id_key
from qcdaemon.store import batches, references


@dataclass(frozen=True)
class Match:
    """A sample's AAS results and its spectra. It has a pair, or the reason why not."""

    name: str
    exclusion: str = ""
    pair: Pair | None = None
    test: Test | None = None
    readings: tuple[Reading, ...] = ()  # those behind the prediction; all valid ones, if there is none
    reference: float | None = None  # on the crystal; set where the sample could join a calibration


def matches(lab: Lab, name: str, digest: str, spent: Container[int] = ()) -> list[Match]:
    """Every AAS result that concerns this calibration and is not `spent`."""
    calibration, by_batch = lab.calibration(digest), defaultdict(list)
    for reference in references.every(lab.db):
        if reference.is_current and reference.id not in spent:
            by_batch[reference.product, reference.batch].append(reference)
    trained = _trained_on(calibration)
    return [match for results in by_batch.values() for match in _of_batch(lab, name, calibration, trained, results)]


def _of_batch(
    lab: Lab, name: str, calibration: Calibration, trained: set[str], results: list[Reference]
) -> Iterator[Match]:
    tests = batches.tests_of(lab.db, results[0].product, results[0].batch)
    if not tests:
        if lab.settings.specification(results[0].product) in lab.settings.products_using(name):
            yield from (Match(reference.name, "Its spectra have not arrived.") for reference in results)
        return
    samples = defaultdict(list)
    for reference in results:
        test = owner(reference.day, reference.at, tests)
        if test.activation.digest == calibration.digest and reference.state is ReferenceState.HELD:
            yield Match(reference.name, f"The AAS result is held. {reference.doubt}")
        elif test.activation.digest == calibration.digest:
            samples[test, reference.sample].append(reference)
    for (test, _), own in samples.items():
        try:
            yield _match(calibration, trained, test, own, batches.readings(lab.db, test.id))
        except Refusal as refusal:
            yield Match(own[0].name, refusal.sentence)


def _match(
    calibration: Calibration, trained: set[str], test: Test, own: list[Reference], readings: list[Reading]
) -> Match:
    """A result for a whole batch pairs with the mean of its samples; repeat determinations are averaged."""
    name, limits, sample = own[0].name, limits_of(test.specification), own[0].sample
    readings = [r for r in readings if sample in (None, r.sample) and not r.invalidated]
    if not readings:
        return Match(name, "That sample has no valid spectra.")
    if any(r.measurement in trained or id_key(without_counter(r.file)) in trained for r in readings):
        return Match(name, "The calibration was trained on it.", test=test, readings=tuple(readings))
    factor = float(limits.factor(calibration.unit, test.specification.dilution))
    found = [reference_result(reference, limits) for reference in own]
    known = fmean(result.value for result in found) / factor
    if known <= 0:
        return Match(name, "Its AAS result is zero, so it has no relative difference.")
    judgement = judge(Evidence(test.specification, calibration.unit, readings))
    results = {sample.number: sample.result for sample in judgement.samples if sample.result}
    if not results:
        return Match(name, "Its spectra give no reportable value.", None, test, tuple(readings), known)
    used = tuple(r for r in readings if r.sample in results and judgement.uses[r.id] is Use.USED)
    model, predicted = calibration.validation.uncertainty, fmean(result.value for result in results.values()) / factor
    pair = Pair(
        name=name,
        acquired=used[0].acquired,
        predicted=predicted,
        reference=known,
        sd=model.sd(known),
        uncertainty=model.at(predicted),
        reference_uncertainty=fmean(result.uncertainty or 0 for result in found) / factor,
        references=tuple(reference.id for reference in own),
        measurements=tuple(reading.measurement for reading in used),
    )
    return Match(name, "", pair, test, used, known)


def _trained_on(calibration: Calibration) -> set[str]:
    """The measurements and sample ids of its training rows."""
    rows = zip(calibration.library.standards, calibration.library.measurements, strict=True)
    return {
        key
        for standard, measurement in rows
        if standard.split == "train"
        for key in (measurement, id_key(standard.sample_id))
    }
