from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from qcdaemon.quality.agreement import assess, default_margin, run_rules
from qcdaemon.quality.limits import limits_of
from qcdaemon.records.checks import Outcome
from tests.support.checks import MARGIN, pairs_of, real_drift, suspended
from tests.support.evidence import PRODUCT

STEADY = [0.3, -0.5, 0.1, 0.6, -0.2, -0.4, 0.5, -0.1, 0.2]


@pytest.mark.parametrize("scatter", [0.7, 1.5])
def test_a_stable_instrument_is_seldom_suspended_and_a_biased_one_nearly_always(scatter):
    assert suspended(0, scatter, scatter) <= 0.01
    assert suspended(3, scatter, scatter) >= 0.95


@pytest.mark.parametrize("typo", [-90, -12, 9, 900])
def test_one_mistyped_reference_is_a_warning_that_names_it(typo):
    agreement = assess(pairs_of([*STEADY, typo], 0.7), MARGIN)
    assert agreement.outcome is Outcome.WARNING and agreement.reasons[0].startswith("B9 ")


@pytest.mark.parametrize("count", range(6))
def test_too_few_pairs_are_never_ok(count):
    agreement = assess(pairs_of(STEADY[:count], 0.7), MARGIN)
    assert (agreement.outcome, agreement.conclusive) == (Outcome.INSUFFICIENT, False)


def test_scatter_alone_fails():
    assert assess(pairs_of([4, -4] * 5, 0.7), MARGIN).outcome is Outcome.FAILED


def test_the_statistics_equal_scipys():
    rng = np.random.default_rng(0)
    known = rng.uniform(8, 16, 12)
    found = known * rng.normal(1.004, 0.009, 12)
    pairs = [
        replace(pair, predicted=y, reference=x, sd=0.007 * x, uncertainty=0.12, reference_uncertainty=0.05)
        for pair, x, y in zip(pairs_of([0] * 12, 1), known, found, strict=True)
    ]
    agreement, percent, line = assess(pairs, MARGIN), 100 * (found / known - 1), stats.linregress(known, found)
    whole = agreement.all_pairs
    for half, level in ((whole.half_90, 0.9), (whole.half_95, 0.95)):
        assert (whole.bias - half, whole.bias + half) == pytest.approx(
            stats.ttest_1samp(percent, 0).confidence_interval(level)
        )
    assert whole.p == pytest.approx(stats.chi2.sf(11 * percent.var(ddof=1) / 0.7**2, 11))
    assert agreement.slope == pytest.approx((line.slope, line.stderr * stats.t.ppf(0.975, 10)))
    assert agreement.within_u == np.mean(abs(found - known) <= 0.12)
    assert [pair.en for pair in pairs] == pytest.approx((found - known) / 0.13)
    assert agreement.trimmed.bias == pytest.approx(
        np.delete(percent, abs(percent - np.median(percent)).argmax()).mean()
    )


@pytest.mark.parametrize(
    ("earlier", "sds", "rule"),
    [
        ([], [0, -3.1], "one past 3"),
        ([], [2.1, 0, 2.1], "two of three"),
        ([0.1] * 3, [0.1] * 6, "nine on one side"),
        ([], [2.1, -2.1, 0, 2.1], None),
        ([], [0.1] * 8, None),
        ([5], [0], None),
        ([], [3], None),
        ([], [2.1, 2], None),
        ([], [2, 2.1], None),
        ([], [2.1, 0, 0, 2.1], None),
        ([2.1, 2.1], [2], None),
        ([], [-2.1, -2.1], "two of three"),
        ([], [-0.1] * 9, "nine on one side"),
        ([0.1] * 12, [0.1], "nine on one side"),
        ([], [0.1] * 4 + [0] + [0.1] * 5, None),
    ],
)
def test_run_rules(earlier, sds, rule):
    fired = run_rules(pairs_of(sds, 1), pairs_of(earlier, 1))
    assert [rule in reason for reason in fired] == ([True] if rule else [])


