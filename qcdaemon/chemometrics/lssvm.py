"""Least-squares support vector regression with a Gaussian kernel and a bias term (Suykens and Vandewalle)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from qcdaemon.chemometrics.algebra import rowwise
from qcdaemon.records.spectra import Array


@dataclass(frozen=True, eq=False)
class LsSvm:
    support: Array  # (n, d)
    alpha: Array  # (n,)
    bias: float
    sigma: float

    def predict(self, inputs: Array) -> Array:
        kernel = rbf(np.ascontiguousarray(inputs)[:, None, :], self.support, self.sigma)[:, 0]
        return rowwise(kernel, self.alpha) + self.bias


def fit_lssvm(inputs: Array, y: Array, sigma: float, gamma: float) -> LsSvm:
    alpha, bias = _solve(rbf(inputs, inputs, sigma), y, gamma)
    return LsSvm(np.ascontiguousarray(inputs), alpha, bias, sigma)


def held_out(inputs: Array, y: Array, sigma: float, gammas: Sequence[float]) -> Array:
    """Train on the first len(y) rows; return every row's prediction for each gamma, (gammas, n)."""
    m = len(y)
    kernel = rbf(inputs, inputs[:m], sigma)
    predictions = np.empty((len(gammas), len(inputs)))
    for row, gamma in zip(predictions, gammas, strict=True):
        alpha, bias = _solve(kernel[:m].copy() if len(gammas) > 1 else kernel[:m], y, gamma)
        row[:m] = y - alpha / gamma
        row[m:] = kernel[m:] @ alpha + bias
    return predictions


def rbf(a: Array, b: Array, sigma: float) -> Array:
    """exp(-|a - b|² / 2σ²). Two extra columns let a single matrix product form the whole exponent."""
    left, right = np.ones((*a.shape[:-1], a.shape[-1] + 2)), np.ones((len(b), b.shape[-1] + 2))
    left[..., :-2], right[:, :-2] = a / sigma**2, b
    left[..., -2] = np.einsum("...i,...i", a, a) * (-0.5 / sigma**2)
    right[:, -1] = np.einsum("...i,...i", b, b) * (-0.5 / sigma**2)
    exponent = left @ right.T
    return np.exp(exponent, out=exponent)


def _solve(kernel: Array, y: Array, gamma: float) -> tuple[Array, float]:
    """The bordered system [[0, 1ᵀ], [1, K + I/γ]] [b, α] = [0, y], by one Cholesky solve. Overwrites `kernel`."""
    from scipy.linalg.lapack import dposv

    kernel.flat[:: len(y) + 1] += 1 / gamma
    mean = y.sum() / len(y)
    sides = np.ones((2, len(y)))
    sides[1] = y - mean
    _, solved, failed = dposv(kernel.T, sides.T, lower=True, overwrite_a=True, overwrite_b=True)
    if failed:
        raise np.linalg.LinAlgError(f"the kernel matrix is singular at gamma = {gamma:g}; use a smaller gamma")
    for_ones, for_y = solved.sum(axis=0)
    return solved[:, 1] - for_y / for_ones * solved[:, 0], float(mean + for_y / for_ones)
