"""The paper's validation: the fit, leave-one-out and leave-20%-out, with true and with permuted responses."""

from dataclasses import replace

import numpy as np

from qcdaemon.calibration.folds import Folds, Prepared, out_of_fold
from qcdaemon.calibration.pipeline import Method, Training
from qcdaemon.chemometrics.metrics import accuracy, r_squared
from qcdaemon.chemometrics.splitting import k_folds, leave_one_out, permuted_rows
from qcdaemon.records.calibrations import ComponentRow, Permutations
from qcdaemon.records.spectra import Array, Mask

PERMUTATIONS = 100  # the smallest p is then 1/101, just under the gate's 0.01
LEAVE_ONE_OUT_PERMUTATIONS = 10  # reported only, and much slower
_SCORES_AT_ONCE = 100_000  # more would not stay in the cache


def schemes(data: Training) -> tuple[Mask, Mask, Mask]:
    """The training masks of the fit, leave-one-out and leave-20%-out."""
    return np.ones((1, len(data.y)), dtype=bool), leave_one_out(data.groups, data.y), k_folds(data.groups, data.y, 5)


def by_components(prepared: Prepared, method: Method, counts: list[int]) -> tuple[ComponentRow, ...]:
    """The paper's Table 1."""
    data = prepared.data
    fits = [Folds(prepared, replace(method, components=max(counts)), train) for train in schemes(data)]

    def row(count: int) -> ComponentRow:
        predictions = (out_of_fold(fit.predict_with(count), fit.train) for fit in fits)
        return ComponentRow(count, *(accuracy(data.y, predicted) for predicted in predictions))

    return tuple(map(row, counts))


def permuted(prepared: Prepared, method: Method, train: Mask, count: int) -> Array:
    """R² of the held-out predictions for each of `count` shuffles of the responses."""
    known = prepared.data.known[permuted_rows(prepared.data.groups, count)]
    step = max(1, _SCORES_AT_ONCE // (train.size * method.components))
    found = []
    for part in (known[start : start + step] for start in range(0, count, step)):
        folds = Folds(prepared, method, np.tile(train, (len(part), 1)), part.repeat(len(train), axis=0))
        found.append(r_squared(part[..., 0], out_of_fold(folds.predict_with().reshape(-1, *train.shape), train)))
    return np.concatenate(found)


def permutation_test(prepared: Prepared, method: Method, observed_q2: float) -> Permutations:
    """The paper's Table 2, and the share of shuffles that do as well as the true responses.

    `observed_q2` must come from nested folds, or picking the best of many settings would look like signal. Tuning on
    shuffled responses could always fall back on the mean, so a shuffle is given a Q² of at least zero.
    """
    counts = (PERMUTATIONS, LEAVE_ONE_OUT_PERMUTATIONS, PERMUTATIONS)
    fit, one, fifth = (permuted(prepared, method, *run) for run in zip(schemes(prepared.data), counts, strict=True))
    p = (1 + np.sum(~(np.maximum(fifth, 0) < observed_q2))) / (1 + PERMUTATIONS)
    return Permutations(float(p), tuple(fit.tolist()), tuple(one.tolist()), tuple(fifth.tolist()))
