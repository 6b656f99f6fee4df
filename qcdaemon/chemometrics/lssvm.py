"""Least-squares support vector regression with a Gaussian kernel and a bias term (Suykens and Vandewalle)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from qcdaemon.chemometrics import series
from qcdaemon.chemometrics.algebra import rowwise
from qcdaemon.records.errors import Refusal
from qcdaemon.records.spectra import Array, Mask

_ROWS_AT_ONCE = 1000  # of all folds together; more would not stay in the cache


@dataclass(frozen=True, eq=False)
class LsSvm:
    support: Array  # (n, d), over the widths
    alpha: Array  # (n,)
    bias: float
    widths: Array  # (d,): the kernel's σ along each input

    def predict(self, inputs: Array) -> Array:
        kernel = rbf((inputs / self.widths)[:, None, :], self.support)[:, 0]
        return rowwise(kernel, self.alpha) + self.bias


def fit_lssvm(inputs: Array, y: Array, widths: Array, gamma: float) -> LsSvm:
    support = np.ascontiguousarray(inputs / widths)
    return LsSvm(support, *_solve(rbf(support, support), y, gamma), widths)


def held_out(inputs: Array, y: Array, train: Mask, gammas: Sequence[float]) -> Array:
    """Each fold's prediction of every row, (gammas, f, n), from inputs (f, n, d) over their widths and y (f, n)."""
    predicted = np.empty((len(gammas), *train.shape))
    step = max(1, _ROWS_AT_ONCE // train.shape[1])
    for folds in (slice(start, start + step) for start in range(0, len(train), step)):
        degree = series.degree_that_serves(inputs[folds], max(gammas))
        solver = partial(series.held_out, degree) if degree else _by_kernel
        predicted[:, folds] = solver(inputs[folds], y[folds], train[folds], gammas)
    return predicted


def _by_kernel(inputs: Array, y: Array, train: Mask, gammas: Sequence[float]) -> Array:
    predicted, (left, right) = np.empty((len(gammas), *train.shape)), _factors(inputs)
    needed = np.tri(train.shape[1], dtype=bool)  # all that is read of the kernel: exponentials are the dearest step
    for fold, order in enumerate(np.argsort(~train, axis=1, kind="stable")):  # training rows first
        m = int(train[fold].sum())
        kernel, known = left[fold, order] @ right[fold, order[:m]].T, y[fold, order[:m]]
        np.exp(kernel, out=kernel, where=needed[:, :m])
        for found, gamma in zip(predicted[:, fold], gammas, strict=True):
            alpha, bias = _solve(kernel[:m].copy(), known, gamma)
            found[order] = np.concatenate([known - alpha / gamma, kernel[m:] @ alpha + bias])
    return predicted


def rbf(a: Array, b: Array) -> Array:
    """exp(-|a - b|² / 2)."""
    return np.exp(_factors(a)[0] @ _factors(b)[1].T)


def _factors(x: Array) -> tuple[Array, Array]:
    """Two extra columns let a single matrix product form the kernel's whole exponent."""
    half = np.sum(x * x, axis=-1, keepdims=True) / -2
    one = np.ones_like(half)
    return np.concatenate([x, half, one], axis=-1), np.concatenate([x, one, half], axis=-1)


def _solve(kernel: Array, y: Array, gamma: float) -> tuple[Array, float]:
    """The bordered system [[0, 1ᵀ], [1, K + I/γ]] [b, α] = [0, y], by one Cholesky solve. Overwrites `kernel`."""
    from scipy.linalg.lapack import dposv

    kernel.flat[:: len(y) + 1] += 1 / gamma
    mean = y.sum() / len(y)
    sides = np.ones((2, len(y)))
    sides[1] = y - mean
    _, solved, failed = dposv(kernel.T, sides.T, overwrite_a=True, overwrite_b=True)
    if failed:
        raise Refusal(f"the kernel matrix is singular at gamma = {gamma:g}. Use a smaller gamma.")
    for_ones, for_y = solved.sum(axis=0)
    return solved[:, 1] - for_y / for_ones * solved[:, 0], float(mean + for_y / for_ones)
