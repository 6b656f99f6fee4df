"""Choosing points for inverse least squares by F tests. Each function returns them most useful first."""

import numpy as np

from qcdaemon.chemometrics.algebra import nonzero
from qcdaemon.records.spectra import Array, Indices

P_TO_ENTER, P_TO_LEAVE = 0.01, 0.02
MOST_POINTS = 30


def forward(x: Array, y: Array) -> Indices:
    """Add the point that explains most of what is left, while it is significant."""
    chosen: list[int] = []
    while _add(x, y, chosen, P_TO_ENTER):
        pass
    return np.array(chosen)


def backward(x: Array, y: Array) -> Indices:
    """Drop the least significant point until all are significant.

    A regression cannot start from more points than samples, so it starts from as many as it can fit, chosen forward.
    """
    chosen: list[int] = []
    while _add(x, y, chosen, 1.0):
        pass
    while _drop(x, y, chosen):
        pass
    return np.array(chosen)[np.argsort(_p_values(x[:, chosen], y), kind="stable")]


def stepwise(x: Array, y: Array) -> Indices:
    """Forward, but a point that later ones make unnecessary is dropped again."""
    chosen: list[int] = []
    for _ in range(2 * MOST_POINTS):
        if not _add(x, y, chosen, P_TO_ENTER):
            break
        _drop(x, y, chosen)
    return np.array(chosen)


def _add(x: Array, y: Array, chosen: list[int], level: float) -> bool:
    from scipy.special import fdtrc

    if len(chosen) >= max(1, min(MOST_POINTS, len(y) // 2, x.shape[1])):
        return False
    span = np.linalg.qr(np.column_stack([np.ones(len(y)), x[:, chosen]]))[0]
    rest, residual = x - span @ (span.T @ x), y - span @ (span.T @ y)
    squares = np.sum(rest**2, axis=0)
    gains = (residual @ rest) ** 2 / nonzero(squares) * (squares > 1e-20 * np.sum(x**2, axis=0))
    best, freedom = int(gains.argmax()), len(y) - len(chosen) - 2
    f = gains[best] * freedom / max(residual @ residual - gains[best], 1e-24 * (y @ y), 1e-100)
    if chosen and not fdtrc(1, freedom, f) < level:
        return False
    chosen.append(best)
    return True


def _drop(x: Array, y: Array, chosen: list[int]) -> bool:
    p = _p_values(x[:, chosen], y)
    if len(chosen) == 1 or p.max() <= P_TO_LEAVE:
        return False
    del chosen[int(p.argmax())]
    return True


def _p_values(points: Array, y: Array) -> Array:
    from scipy.special import fdtrc

    centred, y = points - points.mean(axis=0), y - y.mean()
    inverse, freedom = np.linalg.pinv(centred), len(y) - points.shape[1] - 1
    slopes = inverse @ y
    variance = np.sum((y - centred @ slopes) ** 2) / freedom
    return fdtrc(1, freedom, slopes**2 / nonzero(variance * np.sum(inverse**2, axis=1)))
