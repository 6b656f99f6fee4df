"""Choosing the samples for a calibration, a move or a method validation."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from qcdaemon.chemometrics.designs import uncorrelated_design
from qcdaemon.formats.tables import heading
from qcdaemon.quality.limits import limits_of
from qcdaemon.quality.units import conversion, quantity
from qcdaemon.records.batches import Specification
from qcdaemon.records.errors import Refusal, about
from qcdaemon.records.plans import Preparation, SampleSet
from qcdaemon.records.spectra import Array

TRAINING_SAMPLES = 30
MOVING_SAMPLES = 10
MOST_SAMPLES = 200
MOST_EXCIPIENTS = 8
DAYS = 3
FLASK = 10.0
IRON_REACH = 0.3  # each way from the limits' middle, or to 0.15 beyond the limits
EXCIPIENT_REACH = 0.2
CHALLENGE_LEVELS = (80, 88, 96, 104, 112, 120)
VALIDATION_LEVELS = (80, 80, 100, 100, 120, 120)  # on each of two days
_UNITS = ("mg/mL", "mg/g")
_COLUMNS = ("sampleid", "value", "split", "product", "group", "unit", "units", "level", "day", "analyst")


@dataclass(frozen=True)
class Request:
    """`formula` has each excipient as in the product, such as "sucrose=200 mg/mL"."""

    formula: Sequence[str]
    samples: int = TRAINING_SAMPLES
    days: int = DAYS
    flask: float = FLASK


def least_samples(excipients: int) -> int:
    """Fewer cannot keep so many factors apart."""
    return max(MOVING_SAMPLES, 2 * excipients + 6)


def design_standards(
    product: Specification, request: Request, challenges: bool, rng: np.random.Generator, name: Callable[[int], str]
) -> SampleSet:
    """Iron and each excipient vary apart. `name` gives the name of the sample at each position."""
    empty, middle, normal = _normal_sample(product, request, validates=False)
    least = least_samples(len(normal))
    if not least <= request.samples <= MOST_SAMPLES:
        raise Refusal(f"plan from {least} to {MOST_SAMPLES} training samples.")
    if not 1 <= request.days <= request.samples:
        raise Refusal("plan one or more days, with a sample for each.")
    limits = limits_of(product)
    reach = min(max(IRON_REACH, limits.width / 2 / limits.middle + 0.15), 0.95)
    drafts = []
    for iron, *others in uncorrelated_design(request.samples, 1 + len(normal), rng):
        excipients = normal * (1 + EXCIPIENT_REACH * np.array(others))
        drafts.append(_draft("train", middle * (1 + reach * iron), excipients))
    if challenges:
        spaced = np.linspace(0, len(drafts), len(CHALLENGE_LEVELS) + 2)[-2:0:-1].astype(int)
        for position, level in zip(spaced, rng.permutation(CHALLENGE_LEVELS).tolist(), strict=True):
            drafts.insert(position, _draft("challenge", middle * level / 100, normal, level))
    return _named(empty, drafts, request.days, name)


def design_validation(
    product: Specification, request: Request, rng: np.random.Generator, name: Callable[[int], str]
) -> SampleSet:
    """Normal excipients, at three levels of iron on each of two days."""
    empty, middle, normal = _normal_sample(product, request, validates=True)
    levels = [level for _ in range(2) for level in rng.permutation(VALIDATION_LEVELS).tolist()]
    return _named(empty, [_draft("challenge", middle * level / 100, normal, level) for level in levels], 2, name)


def _normal_sample(product: Specification, request: Request, validates: bool) -> tuple[SampleSet, float, Array]:
    """A set with no samples yet, and the product's iron and excipients as they are on the crystal."""
    if not 0.1 <= request.flask <= 10_000:
        raise Refusal("give a flask's size from 0.1 to 10,000.")
    limits = limits_of(product)
    unit = _unit(limits.claim.unit)
    middle = limits.middle / float(limits.factor(unit, product.dilution))
    excipients = _excipients(request.formula, unit)
    formula = tuple(text.strip() for text in request.formula)
    empty = SampleSet(product.code, validates, unit, request.flask, product.replicates, formula, tuple(excipients), ())
    return empty, middle, np.array(list(excipients.values())) / product.dilution


def _unit(claim: str) -> str:
    for unit in _UNITS:
        with suppress(Refusal):
            conversion(claim, unit)
            return unit
    raise Refusal(f'a plan needs a label claim that converts to {" or ".join(_UNITS)}, and this one is in "{claim}".')


def _excipients(formula: Sequence[str], unit: str) -> dict[str, float]:
    if not 0 < len(formula) <= MOST_EXCIPIENTS:
        raise Refusal(f'give from 1 to {MOST_EXCIPIENTS} excipients, each as in "sucrose=200 mg/mL".')
    found: dict[str, float] = {}
    for text in formula:
        name, _, amount = (part.strip() for part in text.partition("="))
        if not re.fullmatch(r"[^\W\d_][\w ,.()-]{0,39}", name) or not amount:
            raise Refusal(f'"{text}" is not an excipient. Give its name and its amount, as in "sucrose=200 mg/mL".')
        if heading(name) in (*_COLUMNS, *map(heading, found)):
            raise Refusal(f'the name "{name}" is taken. Give each excipient once, under a name of its own.')
        with about(name):
            given = quantity(amount)
            found[name] = float(given.amount * conversion(given.unit, unit))
        if not 0 < found[name] <= 1500:
            raise Refusal(f"{name} comes to {found[name]:g} {unit}. Give what the product holds, above zero.")
    return found


def _draft(split: str, iron: float, excipients: Array, level: int | None = None) -> Preparation:
    return Preparation("", split, 0, _rounded(iron), tuple(map(_rounded, excipients)), level)


def _named(empty: SampleSet, drafts: Sequence[Preparation], days: int, name: Callable[[int], str]) -> SampleSet:
    named = (replace(draft, name=name(at), day=1 + at * days // len(drafts)) for at, draft in enumerate(drafts))
    return replace(empty, preparations=tuple(named))


def _rounded(amount: float) -> float:
    return float(f"{amount:.4g}")
