"""The guards of calibrations that were locked in format 1. They are only ever read, so that their results verify."""

from dataclasses import dataclass

import numpy as np

from qcdaemon.calibration.pipeline import Pipeline
from qcdaemon.chemometrics.algebra import Subspace, nearest, nonzero, rowwise, squares
from qcdaemon.records.spectra import Array, Indices


@dataclass(frozen=True, eq=False)
class Format1Guards:
    """They describe the calibration's spectra as its leading pipeline sees them."""

    pipeline: Pipeline
    inputs: Array  # (n, d): the training spectra's standardised inputs
    precision: Array  # (d, d): the inverse of their scatter matrix
    region: Subspace
    outside_columns: Indices
    outside: Subspace
    amplitude: Array  # the regression of log size on a constant, the prediction and the scores

    def aligned(self, raw: Array) -> Array:
        return raw

    def statistics(self, raw: Array, values: Array) -> Array:
        trace = self.pipeline.trace(raw)
        z = trace.inputs
        terms = np.column_stack([np.ones(len(raw)), trace.value, trace.scores])
        return np.column_stack(
            [
                1 / len(self.inputs) + np.sum(rowwise(z, self.precision) * z, axis=1),
                squares(self.region.residual(trace.preprocessed)),
                squares(self.outside.residual(raw[:, self.outside_columns])),
                nearest(z, self.inputs),
                (np.log(nonzero(trace.size)) - rowwise(terms, self.amplitude)) ** 2,
            ]
        )
