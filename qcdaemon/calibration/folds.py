"""The validation engine: a method refitted in every fold. Tuning, the tables and the permutations all run on it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from qcdaemon.calibration.pipeline import Method, Training, project, select
from qcdaemon.chemometrics import lssvm
from qcdaemon.chemometrics.algebra import compact, nested_least_squares, nonzero
from qcdaemon.chemometrics.models import MODELS, latent_variables
from qcdaemon.chemometrics.pls import nipals
from qcdaemon.chemometrics.preprocessing import fit_preprocessor
from qcdaemon.records.spectra import Array, Mask


class Prepared:
    """Training spectra under one region and preprocessing, shared by every method that starts that way."""

    def __init__(self, data: Training, method: Method) -> None:
        self.data, self._method = data, method
        self.learns = "msc" in method.steps
        self.whole = self._learnt_from(data.raw)

    def in_fold(self, train: Mask) -> tuple[Array, Array]:
        """Every spectrum, preprocessed as the fold's training rows decide, and its size."""
        return self._learnt_from(self.data.raw[train]) if self.learns else self.whole

    @cached_property
    def compact(self) -> Array:
        return compact(self.whole[0])

    def _learnt_from(self, raw: Array) -> tuple[Array, Array]:
        return fit_preprocessor(self.data.axis, raw, self._method.regions, self._method.steps).apply(self.data.raw)


class Folds:
    """A method's scores for each training mask (f, n), up to its number of components.

    `known` (f, n, m) gives each fold its own responses, as permutations need.
    """

    def __init__(self, prepared: Prepared, method: Method, train: Mask, known: Array | None = None) -> None:
        self.method, self.train, self._prepared, self._model = method, train, prepared, MODELS[method.model]
        self._known = (
            np.broadcast_to(prepared.data.known, (*train.shape, prepared.data.known.shape[1]))
            if known is None
            else known
        )
        if self._model.project is latent_variables and not method.selector and not prepared.learns:
            self._size = np.broadcast_to(prepared.whole[1], train.shape)
            self._scores = nipals(
                prepared.compact, method.target(self._known, self._size), train, method.components
            ).scores
        else:
            self._scores, self._size = map(np.array, zip(*map(self._refit, train, self._known), strict=True))
        self._target = method.target(self._known, self._size)[..., 0]
        self._share = (train / train.sum(axis=1, keepdims=True))[:, None, :]
        self._mean = self._share @ self._target[:, :, None]

    def predict(self, method: Method, gammas: Sequence[float]) -> Array:
        """Every row's concentration by every fold's model, (gammas, f, n).

        `method` may have fewer components than the folds' own, and another kernel. A line ignores the gammas.
        """
        if self._model.classical:
            own = (
                self
                if method.components == self.method.components
                else Folds(self._prepared, method, self.train, self._known)
            )
            predicted = (own._scores[:, :, 0] + self._mean[:, 0])[None]
        elif self._model.kernel:
            inputs = self._inputs[:, :, : method.input_count] / method.kernel_widths()
            predicted = lssvm.held_out(inputs, self._target, self.train, gammas)
        else:
            predicted = self._lines[None, :, :, method.input_count - 1]
        return method.concentration(predicted, self._size)

    def predict_with(self, components: int | None = None) -> Array:
        """With the method's own settings, or with fewer components: (f, n)."""
        return self.predict(replace(self.method, components=components or self.method.components), [self.method.gamma])[
            0
        ]

    def _refit(self, train: Mask, known: Array) -> tuple[Array, Array]:
        x, size = self._prepared.in_fold(train)
        target = self.method.target(known, size)[train]
        points = select(self.method, x[train], target[:, 0], self._prepared.data.groups[train])
        centre, rotations = project(self.method, x[train], target, points)
        return (x - centre) @ rotations, size

    @cached_property
    def _inputs(self) -> Array:
        inputs = self.method.inputs(self._scores, self._size)
        inputs = inputs - self._share @ inputs
        return inputs / nonzero(np.sqrt(self._share @ inputs**2))

    @cached_property
    def _lines(self) -> Array:
        centred = (self._target - self._mean[:, 0]) * self.train
        return self._inputs @ nested_least_squares(self._inputs * self.train[:, :, None], centred) + self._mean


def out_of_fold(predicted: Array, train: Mask) -> Array:
    """From (..., f, n) to (..., n): each row as predicted by the fold that held it out."""
    return predicted[..., train.argmin(axis=0), np.arange(train.shape[1])]
