"""The statistics that tell whether a spectrum is one that the calibration knows."""

from dataclasses import dataclass

import numpy as np

from qcdaemon.calibration.pipeline import Pipeline, Trace, Training, fit_pipeline
from qcdaemon.chemometrics.algebra import nonzero, principal_axes, rowwise
from qcdaemon.chemometrics.splitting import k_folds
from qcdaemon.records.spectra import Array, Flag, Indices

# Each statistic and the flag it raises. `outside` is the residual of the raw spectrum outside the modelled region.
STATISTICS = {
    "leverage": Flag.LEVERAGE,
    "residual": Flag.RESIDUAL,
    "outside": Flag.RESIDUAL,
    "neighbour": Flag.NEIGHBOUR,
    "amplitude": Flag.AMPLITUDE,
}
FALSE_ALARM_RATE = 0.001
EDGE_POINTS = 2  # left out of `outside`, so that a slightly shifted grid still covers all that is read


@dataclass(frozen=True, eq=False)
class Subspace:
    centre: Array
    axes: Array

    def residual(self, x: Array) -> Array:
        """Q: the sum of squares that the principal components do not explain."""
        centred = np.ascontiguousarray(x) - self.centre
        centred -= rowwise(rowwise(centred, self.axes), self.axes.T)
        return np.sum(centred * centred, axis=1)


@dataclass(frozen=True, eq=False)
class Guards:
    inputs: Array  # (n, d): the training spectra's standardised inputs
    precision: Array  # (d, d): the inverse of their scatter matrix
    region: Subspace
    outside_columns: Indices
    outside: Subspace
    amplitude: Array  # the regression of log size on a constant, the prediction and the scores

    def statistics(self, raw: Array, trace: Trace) -> Array:
        """(n, 5), in the order of STATISTICS."""
        z = trace.inputs
        closeness = np.sum(self.inputs**2, axis=1) - 2 * rowwise(z, self.inputs.T)
        return np.column_stack(
            [
                1 / len(self.inputs) + np.sum(rowwise(z, self.precision) * z, axis=1),
                self.region.residual(trace.preprocessed),
                self.outside.residual(raw[:, self.outside_columns]),
                np.maximum(closeness.min(axis=1) + np.sum(z * z, axis=1), 0),
                (np.log(nonzero(trace.size)) - rowwise(_amplitude_terms(trace), self.amplitude)) ** 2,
            ]
        )


def fit_guards(pipeline: Pipeline, data: Training, components: int) -> Guards:
    trace = pipeline.trace(data.raw)
    inner = np.arange(EDGE_POINTS, len(data.axis) - EDGE_POINTS)
    outside = np.setdiff1d(inner, pipeline.preprocessor.columns)
    terms = _amplitude_terms(trace)
    sizes = nonzero(np.linalg.norm(terms, axis=0))
    return Guards(
        inputs=trace.inputs,
        precision=np.linalg.pinv(trace.inputs.T @ trace.inputs, hermitian=True).astype(np.float64),
        region=_subspace(trace.preprocessed, components),
        outside_columns=outside,
        outside=_subspace(data.raw[:, outside], components),
        amplitude=np.linalg.lstsq(terms / sizes, np.log(nonzero(trace.size)), rcond=1e-9)[0] / sizes,
    )


def guard_components(data: Training) -> int:
    return max(1, min(10, data.group_count // 4))


def held_out_statistics(pipeline: Pipeline, data: Training) -> Array:
    """Each spectrum's statistics under a pipeline and guards that never saw its group.

    Limits set on the training spectra's own statistics would flag a large share of good spectra.
    """
    statistics = np.empty((len(data.y), len(STATISTICS)))
    for train in k_folds(data.groups, data.y, 10):
        part = data.take(train)
        unseen = data.raw[~train]
        refitted = fit_pipeline(pipeline.method, part)
        guards = fit_guards(refitted, part, guard_components(data))
        statistics[~train] = guards.statistics(unseen, refitted.trace(unseen))
    return statistics


def _subspace(x: Array, components: int) -> Subspace:
    centre = x.mean(axis=0)
    count = min(components, x.shape[1] // 2)
    return Subspace(centre, principal_axes(x - centre, count) if count else np.zeros((x.shape[1], 0)))


def _amplitude_terms(trace: Trace) -> Array:
    return np.column_stack([np.ones(len(trace.value)), trace.value, trace.scores])
