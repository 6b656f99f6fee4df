from dataclasses import replace
from datetime import UTC, date, timedelta

import pytest

from qcdaemon.quality.limits import limits_of
from qcdaemon.quality.references import bound_test, is_implausible, owner, reference_result
from qcdaemon.records.batches import Result, Test
from qcdaemon.records.references import Assay, Reference
from tests.support.evidence import PRODUCT, START, aas


@pytest.mark.parametrize(("given", "scaled"), [(0.1, 0.5), (None, None)])
def test_an_assay_and_its_uncertainty_are_put_on_the_products_scale(given, scaled):
    assay = Assay(19.79, "mg/L", 5000, uncertainty=given)
    assert reference_result(assay, limits_of(PRODUCT)) == Result(98.95, "99.0", scaled, by_aas=True)


@pytest.mark.parametrize(("percent", "expected"), [(59.9, True), (60, False), (160, False), (160.1, True)])
def test_a_result_far_from_the_limits_is_implausible(percent, expected):
    assert is_implausible(aas(percent), limits_of(PRODUCT)) is expected


def test_a_result_inside_wide_limits_is_plausible():
    assert not is_implausible(aas(20), limits_of(replace(PRODUCT, limits=("10 %", "190 %"))))


@pytest.mark.parametrize(
    ("day", "uploaded_after_days", "expected"),
    [
        (date(2025, 12, 1), 30, 0),
        (date(2026, 1, 10), 30, 0),
        (date(2026, 1, 11), 30, 1),
        (None, 10.4, 0),
        (None, 10.5, 1),
        (None, 30, 2),
    ],
)
def test_a_result_belongs_to_the_latest_test_opened_by_its_day_or_else_by_its_upload(
    day, uploaded_after_days, expected
):
    opened = [START + timedelta(days) for days in (0, 10.5, 20)]
    tests = [Test(n, "P", "B1", "B1", at, 1, PRODUCT, None) for n, at in enumerate(opened)]
    assert owner(day, START + timedelta(uploaded_after_days), tests, UTC).id == expected


def test_a_bound_result_stays_with_its_test():
    tests = [Test(n, "P", "B1", "B1", START + timedelta(10 * n), 1, PRODUCT, None) for n in range(3)]
    result = Reference(1, START + timedelta(99), "P", "B1", 1, 5, "mg/L", 1, None, None, "", "", "accepted", 1)
    assert [bound_test(replace(result, test=test), tests, UTC).id for test in (1, None)] == [1, 2]
