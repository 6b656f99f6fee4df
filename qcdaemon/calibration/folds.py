"""The validation engine: a method refitted in every fold. Tuning, the tables and the permutations all run on it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from qcdaemon.calibration.pipeline import Method, Training, project, select
from qcdaemon.chemometrics.algebra import compact
from qcdaemon.chemometrics.heads import FoldData
from qcdaemon.chemometrics.models import MODELS, latent_variables
from qcdaemon.chemometrics.pls import nipals
from qcdaemon.chemometrics.preprocessing import fit_preprocessor
from qcdaemon.records.spectra import Array, Mask


class Prepared:
    """Training spectra under one region and preprocessing, shared by every method that starts that way."""

    def __init__(self, data: Training, method: Method) -> None:
        self.data = data
        self._method = method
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
        self.method = method
        self.train = train
        self._prepared = prepared
        self._model = MODELS[method.model]
        if known is None:
            known = np.broadcast_to(prepared.data.known, (*train.shape, prepared.data.known.shape[1]))
        self._known = known
        if self._model.project is latent_variables and not method.selector and not prepared.learns:
            self._size = np.broadcast_to(prepared.whole[1], train.shape)
            target = method.target(known, self._size)
            scores = nipals(prepared.compact, target, train, method.components).scores
        else:
            refits = list(map(self._refit, train, known))
            scores = np.array([fold_scores for fold_scores, _ in refits])
            self._size = np.array([size for _, size in refits])
            target = method.target(known, self._size)
        self._data = FoldData(method.inputs(scores, self._size), target[..., 0], train)

    def predict(self, method: Method, gammas: Sequence[float]) -> Array:
        """Every row's concentration by every fold's model, (gammas, f, n).

        `method` may have fewer components than the folds' own, and another kernel. A line ignores the gammas.
        """
        data = self._data
        if self._model.is_classical and method.components != self.method.components:
            # Its scores change with their number, so the first few of a larger fit cannot be used.
            data = Folds(self._prepared, method, self.train, self._known)._data
        predicted = self._model.head.predict_folds(data, method.input_count, method.kernel_widths(), gammas)
        return method.concentration(predicted, self._size)

    def predict_with(self, components: int | None = None) -> Array:
        """With the method's own settings, or with fewer components: (f, n)."""
        method = replace(self.method, components=components or self.method.components)
        return self.predict(method, [method.gamma])[0]

    def _refit(self, train: Mask, known: Array) -> tuple[Array, Array]:
        x, size = self._prepared.in_fold(train)
        target = self.method.target(known, size)[train]
        points = select(self.method, x[train], target[:, 0], self._prepared.data.groups[train])
        centre, rotations = project(self.method, x[train], target, points)
        return (x - centre) @ rotations, size


def out_of_fold(predicted: Array, train: Mask) -> Array:
    """From (..., f, n) to (..., n): each row as predicted by the fold that held it out."""
    return predicted[..., train.argmin(axis=0), np.arange(train.shape[1])]
