"""What a calibration must show before it may judge a product."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from statistics import fmean

from qcdaemon.quality.agreement import IN_A_ROW, MIN_PAIRS, assess, bias_is_inside, default_margin, pair_of, spread
from qcdaemon.quality.limits import limits_of
from qcdaemon.records.batches import Specification
from qcdaemon.records.calibrations import Estimate, Gate, GuardTrials, Standard, Uncertainty, Validation
from qcdaemon.records.errors import Refusal
from qcdaemon.records.spectra import id_key
from qcdaemon.records.words import some

MAX_PERMUTATION_P = 0.01
MIN_CHALLENGES = 6
CHALLENGE_REACH = 0.17  # "about 80% to about 120%" of the limits' middle must reach at least this far each way
CHALLENGE_WINDOW = 0.30  # samples farther from the middle belong to another product
# How far beyond U a foreign band may move a result with no flag, over the limits' width.
MOST_UNFLAGGED_MOVE = 1 / 8
DISARMED = 2 / 3  # the same for a calibration of format 1, whose guards were not set by harm
WAIVABLE = "specificity"


def product_gates(
    validation: Validation, specification: Specification, supplied: Sequence[Estimate] = ()
) -> list[Gate]:
    """`supplied` are challenge spectra from method validations. They join the calibration's own, and replace none."""
    limits, permutation = limits_of(specification), _permutation(validation)
    try:
        factor = float(limits.factor(validation.unit, specification.dilution))
    except Refusal as refusal:
        remedy = "Calibrate in a unit that converts to the label claim's."
        return [permutation, Gate("range", False, f"The unit {refusal}", remedy)]
    low, high = float(limits.low) / factor, float(limits.high) / factor
    uncertainty = validation.uncertainty.at((low + high) / 2) * factor
    estimates = (*validation.estimates, *supplied)
    challenges = (e for e in estimates if e.standard.product in ("", id_key(specification.code)))

    def false_pass(known: float, found: float) -> bool:
        return not low <= known <= high and limits.clear(found * factor, validation.uncertainty.at(found) * factor)

    gates = [
        permutation,
        Gate(
            "range",
            validation.low <= low and high <= validation.high,
            f"The limits are {low:.4g}–{high:.4g} {validation.unit} on the crystal; the calibration covers "
            f"{validation.low:.4g}–{validation.high:.4g}.",
            "Check the product's dilution and basis, or calibrate with samples beyond both limits.",
        ),
        Gate(
            "uncertainty",
            uncertainty <= limits.width / 3,
            f"U is {uncertainty:.3g} {limits.unit}; a third of the limits' width is {limits.width / 3:.3g}.",
            "Calibrate with more or stronger samples, better reference values, or another recipe.",
        ),
        _specificity(validation, challenges, (low + high) / 2, false_pass),
    ]
    if validation.guard_trials:
        gates.append(_guards(validation.guard_trials, factor, uncertainty, limits.width, limits.unit))
    if validation.new_samples:
        gates.append(_agreement(validation, id_key(specification.code), (low, high), default_margin(limits)))
    return gates


def own_gates(validation: Validation) -> list[Gate]:
    """The gates that need no product. Each product's challenge samples are taken about their own middle."""
    by_product = defaultdict(list)
    for estimate in validation.estimates:
        if estimate.standard.split == "challenge":
            by_product[estimate.standard.product].append(estimate)
    if not by_product:
        return [_permutation(validation), _specificity(validation, [], 1.0)]
    gates = []
    findings = []
    for product, estimates in by_product.items():
        known = [estimate.standard.value for estimate in estimates]
        gate = _specificity(validation, estimates, (min(known) + max(known)) / 2, window=1.0)
        gates.append(gate)
        findings.append(f"{product}: {gate.finding}" if product else gate.finding)
    worst = min(gates, key=lambda gate: gate.passed)
    return [_permutation(validation), replace(worst, finding=" ".join(findings))]


def failed(gates: Iterable[Gate], waived: bool) -> list[Gate]:
    return [gate for gate in gates if not gate.passed and not (waived and gate.name == WAIVABLE)]


def challenge_fault(standard: Standard, spectra: Sequence[Estimate], uncertainty: Uncertainty) -> str:
    """Empty if no spectrum is flagged, and their mean is within 2U."""
    if any(estimate.flags for estimate in spectra):
        return f"{standard.sample_id} is flagged"
    if not abs(_mean(spectra) - standard.value) <= 2 * uncertainty.at(standard.value):
        return f"{standard.sample_id} is more than 2U off"
    return ""


def pass_window(validation: Validation, specification: Specification) -> tuple[float, float]:
    """The results that are farther than U from both limits, in the limits' unit."""
    limits = limits_of(specification)
    factor = float(limits.factor(validation.unit, specification.dilution))
    low, high = float(limits.low), float(limits.high)
    for _ in range(8):  # U changes slowly with the result, so this converges at once
        low = float(limits.low) + validation.uncertainty.at(low / factor) * factor
        high = float(limits.high) - validation.uncertainty.at(high / factor) * factor
    return low, high


