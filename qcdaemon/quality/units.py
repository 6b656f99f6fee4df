"""Concentration units. Any text is a unit; those that are not understood convert only to themselves."""

import re
import unicodedata
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache

from qcdaemon.records.errors import Refusal

_GRAMS = {"kg": "1e3", "g": "1", "mg": "1e-3", "μg": "1e-6", "ug": "1e-6", "mcg": "1e-6", "ng": "1e-9"}
_MILLILITRES = {"l": "1e3", "dl": "1e2", "ml": "1", "μl": "1e-3", "ul": "1e-3"}
_SPELLINGS = {"%w/v": "g/100ml", "%w/w": "g/100g", "ppm": "mg/l", "ppb": "μg/l"}  # as AAS means them: in solution
_RATIO = re.compile(r"([a-zμ]+)(?:/([1-9]\d{0,5}(?:\.\d{1,6})?|0\.\d{0,5}[1-9])?([a-zμ]+))?")
_IRON = re.compile(r"(as|of)?(fe|iron)(?=/|$)")  # mg Fe/L, mg/L as Fe; but not mg FeSO4/L
_QUANTITY = re.compile(r"\s*(\d{1,12}(?:[.,]\d{1,12})?)\s*([^\d\s.,].*?)\s*")


@dataclass(frozen=True)
class Quantity:
    amount: Decimal
    unit: str


def quantity(text: str) -> Quantity:
    found = _QUANTITY.fullmatch(text)
    if not found:
        raise Refusal(f'"{text}" is not a number and a unit, such as "25 mg/mL" or "94.0 %".')
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", found[1]):
        raise Refusal(f'"{found[1]}" could be a decimal or thousands. Write it with a point, or with no separator.')
    return Quantity(Decimal(found[1].replace(",", ".")), found[2])


def conversion(source: str, target: str) -> Decimal:
    """The factor from one unit to another."""
    (source_kind, source_size), (target_kind, target_size) = _measure(source), _measure(target)
    if source_kind != target_kind:
        raise Refusal(f'"{source}" does not convert to "{target}".')
    return source_size / target_size


@lru_cache(maxsize=256)
def _measure(unit: str) -> tuple[str, Decimal]:
    text = unicodedata.normalize("NFKC", unit).casefold().replace("−", "-")
    text = re.sub(r"[\s·*]+([a-zμ]+)\^?-1\s*$", r"/\1", text)  # mg L⁻¹
    text = re.sub(r"[\s()]", "", text)
    of_iron = _IRON.sub("", text)
    found = _RATIO.fullmatch(_SPELLINGS.get(of_iron, of_iron))
    if found and found[1] in _GRAMS:
        mass, count, per = Decimal(_GRAMS[found[1]]), Decimal(found[2] or 1), found[3]
        if per is None:
            return "mass", mass
        for kind, sizes in (("mass in a volume", _MILLILITRES), ("mass in a mass", _GRAMS)):
            if per in sizes:
                return kind, mass / (count * Decimal(sizes[per]))
    return f'"{text}"', Decimal(1)
