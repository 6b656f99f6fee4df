"""Regions and preprocessing steps. A step that works along the axis treats each unbroken stretch by itself."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from math import factorial

import numpy as np

from qcdaemon.chemometrics.algebra import nonzero, rowwise
from qcdaemon.records.spectra import Array, Indices, Mask

Region = tuple[float, float]

STEPS = "snv, msc, detrend, smooth:N, derivative1:N or derivative2:N, where N is an odd window of 5 to 199 points"
_FILTERS = {"smooth": 0, "derivative1": 1, "derivative2": 2}


def is_step(step: str) -> bool:
    found = re.fullmatch(r"snv|msc|detrend|(?:smooth|derivative[12]):([579]|[1-9][13579]|1\d[13579])", step)
    return found is not None


def normalises(steps: Sequence[str]) -> bool:
    return "snv" in steps or "msc" in steps


def snv(x: Array) -> tuple[Array, Array]:
    """Standard normal variate, and its divisor: the spectrum's size, which for a solution is its strength."""
    size = x.std(axis=1, ddof=1)
    return (x - x.mean(axis=1, keepdims=True)) / nonzero(size)[:, None], size


def msc(x: Array, mean_spectrum: Array) -> tuple[Array, Array]:
    """Multiplicative scatter correction, and the size of each spectrum's slope against the mean spectrum."""
    centred = x - x.mean(axis=1, keepdims=True)
    shape = mean_spectrum - mean_spectrum.mean()
    slope = rowwise(centred, shape) / nonzero(shape @ shape)
    return centred / np.where(slope == 0, 1, slope)[:, None] + mean_spectrum.mean(), np.abs(slope)


def detrend(x: Array) -> Array:
    """Subtract the best parabola."""
    parabolas = _parabolas(x.shape[1])
    return x - rowwise(rowwise(x, parabolas), parabolas.T)


@lru_cache(maxsize=64)
def _parabolas(points: int) -> Array:
    return np.asarray(np.linalg.qr(np.vander(np.linspace(-1, 1, points), 3))[0])


def savitzky_golay(x: Array, window: int, derivative: int) -> Array:
    """By local parabolas, per point; the ends take the first and last window's. A short stretch narrows the window."""
    half = min(window, x.shape[1] - 1 + x.shape[1] % 2) // 2
    offsets = np.arange(-half, half + 1.0)
    powers = [
        factorial(k) / factorial(k - derivative) * offsets ** (k - derivative) if k >= derivative else 0 * offsets
        for k in range(3)
    ]
    weights = np.column_stack(powers) @ np.linalg.pinv(np.vander(offsets, 3, increasing=True))
    middle = np.array([np.correlate(row, weights[half]) for row in x])
    first, last = rowwise(x[:, : len(offsets)], weights[:half].T), rowwise(x[:, -len(offsets) :], weights[half + 1 :].T)
    return np.hstack([first, middle, last])


def gaussian(x: Array, sigma: float) -> Array:
    """Smoothed over `sigma` points. Each end is continued by its mirror image."""
    half = min(int(3 * sigma + 0.5), x.shape[1] - 1)
    weights = np.exp(-((np.arange(-half, half + 1) / sigma) ** 2) / 2)
    weights /= weights.sum()
    padded = np.pad(x, ((0, 0), (half, half)), "reflect")
    return np.array([np.correlate(row, weights) for row in padded]).reshape(x.shape)


def by_stretch(step: Callable[..., Array], x: Array, columns: Indices, *settings: float) -> Array:
    """`x` holds these columns of the axis."""
    stretches = np.split(x, np.flatnonzero(np.diff(columns) > 1) + 1, axis=1)
    return np.hstack([step(stretch, *settings) for stretch in stretches])


def within(axis: Array, regions: Sequence[Region]) -> Mask:
    """The points inside any region; all points if there is none."""
    inside = [(axis >= min(region)) & (axis <= max(region)) for region in regions]
    return np.any(inside, axis=0) if regions else np.ones(len(axis), dtype=bool)


@dataclass(frozen=True, eq=False)
class Preprocessor:
    columns: Indices
    steps: tuple[str, ...]
    mean_spectrum: Array | None = None  # MSC's, learnt from training spectra

    def apply(self, raw: Array) -> tuple[Array, Array]:
        """The preprocessed region (n, p), and each spectrum's size (n,): what was divided out, or else its SD."""
        x, size = np.ascontiguousarray(raw[:, self.columns]), np.ones(len(raw))
        for name, _, window in (step.partition(":") for step in self.steps):
            if name in ("snv", "msc"):
                if name == "msc" and self.mean_spectrum is not None:
                    x, divisor = msc(x, self.mean_spectrum)
                else:
                    x, divisor = snv(x)
                size = size * divisor
            elif name == "detrend":
                x = by_stretch(detrend, x, self.columns)
            else:
                x = by_stretch(savitzky_golay, x, self.columns, int(window), _FILTERS[name])
        return x, size if normalises(self.steps) else x.std(axis=1)


def fit_preprocessor(axis: Array, raw: Array, regions: Sequence[Region], steps: tuple[str, ...]) -> Preprocessor:
    preprocessor = Preprocessor(np.flatnonzero(within(axis, regions)), steps)
    if "msc" not in steps:
        return preprocessor
    before, _ = replace(preprocessor, steps=steps[: steps.index("msc")]).apply(raw)
    return replace(preprocessor, mean_spectrum=before.mean(axis=0))
