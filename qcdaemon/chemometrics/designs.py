"""Latin hypercube designs whose factors are nearly uncorrelated (Owen, JASA 89, 1994)."""

import numpy as np

from qcdaemon.records.spectra import Array

_GOOD_ENOUGH = 0.02


def uncorrelated_design(runs: int, factors: int, rng: np.random.Generator) -> Array:
    """(runs, factors), from −1 to 1. Each factor takes each even step once, apart from the others and the order."""
    steps = np.linspace(-1, 1, runs)
    columns = [steps]  # the order of the runs, so that a drift looks like no factor
    for _ in range(factors):
        columns.append(_apart_from(np.array(columns), rng.permutation(steps)))
    return np.array(columns[1:]).T


def _apart_from(others: Array, column: Array) -> Array:
    """Swap the two values that most lower its squared correlations with `others` (k, runs), while that helps."""
    others = others / (column @ column)
    while np.abs(correlations := others @ column).max() > _GOOD_ENOUGH:
        changes = -(others[:, :, None] - others[:, None, :]) * (column[:, None] - column[None, :])
        after = ((correlations[:, None, None] + changes) ** 2).sum(axis=0)
        if after.min() >= correlations @ correlations - 1e-12:
            break
        one, other = np.unravel_index(after.argmin(), after.shape)
        column[[one, other]] = column[[other, one]]
    return column
