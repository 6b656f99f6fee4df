"""The LS-SVM for wide kernels on few inputs, at a cost that is linear in the number of spectra.

exp(-|a - b|² / 2) = exp(-|a|² / 2) exp(-|b|² / 2) Σ (a·b)ᵏ / k!, and where the inputs are small a few terms of
the sum are enough. The LS-SVM is then ridge regression on that many monomials.
"""

from collections.abc import Sequence
from functools import cache
from itertools import combinations_with_replacement
from math import comb, factorial

import numpy as np

from qcdaemon.records.spectra import Array, Indices, Mask

# The most that the worst element of the kernel may be off, relative to the regularisation 1/γ. Predictions then agree
# with the kernel's to 1e-4 of the residuals' size. Only folds use this; a locked model uses the kernel itself.
TOLERANCE = 1e-4


def degree_that_serves(inputs: Array, gamma: float) -> int | None:
    """The degree that is exact enough for inputs (f, n, d), if it needs fewer features than half the rows."""
    _, n, d = inputs.shape
    reach, degree = float(np.einsum("fnd,fnd->fn", inputs, inputs).max()), 1
    while comb(d + degree, d) <= n // 2 and reach < 1:
        if reach ** (degree + 1) / factorial(degree + 1) <= TOLERANCE / gamma:
            return degree
        degree += 1
    return None


def held_out(degree: int, inputs: Array, y: Array, train: Mask, gammas: Sequence[float]) -> Array:
    from scipy.linalg.lapack import dposv

    features, mask = _features(inputs.mT, degree), train[:, None, :].astype(float)
    share = (mask / mask.sum(axis=2, keepdims=True)).mT
    features -= features @ share  # centring stands for the bias, which is not regularised
    mean, known = y[:, None, :] @ share, features * mask
    grams, sides = known @ known.mT, known @ (y[:, :, None] - mean)
    predicted = []
    for gamma in gammas:
        systems = zip(grams + np.eye(grams.shape[1]) / gamma, sides, strict=True)
        weights = np.array([dposv(gram.T, side, lower=True, overwrite_a=True)[1] for gram, side in systems])
        predicted.append((weights.mT @ features + mean)[:, 0])
    return np.array(predicted)


def _features(inputs: Array, degree: int) -> Array:
    """(f, features, n) from (f, d, n), such that the kernel is their inner product."""
    features, start = np.empty((len(inputs), comb(inputs.shape[1] + degree, degree), inputs.shape[2])), 1
    features[:, 0] = np.exp(np.sum(inputs * inputs, axis=1) / -2)
    for parents, factors, scales in _recurrence(inputs.shape[1], degree):
        np.multiply(features[:, parents], inputs[:, factors] * scales, out=features[:, start : start + len(parents)])
        start += len(parents)
    return features


@cache
def _recurrence(inputs: int, degree: int) -> list[tuple[Indices, Indices, Array]]:
    """For each degree: every monomial xᵅ/√α! as an earlier one, times one input, times a scale."""
    places: dict[tuple[int, ...], int] = {(): 0}
    steps = []
    for power in range(1, degree + 1):
        terms = list(combinations_with_replacement(range(inputs), power))
        parents, factors = np.array([(places[term[:-1]], term[-1]) for term in terms]).T
        steps.append((parents, factors, np.array([[term.count(term[-1]) ** -0.5] for term in terms])))
        places |= {term: len(places) + n for n, term in enumerate(terms)}
    return steps
