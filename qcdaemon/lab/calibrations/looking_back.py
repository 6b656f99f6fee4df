"""Bad news looks back: which batches a failed control run or check concerns."""

from collections.abc import Container, Sequence
from dataclasses import dataclass
from datetime import datetime

from qcdaemon.lab.calibrations.pairing import still_accepted
from qcdaemon.lab.site import Lab
from qcdaemon.quality.limits import corrected, limits_of
from qcdaemon.quality.looking_back import corrected_text, passes_corrected
from qcdaemon.records.batches import Result, Revision, Test, Verdict
from qcdaemon.records.checks import Outcome, PassedBatch
from qcdaemon.store import batches, checks, queues


@dataclass(frozen=True)
class Passed:
    test: Test
    revision: Revision


def tests_measured(
    lab: Lab, instrument: str, serials: Container[str], after: datetime | None, until: datetime | None
) -> list[Test]:
    by_test = batches.readings_measured(lab.db, after, until)
    return [
        batches.test(lab.db, test)
        for test, readings in by_test.items()
        if any(lab.was_measured_on(reading, instrument, serials) for reading in readings)
    ]


def judge_again(
    lab: Lab, instrument: str, serials: Container[str], after: datetime | None, until: datetime | None
) -> list[Passed]:
    """Queue every test that was measured in that time. Returns those that have a PASS on their spectra."""
    passed = []
    for test in tests_measured(lab, instrument, serials, after, until):
        queues.judge_later(lab.db, test.product, test.batch)
        if found := has_passed(lab, test):
            passed.append(found)
    return passed


def has_passed(lab: Lab, test: Test) -> Passed | None:
    """On its spectra: a PASS by AAS does not depend on the spectrometer."""
    revision = batches.latest_revision(lab.db, test.id)
    if revision and revision.judgement.verdict is Verdict.PASS and _results(revision):
        return Passed(test, revision)
    return None


def describe(lab: Lab, passed: Passed, biases: Sequence[float | None]) -> PassedBatch:
    """By the sample, and the bias, that leave the least room."""
    limits = limits_of(passed.test.specification)
    link = lab.link_to(passed.test, passed.revision.number)
    cases = [(result, bias) for result in _results(passed.revision) for bias in biases]
    has_doubt = not all(passes_corrected(result, bias, limits) for result, bias in cases)
    result, bias = min(cases, key=lambda case: limits.room(corrected(case[0].value, case[1] or 0)))
    after = "not known" if None in biases else corrected_text(result, bias or 0, limits)
    return PassedBatch(passed.test.name, f"{result.text} {limits.unit}", after, has_doubt, link)


def right_until(lab: Lab, instrument: str, product: str = "", before: datetime | None = None) -> datetime | None:
    """When the newest pair of an OK check was measured: of one product, and before a time, if those are given."""
    pairs = []
    for check in checks.with_outcome(lab.db, Outcome.OK).values():
        if check.instrument == instrument:
            pairs += [pair for pair in check.pairs if not product or pair.product in ("", product)]
    times = [pair.last_measured for pair in still_accepted(lab, pairs) if before is None or pair.acquired < before]
    return max(times, default=None)


def _results(revision: Revision) -> list[Result]:
    return [sample.result for sample in revision.judgement.samples if sample.result]
