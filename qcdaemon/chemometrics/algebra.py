"""Small pieces of linear algebra that the methods share."""

from dataclasses import dataclass

import numpy as np

from qcdaemon.records.spectra import Array


def rowwise(rows: Array, matrix: Array) -> Array:
    """`rows @ matrix`, one row at a time, so that not even a row's last bit depends on the rows beside it."""
    return (np.ascontiguousarray(rows)[:, None, :] @ matrix)[:, 0]


def nonzero(divisor: Array) -> Array:
    """A divisor for quantities that are zero wherever it is."""
    return np.where(divisor > 0, divisor, 1.0)


def compact(x: Array) -> Array:
    """At most n columns with the same distances between rows as (n, p) `x`.

    This is the factor L of the centred Gram matrix LLᵀ. Taken from a QR decomposition, it keeps the digits that
    forming XXᵀ loses.
    """
    centred = x - x.mean(axis=0)
    return centred if x.shape[1] <= len(x) else _triangle(centred.T).T


def principal_axes(centred: Array, count: int) -> Array:
    """The leading loadings, (p, count). Those beyond the data's rank are zero."""
    from scipy.linalg import eigh

    wide = centred.shape[1] > len(centred)
    gram = centred @ centred.T if wide else centred.T @ centred
    kept = min(count, len(gram))
    variances, vectors = eigh(gram, subset_by_index=(len(gram) - kept, len(gram) - 1), check_finite=False)
    if wide:
        vectors = centred.T @ vectors / np.sqrt(nonzero(variances))
    vectors[:, variances <= 1e-14 * variances[-1]] = 0
    return np.pad(vectors[:, ::-1], ((0, 0), (0, count - kept)))


@dataclass(frozen=True, eq=False)
class Subspace:
    """A mean and its principal components."""

    centre: Array
    axes: Array

    @classmethod
    def of(cls, x: Array, components: int) -> "Subspace":
        centre = x.mean(axis=0)
        count = min(components, x.shape[1] // 2)
        return cls(centre, principal_axes(x - centre, count) if count else np.zeros((x.shape[1], 0)))

    def scores(self, x: Array) -> Array:
        return rowwise(x - self.centre, self.axes)

    def across(self, change: Array) -> Array:
        """The part of a change that the components cannot follow."""
        return change - rowwise(rowwise(change, self.axes), self.axes.T)

    def residual(self, x: Array) -> Array:
        return self.across(np.ascontiguousarray(x) - self.centre)


def squares(x: Array) -> Array:
    return np.sum(x * x, axis=1)


def nearest(x: Array, others: Array) -> Array:
    """Each row's squared distance to the nearest of the others."""
    closeness = squares(others) - 2 * rowwise(x, others.T)
    return np.maximum(closeness.min(axis=1) + squares(x), 0)


def nested_least_squares(inputs: Array, y: Array) -> Array:
    """Coefficients (..., d, d) for centred inputs (..., n, d): column k uses the first k + 1 inputs only."""
    d = inputs.shape[-1]
    # A row of 1e-9 for each standardised input keeps the triangle invertible when an input is constant or repeated.
    ridge = np.broadcast_to(1e-9 * np.eye(d, d + 1), (*inputs.shape[:-2], d, d + 1))
    augmented = np.concatenate([inputs, y[..., None]], axis=-1)
    triangle = _triangle(np.concatenate([augmented, ridge], axis=-2))
    return np.cumsum(np.linalg.inv(triangle[..., :d, :d]) * triangle[..., None, :d, d], axis=-1)


def _triangle(x: Array) -> Array:
    return np.asarray(np.linalg.qr(x, mode="r"))
