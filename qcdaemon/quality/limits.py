"""A product's limits, and the way from a measured concentration of iron to a value that can be set against them."""

from dataclasses import dataclass
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import lru_cache

from qcdaemon.quality.units import Quantity, conversion, quantity
from qcdaemon.records.batches import Result, Specification
from qcdaemon.records.errors import Refusal

# By mass, from standard atomic weights. Labels round the heptahydrate's to 0.2, a shift of 0.44%.
IRON_FRACTION = {"Fe": Decimal(1), "FeSO4.7H2O": Decimal("0.20087"), "FeSO4": Decimal("0.3676")}
_ANY_SIZE = Context(prec=400)


def exact(value: float) -> Decimal:
    """The number as it prints, so that 106.05 is a tie and not 106.04999…"""
    return Decimal(repr(float(value)))


@dataclass(frozen=True)
class Limits:
    low: Decimal
    high: Decimal
    unit: str
    claim: Quantity
    basis: str

    @property
    def width(self) -> float:
        return float(self.high - self.low)

    @property
    def middle(self) -> float:
        return float(self.high + self.low) / 2

    @property
    def decimals(self) -> int:
        return max(-int(limit.as_tuple().exponent) for limit in (self.low, self.high))

    def factor(self, unit: str, dilution: float) -> Decimal:
        """From iron in a diluted solution, in `unit`, to the limits' unit and basis."""
        undiluted = exact(dilution) / IRON_FRACTION[self.basis]
        if self.unit == "%":
            return undiluted * conversion(unit, self.claim.unit) * 100 / self.claim.amount
        return undiluted * conversion(unit, self.unit)

    def result(self, value: Decimal, uncertainty: float | None = None, by_aas: bool = False) -> Result:
        """Round once, half up, to the limits' decimals."""
        rounded = value.quantize(Decimal(1).scaleb(-self.decimals), ROUND_HALF_UP, _ANY_SIZE)
        return Result(float(value), f"{rounded:f}", uncertainty, by_aas)

    def contain(self, result: Result) -> bool:
        return self.low <= Decimal(result.text) <= self.high

    def clear(self, value: float, uncertainty: float) -> bool:
        """Whether the value is inside the limits by more than its uncertainty."""
        return self.room(value) > uncertainty

    def room(self, value: float) -> float:
        """The distance to the nearer limit; negative outside."""
        return min(value - float(self.low), float(self.high) - value)

    def __str__(self) -> str:
        return f"{self.low}–{self.high} {self.unit}"


@lru_cache(maxsize=256)
def limits_of(specification: Specification) -> Limits:
    low, high = map(quantity, specification.limits)
    claim = quantity(specification.label_claim)
    if conversion(low.unit, high.unit) != 1:
        raise Refusal("give both limits in one unit.")
    if low.amount >= high.amount:
        raise Refusal("give the lower limit first, then a higher one.")
    if not claim.amount:
        raise Refusal("the label claim must be above zero.")
    limits = Limits(low.amount, high.amount, low.unit, claim, specification.basis)
    claimed = claim.amount * IRON_FRACTION[limits.basis] * limits.factor(claim.unit, 1)
    if not limits.contain(limits.result(claimed)):
        raise Refusal(
            f"the limits {limits} do not include the label claim. Give both on the one basis, {limits.basis}."
        )
    return limits


def corrected(value: float, bias: float) -> float:
    """What an instrument that reads `bias` percent high should have read."""
    return value / max(1 + bias / 100, 1e-9)
