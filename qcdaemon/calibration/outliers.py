"""Finding training spectra that are grossly unlike the rest, such as a blank or a dirty crystal's.

Left in, they would teach the guards that such spectra are normal.
"""

import numpy as np

from qcdaemon.calibration.guard_limits import most_components, view_of
from qcdaemon.calibration.library import MIN_GROUPS, Library
from qcdaemon.calibration.recipe import Recipe
from qcdaemon.chemometrics.algebra import Subspace, nonzero, squares
from qcdaemon.chemometrics.metrics import robust_sd
from qcdaemon.chemometrics.preprocessing import normalises, snv, within
from qcdaemon.records.spectra import Array, Mask

CORE = 0.75  # the share of the spectra that is taken to be sound
GROSS = 8.0  # times the usual residual
MIN_OF_A_PRODUCT = 4  # groups
_ROUNDS = 4


def without_gross_outliers(library: Library, recipe: Recipe) -> Library:
    data = library.training()
    regions = [choices.regions for choices in recipe.pipeline] or [recipe.regions]
    columns = np.flatnonzero(np.any([within(data.axis, own) for own in regions], axis=0))
    seen = view_of(data.axis, columns).of(data.raw)
    if recipe.search or any(normalises(choices.preprocessing) for choices in recipe.pipeline):
        seen = snv(seen)[0]
    is_gross = gross_outliers(seen, most_components(data))
    products = np.array([standard.product for standard in library.standards])[library.rows("train")]
    for product in set(products) - {""}:
        own = products == product
        if is_gross[own].mean() > 0.5 and len(np.unique(data.groups[own])) >= MIN_OF_A_PRODUCT:  # another recipe
            is_gross[own] = gross_outliers(seen[own], most_components(data.take(own)))
    if len(np.unique(data.groups[~is_gross])) < MIN_GROUPS:
        return library
    cause = "A spectrum is grossly unlike the others: a blank, a dirty crystal, or another product that is not named."
    return library.without(is_gross, cause)


def gross_outliers(x: Array, components: int) -> Mask:
    """Those far from the principal components of the most ordinary rows, as in ROBPCA (Hubert and others, 2005).

    A few odd rows make a component of their own, on which they stand out. So the ordinary rows are found in rounds.
    """
    core = np.ones(len(x), dtype=bool)
    for _ in range(_ROUNDS):
        known = Subspace.of(x[core], components)
        distances = np.sqrt(squares(known.residual(x)))
        scores = known.scores(x)
        offsets = np.abs(scores - np.median(scores, axis=0)) / nonzero(robust_sd(scores))
        oddness = np.maximum(offsets.max(axis=1), distances / nonzero(np.median(distances)))
        core = oddness <= np.quantile(oddness, CORE)
    return distances > GROSS * max(np.quantile(distances, CORE), 1e-4 * np.median(np.sqrt(squares(x))))
