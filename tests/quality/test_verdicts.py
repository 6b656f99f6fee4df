import math
import random
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from qcdaemon.quality.verdicts import Evidence, judge
from qcdaemon.records.batches import Reading, Specification, Verdict
from qcdaemon.records.spectra import Flag, Prediction

# A value on the crystal is then its percentage of the label.
PRODUCT = Specification("P", "Product", "iron", "100 mg/mL", "Fe", 1, ("94.0 %", "106.0 %"))
START = datetime(2026, 1, 1, tzinfo=UTC)


def readings(*samples, u=1.0):
    """Each sample is a list of values, or of flags that stand for a flagged spectrum."""
    spectra = [(number, item) for number, sample in enumerate(samples, 1) for item in sample]
    return [
        Reading(
            n,
            number,
            START + timedelta(minutes=n),
            Prediction(100, u, 0.1, (item,)) if isinstance(item, Flag) else Prediction(item, u, 0.1, ()),
        )
        for n, (number, item) in enumerate(spectra)
    ]


def verdict(*samples, product=PRODUCT, **evidence):
    return judge(Evidence(product, "mg/mL", readings(*samples), **evidence)).verdict


@pytest.mark.parametrize(
    ("samples", "expected"),
    [
        ([[100, 100.5, 99.5]], "PASS"),
        ([[106.05] * 3], "OOS"),
        ([[106.04] * 3], "CONFIRM"),
        ([[93.95] * 3], "CONFIRM"),
        ([[93.94] * 3], "OOS"),
        ([[95] * 3], "CONFIRM"),
        ([[95.01] * 3], "PASS"),
        ([[100, 100]], "INCOMPLETE"),
        ([[100] * 3, [100]], "INCOMPLETE"),
        ([[90] * 3, [100]], "OOS"),
        ([[92] * 3, [104] * 3], "OOS"),
        ([[97, 100, 103]], "INVALID"),
        ([[100, Flag.LEVERAGE, 100, 100]], "PASS"),
        ([[Flag.LEVERAGE, Flag.RESIDUAL]], "INVALID"),
        ([[Flag.LEVERAGE, Flag.RESIDUAL, 100, 100, 100]], "INVALID"),
        ([[Flag.ACQUISITION, Flag.SIGNAL, Flag.RANGE, 100, 100, 100]], "PASS"),
        ([[90] * 3 + [100] * 3], "OOS"),
        ([[100] * 3 + [90] * 3], "OOS"),
        ([[100] * 3 + [93]], "CONFIRM"),
        ([[100] * 3 + [102.1]], "CONFIRM"),
        ([[100] * 3 + [101.9]], "PASS"),
        ([[100, 100, math.nan]], "INCOMPLETE"),
        ([[100, 100, math.inf]], "INCOMPLETE"),
        ([[0, 0, 0]], "OOS"),
        ([], "WITHDRAWN"),
    ],
)
def test_the_first_rule_that_applies(samples, expected):
    assert verdict(*samples) == expected


def test_every_required_sample_is_needed():
    assert verdict([100] * 3, product=replace(PRODUCT, samples=2)) is Verdict.INCOMPLETE


def test_an_unknown_uncertainty_cannot_pass():
    assert judge(Evidence(PRODUCT, "mg/mL", readings([100] * 3, u=math.nan))).verdict is not Verdict.PASS


def test_a_reported_verdict_never_improves_but_can_worsen():
    assert verdict([100] * 3, floor=Verdict.CONFIRM) is Verdict.CONFIRM
    assert verdict([100], floor=Verdict.OOS) is Verdict.OOS
    assert verdict([90] * 3, floor=Verdict.CONFIRM) is Verdict.OOS


def test_the_result_is_the_sample_nearest_a_limit():
    assert judge(Evidence(PRODUCT, "mg/mL", readings([101] * 3, [97.25] * 3))).result.text == "97.3"


def test_a_pass_means_every_condition_and_arrival_order_does_not_matter():
    rng, passes = random.Random(0), 0
    for _ in range(3000):
        centre = rng.gauss(100, 4)
        samples = [
            [rng.choice(list(Flag)) if rng.random() < 0.1 else rng.gauss(centre, 0.8) for _ in range(rng.randint(2, 6))]
            for _ in range(rng.randint(1, 2))
        ]
        given = readings(*samples)
        judgement = judge(Evidence(PRODUCT, "mg/mL", given))
        assert judge(Evidence(PRODUCT, "mg/mL", rng.sample(given, len(given)))) == judgement
        if judgement.verdict is Verdict.PASS:
            passes += 1
            for values in ([item for item in sample if not isinstance(item, Flag)] for sample in samples):
                assert len(values) >= 3 and 95 < sum(values[:3]) / 3 < 105
                assert all(93.95 <= value < 106.05 for value in values[3:])
    assert passes > 500