def _guards(trials: GuardTrials, factor: float, uncertainty: float, width: float, unit: str) -> Gate:
    move = trials.move * factor
    most = uncertainty + width * (DISARMED if trials.of_format_1 else MOST_UNFLAGGED_MOVE)
    return Gate(
        "guards",
        move <= most,
        f"A foreign band at {trials.position:.0f} moves the result by {move:.3g} {unit} before it is flagged; "
        f"at most {most:.3g} is allowed.",
        "Blanks or dirty spectra among the standards disarm the guards. Build it again from its own data, "
        "which leaves them out; if that does not help, measure more standards, with more scans.",
    )


def _agreement(validation: Validation, product: str, limits: tuple[float, float], margin: float) -> Gate:
    """Of a moved calibration: it could fit its old data well, and still read the latest samples wrongly."""
    no_time = datetime.min.replace(tzinfo=UTC)
    low, high = limits
    middle = (low + high) / 2
    samples = [sample for sample in validation.new_samples if sample.known > 0]
    own = [
        s for s in samples if s.product == product or (not s.product and abs(s.known / middle - 1) <= CHALLENGE_WINDOW)
    ]
    if len(samples) < 2:
        return Gate("agreement", False, "One new sample cannot show a bias.", "Add more.")
    change = 100 * fmean(sample.by_old / sample.known - 1 for sample in samples)
    if len(own) < IN_A_ROW and abs(change) > margin:  # the cause may be in another product, and not in the instrument
        finding = (
            f"It changes every result by about {-change:+.1f} %, and {len(own)} of the new samples are this product."
        )
        return Gate("agreement", False, finding, f"Add {IN_A_ROW} or more of each product.")
    if validation.gain_unknown and not (own and min(s.known for s in own) <= low and max(s.known for s in own) >= high):
        finding = "It was moved by the spectra's mean difference, which cannot show a change of sensitivity."
        return Gate("agreement", False, finding, "Add new samples of this product beyond both limits.")
    pairs = [pair_of(s.name, no_time, s.found, s.known, validation.uncertainty, s.product) for s in samples]
    found = spread(pairs[-MIN_PAIRS:])
    finding = (
        f"Each left out in turn, the latest {len(pairs[-MIN_PAIRS:])} new samples are {found.bias:+.2f} ± "
        f"{found.half_90:.2f} % off (90% interval); the margin is ±{margin:.2f} %."
    )
    agreement = assess(pairs, margin)
    if agreement.failures:
        finding += f" {agreement.reasons[0]}"
    remedy = "Check the new samples' values, and add more that were measured with the instrument as it is now."
    return Gate("agreement", bias_is_inside(found, margin) and not agreement.failures, finding, remedy)


def _mean(spectra: Sequence[Estimate]) -> float:
    return fmean(estimate.value or 0 for estimate in spectra)


def _permutation(validation: Validation) -> Gate:
    p = validation.permutations.p
    return Gate(
        "permutation",
        p <= MAX_PERMUTATION_P,
        f"Permuted responses give p = {p:.4f}; at most {MAX_PERMUTATION_P} is allowed.",
        "The spectra do not predict these values better than chance. Check the reference table and the region.",
    )


def _specificity(
    validation: Validation,
    estimates: Iterable[Estimate],
    middle: float,
    false_pass: Callable[[float, float], bool] = lambda known, found: False,
    window: float = CHALLENGE_WINDOW,
) -> Gate:
    samples: dict[Standard, list[Estimate]] = defaultdict(list)
    for estimate in estimates:
        if estimate.standard.split == "challenge" and abs(estimate.standard.value - middle) <= window * middle:
            samples[estimate.standard].append(estimate)
    known, count = [standard.value for standard in samples], len({standard.group for standard in samples})
    if count < MIN_CHALLENGES or min(middle - min(known), max(known) - middle) < CHALLENGE_REACH * middle:
        span = (
            f", from {100 * min(known) / middle:.0f}% to {100 * max(known) / middle:.0f}%" if middle and known else ""
        )
        remedy = (
            f"Add {MIN_CHALLENGES} or more samples with normal excipients and iron from 80% to 120% of the limits' "
            "middle, as challenge rows, or in a signed method validation."
        )
        return Gate(WAIVABLE, False, f"There are {count} challenge samples{span}.", remedy)
    faults = []
    for standard, spectra in samples.items():
        if fault := challenge_fault(standard, spectra, validation.uncertainty):
            faults.append(fault)
        elif false_pass(standard.value, _mean(spectra)):
            faults.append(f"{standard.sample_id} is outside the limits but would PASS")
    return Gate(
        WAIVABLE,
        not faults,
        f"{some(faults, 3)}." if faults else f"All {count} challenge samples are unflagged and within 2U.",
        "Calibrate with samples in which iron and excipients vary apart. Measure a lone bad spectrum again.",
    )
