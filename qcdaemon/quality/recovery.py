"""Found against known values: recovery by level, the straight line, and the range."""

import math
from collections.abc import Sequence
from itertools import groupby
from statistics import correlation, fmean, linear_regression, stdev

from qcdaemon.records.method_validations import Determination, Interval, Level, Linearity

LEVEL_GAP = 1.03  # a value this far above the one before it starts a new level
LEVEL_WIDTH = 1.10  # and so does one this far above the level's lowest


def level_names(values: Sequence[float]) -> dict[float, str]:
    """For a table that gives no levels: values that are close together are one level."""
    levels: list[list[float]] = []
    for value in sorted(values):
        if levels and value <= LEVEL_GAP * levels[-1][-1] and value <= LEVEL_WIDTH * levels[-1][0]:
            levels[-1].append(value)
        else:
            levels.append([value])
    return {value: f"near {fmean(level):.4g}" for level in levels for value in level}


def by_level(determinations: Sequence[Determination]) -> list[Level]:
    """Lowest first. A sample that was measured on several days counts once."""
    recoveries: dict[str, dict[str, list[float]]] = {}  # by level, then by group
    for d in determinations:
        if d.recovery is not None:
            recoveries.setdefault(d.level, {}).setdefault(d.standard.group, []).append(d.recovery)
    levels = []
    for name, samples in recoveries.items():
        means = [fmean(own) for own in samples.values()]
        half = _t(len(means) - 1) * stdev(means) / math.sqrt(len(means)) if len(means) > 1 else None
        known = fmean(d.standard.value for d in determinations if d.level == name)
        levels.append(Level(name, known, len(means), Interval(fmean(means), half)))
    return sorted(levels, key=lambda level: level.known)


def linearity(determinations: Sequence[Determination]) -> Linearity | None:
    known = [d.standard.value for d in determinations if d.found is not None]
    found = [d.found for d in determinations if d.found is not None]
    count = len(known)
    if count < 3 or len(set(known)) < 2 or len(set(found)) < 2:
        return None
    slope, intercept = linear_regression(known, found)
    sd = math.sqrt(sum((y - intercept - slope * x) ** 2 for x, y in zip(known, found, strict=True)) / (count - 2))
    slope_half = _t(count - 2) * sd / (stdev(known) * math.sqrt(count - 1))
    intercept_half = slope_half * math.sqrt(fmean(x**2 for x in known))
    return Linearity(Interval(slope, slope_half), Interval(intercept, intercept_half), correlation(known, found), sd)


def is_recovered(level: Level, limits: tuple[float, float]) -> bool:
    return limits[0] <= level.recovery.value <= limits[1]


def recovered_range(levels: Sequence[Level], limits: tuple[float, float]) -> tuple[float, float] | None:
    """The longest row of neighbouring levels that all meet the limits, if it has two or more."""
    rows = [list(row) for met, row in groupby(levels, lambda level: is_recovered(level, limits)) if met]
    longest = max(rows, key=len, default=[])
    return (longest[0].known, longest[-1].known) if len(longest) > 1 else None


def _t(freedom: int) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(freedom, 0.975))
