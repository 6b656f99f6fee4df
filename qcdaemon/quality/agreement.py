"""Whether predictions still agree with AAS. Differences are prediction minus reference, in percent."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import groupby
from statistics import fmean, linear_regression, median, stdev

from qcdaemon.quality.limits import Limits
from qcdaemon.records.calibrations import Uncertainty
from qcdaemon.records.checks import Agreement, Failure, Outcome, Pair, Spread

MIN_PAIRS = 6
RUN = 9
IN_A_ROW = 3  # so many pairs of one product beyond the margin fail it
SAME_DAY = timedelta(days=1)  # an older good pair does not show that another product's failure is not the instrument's
MIN_RANGE_FOR_SLOPE = 1.2  # the highest reference over the lowest


def default_margin(limits: Limits) -> float:
    """A sixth of the limits' width, in percent of their middle."""
    return 100 * limits.width / limits.middle / 6


def assess(pairs: Sequence[Pair], margin: float, earlier: Sequence[Pair] = ()) -> Agreement:
    """Pairs are in order of measurement. `earlier` are from the checks before, so that a run can begin there."""
    agreement = _all_together(pairs, margin, earlier)
    failures = list(agreement.failures)
    reasons = list(agreement.reasons) if failures else []
    began = []
    agreeing = []
    for product in sorted({pair.product for pair in pairs}):
        own = [pair for pair in pairs if pair.product == product]
        if beyond := _beyond_in_a_row(own, [pair for pair in earlier if pair.product == product], margin):
            bias = fmean(pair.percent for pair in beyond)
            failures.append(Failure(product, bias))
            began.append(beyond[0].acquired)
            what = f"{product} pairs" if product else "pairs"
            reasons.append(f"{len(beyond)} {what} in a row are beyond the margin of ±{margin:.2f} %, at {bias:+.2f} %.")
        elif not agreement.failures and abs(own[-1].percent) <= margin:
            agreeing.append(own[-1])
    if not failures:
        return agreement
    spared = [pair.product for pair in agreeing if max(began) - pair.acquired <= SAME_DAY]
    return replace(
        agreement,
        outcome=Outcome.FAILED,
        conclusive=True,
        reasons=tuple(reasons),
        failures=tuple(failures),
        spared=tuple(spared),
    )


def bias_is_inside(found: Spread, margin: float) -> bool:
    return abs(found.bias) + found.half_90 <= margin


def _all_together(pairs: Sequence[Pair], margin: float, earlier: Sequence[Pair]) -> Agreement:
    """A failure must hold without the farthest pair, which may be a typing error."""
    if len(pairs) < MIN_PAIRS:
        reason = f"A check needs {MIN_PAIRS} pairs and has {len(pairs)}; they are kept for the next one."
        return Agreement(Outcome.INSUFFICIENT, False, (reason,), margin, spread(pairs) if len(pairs) > 1 else None)
    middle = median(pair.percent for pair in pairs)
    farthest = max(range(len(pairs)), key=lambda n: abs(pairs[n].percent - middle))
    whole = spread(pairs)
    trimmed = _trimmed_spread([*pairs[:farthest], *pairs[farthest + 1 :]])
    failures = dict(_failures(trimmed, margin))
    if failures:
        outcome = Outcome.FAILED
        reasons = list(failures.values())
    else:
        reasons = [*_warnings(pairs[farthest], whole, trimmed, margin), *run_rules(pairs, earlier)]
        outcome = Outcome.WARNING if reasons else Outcome.OK
    return Agreement(
        outcome=outcome,
        conclusive=bool(failures) or bias_is_inside(whole, margin),
        reasons=tuple(reasons),
        margin=margin,
        all_pairs=whole,
        trimmed=trimmed,
        farthest=farthest,
        slope=_slope(pairs),
        within_u=fmean(abs(pair.predicted - pair.reference) <= pair.uncertainty for pair in pairs),
        failures=tuple(failures),
    )


def _beyond_in_a_row(pairs: Sequence[Pair], earlier: Sequence[Pair], margin: float) -> list[Pair]:
    """The latest run of one product's pairs that are all beyond the margin on one side, if it is long enough."""

    def side_of(pair: Pair) -> float:
        return math.copysign(1, pair.percent) if abs(pair.percent) > margin else 0

    series = sorted([*earlier, *pairs], key=lambda pair: pair.acquired)
    found: list[Pair] = []
    for side, group in groupby(series, key=side_of):
        run = list(group)
        if side and len(run) >= IN_A_ROW and any(pair in pairs for pair in run):
            found = run
    return found


