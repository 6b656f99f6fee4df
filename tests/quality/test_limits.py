from dataclasses import replace

import pytest

from qcdaemon.quality.limits import limits_of
from qcdaemon.quality.units import conversion
from qcdaemon.records.batches import Specification
from qcdaemon.records.errors import Refusal

# A value on the crystal is then its percentage of the label.
PRODUCT = Specification("P", "Product", "iron", "100 mg/mL", "Fe", 1, ("94.0 %", "106.0 %"))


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