@pytest.mark.parametrize("name", ["tablets", "corn"])
def test_another_instrument_is_flagged_or_fails_and_the_same_one_is_not(data, name):
    (_, flagged, outcomes), *others = real_drift(data, name)
    assert flagged <= 0.1 and outcomes and not outcomes["FAILED"]
    assert all(flagged > 0.95 or set(outcomes) == {"FAILED"} for _, flagged, outcomes in others)


@pytest.mark.parametrize("count", [6, 10, 25])
def test_the_interval_without_the_farthest_pair_covers_what_it_says(count):
    rng = np.random.default_rng(count)
    found = [assess(pairs_of(rng.normal(0, 1, count), 1), 50).trimmed for _ in range(1500)]
    assert np.mean([abs(spread.bias) <= spread.half_95 for spread in found]) == pytest.approx(0.95, abs=0.015)
    assert np.mean([abs(spread.bias) <= spread.half_90 for spread in found]) == pytest.approx(0.90, abs=0.02)


@pytest.mark.parametrize(("limits", "margin"), [(("94 %", "106 %"), 2), (("90 mg/mL", "150 mg/mL"), 25 / 3)])
def test_the_default_margin(limits, margin):
    assert default_margin(limits_of(replace(PRODUCT, limits=limits))) == pytest.approx(margin)


@pytest.mark.parametrize(
    ("percents", "validated", "outcome", "conclusive", "reason"),
    [
        ([0.5, -0.5] * 3, 1, "OK", True, None),
        ([2] * 6, 2, "OK", True, None),
        ([2.01] * 6, 2, "FAILED", True, "beyond the margin"),
        ([-2.01] * 6, 2, "FAILED", True, "beyond the margin"),
        ([-2.3, -1.3] * 3, 2, "WARNING", False, "not shown to be inside"),
        ([5.5, -0.5] * 3, 3, "WARNING", False, "not shown to be inside"),
        ([1, -1] * 3, 0.633, "OK", True, None),  # p = 0.0105
        ([1, -1] * 3, 0.63, "WARNING", True, "scatter"),  # p = 0.0099
        ([2, -2] * 3, 1.022, "WARNING", True, "scatter"),  # without the farthest, p = 0.00104
        ([2, -2] * 3, 1.018, "FAILED", True, "scatter"),  # p = 0.00096
        ([9, -2, -2, 0, 2, 2], 0.5, "WARNING", False, "B0 differs"),  # the others' SD equals the margin
        ([1] * 5 + [-7], 2, "WARNING", False, "not shown to be inside"),
        ([1] * 5 + [-7.1], 2, "WARNING", False, "B5 differs"),
        ([0.1] * 9, 1, "WARNING", True, "nine on one side"),
    ],
)
def test_the_outcome_on_each_side_of_a_threshold(percents, validated, outcome, conclusive, reason):
    agreement = assess(pairs_of(percents, validated), MARGIN)
    assert (agreement.outcome, agreement.conclusive) == (outcome, conclusive)
    assert reason in agreement.reasons[0] if reason else not agreement.reasons


@pytest.mark.parametrize(("count", "shown"), [(1, False), (2, True)])
def test_two_pairs_are_enough_to_show_a_spread(count, shown):
    assert (assess(pairs_of(STEADY[:count], 0.7), MARGIN).all_pairs is not None) is shown


@pytest.mark.parametrize(("highest", "slope"), [(119.9, None), (120, (1, 0))])
def test_a_slope_needs_a_range_of_references(highest, slope):
    first, *others = pairs_of([0] * 6, 1)
    pairs = [replace(first, predicted=highest, reference=highest), *others]
    assert assess(pairs, MARGIN).slope == pytest.approx(slope, abs=1e-9)


def test_a_difference_equal_to_u_is_within_it():
    assert assess(pairs_of([2, -2, 0, 0, 2.1, -2.1], 1), MARGIN).within_u == pytest.approx(4 / 6)
