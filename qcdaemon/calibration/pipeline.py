"""One way from a spectrum to a concentration: region, preprocessing, scores, and a line or an LS-SVM."""

from dataclasses import dataclass, replace

import numpy as np

from qcdaemon.chemometrics.algebra import nonzero, rowwise
from qcdaemon.chemometrics.heads import BentLine, Line
from qcdaemon.chemometrics.lssvm import LsSvm
from qcdaemon.chemometrics.models import MODELS
from qcdaemon.chemometrics.preprocessing import Preprocessor, Region, fit_preprocessor
from qcdaemon.chemometrics.selection import SELECTORS
from qcdaemon.chemometrics.splitting import group_means
from qcdaemon.records.spectra import Array, Indices, Mask


@dataclass(frozen=True, eq=False)
class Training:
    """Spectra on one axis, with their known concentrations."""

    axis: Array  # (p,)
    raw: Array  # (n, p)
    known: Array  # (n, m): the analyte, then any further constituents
    groups: Indices  # (n,), numbered from 0 without gaps

    @property
    def y(self) -> Array:
        return self.known[:, 0]

    @property
    def group_count(self) -> int:
        return int(self.groups.max()) + 1

    def take(self, rows: Mask) -> "Training":
        groups = np.unique(self.groups[rows], return_inverse=True)[1]
        return replace(self, raw=self.raw[rows], known=self.known[rows], groups=groups)


@dataclass(frozen=True)
class Method:
    """A pipeline's settings, all decided."""

    regions: tuple[Region, ...] = ()
    steps: tuple[str, ...] = ()
    selector: str | None = None
    model: str = "pls"
    scale: str = "drop"  # what becomes of the size that SNV divides out: drop, input or restore
    response: str = "linear"  # or log: the paper's p-function, -log10
    components: int = 1
    sigma: float = 0.0
    gamma: float = 0.0
    taper: float = 0.0

    def __str__(self) -> str:
        model = MODELS[self.model]
        parts = [
            " and ".join(f"{start:g}–{end:g}" for start, end in self.regions) or "whole axis",
            " + ".join(self.steps) or "no preprocessing",
            f"{self.selector} selection" if self.selector else "",
            f"{model.title} ({self.components})",
            f"scale {self.scale}" if self.scale != "drop" else "",
            "−log10 response" if self.response == "log" else "",
            f"σ {self.sigma:g}, γ {self.gamma:g}" if model.has_kernel else "",
            f"taper {self.taper:g}" if self.taper else "",
        ]
        return "; ".join(filter(None, parts))

    @property
    def input_count(self) -> int:
        if self.scale == "input":
            return self.components + 1
        return self.components

    def kernel_widths(self) -> Array:
        """σ for each input. A taper widens it for later scores, which then act almost linearly."""
        return self.sigma * np.arange(1, self.input_count + 1) ** self.taper

    def target(self, known: Array, size: Array) -> Array:
        """What the model is fitted to, from concentrations (..., n, m). Further constituents stay linear."""
        known = known if MODELS[self.model].constituents else known[..., :1]
        target = known / nonzero(size)[..., None] if self.scale == "restore" else known.copy()
        if self.response == "log":
            target[..., 0] = -np.log10(target[..., 0])
        return target

    def concentration(self, target: Array, size: Array) -> Array:
        value = 10 ** -np.clip(target, -100, 100) if self.response == "log" else target
        return value * size if self.scale == "restore" else value

    def inputs(self, scores: Array, size: Array) -> Array:
        """The scores (..., n, a), after the log of the size if that is an input."""
        if self.scale != "input":
            return scores
        return np.concatenate([np.log(nonzero(size))[..., None], scores], axis=-1)


@dataclass(frozen=True, eq=False)
class Trace:
    """Spectra at each stage of a pipeline."""

    preprocessed: Array
    size: Array
    scores: Array
    inputs: Array  # standardised
    value: Array


@dataclass(frozen=True, eq=False)
class Pipeline:
    method: Method
    preprocessor: Preprocessor
    centre: Array
    rotations: Array
    input_mean: Array
    input_sd: Array
    head: Line | LsSvm | BentLine

    def trace(self, raw: Array) -> Trace:
        preprocessed, size = self.preprocessor.apply(raw)
        scores = rowwise(preprocessed - self.centre, self.rotations)
        inputs = (self.method.inputs(scores, size) - self.input_mean) / self.input_sd
        return Trace(preprocessed, size, scores, inputs, self.method.concentration(self.head.predict(inputs), size))


def select(method: Method, x: Array, y: Array, groups: Indices) -> Indices | slice:
    if method.selector is None:
        return slice(None)
    groups = np.unique(groups, return_inverse=True)[1]
    return SELECTORS[method.selector](group_means(x, groups), group_means(y, groups))


def project(method: Method, x: Array, target: Array, points: Indices | slice) -> tuple[Array, Array]:
    """The centre (p,) and rotations (p, a) that turn preprocessed spectra into scores. Other points get no weight."""
    centre = x.mean(axis=0)
    own = MODELS[method.model].project((x - centre)[:, points], target, method.components)
    rotations = np.zeros((x.shape[1], own.shape[1]))
    rotations[points] = own
    return centre, rotations


def fit_pipeline(method: Method, data: Training) -> Pipeline:
    preprocessor = fit_preprocessor(data.axis, data.raw, method.regions, method.steps)
    x, size = preprocessor.apply(data.raw)
    target = method.target(data.known, size)
    centre, rotations = project(method, x, target, select(method, x, target[:, 0], data.groups))
    inputs = method.inputs((x - centre) @ rotations, size)
    mean = inputs.mean(axis=0)
    sd = nonzero(inputs.std(axis=0))
    head = MODELS[method.model].head.fit((inputs - mean) / sd, sd, target[:, 0], method.kernel_widths(), method.gamma)
    return Pipeline(method, preprocessor, centre, rotations, mean, sd, head)


def average(pipelines: tuple[Pipeline, ...], raw: Array) -> Array:
    return sum((pipeline.trace(raw).value for pipeline in pipelines), np.zeros(len(raw))) / len(pipelines)


def modelled_columns(pipelines: tuple[Pipeline, ...]) -> Indices:
    return np.unique(np.concatenate([pipeline.preprocessor.columns for pipeline in pipelines]))
