"""A product's results, batch by batch."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

import numpy as np
from markupsafe import Markup

from qcdaemon.quality.limits import Limits
from qcdaemon.records.batches import BatchLine, Result, Verdict
from qcdaemon.reporting.svg import Chart, span

_MARKS = {Verdict.PASS: ("plain", "dot"), Verdict.CONFIRM: ("caution", "diamond"), Verdict.OOS: ("bad", "triangle")}
_REACH = 2  # times the limits' width, from their middle. Farther results would flatten all the others.


@dataclass(frozen=True)
class Point:
    line: BatchLine
    limits: Limits  # that it was judged by
    link: str = ""

    @property
    def value(self) -> float:
        return float(self.line.result or 0)

    @property
    def is_off_scale(self) -> bool:
        return abs(self.value - self.limits.middle) > _REACH * self.limits.width


@dataclass(frozen=True)
class Trend:
    """Batches in a row whose results can share an axis."""

    points: list[Point]
    chart: Markup
    changes: list[tuple[Point, Limits]]  # the first batch under new limits, and those before


def trends_of(points: Sequence[Point]) -> list[Trend]:
    """`points` are oldest first, and the trends latest first. A change of unit, basis or claim begins another."""
    drawn = [point for point in points if point.line.result]
    changes = {after: before.limits for before, after in pairwise(drawn) if before.limits != after.limits}
    trends = []
    for _, group in groupby(drawn, key=lambda point: (point.limits.unit, point.limits.basis, point.limits.claim)):
        own = list(group)
        changed = [(point, changes[point]) for point in own if point in changes]
        trends.append(Trend(own, trend_chart(own, own[-1].limits), changed))
    return trends[::-1]


def trend_chart(points: Sequence[Point], limits: Limits, own: Result | None = None) -> Markup:
    """`points` are oldest first, and have results. `limits` are the latest; `own` is drawn after the rest."""
    last = len(points) if own else max(len(points) - 1, 1)
    each_limits = [point.limits for point in points] + [limits] * (last + 1 - len(points))
    lows = [float(each.low) for each in each_limits]
    highs = [float(each.high) for each in each_limits]
    on_scale = [point.value for point in points if not point.is_off_scale]
    if own and abs(own.value - limits.middle) <= _REACH * limits.width:
        on_scale.append(own.value)
    x = span([0, last])
    y = span(on_scale, lows, highs, pad=0.15)
    chart = Chart("Recent results", "Batch", x, f"Result, {limits.unit}", y)
    names = [point.line.batch for point in points] + (["this"] if own else [])
    chart.x_ticks([(at, names[at][-10:]) for at in sorted({0, (len(names) - 1) // 2, len(names) - 1}) if names])
    edges = np.repeat([x[0], *np.arange(last) + 0.5, x[1]], 2)[1:-1]
    for levels, label in ((lows, limits.low), (highs, limits.high)):
        chart.line(edges, np.repeat(levels, 2), "limit").label(x[1], levels[-1], str(label), "end")
    for at, (before, after) in enumerate(pairwise(each_limits)):
        if before != after:
            chart.upright(at + 0.5, "faint dashed")
    values = [point.value if y[0] <= point.value <= y[1] else np.nan for point in points]
    chart.line(np.arange(len(points)), values, "faint")
    for at, point in enumerate(points):
        line = point.line
        title = f"{line.batch}: {line.result} {line.unit}, {line.verdict}"
        chart.point(at, point.value, *_MARKS[line.verdict], line.result or "", title, point.link)
    if own:
        chart.point(last, own.value, "own", "square", own.text, "This batch")
    return chart.svg()
