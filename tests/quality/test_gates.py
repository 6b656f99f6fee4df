from dataclasses import replace

import pytest

from qcdaemon.quality.gates import failed, product_gates
from qcdaemon.records.calibrations import Standard
from tests.support import safety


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
