"""The last stage of a model, from its inputs to the response. Each head fits one model, or many folds at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from qcdaemon.chemometrics import lssvm
from qcdaemon.chemometrics.algebra import nested_least_squares, nonzero, rowwise
from qcdaemon.chemometrics.lssvm import LsSvm
from qcdaemon.records.spectra import Array, Mask


@dataclass(frozen=True, eq=False)
class Line:
    slopes: Array
    intercept: float

    def predict(self, inputs: Array) -> Array:
        return rowwise(inputs, self.slopes) + self.intercept


@dataclass(frozen=True, eq=False)
class BentLine:
    line: Line
    bend: LsSvm  # of the line's residuals

    def predict(self, inputs: Array) -> Array:
        return self.line.predict(inputs) + self.bend.predict(inputs)


@dataclass(frozen=True, eq=False)
class FoldData:
    """Every row as each fold sees it. What is derived is cached, because tuning tries many settings on it."""

    inputs: Array  # (f, n, d)
    y: Array  # (f, n)
    train: Mask  # (f, n)

    @cached_property
    def mean(self) -> Array:
        """Of y over the training rows, (f, 1)."""
        return (self._share @ self.y[:, :, None])[:, 0]

    @cached_property
    def standardised(self) -> Array:
        centred = self.inputs - self._share @ self.inputs
        return centred / nonzero(np.sqrt(self._share @ centred**2))

    @cached_property
    def lines(self) -> Array:
        """Least-squares predictions (f, n, d): column k uses the first k + 1 inputs."""
        centred = (self.y - self.mean) * self.train
        slopes = nested_least_squares(self.standardised * self.train[:, :, None], centred)
        return self.standardised @ slopes + self.mean[:, :, None]

    @cached_property
    def _share(self) -> Array:
        return (self.train / self.train.sum(axis=1, keepdims=True))[:, None, :]


class Head(Protocol):
    """Only a kernel uses the widths and gamma."""

    def fit(self, inputs: Array, sd: Array, y: Array, widths: Array, gamma: float) -> Line | LsSvm | BentLine:
        """From standardised inputs (n, d), and the SDs (d,) that they were divided by."""

    def predict_folds(self, folds: FoldData, count: int, widths: Array, gammas: Sequence[float]) -> Array:
        """From the first `count` inputs: (gammas, f, n), or (1, f, n) where gamma is not used."""


class KernelHead(Head):
    """An LS-SVM with a Gaussian kernel."""

    def fit(self, inputs: Array, sd: Array, y: Array, widths: Array, gamma: float) -> LsSvm:
        return lssvm.fit_lssvm(inputs, y, widths, gamma)

    def predict_folds(self, folds: FoldData, count: int, widths: Array, gammas: Sequence[float]) -> Array:
        return lssvm.held_out(folds.standardised[:, :, :count] / widths, folds.y, folds.train, gammas)


class LineHead(Head):
    """Least squares on the inputs."""

    def fit(self, inputs: Array, sd: Array, y: Array, widths: Array, gamma: float) -> Line:
        return Line(nested_least_squares(inputs, y - y.mean())[:, -1].copy(), float(y.mean()))

    def predict_folds(self, folds: FoldData, count: int, widths: Array, gammas: Sequence[float]) -> Array:
        return folds.lines[None, :, :, count - 1]


class BentLineHead(Head):
    """Least squares, and an LS-SVM of its residuals. As gamma falls, only the line is left."""

    def fit(self, inputs: Array, sd: Array, y: Array, widths: Array, gamma: float) -> BentLine:
        line = LineHead().fit(inputs, sd, y, widths, gamma)
        return BentLine(line, lssvm.fit_lssvm(inputs, y - line.predict(inputs), widths, gamma))

    def predict_folds(self, folds: FoldData, count: int, widths: Array, gammas: Sequence[float]) -> Array:
        line = folds.lines[:, :, count - 1]
        return line + lssvm.held_out(folds.standardised[:, :, :count] / widths, folds.y - line, folds.train, gammas)


class ClassicalHead(Head):
    """The first score is already the centred prediction, so only the mean is added."""

    def fit(self, inputs: Array, sd: Array, y: Array, widths: Array, gamma: float) -> Line:
        return Line(sd * np.eye(len(sd))[0], float(y.mean()))

    def predict_folds(self, folds: FoldData, count: int, widths: Array, gammas: Sequence[float]) -> Array:
        return (folds.inputs[:, :, 0] + folds.mean)[None]
