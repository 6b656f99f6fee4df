"""Plain x-y charts as inline SVG, coloured by the stylesheet. One takes under a millisecond; matplotlib takes fifty."""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from markupsafe import Markup, escape
from numpy.typing import ArrayLike

from qcdaemon.records.spectra import Array

WIDTH, HEIGHT = 400, 250
_LEFT, _RIGHT, _TOP, _BOTTOM = 54, 388, 8, 210
_LETTER_WIDTH = 7
_MOST_POINTS = 400
_MARKS = {
    "dot": "m-3 0a3 3 0 1 0 6 0a3 3 0 1 0-6 0",
    "triangle": "m0-4l4 7h-8z",
    "square": "m-3-3h6v6h-6z",
    "diamond": "m0-4l4 4l-4 4l-4-4z",
    "above": "m0-6l4 5h-3v8h-2v-8h-3z",
    "below": "m0 6l4-5h-3v-8h-2v8h-3z",
}


def span(*values: ArrayLike, pad: float = 0.08) -> tuple[float, float]:
    """A range that holds all the finite values, with some room."""
    every = np.concatenate([np.ravel(np.asarray(part, dtype=float)) for part in values])
    every = every[np.abs(every) < 1e100]
    low, high = (float(every.min()), float(every.max())) if every.size else (0.0, 1.0)
    room = (high - low) * pad if high - low > 1e-9 * abs(high) else abs(high) * 0.1 or 1.0
    return low - room, high + room


