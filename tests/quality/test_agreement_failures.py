"""Failures of one product, and a candidate's agreement with its new samples. The margin is 2%."""

from dataclasses import replace

import pytest

from qcdaemon.quality.agreement import assess
from qcdaemon.quality.gates import failed, product_gates
from qcdaemon.records.calibrations import GuardTrials, NewSample, Uncertainty
from qcdaemon.records.checks import Failure, Outcome, Pair
from tests.support.checks import MARGIN
from tests.support.evidence import PRODUCT
from tests.support.runs import at

STEADY = [0.25, -0.25] * 6


def pairs(product, percents, start=0, every=1):
    return [
        Pair(f"{product}{n}", at(start + n * every), 100 + percent, 100, 2, 4, product=product)
        for n, percent in enumerate(percents)
    ]


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize(
    ("earlier", "percents", "bias"),
    [
        ([], [3, 3], None),
        ([], [2.25, 2.25, 4.5], 3),
        ([], [3, 2, 3], None),
        ([], [3, -3, 3], None),
        ([], [3, 3, 0, 3], None),
        ([], [1, 1, 1], None),
        ([], [0, 3, 3, 3, 0], 3),
        ([], [3, 3, 3, 7], 4),
        ([3, 3], [6], 4),
        ([3, 0], [3, 3], None),
        ([3, 3, 3], [0], None),
    ],
)
def test_three_in_a_row_beyond_the_margin_on_one_side_fail_the_product(earlier, percents, bias, side):
    before = pairs("SYRUP", [side * percent for percent in earlier], start=-10)
    agreement = assess(pairs("SYRUP", [side * percent for percent in percents]), MARGIN, before)
    if bias is None:
        assert (agreement.outcome, agreement.conclusive, agreement.failures) == (Outcome.INSUFFICIENT, False, ())
    else:
        assert (agreement.outcome, agreement.conclusive) == (Outcome.FAILED, True)
        assert agreement.failures == (Failure("SYRUP", side * bias),) and len(agreement.reasons) == 1


def test_good_pairs_of_another_product_in_between_hide_nothing():
    mixed = sorted(pairs("DROPS", STEADY) + pairs("SYRUP", [4] * 3, 0.5, 4), key=lambda pair: pair.acquired)
    agreement = assess(mixed, MARGIN)
    assert (agreement.failures, agreement.spared) == ((Failure("SYRUP", 4),), ("DROPS",))


def test_pairs_of_two_products_make_no_run():
    assert not assess(pairs("SYRUP", [3, 3]) + pairs("DROPS", [3], start=2), MARGIN).failures
    assert not assess(pairs("SYRUP", [3]), MARGIN, pairs("DROPS", [3, 3], start=-2)).failures


def test_a_run_is_by_time_of_measurement_and_not_of_checking():
    assert not assess(pairs("SYRUP", [3, 3, 3], every=2), MARGIN, pairs("SYRUP", [0], start=1)).failures


def test_each_product_fails_with_its_own_bias():
    agreement = assess(pairs("DROPS", [3]) + pairs("SYRUP", [-4] * 3), MARGIN, pairs("DROPS", [3, 3], start=-2))
    assert set(agreement.failures) == {Failure("DROPS", 3), Failure("SYRUP", -4)} and not agreement.spared


@pytest.mark.parametrize(
    ("percents", "spared"),
    [([], ()), ([2], ("DROPS",)), ([2.25], ()), ([-2.25], ()), ([0, 3], ()), ([3, 0], ("DROPS",))],
)
def test_a_product_is_spared_if_its_latest_pair_is_inside_the_margin(percents, spared):
    agreement = assess(pairs("SYRUP", [4] * 3) + pairs("DROPS", percents, start=3), MARGIN)
    assert agreement.outcome is Outcome.FAILED and agreement.spared == spared


def test_a_failure_of_all_pairs_together_spares_none():
    agreement = assess(pairs("SYRUP", [4] * 6) + pairs("DROPS", [0], start=6), MARGIN)
    assert set(agreement.failures) == {Failure("", 4), Failure("SYRUP", 4)}
    assert not agreement.spared and len(agreement.reasons) == 2


def agreement_gates(calibration, percents):
    samples = tuple(NewSample(f"B{n}", "", 100, 100 + percent, 100) for n, percent in enumerate(percents))
    validation = replace(calibration.validation, new_samples=samples, uncertainty=Uncertainty(1, 0, 2))
    return [gate for gate in product_gates(validation, PRODUCT) if gate.name == "agreement"]


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize(
    ("percents", "passes"),
    [
        ([0], False),
        ([0, 0], True),
        ([2] * 6, True),
        ([1.9] * 6, True),
        ([0.5, 1.5] * 3, True),
        ([1.25, 2.25] * 3, False),
        ([0] * 20 + [1.25, 2.25] * 3, False),
        ([9, 0, 0, 0, 0, 0], False),
        ([9, 0, 0, 0, 0, 0, 0], True),
        ([3, 3, 3, *STEADY], False),
    ],
)
def test_a_candidates_latest_six_samples_must_show_a_bias_inside_the_margin(calibration, percents, passes, side):
    gates = agreement_gates(calibration, [side * percent for percent in percents])
    assert [gate.passed for gate in gates] == [passes]
    assert bool(failed(gates, waived=True)) is not passes


def test_with_no_new_samples_there_is_no_agreement_gate(calibration):
    assert not agreement_gates(calibration, [])


@pytest.mark.parametrize(
    ("samples", "by_old", "gain_unknown", "passes"),
    [
        ([("P", 100)] * 3, 1.05, False, True),
        ([("", 71), ("", 129), ("P", 200)], 1.05, False, True),
        ([("P", 100), ("P", 100), ("Q", 100)], 1.05, False, False),
        ([("P", 100), ("P", 100), ("", 69)], 0.95, False, False),
        ([("P", 100), ("P", 100), ("", 131)], 1.021, False, False),
        ([("Q", 100)] * 3, 1.019, False, True),
        ([("P", 94), ("P", 100), ("P", 106)], 1, True, True),
        ([("P", 95), ("P", 100), ("P", 106)], 1, True, False),
        ([("P", 94), ("P", 100), ("P", 105)], 1, True, False),
        ([("Q", 90), ("Q", 100), ("Q", 110)], 1, True, False),
    ],
)
def test_a_move_must_be_shown_on_the_product_itself(calibration, samples, by_old, gain_unknown, passes):
    new = tuple(NewSample("B", product, known, known, known * by_old) for product, known in samples)
    validation = replace(calibration.validation, new_samples=new, gain_unknown=gain_unknown)
    assert product_gates(validation, PRODUCT)[-1].passed is passes


@pytest.mark.parametrize(
    ("move", "of_format_1", "passes"), [(3.5, False, True), (3.51, False, False), (10, True, True), (10.1, True, False)]
)
def test_an_unflagged_move_may_be_u_and_a_share_of_the_limits_width(calibration, move, of_format_1, passes):
    trials = GuardTrials(move, 1100, (), of_format_1)
    validation = replace(calibration.validation, guard_trials=trials, uncertainty=Uncertainty(1, 0, 2))
    gate = product_gates(validation, PRODUCT)[-1]
    assert (gate.name, gate.passed) == ("guards", passes)
