"""Pairing AAS results with the predictions that were stored at the time."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import lru_cache
from statistics import fmean

from qcdaemon.calibration.locked import Calibration
from qcdaemon.formats.opus import without_counter
from qcdaemon.lab.site import Lab
from qcdaemon.quality.agreement import pair_of
from qcdaemon.quality.limits import limits_of
from qcdaemon.quality.references import bound_test, reference_result
from qcdaemon.quality.samples import Sample
from qcdaemon.quality.verdicts import Evidence, samples_of
from qcdaemon.records.batches import Reading, Test
from qcdaemon.records.checks import Pair
from qcdaemon.records.errors import Refusal
from qcdaemon.records.references import Reference, ReferenceState
from qcdaemon.records.spectra import id_key
from qcdaemon.store import batches, references


@dataclass(frozen=True)
class Match:
    """A sample's AAS results and its spectra. It has a pair, or the reason why not."""

    name: str
    product: str
    test: Test | None = None
    exclusion: str = ""
    pair: Pair | None = None
    readings: tuple[Reading, ...] = ()  # those behind the prediction; all valid ones, if there is none
    reference: float | None = None  # on the crystal; set where the sample could join a calibration


def matches(lab: Lab, used: Container[int] = ()) -> list[Match]:
    """For every AAS result that no check has `used`, in order of measurement."""
    by_batch = defaultdict(list)
    for reference in references.every(lab.db):
        if reference.is_current and reference.id not in used:
            by_batch[reference.product, reference.batch].append(reference)
    found = [match for results in by_batch.values() for match in _of_batch(lab, results)]
    never = datetime.max.replace(tzinfo=UTC)
    return sorted(found, key=lambda match: match.readings[0].acquired if match.readings else never)


def still_accepted(lab: Lab, pairs: Iterable[Pair]) -> list[Pair]:
    accepted = {result.id for result in references.every(lab.db) if result.state is ReferenceState.ACCEPTED}
    return [pair for pair in pairs if accepted.issuperset(pair.references)]


@lru_cache(maxsize=8)
def trained_on(calibration: Calibration) -> frozenset[str]:
    """The measurements and sample ids of its training rows."""
    keys = set()
    for standard, measurement in zip(calibration.library.standards, calibration.library.measurements, strict=True):
        if standard.split == "train":
            keys |= {measurement, id_key(standard.sample_id)}
    return frozenset(keys)


def is_among(reading: Reading, trained: Container[str]) -> bool:
    return reading.measurement in trained or id_key(without_counter(reading.file)) in trained


def _of_batch(lab: Lab, results: list[Reference]) -> Iterator[Match]:
    product = results[0].product
    tests = batches.tests_of(lab.db, product, results[0].batch)
    samples = defaultdict(list)
    for reference in results:
        test = bound_test(reference, tests, lab.settings.site.zone)
        if test is None:
            yield Match(reference.name, product, exclusion="Its spectra have not arrived.")
        elif reference.state is ReferenceState.HELD:
            yield Match(reference.name, product, test, f"The AAS result is held. {reference.doubt}")
        else:
            samples[test, reference.sample].append(reference)
    for (test, _), own in samples.items():
        try:
            yield _match(lab, test, own)
        except Refusal as refusal:
            yield Match(own[0].name, product, test, refusal.sentence)


def _match(lab: Lab, test: Test, own: list[Reference]) -> Match:
    """A result for a whole batch pairs with the mean of its samples; repeat determinations are averaged."""
    calibration = lab.calibration(test.activation.digest)
    limits = limits_of(test.specification)
    readings = [r for r in batches.readings(lab.db, test.id) if own[0].sample in (None, r.sample) and not r.invalidated]
    match = Match(own[0].name, test.product, test, readings=tuple(readings))
    if not readings:
        return replace(match, exclusion="That sample has no valid spectra.")
    if any(is_among(reading, trained_on(calibration)) for reading in readings):
        return replace(match, exclusion="The calibration was trained on it.")
    factor = float(limits.factor(calibration.unit, test.specification.dilution))
    found = [reference_result(reference, limits) for reference in own]
    known = fmean(result.value for result in found) / factor
    if known <= 0:
        return replace(match, exclusion="Its AAS result is zero, so it has no relative difference.")
    samples = _reportable_samples(lab, test, readings)
    if not samples:
        return replace(match, exclusion="Its spectra give no reportable value.", reference=known)
    used = tuple(reading for sample in samples for reading in sample.counted)
    predicted = fmean(sample.result.value for sample in samples if sample.result) / factor
    pair = replace(
        pair_of(match.name, used[0].acquired, predicted, known, calibration.validation.uncertainty, test.product),
        reference_uncertainty=fmean(result.uncertainty or 0 for result in found) / factor,
        references=tuple(reference.id for reference in own),
        measurements=tuple(reading.measurement for reading in used),
    )
    return replace(match, pair=pair, readings=used, reference=known)


def _reportable_samples(lab: Lab, test: Test, readings: list[Reading]) -> list[Sample]:
    """A sample that was measured again after a failed control pairs with the spectra that were reported."""
    revision = batches.latest_revision(lab.db, test.id)
    unit = lab.calibration(test.activation.digest).unit
    for proofs in (revision.judgement.proofs if revision else {}, {}):
        samples = samples_of(Evidence(test.specification, unit, readings, proofs=proofs))
        if reportable := [sample for sample in samples if sample.judgement().result]:
            return reportable
    return []
