"""Repeatability and intermediate precision, by an analysis of variance that allows groups of any size.

Levels are fixed effects. Analysts, and days within each analyst, are random. Each source's sum of squares y'Ay is taken
after the sources before it, and set equal to its expectation, Σ tr(Z'AZ) σ², where Z marks the groups of that source
and of each later one.
"""

import math
from collections.abc import Hashable, Sequence

import numpy as np

from qcdaemon.records.method_validations import Precision, Source
from qcdaemon.records.spectra import Array


def precision(
    values: Sequence[float], levels: Sequence[str], analysts: Sequence[str], days: Sequence[str]
) -> Precision:
    if not values:
        return Precision((), None, None)
    mean = float(np.mean(values))
    y = np.array(values) - mean
    by_level = _marks(levels)
    groups = {
        "analysts": _marks(analysts),
        "days": _marks(list(zip(analysts, days, strict=True))),
        "residual": np.eye(len(y)),
    }
    spaces = {}  # by source: an orthonormal basis of what it adds, so that A = QQ'
    explained = _added(np.empty((len(y), 0)), by_level)
    levels_alone = explained
    for name, marks in groups.items():
        spaces[name] = _added(explained, marks)
        explained = np.hstack([explained, spaces[name]])
    if not spaces["residual"].size or mean <= 0:
        return Precision((), None, None)

    variances: dict[str, float] = {}
    sources: list[Source] = []
    for name, space in reversed(spaces.items()):
        if not space.size:
            continue
        total = _squares(space.T @ y)
        from_later = sum(variance * _squares(space.T @ groups[later]) for later, variance in variances.items())
        variances[name] = (total - from_later) / _squares(space.T @ groups[name])
        freedom = space.shape[1]
        sources.insert(0, Source(name, freedom, total / freedom, max(variances[name], 0.0)))

    repeatability = 100 * math.sqrt(variances["residual"]) / mean
    days_are_compared = all(days) and _added(levels_alone, _marks(days)).size > 0
    if not days_are_compared:
        return Precision(tuple(sources), repeatability, None)
    return Precision(tuple(sources), repeatability, 100 * math.sqrt(sum(s.variance for s in sources)) / mean)


def _marks(labels: Sequence[Hashable]) -> Array:
    """(results, groups): 1 where the result is in the group."""
    return np.array([[label == group for group in dict.fromkeys(labels)] for label in labels], dtype=float)


def _added(basis: Array, columns: Array) -> Array:
    """An orthonormal basis of the part of the columns' space that is outside `basis`."""
    vectors, sizes, _ = np.linalg.svd(columns - basis @ (basis.T @ columns), full_matrices=False)
    return vectors[:, sizes > 1e-8]


def _squares(values: Array) -> float:
    return float(np.sum(values**2))