def _trimmed_spread(kept: Sequence[Pair]) -> Spread:
    """Without the farthest pair the SD is too small, and Student's interval with it: 85% for 95%, at six pairs.

    The factor that restores both intervals' coverage was fitted to simulated normal pairs, from 6 to 100 of them.
    """
    found = spread(kept)
    factor = 1 + 2.05 / (len(kept) + 1) ** 0.74
    return replace(found, half_90=factor * found.half_90, half_95=factor * found.half_95)


def _warnings(odd: Pair, whole: Spread, trimmed: Spread, margin: float) -> Iterator[str]:
    if not abs(odd.percent - trimmed.bias) <= 4 * trimmed.validated_sd:
        yield f"{odd.name} differs by {odd.percent:+.1f} %, far from the others. Check its AAS result."
    if not bias_is_inside(whole, margin):
        interval = f"{whole.bias:+.2f} ± {whole.half_90:.2f} % (90% interval)"
        yield f"The bias, {interval}, is not shown to be inside ±{margin:.2f} %."
    if not whole.p > 0.01:
        yield _scatter(whole)


def pair_of(name: str, acquired: datetime, predicted: float, known: float, model: Uncertainty, product: str) -> Pair:
    return Pair(name, acquired, predicted, known, model.sd(known), model.at(predicted), product=product)


def spread(pairs: Sequence[Pair]) -> Spread:
    from scipy.special import chdtrc, stdtrit

    differences, freedom = [pair.percent for pair in pairs], len(pairs) - 1
    sd = stdev(differences)
    validated = 100 * math.sqrt(fmean((pair.sd / pair.reference) ** 2 for pair in pairs))
    half_90, half_95 = (float(stdtrit(freedom, level)) * sd / math.sqrt(len(pairs)) for level in (0.95, 0.975))
    p = float(chdtrc(freedom, freedom * (sd / validated) ** 2))
    return Spread(len(pairs), fmean(differences), sd, half_90, half_95, validated, p)


def run_rules(pairs: Sequence[Pair], earlier: Sequence[Pair] = ()) -> list[str]:
    """Each rule that fires on one of `pairs`, in validated SDs about zero. A run may have begun among `earlier`."""
    series = [*earlier, *pairs]
    fired: dict[str, str] = {}
    for end in range(len(earlier), len(series)):
        pair = series[end]
        on_its_side = [math.copysign(1, pair.sds) * other.sds for other in series[max(0, end - RUN + 1) : end + 1]]
        rules = {
            "one past 3 SD": abs(pair.sds) > 3,
            "two of three past 2 SD": abs(pair.sds) > 2 and sum(sds > 2 for sds in on_its_side[-3:]) >= 2,
            "nine on one side": sum(sds > 0 for sds in on_its_side) == RUN,
        }
        fired |= {rule: pair.name for rule, fires in rules.items() if fires}
    return [f'The run rule "{rule}" fired at {name}.' for rule, name in fired.items()]


def _failures(trimmed: Spread, margin: float) -> Iterator[tuple[Failure, str]]:
    if abs(trimmed.bias) > max(margin, trimmed.half_95):
        bias = f"{trimmed.bias:+.2f} ± {trimmed.half_95:.2f} %"
        reason = f"Even without the farthest pair the bias is {bias}, beyond the margin of ±{margin:.2f} %."
        yield Failure("", trimmed.bias), reason
    if trimmed.sd > margin and trimmed.p < 0.001:
        yield Failure("", None), _scatter(trimmed)


def _scatter(found: Spread) -> str:
    return f"The differences scatter by {found.sd:.2f} % (SD), more than the validated {found.validated_sd:.2f} %."


def _slope(pairs: Sequence[Pair]) -> tuple[float, float] | None:
    from scipy.special import stdtrit

    x, y = [pair.reference for pair in pairs], [pair.predicted for pair in pairs]
    if max(x) < MIN_RANGE_FOR_SLOPE * min(x):
        return None
    slope, intercept = linear_regression(x, y)
    residual = math.fsum((b - intercept - slope * a) ** 2 for a, b in zip(x, y, strict=True)) / (len(x) - 2)
    return slope, float(stdtrit(len(x) - 2, 0.975)) * math.sqrt(residual / (len(x) - 1)) / stdev(x)
