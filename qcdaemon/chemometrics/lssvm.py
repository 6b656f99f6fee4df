"""Least-squares support vector regression with a Gaussian kernel and a bias term (Suykens and Vandewalle)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from qcdaemon.chemometrics.algebra import rowwise
from qcdaemon.records.errors import Refusal
from qcdaemon.records.spectra import Array, Mask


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
    order = np.argsort(~train, axis=1, kind="stable")  # training rows first, so that the loop needs only slices
    folds = np.arange(len(train))[:, None]
    left, right = _factors(inputs[folds, order])
    y = y[folds, order]
    needed = np.tri(train.shape[1], dtype=bool)  # all that is read of the kernel: exponentials are slow
    in_order = np.empty((len(gammas), *train.shape))
    for fold, m in enumerate(train.sum(axis=1).tolist()):
        kernel = left[fold] @ right[fold, :m].T
        np.exp(kernel, out=kernel, where=needed[:, :m])
        known = y[fold, :m]
        for at, gamma in enumerate(gammas):
            is_last = at == len(gammas) - 1
            alpha, bias = _solve(kernel[:m] if is_last else kernel[:m].copy(), known, gamma)
            in_order[at, fold, :m] = known - alpha / gamma
            in_order[at, fold, m:] = kernel[m:] @ alpha + bias
    predicted = np.empty_like(in_order)
    predicted[:, folds, order] = in_order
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
    """The bordered system [[0, 1ᵀ], [1, K + I/γ]] [b, α] = [0, y]. Overwrites `kernel`, and reads its lower half.

    With the Cholesky factor UᵀU = K + I/γ, u = U⁻ᵀ1 and v = U⁻ᵀy: b = u·v / u·u, and α = U⁻¹(v - bu).
    """
    from scipy.linalg.blas import dtrsv
    from scipy.linalg.lapack import dpotrf

    kernel.flat[:: len(y) + 1] += 1 / gamma
    factor, failed = dpotrf(kernel.T, overwrite_a=True, clean=False)
    if failed:
        raise Refusal(f"the kernel matrix is singular at gamma = {gamma:g}. Use a smaller gamma.")
    mean = y.sum() / len(y)  # taken out of y, and added to b, to keep digits
    u = dtrsv(factor, np.ones(len(y)), trans=1)
    v = dtrsv(factor, y - mean, trans=1)
    bias = (u @ v) / (u @ u)
    return dtrsv(factor, v - bias * u), float(mean + bias)
