"""Regions and preprocessing steps."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from qcdaemon.chemometrics.algebra import nonzero
from qcdaemon.records.spectra import Array, Indices, Mask

Region = tuple[float, float]


def snv(x: Array) -> tuple[Array, Array]:
    """Standard normal variate, and its divisor: the spectrum's size, which for a solution is its strength."""
    size = x.std(axis=1, ddof=1)
    return (x - x.mean(axis=1, keepdims=True)) / nonzero(size)[:, None], size


def within(axis: Array, regions: Sequence[Region]) -> Mask:
    """The points inside any region; all points if there is none."""
    inside = [(axis >= min(region)) & (axis <= max(region)) for region in regions]
    return np.any(inside, axis=0) if regions else np.ones(len(axis), dtype=bool)


@dataclass(frozen=True, eq=False)
class Preprocessor:
    columns: Indices
    steps: tuple[str, ...]

    def apply(self, raw: Array) -> tuple[Array, Array]:
        """The preprocessed region (n, p), and each spectrum's size before it was normalised (n,)."""
        x = np.ascontiguousarray(raw[:, self.columns])
        return snv(x) if self.steps else (x, x.std(axis=1, ddof=1))


def fit_preprocessor(axis: Array, raw: Array, regions: Sequence[Region], steps: tuple[str, ...]) -> Preprocessor:
    return Preprocessor(np.flatnonzero(within(axis, regions)), steps)
