"""NIPALS partial least squares, for many folds at once."""

from dataclasses import dataclass

import numpy as np

from qcdaemon.chemometrics.algebra import nonzero
from qcdaemon.records.spectra import Array, Mask


@dataclass(frozen=True, eq=False)
class Pls:
    scores: Array  # (f, n, a), of every row, centred on the fold's training rows
    weights: Array  # (f, p, a), of unit length
    rotations: Array  # (f, p, a): scores = (x - training mean) @ rotations


def nipals(x: Array, y: Array, train: Mask, components: int, points: Mask | None = None) -> Pls:
    """Fit one model for each row of `train` (f, n), to x (n, p) and y (f, n, m) or (n, m); m > 1 gives PLS2.

    X is never deflated. Each new score is instead made orthogonal to the earlier ones on the training rows, which
    is the same thing, so a component costs two matrix products for all folds together. Pass `compact(x)` when only
    the scores are wanted. Components beyond the rank of the data are zero. `points` (f, p) limits each
    model to its own points.
    """
    folds, (n, p) = len(train), x.shape
    x = x - x.mean(axis=0)
    mask = train.astype(np.float64)
    share = mask / mask.sum(axis=1, keepdims=True)
    residual = (y - share[:, None, :] @ y) * mask[:, :, None]
    scores, units = np.zeros((2, folds, components, n))  # units: training scores over their sum of squares
    weights, rotations = np.zeros((2, folds, components, p))
    negligible = 1e-26 * np.vdot(x, x)
    for a in range(components):
        w = _weight(x, residual, points)
        t, r = w @ x.T, w.copy()
        t -= np.sum(share * t, axis=1, keepdims=True)
        overlap = (units[:, :a] @ t[:, :, None]).mT
        t -= (overlap @ scores[:, :a])[:, 0]
        r -= (overlap @ rotations[:, :a])[:, 0]
        squares = np.sum(mask * t * t, axis=1, keepdims=True)
        alive = squares > negligible
        scores[:, a], weights[:, a], rotations[:, a] = t * alive, w * alive, r * alive
        units[:, a] = scores[:, a] * mask / nonzero(squares)
        # Removing all earlier scores again, not just the newest, stops rounding errors from building up.
        residual -= (scores[:, : a + 1].mT @ (units[:, : a + 1] @ residual)) * mask[:, :, None]
    return Pls(scores.mT, weights.mT, rotations.mT)


def fit_pls(x: Array, y: Array, components: int) -> Pls:
    """One model on all rows, without the axis of folds."""
    pls = nipals(x, y.reshape(len(x), -1), np.ones((1, len(x)), dtype=bool), components)
    return Pls(pls.scores[0], pls.weights[0], pls.rotations[0])


def y_loadings(scores: Array, y: Array) -> Array:
    """The slope of y on each of the centred, orthogonal scores (..., n, a)."""
    return (y - y.mean()) @ scores / nonzero(np.sum(scores**2, axis=-2))


def coefficients(pls: Pls, y: Array) -> Array:
    return pls.rotations @ y_loadings(pls.scores, y)


def vip(pls: Pls, y: Array) -> Array:
    """Variable importance in projection, (p,): squared weights, averaged by the variance of y that each explains.

    The weights are those that apply to the undeflated spectrum, as in SIMPLS and R's mdatools.
    """
    explained = y_loadings(pls.scores, y) ** 2 * np.sum(pls.scores**2, axis=0)
    shares = pls.rotations**2 / nonzero(np.sum(pls.rotations**2, axis=0))
    return np.sqrt(len(shares) * (shares @ explained) / nonzero(explained.sum()))


def _weight(x: Array, residual: Array, points: Mask | None) -> Array:
    """The direction of x that covaries most with the residual responses, (f, p)."""
    folds, n, responses = residual.shape
    w = (residual.mT.reshape(-1, n) @ x).reshape(folds, responses, -1)
    if points is not None:
        w *= points[:, None, :]
    if responses > 1:
        w = np.linalg.eigh(w @ w.mT)[1][:, None, :, -1] @ w
    return w[:, 0] / nonzero(np.linalg.norm(w[:, 0], axis=1, keepdims=True))
