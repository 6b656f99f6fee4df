"""Variable selection. A selector takes one row for each group, (n, p) and (n,), and returns the points to keep.

With one row a group, a selector's own folds cannot split replicates. Random ones are seeded.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from qcdaemon.chemometrics import stepwise
from qcdaemon.chemometrics.algebra import nonzero
from qcdaemon.chemometrics.pls import coefficients, fit_pls, nipals, vip, y_loadings
from qcdaemon.chemometrics.splitting import k_folds
from qcdaemon.records.spectra import Array, Indices, Mask

MOST_COMPONENTS = 8
REDUNDANT = 0.99  # the correlation at which two points carry the same information
INTERVALS = 20
GENES, POPULATION, GENERATIONS = 30, 16, 12

Importance = Callable[[Array, Array, int], Array]


def by_variance(x: Array, y: Array) -> Indices:
    """The half of the points that vary most."""
    return np.argsort(-x.var(axis=0), kind="stable")[: (x.shape[1] + 1) // 2]


def by_correlation(x: Array, y: Array) -> Indices:
    """Of points that correlate strongly with each other, the one that correlates best with the response."""
    centred = x - x.mean(axis=0)
    units = centred / nonzero(np.linalg.norm(centred, axis=0))
    left, kept = np.argsort(-np.abs(y @ units), kind="stable"), []
    while len(left):
        kept.append(left[0])
        left = left[1:][np.abs(units[:, left[0]] @ units)[left[1:]] < REDUNDANT]
    return np.array(kept)


def uve(x: Array, y: Array) -> Indices:
    """Uninformative variable elimination: keep points whose coefficients are more stable than 99% of added noise's."""
    p, count = x.shape[1], _best_count(x, y)[1]
    noise = np.random.default_rng(0).normal(0, 1e-8 * x.std(), (len(x), max(p, 100)))
    reliability = _significance(np.hstack([x, noise]), y, count)
    kept = max(2, int(np.sum(reliability[:p] > np.quantile(reliability[p:], 0.99))))
    return np.argsort(-reliability[:p], kind="stable")[:kept]


def eliminate(importance: Importance, x: Array, y: Array) -> Indices:
    """Drop the least important third, refit, and so on; keep the set that cross-validates best."""
    kept, tried = np.arange(x.shape[1]), []
    while len(kept) >= 2:
        error, count = _best_count(x[:, kept], y)
        kept = kept[np.argsort(-importance(x[:, kept], y, count), kind="stable")]
        tried.append((error, kept))
        kept = kept[: 2 * len(kept) // 3]
    return min(reversed(tried), key=lambda pair: pair[0])[1]


def by_intervals(x: Array, y: Array) -> Indices:
    """Forward interval PLS: add the interval that helps most, while one helps."""
    interval = _blocks(x.shape[1], INTERVALS)
    chosen, best = np.zeros(interval[-1] + 1, dtype=bool), np.inf
    while not chosen.all():
        options = (chosen | np.eye(len(chosen), dtype=bool))[~chosen]
        errors = _errors(x, y, options[:, interval]).min(axis=1)
        if errors.min() > 0.98 * best:
            break
        chosen, best = options[errors.argmin()], errors.min()
    return np.flatnonzero(chosen[interval])


def genetic(x: Array, y: Array) -> Indices:
    """Genes switch short runs of points on and off. The better half survives; it breeds by crossover and mutation."""
    rng, gene = np.random.default_rng(0), _blocks(x.shape[1], GENES)
    count = gene[-1] + 1
    survivors, errors = np.empty((0, count), dtype=bool), np.empty(0)
    children = rng.random((2 * POPULATION, count)) < 0.3
    for _ in range(GENERATIONS):
        children[~children.any(axis=1), rng.integers(count)] = True
        errors = np.append(errors, _errors(x, y, children[:, gene]).min(axis=1))
        fittest = np.argsort(errors, kind="stable")[:POPULATION]
        survivors, errors = np.vstack([survivors, children])[fittest], errors[fittest]
        mothers, fathers = survivors[rng.integers(POPULATION, size=(2, POPULATION, 2)).min(axis=2)]  # tournaments
        children = np.where(rng.random(mothers.shape) < 0.5, mothers, fathers) ^ (rng.random(mothers.shape) < 1 / count)
    return np.flatnonzero(survivors[0][gene])


def _coefficient(x: Array, y: Array, count: int) -> Array:
    return np.abs(coefficients(fit_pls(x, y, count), y))


def _significance(x: Array, y: Array, count: int) -> Array:
    """Each coefficient's mean over its SD across ten folds."""
    train = k_folds(np.arange(len(y)), y, 10)
    pls = nipals(x, y[:, None], train, count)
    slopes = (pls.rotations @ y_loadings(pls.scores * train[:, :, None], y)[:, :, None])[:, :, 0]
    return np.abs(slopes.mean(axis=0)) / nonzero(slopes.std(axis=0))


def _loading_weight(x: Array, y: Array, count: int) -> Array:
    return np.linalg.norm(fit_pls(x, y, count).weights, axis=1)


def _vip(x: Array, y: Array, count: int) -> Array:
    return vip(fit_pls(x, y, count), y)


def _selectivity_ratio(x: Array, y: Array, count: int) -> Array:
    """Each point's variance along the prediction, over the rest of its variance."""
    centred = x - x.mean(axis=0)
    target = centred @ coefficients(fit_pls(x, y, count), y)
    explained = (target @ centred) ** 2 / nonzero(target @ target)
    return explained / nonzero(np.sum(centred**2, axis=0) - explained)


def _errors(x: Array, y: Array, subsets: Mask) -> Array:
    """Five-fold PRESS of PLS on each subset of points (s, p), for each number of components: (s, a)."""
    folds = k_folds(np.arange(len(y)), y, 5)
    train = np.tile(folds, (len(subsets), 1))
    count = max(1, min(MOST_COMPONENTS, len(y) // 3))
    scores = nipals(x, y[:, None], train, count, subsets.repeat(len(folds), axis=0)).scores
    fitted = np.cumsum(scores * y_loadings(scores * train[:, :, None], y)[:, None, :], axis=2)
    errors = (fitted + (train @ y / train.sum(axis=1))[:, None, None] - y[:, None]) * ~train[:, :, None]
    return np.sum(errors.reshape(len(subsets), -1, count) ** 2, axis=1)


def _best_count(x: Array, y: Array) -> tuple[float, int]:
    (errors,) = _errors(x, y, np.ones((1, x.shape[1]), dtype=bool))
    return float(errors.min()), int(errors.argmin()) + 1


def _blocks(points: int, most: int) -> Indices:
    return np.arange(points) * min(most, points) // points


SELECTORS: dict[str, Callable[[Array, Array], Indices]] = {
    "variance": by_variance,
    "correlation": by_correlation,
    "forward": stepwise.forward,
    "backward": stepwise.backward,
    "stepwise": stepwise.stepwise,
    "uve": uve,
    "coefficient": partial(eliminate, _coefficient),
    "significance": partial(eliminate, _significance),
    "loading-weight": partial(eliminate, _loading_weight),
    "vip": partial(eliminate, _vip),
    "selectivity-ratio": partial(eliminate, _selectivity_ratio),
    "intervals": by_intervals,
    "genetic": genetic,
}
