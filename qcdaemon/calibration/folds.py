"""The validation engine: a method refitted in every fold. Tuning, the tables and the permutations all run on it."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from qcdaemon.calibration.pipeline import Method, Training, project
from qcdaemon.chemometrics import lssvm
from qcdaemon.chemometrics.algebra import compact, nested_least_squares, nonzero
from qcdaemon.chemometrics.models import MODELS, latent_variables
from qcdaemon.chemometrics.pls import nipals
from qcdaemon.chemometrics.preprocessing import fit_preprocessor
from qcdaemon.records.spectra import Array, Indices, Mask


class Prepared:
    """Training spectra under one region and preprocessing, shared by every method that starts that way."""

    def __init__(self, data: Training, method: Method) -> None:
        self.data, self._method = data, method

    def learnt_from(self, rows: Mask | slice) -> tuple[Array, Array]:
        method, data = self._method, self.data
        return fit_preprocessor(data.axis, data.raw[rows], method.regions, method.steps).apply(data.raw)

    @cached_property
    def whole(self) -> tuple[Array, Array]:
        return self.learnt_from(slice(None))

    @cached_property
    def compact(self) -> Array:
        return compact(self.whole[0])


class Folds:
    """Scores for each training mask (f, n), up to the method's number of components.

    `known` (f, n, m) gives each fold its own responses, as permutations need.
    """

    def __init__(self, prepared: Prepared, method: Method, train: Mask, known: Array | None = None) -> None:
        self.method, self.train = method, train
        known = np.broadcast_to(
            prepared.data.known if known is None else known, (*train.shape, prepared.data.known.shape[1])
        )
        x, size = prepared.whole
        self._size = np.broadcast_to(size, train.shape)
        target = method.target(known, self._size)
        if MODELS[method.model].project is latent_variables:
            scores = nipals(prepared.compact, target, train, method.components).scores
        else:
            fits = [project(method, x[rows], y[rows]) for rows, y in zip(train, target, strict=True)]
            scores = np.array([(x - centre) @ rotations for centre, rotations in fits])
        self._target = target[..., 0]
        self._share = (train / train.sum(axis=1, keepdims=True))[:, None, :]
        inputs = method.inputs(scores, self._size)
        inputs = inputs - self._share @ inputs
        self._inputs = inputs / nonzero(np.sqrt(self._share @ inputs**2))

    def predict(self, components: int, sigma: float, gammas: Sequence[float]) -> Array:
        """Every row's concentration by every fold's model, (gammas, f, n). A line ignores sigma and gammas."""
        width = components + (self.method.scale == "input")
        if not MODELS[self.method.model].kernel:
            return self.method.concentration(self._lines[None, :, :, width - 1], self._size)
        predicted = np.empty((len(gammas), *self.train.shape))
        for fold, (order, inputs, y) in enumerate(self._training_first):
            predicted[:, fold, order] = lssvm.held_out(inputs[:, :width], y, sigma, gammas)
        return self.method.concentration(predicted, self._size)

    def predict_own(self) -> Array:
        """With the method's own settings, (f, n)."""
        return self.predict(self.method.components, self.method.sigma, [self.method.gamma])[0]

    @cached_property
    def _lines(self) -> Array:
        mean = self._share @ self._target[:, :, None]
        slopes = nested_least_squares(self._inputs * self.train[:, :, None], (self._target - mean[:, 0]) * self.train)
        return self._inputs @ slopes + mean

    @cached_property
    def _training_first(self) -> list[tuple[Indices, Array, Array]]:
        orders = np.argsort(~self.train, axis=1, kind="stable")
        folds = zip(orders, self._inputs, self._target, self.train, strict=True)
        return [(order, inputs[order], y[rows]) for order, inputs, y, rows in folds]


def out_of_fold(predicted: Array, train: Mask) -> Array:
    """From (..., f, n) to (..., n): each row as predicted by the fold that held it out."""
    return predicted[..., train.argmin(axis=0), np.arange(train.shape[1])]
