"""From out-of-fold values to figures of merit, limits and an uncertainty."""

import numpy as np

from qcdaemon.records.calibrations import Accuracy, Uncertainty
from qcdaemon.records.spectra import Array


def r_squared(y: Array, predicted: Array) -> Array:
    """Over the last axis. On held-out predictions this is Q²."""
    spread = np.sum((y - y.mean(axis=-1, keepdims=True)) ** 2, axis=-1)
    return 1 - np.sum((predicted - y) ** 2, axis=-1) / spread


def accuracy(y: Array, predicted: Array) -> Accuracy:
    errors, varies, mean = predicted - y, np.ptp(y) > 0, abs(float(y.mean()))
    rmse, bias = float(np.sqrt(np.mean(errors**2))), float(errors.mean())
    return Accuracy(
        count=len(y),
        r2=float(r_squared(y, predicted)) if varies else None,
        press=float(errors @ errors),
        rmse=rmse,
        bias=bias,
        slope=float((y - y.mean()) @ predicted / (len(y) * y.var())) if varies else None,
        rmse_percent=100 * rmse / mean if mean else None,
        bias_percent=100 * bias / mean if mean else None,
    )


def robust_sd(values: Array) -> Array:
    """Over the first axis, from the median absolute deviation."""
    return 1.4826 * np.median(np.abs(values - np.median(values, axis=0)), axis=0)


def point_noise(spectra: Array) -> Array:
    """The SD of each point's own noise, (p,), from fourth differences, in which bands nearly cancel."""
    sharp = np.diff(spectra, 4) / 70**0.5
    return np.pad(robust_sd(sharp), 2, "edge")


def robust_limit(values: Array, p: float) -> float:
    """As `chi_squared_limit`, without the few values that are far above the rest. Real spectra reach 6 SDs."""
    roots = np.cbrt(values)  # a χ² is nearly normal on this scale (Wilson and Hilferty)
    return chi_squared_limit(values[roots <= np.median(roots) + 7 * robust_sd(roots)], p)


def chi_squared_limit(values: Array, p: float) -> float:
    """The upper p point of the scaled χ² that has the values' mean and variance."""
    from scipy.special import chdtri

    mean, variance = values.mean(), values.var(ddof=1)
    if not variance > 0:
        return float(mean)
    freedom = 2 * mean**2 / variance
    return float(mean / freedom * chdtri(freedom, p))


def fit_uncertainty(y: Array, errors: Array, groups: int) -> Uncertainty:
    """The constant and proportional parts of the error, by maximum likelihood over their ratio."""
    from scipy.special import stdtrit

    typical = float(np.mean(y**2))
    shares = np.linspace(0, 0.99, 100)[:, None]  # of the variance that is proportional, at a typical concentration
    shapes = 1 - shares + shares * y**2 / typical
    variances = np.maximum(np.mean(errors**2 / shapes, axis=1), np.finfo(float).tiny)
    best = np.argmin(np.log(variances) + np.log(shapes).mean(axis=1))
    share, variance = shares[best, 0], variances[best]
    return Uncertainty(
        a=float(np.sqrt(variance * (1 - share))),
        b=float(np.sqrt(variance * share / typical)),
        t=float(stdtrit(groups - 1, 0.975)),
    )
