"""Predicting a calibration's own spectra as if it had not been trained on them."""

from collections.abc import Collection

import numpy as np
from threadpoolctl import threadpool_limits

from qcdaemon.calibration.library import Library
from qcdaemon.calibration.locked import Calibration
from qcdaemon.calibration.pipeline import average, fit_pipeline
from qcdaemon.records.spectra import Mask

MOST_LEFT_OUT_SINGLY = 100  # groups; beyond that, a tenth at a time


def left_out_values(calibration: Calibration, measurements: Collection[str]) -> dict[str, float]:
    """For those of the measurements that are in its library. The settings are kept, and all else is fitted again."""
    library = calibration.library
    pipelines = calibration.predictor.pipelines
    wanted = np.array([measurement in measurements for measurement in library.measurements])
    values = average(pipelines, library.raw)
    data = library.training()
    trained = np.flatnonzero(library.rows("train"))
    if calibration.validation.new_samples:  # they also set the change of the old spectra, and were left out of that too
        estimates = calibration.validation.estimates
        return {library.measurements[row]: estimates[row].value or 0 for row in _as_measured(library, wanted)}
    groups = np.unique(data.groups[wanted[trained]])
    folds = len(groups) if len(groups) <= MOST_LEFT_OUT_SINGLY else 10
    with threadpool_limits(1):
        for fold in range(folds):
            own = np.isin(data.groups, groups[fold::folds])
            refitted = tuple(fit_pipeline(pipeline.method, data.take(~own)) for pipeline in pipelines)
            values[trained[own]] = average(refitted, data.raw[own])
    return {library.measurements[row]: float(values[row]) for row in np.flatnonzero(wanted)}


def _as_measured(library: Library, wanted: Mask) -> list[int]:
    return [row for row, standard in enumerate(library.standards) if wanted[row] and not standard.moved]
