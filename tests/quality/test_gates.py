from dataclasses import replace

import pytest

from qcdaemon.quality.gates import failed, own_gates, pass_window, product_gates
from qcdaemon.records.calibrations import Estimate, Gate, Standard, Uncertainty
from qcdaemon.records.spectra import Flag
from tests.support import safety
from tests.support.evidence import PRODUCT

DILUTED = replace(PRODUCT, dilution=2)  # its limits are 47–53 mg/mL on the crystal
WIDE = (40, 44, 48, 52, 56, 60)


@pytest.mark.parametrize(
    "change",
    [
        (lambda e: replace(e, value=e.value * 1.05)),
        (lambda e: replace(e, flags=("residual",)) if e.standard.sample_id.endswith("96") else e),
        (lambda e: replace(e, standard=replace(e.standard, product="SYRUP"))),
        (
            lambda e: replace(
                e, value=(e.value + 12.5) / 2, standard=replace(e.standard, value=(e.standard.value + 12.5) / 2)
            )
        ),
    ],
    ids=["wrong", "flagged", "another product's", "too narrow"],
)
def test_challenge_samples_must_be_right_unflagged_and_wide(calibration, change):
    v = calibration.validation
    changed = replace(v, estimates=tuple(change(e) if e.standard.split == "challenge" else e for e in v.estimates))
    assert not failed(product_gates(v, safety.PRODUCTS[0]), False)
    assert [gate.name for gate in failed(product_gates(changed, safety.PRODUCTS[0]), False)] == ["specificity"]


@pytest.mark.parametrize(("limit", "inward"), [(11.75, 1), (13.25, -1)], ids=["lower", "upper"])
@pytest.mark.parametrize(
    ("known", "found", "passes"),
    [(-0.2, 1.3, False), (-0.2, 0.7, True), (0.2, 1.3, True)],
    ids=["outside and would PASS", "outside and would be CONFIRM", "inside and would PASS"],
)
def test_a_challenge_sample_outside_the_limits_must_not_pass(calibration, limit, inward, known, found, passes):
    """`limit` is that of the drops, in mg/mL on the crystal. `known` and `found` are distances inside it, in U."""
    validation = calibration.validation
    step = inward * validation.uncertainty.at(limit)
    standard = Standard("near", limit + known * step, "near", "challenge")
    estimate = replace(validation.estimates[0], standard=standard, value=limit + found * step, flags=())
    changed = replace(validation, estimates=(*validation.estimates, estimate))
    findings = [gate.finding for gate in failed(product_gates(changed, safety.PRODUCTS[0]), False)]
    assert findings == ([] if passes else ["near is outside the limits but would PASS."])


def challenges(values, product="", error=0, split="challenge"):
    standards = [Standard(f"C{value}", value, f"C{value}", split, product) for value in values]
    return [Estimate(standard, standard.value + error, (), 0.1, 0.1) for standard in standards]


def validated(calibration, estimates=None, u=0.5, b=0, p=0.001, **changes):
    """A validation in round numbers that passes every gate of DILUTED."""
    validation = calibration.validation
    return replace(
        validation,
        estimates=challenges(WIDE) if estimates is None else estimates,
        uncertainty=Uncertainty(u, b, 1),
        permutations=replace(validation.permutations, p=p),
        **{"low": 40, "high": 60} | changes,
    )


@pytest.mark.parametrize(
    ("changes", "failure"),
    [
        ({"p": 0.01}, None),
        ({"p": 0.0101}, "permutation"),
        ({"low": 47, "high": 53}, None),
        ({"low": 47.1}, "range"),
        ({"high": 52.9}, "range"),
        ({"unit": "mg/g"}, "range"),
        ({"u": 2}, None),
        ({"u": 2.01}, "uncertainty"),
        ({"u": 0, "b": 0.0399}, None),
        ({"u": 0, "b": 0.0401}, "uncertainty"),
        ({"estimates": challenges(WIDE, "P")}, None),
        ({"estimates": challenges(WIDE, split="test")}, "specificity"),
        ({"estimates": challenges([40, 45, 50, 55, 60])}, "specificity"),
        ({"estimates": challenges([41.5, 44, 48, 52, 56, 58.5])}, None),
        ({"estimates": challenges([41.6, 44, 48, 52, 56, 60])}, "specificity"),
        ({"estimates": challenges([40, 44, 48, 52, 56, 58.4])}, "specificity"),
        ({"estimates": challenges([35, 44, 48, 52, 56, 65])}, None),
        ({"estimates": challenges([34.9, 44, 48, 52, 56, 65])}, "specificity"),
        ({"estimates": challenges(WIDE, error=1)}, None),
        ({"estimates": [*challenges(WIDE), replace(challenges(WIDE)[0], flags=(Flag.RESIDUAL,))]}, "specificity"),
        ({"estimates": challenges(WIDE, error=-1.01)}, "specificity"),
        ({"estimates": challenges(WIDE) + challenges([47], error=0.9) + challenges([53], error=-0.9)}, None),
    ],
)
def test_each_gate_at_its_threshold(calibration, changes, failure):
    gates = product_gates(validated(calibration, **changes), DILUTED)
    assert [gate.name for gate in failed(gates, False)] == ([failure] if failure else [])


@pytest.mark.parametrize(
    ("estimates", "passed", "finding"),
    [
        ([], False, "There are 0 challenge samples."),
        (challenges(WIDE, split="test"), False, "There are 0 challenge samples."),
        (challenges([0]), False, "There are 1 challenge samples."),
        (challenges([45, 55]), False, "There are 2 challenge samples, from 90% to 110%."),
        (challenges([0, 20, 40, 60, 80, 100]), True, "All 6"),
        (challenges(WIDE) + challenges([500], split="test"), True, "All 6"),
        (challenges(WIDE, "A") + challenges([8, 9, 10, 11, 12, 13], "B"), True, "A: All 6"),
        (challenges(WIDE, "A") + challenges([8], "B"), False, "A: All 6"),
    ],
)
def test_without_a_product_each_set_of_challenge_samples_is_taken_alone(calibration, estimates, passed, finding):
    _, specificity = own_gates(validated(calibration, estimates, u=0.1))
    assert specificity.passed is passed and specificity.finding.startswith(finding)


@pytest.mark.parametrize(("waived", "left"), [(False, ["range", "specificity"]), (True, ["range"])])
def test_only_specificity_can_be_waived(waived, left):
    gates = [Gate(name, False, "", "") for name in ("range", "specificity")]
    assert [gate.name for gate in failed(gates, waived)] == left


def test_each_end_of_the_pass_window_is_its_own_u_from_the_limit(calibration):
    low, high = pass_window(validated(calibration, u=0, b=0.02), DILUTED)
    assert (low * 0.98, high * 1.02) == pytest.approx((94, 106))
