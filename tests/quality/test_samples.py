import math
from dataclasses import replace

import pytest

from qcdaemon.quality.samples import Sample, is_clean
from qcdaemon.records.spectra import Flag, Prediction
from tests.support.evidence import PRODUCT, readings

FLAGGED = [Flag.LEVERAGE, Flag.RESIDUAL]


def sample(items, **settings):
    return Sample(1, readings(items), replace(PRODUCT, **settings), "mg/mL", {})


@pytest.mark.parametrize(
    ("items", "replicates", "rsd", "result"),
    [
        ([98, 100, 102], 3, 2, "100.0"),
        ([97.99, 100, 102.01], 3, 2.01, None),
        ([-97, -100, -103], 3, 3, None),
        ([-1, 0, 1], 2, 100 * math.sqrt(2), None),
        ([0, 0, 0], 3, 0, "0.0"),
        ([99, 101], 2, math.sqrt(2), "100.0"),
        ([99, 50], 1, 0, "99.0"),
        ([100, 100], 3, None, None),
        ([100] * 3 + FLAGGED[:1], 3, 0, "100.0"),
        ([100] * 3 + FLAGGED, 3, 0, None),
        ([100] * 3 + [Flag.ACQUISITION, Flag.SIGNAL] * 2, 3, 0, "100.0"),
        ([90] * 3 + FLAGGED, 3, 0, "90.0"),
    ],
)
def test_the_scatter_and_the_reportable_value(items, replicates, rsd, result):
    judgement = sample(items, replicates=replicates).judgement()
    assert judgement.rsd_percent == pytest.approx(rsd)
    assert (judgement.result and judgement.result.text) == result


@pytest.mark.parametrize(("uncertainties", "expected"), [([0.5, 1.5, 1], 3), ([0, 0, 0], 0)])
def test_the_uncertainty_is_the_largest_of_the_spectra_on_the_products_scale(uncertainties, expected):
    given = [readings([50], u=u)[0] for u in uncertainties]
    result = Sample(1, given, replace(PRODUCT, dilution=2), "mg/mL", {}).result
    assert (result.text, result.uncertainty, result.by_aas) == ("100.0", expected, False)


@pytest.mark.parametrize(("count", "sets"), [(3, []), (5, []), (6, [[3, 4, 5]]), (10, [[3, 4, 5], [6, 7, 8]])])
def test_only_whole_sets_of_spare_spectra_are_further_sets(count, sets):
    assert [[reading.id for reading in each] for each in sample([100] * count).further_sets()] == sets


@pytest.mark.parametrize(
    ("items", "uses"),
    [([100, 100], ["waiting", "waiting"]), ([Flag.RANGE] + [100] * 4, ["flagged", "used", "used", "used", "spare"])],
)
def test_the_use_of_each_spectrum(items, uses):
    assert sample(items).uses() == dict(enumerate(uses))


@pytest.mark.parametrize(
    ("value", "u", "clean"),
    [(0, 0, True), (None, 1, False), (100, None, False), (100, -0.1, False), (100, math.inf, False)],
)
def test_a_clean_spectrum_has_a_value_and_an_uncertainty(value, u, clean):
    assert is_clean(replace(readings([100])[0], prediction=Prediction(value, u, 0.1, ()))) is clean
