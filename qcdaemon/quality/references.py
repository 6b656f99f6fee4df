"""An AAS result on a product's scale, and the test that it belongs to."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date, datetime, time, timedelta, tzinfo

from qcdaemon.quality.limits import Limits, exact
from qcdaemon.records.batches import Result, Test
from qcdaemon.records.references import Assay, Reference

# A mistake of unit, dilution or basis is a factor of two or more; a bad batch is seldom so far out.
PLAUSIBLE = (0.6, 1.6)


def reference_result(assay: Assay | Reference, limits: Limits) -> Result:
    assert assay.dilution
    factor = limits.factor(assay.unit, assay.dilution)
    result = limits.result(
        exact(assay.value) * factor, assay.uncertainty and assay.uncertainty * float(factor), by_aas=True
    )
    return replace(result, method=assay.method)


def is_implausible(result: Result, limits: Limits) -> bool:
    return not limits.contain(result) and not PLAUSIBLE[0] <= result.value / limits.middle <= PLAUSIBLE[1]


def owner(day: date | None, uploaded: datetime, tests: Sequence[Test], zone: tzinfo) -> Test:
    """The batch's latest test at the time of the assay; the first, if the assay came before them all."""
    end = datetime.combine(day + timedelta(days=1), time(), zone) if day else uploaded
    return next((test for test in reversed(tests) if test.opened <= end), tests[0])


def bound_test(reference: Reference, tests: Sequence[Test], zone: tzinfo) -> Test | None:
    """The test that it is bound to, or else the one that it will be."""
    for test in tests:
        if test.id == reference.test:
            return test
    return owner(reference.day, reference.at, tests, zone) if tests else None
