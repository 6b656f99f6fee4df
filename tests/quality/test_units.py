from decimal import Decimal

import pytest

from qcdaemon.quality.units import Quantity, conversion, quantity
from qcdaemon.records.errors import Refusal


@pytest.mark.parametrize(
    ("text", "amount", "unit"), [("94,5%", "94.5", "%"), ("0,125 g", "0.125", "g"), (" 25 mg/5 mL ", "25", "mg/5 mL")]
)
def test_a_quantity_is_a_number_and_a_unit(text, amount, unit):
    assert quantity(text) == Quantity(Decimal(amount), unit)


@pytest.mark.parametrize(("text", "why"), [("25", "not a number"), ("-1 g", "not a number"), ("1,250 g", "thousands")])
def test_an_unclear_quantity_is_refused(text, why):
    with pytest.raises(Refusal, match=why):
        quantity(text)


@pytest.mark.parametrize(
    ("source", "target", "factor"),
    [("g", "mg", 1000), ("% w/v", "mg/mL", 10), ("mg/0.5 mL", "g/L", 2), ("% w/w", "g/kg", 10), ("IU", "iu", 1)],
)
def test_units_of_one_kind_convert(source, target, factor):
    assert conversion(source, target) == factor


@pytest.mark.parametrize(("source", "target"), [("mg", "mg/mL"), ("IU/mL", "mg/mL"), ("mg/drop", "mg"), ("%", "IU")])
def test_units_of_different_kinds_do_not(source, target):
    with pytest.raises(Refusal, match="does not convert"):
        conversion(source, target)


@pytest.mark.parametrize("unit", ["mg Fe/L", "mg/L Fe", "mg/L (as Fe)", "ppm Fe", "µg iron/mL"])
def test_a_unit_may_name_iron(unit):
    assert conversion(unit, "mg/L") == 1


@pytest.mark.parametrize("unit", ["mg Zn/L", "mg FeSO4/L"])
def test_a_unit_of_something_else_is_not_irons(unit):
    with pytest.raises(ValueError, match="does not convert"):
        conversion(unit, "mg/L")
