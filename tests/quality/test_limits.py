from dataclasses import replace

import pytest

from qcdaemon.quality.limits import exact, limits_of
from qcdaemon.quality.units import conversion
from qcdaemon.records.errors import Refusal
from tests.support.evidence import PRODUCT


def test_salt_basis_and_units():
    syrup = replace(PRODUCT, label_claim="200 mg/5 mL", basis="FeSO4.7H2O", limits=("3.75 g/100 mL", "4.25 g/100 mL"))
    assert float(limits_of(syrup).factor("µg/mL", 10)) * 803.48 == pytest.approx(4.0)
    assert conversion("mg L⁻¹", "MG/ML") == conversion("ppm", "g/L") == conversion("mg/kg", "g/kg")
    with pytest.raises(Refusal, match="does not convert"):
        conversion("mg/kg", "mg/L")
    with pytest.raises(Refusal, match="do not include the label claim"):
        limits_of(replace(syrup, label_claim="8 mg/mL"))


@pytest.mark.parametrize(("basis", "waters"), [("FeSO4", 0), ("FeSO4.7H2O", 7)])
def test_a_salts_factor_follows_from_the_atomic_weights(basis, waters):
    iron = 55.845
    salt = iron + 32.06 + 4 * 15.999 + waters * (2 * 1.008 + 15.999)
    product = replace(PRODUCT, basis=basis, limits=("94.0 mg/mL", "106.0 mg/mL"))
    assert float(limits_of(product).factor("mg/mL", 1)) == pytest.approx(salt / iron, rel=2e-4)


@pytest.mark.parametrize(
    ("limits", "value", "text", "inside"),
    [
        (("94 %", "106 %"), 106.49, "106", True),
        (("94 %", "106 %"), 106.5, "107", False),
        (("94 %", "106.00 %"), 93.995, "94.00", True),
        (("94 %", "106.00 %"), 93.994, "93.99", False),
        (("94 %", "106 %"), 1e300, "1" + "0" * 300, False),
    ],
    ids=["below a tie", "a tie", "the finer limit", "just outside", "huge"],
)
def test_a_value_is_rounded_to_the_limits_decimals_and_then_compared(limits, value, text, inside):
    limits = limits_of(replace(PRODUCT, limits=limits))
    result = limits.result(exact(value))
    assert (result.text, limits.contain(result)) == (text, inside)


@pytest.mark.parametrize(
    ("settings", "why"),
    [
        ({"limits": ("0.094 g/mL", "106 mg/mL")}, "one unit"),
        ({"limits": ("106 %", "94 %")}, "lower limit first"),
        ({"limits": ("100 %", "100 %")}, "lower limit first"),
        ({"label_claim": "0 mg/mL"}, "above zero"),
    ],
)
def test_limits_that_cannot_be_meant_are_refused(settings, why):
    with pytest.raises(Refusal, match=why):
        limits_of(replace(PRODUCT, **settings))
