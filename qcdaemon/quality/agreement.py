"""Whether predictions still agree with AAS. Differences are prediction minus reference, in percent."""

import math
from collections.abc import Iterator, Sequence
from statistics import fmean, linear_regression, median, stdev

from qcdaemon.quality.limits import Limits
from qcdaemon.records.checks import Agreement, Outcome, Pair, Spread

MIN_PAIRS = 6
RUN = 9
MIN_RANGE_FOR_SLOPE = 1.2  # the highest reference over the lowest


def default_margin(limits: Limits) -> float:
    """A sixth of the limits' width, in percent of their middle."""
    return 100 * limits.width / limits.middle / 6


def assess(pairs: Sequence[Pair], margin: float, earlier: Sequence[Pair] = ()) -> Agreement:
    """Pairs are in order of measurement. A failure must hold without the farthest pair, which may be a typing error."""
    if len(pairs) < MIN_PAIRS:
        reason = f"A check needs {MIN_PAIRS} pairs and has {len(pairs)}; they are kept for the next one."
        return Agreement(Outcome.INSUFFICIENT, False, (reason,), margin, spread(pairs) if len(pairs) > 1 else None)
    middle = median(pair.percent for pair in pairs)
    farthest = max(range(len(pairs)), key=lambda n: abs(pairs[n].percent - middle))
    whole, trimmed = spread(pairs), spread([*pairs[:farthest], *pairs[farthest + 1 :]])
    bias_is_inside = abs(whole.bias) + whole.half_90 <= margin

    outcome, reasons = Outcome.FAILED, list(_failures(trimmed, margin))
    if not reasons:
        odd = pairs[farthest]
        if not abs(odd.percent - trimmed.bias) <= 4 * trimmed.validated_sd:
            reasons.append(f"{odd.name} differs by {odd.percent:+.1f} %, far from the others. Check its AAS result.")
        if not bias_is_inside:
            interval = f"{whole.bias:+.2f} ± {whole.half_90:.2f} % (90% interval)"
            reasons.append(f"The bias, {interval}, is not shown to be inside ±{margin:.2f} %.")
        if not whole.p > 0.01:
            reasons.append(_scatter(whole))
        reasons += run_rules(pairs, earlier)
        outcome = Outcome.WARNING if reasons else Outcome.OK
    return Agreement(
        outcome=outcome,
        conclusive=outcome is Outcome.FAILED or bias_is_inside,
        reasons=tuple(reasons),
        margin=margin,
        all_pairs=whole,
        trimmed=trimmed,
        farthest=farthest,
        slope=_slope(pairs),
        within_u=fmean(abs(pair.predicted - pair.reference) <= pair.uncertainty for pair in pairs),
    )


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


def _failures(trimmed: Spread, margin: float) -> Iterator[str]:
    if abs(trimmed.bias) > max(margin, trimmed.half_95):
        bias = f"{trimmed.bias:+.2f} ± {trimmed.half_95:.2f} %"
        yield f"Even without the farthest pair the bias is {bias}, beyond the margin of ±{margin:.2f} %."
    if trimmed.sd > margin and trimmed.p < 0.001:
        yield _scatter(trimmed)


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