class Chart:
    """Give a falling x range to draw wavenumbers the usual way round. Marks outside the ranges sit on the edge."""

    def __init__(
        self,
        title: str,
        x_label: str,
        x: tuple[float, float],
        y_label: str,
        y: tuple[float, float],
        logarithmic: bool = False,
    ) -> None:
        """On a logarithmic chart, all values are given as their logarithms."""
        self._title, self._x_label, self._y_label, self._x, self._y = title, x_label, y_label, x, y
        ticks = _logarithmic_ticks if logarithmic else _ticks
        self._x_ticks, self._y_ticks = ticks(*x), ticks(*y)
        self._parts: list[str] = []

    def x_ticks(self, labels: Sequence[tuple[float, str]]) -> Self:
        self._x_ticks = list(labels)
        return self

    def line(self, x: ArrayLike, y: ArrayLike, style: str) -> Self:
        self._parts.append(f'<polyline class="line {style}" points="{self._path(x, y)}"/>')
        return self

    def band(self, x: ArrayLike, low: ArrayLike, high: ArrayLike, style: str = "") -> Self:
        outline = f"{self._path(x, low)} {self._path(np.flip(x), np.flip(high))}"
        self._parts.append(f'<polygon class="band {style}" points="{outline}"/>')
        return self

    def points(self, x: ArrayLike, y: ArrayLike, style: str, mark: str = "dot") -> Self:
        places = dict.fromkeys(map(tuple, self._pixels(x, y).round().astype(int).tolist()))
        path = "".join([f"M{left} {top}{_MARKS[mark]}" for left, top in places])
        self._parts.append(f'<path class="mark {style}" d="{path}"/>')
        return self

    def point(self, x: float, y: float, style: str, mark: str, value: str, title: str, link: str = "") -> Self:
        """One that can be asked what it is. Beyond the y range it is an arrow, with its `value` beside it."""
        left, top = self._pixel(x, y)
        beside = ""
        if not self._y[0] <= y <= self._y[1]:
            mark = "above" if y > self._y[1] else "below"
            beside = _text(left - 6, top + (8 if mark == "above" else -3), value, "end")
        shape = (
            f'<title>{escape(title)}</title><path class="mark {style}" d="M{left:g} {top:g}{_MARKS[mark]}"/>{beside}'
        )
        if link:
            target = f'<circle class="target" cx="{left:g}" cy="{top:g}" r="7"/>'
            self._parts.append(f'<a href="{escape(link)}">{shape}{target}</a>')
        else:
            self._parts.append(f"<g>{shape}</g>")
        return self

    def label(self, x: float, y: float, text: str, anchor: str = "start") -> Self:
        """Just above that place."""
        left, top = self._pixel(x, y)
        self._parts.append(_text(left + (3 if anchor == "start" else -3), top - 4, text, anchor))
        return self

    def level(self, y: float, label: str = "", style: str = "limit") -> Self:
        return self.line(self._x, (y, y), style).label(self._x[0], y, label)

    def upright(self, x: float, style: str = "limit") -> Self:
        return self.line((x, x), self._y, style)

    def svg(self) -> Markup:
        frame = []
        for value, label in self._y_ticks:
            top = self._pixel(self._x[0], value)[1]
            frame += [f'<path class="grid" d="M{_LEFT} {top}H{_RIGHT}"/>', _text(_LEFT - 5, top + 4, label, "end")]
        for value, label in self._x_ticks:
            left = self._pixel(value, self._y[0])[0]
            anchor = "end" if left + _LETTER_WIDTH * len(label) / 2 > WIDTH else "middle"
            frame += [f'<path class="axis" d="M{left} {_BOTTOM}v4"/>', _text(left, _BOTTOM + 17, label, anchor)]
        frame += [
            f'<path class="axis" d="M{_LEFT} {_BOTTOM}H{_RIGHT}"/>',
            _text((_LEFT + _RIGHT) / 2, HEIGHT - 5, self._x_label, "middle"),
            f'<g transform="rotate(-90)">{_text(-(_TOP + _BOTTOM) / 2, 11, self._y_label, "middle")}</g>',
        ]
        role = "group" if any(part.startswith("<a ") for part in self._parts) else "img"  # an image has no links
        opening = f'<svg class="chart" viewBox="0 0 {WIDTH} {HEIGHT}" role="{role}" aria-label="{escape(self._title)}">'
        return Markup("".join([opening, *frame, *self._parts, "</svg>"]))

    def _pixel(self, x: float, y: float) -> tuple[float, float]:
        left, top = self._unclipped(x, y)
        return round(min(max(left, _LEFT), _RIGHT), 1), round(min(max(top, _TOP), _BOTTOM), 1)

    def _pixels(self, x: ArrayLike, y: ArrayLike) -> Array:
        """(points, 2), without those that are not numbers."""
        pixels = np.array(self._unclipped(np.asarray(x, dtype=float), np.asarray(y, dtype=float))).T
        return pixels[~np.isnan(pixels).any(axis=1)].clip((_LEFT, _TOP), (_RIGHT, _BOTTOM))

    def _unclipped(self, x: Any, y: Any) -> tuple[Any, Any]:
        across = (x - self._x[0]) / (self._x[1] - self._x[0])
        up = (y - self._y[0]) / (self._y[1] - self._y[0])
        return _LEFT + across * (_RIGHT - _LEFT), _BOTTOM - up * (_BOTTOM - _TOP)

    def _path(self, x: ArrayLike, y: ArrayLike) -> str:
        x, y = np.asarray(x), np.asarray(y)
        step = max(1, len(x) // _MOST_POINTS)
        pixels = self._pixels(x[::step], y[::step])
        return ("%.1f,%.1f " * len(pixels) % tuple(pixels.ravel().tolist())).rstrip()


def _text(left: float, top: float, label: str, anchor: str) -> str:
    return f'<text x="{left:g}" y="{top:g}" text-anchor="{anchor}">{escape(label)}</text>' if label else ""


def _ticks(start: float, end: float) -> list[tuple[float, str]]:
    low, high = sorted((start, end))
    power = 10 ** math.floor(math.log10((high - low) / 6))
    step = next(power * size for size in (1, 2, 5, 10) if (high - low) / (power * size) <= 7)
    values = [step * count for count in range(math.ceil(low / step), math.floor(high / step) + 1)]
    return [(value, f"{value:.5g}".replace("-", "−")) for value in values]


def _logarithmic_ticks(low: float, high: float) -> list[tuple[float, str]]:
    sizes = (1, 2, 5) if high - low < 2.2 else (1,)
    values = [size * 10.0**power for power in range(math.floor(low), math.ceil(high)) for size in sizes]
    return [(math.log10(value), f"{value:g}") for value in values if low <= math.log10(value) <= high]
