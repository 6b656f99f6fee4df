"""The `auto` recipe: a search of preprocessing, region, scale, model and settings, for spectra on any axis."""

from collections.abc import Iterable
from itertools import combinations, product

import numpy as np

from qcdaemon.calibration.pipeline import Training
from qcdaemon.calibration.recipe import Choices
from qcdaemon.calibration.tuning import Trial, ranked, tune
from qcdaemon.chemometrics.preprocessing import Region, normalises, within
from qcdaemon.records.spectra import Array

INTERVALS = 10
MIN_POINTS = 8  # in an interval
PAIRED = 40  # this many of the best regions are tried two together
PROMISING = 10

PLAIN_PLS = Choices(model="pls", scale=("drop",), response=("linear",), components=tuple(range(1, 21)))
_RESCALED_PLS = PLAIN_PLS.model_copy(update={"scale": ("restore", "input")})
_KERNEL = Choices(
    components=(2, 3, 4, 6, 8, 10, 13, 16, 20),
    sigma=(1, 3, 9, 27),
    gamma=(1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7),
    taper=(0.5, 1, 1.5),
)

Start = tuple[tuple[Region, ...], tuple[str, ...]]  # regions and preprocessing


def search(data: Training, bounds: tuple[Region, ...] = ()) -> list[Trial]:
    """Every candidate, best first. PLS screens the regions and preprocessings; the promising ones get the LS-SVM."""
    axis = data.axis[within(data.axis, bounds)]
    preprocessings = _preprocessings(len(axis))

    def tuned(choices: Choices, starts: Iterable[Start]) -> list[Trial]:
        return ranked(tune(starting(choices, *start), data, refined=1)[0] for start in dict.fromkeys(starts))

    whole: list[Start] = [(bounds, steps) for steps in preprocessings]
    lines = tuned(PLAIN_PLS, [*whole, *product(_spans(axis), preprocessings)])
    lines = ranked([*lines, *tuned(PLAIN_PLS, _pairs(lines[:PAIRED])[:PAIRED])])
    promising = [*((trial.method.regions, trial.method.steps) for trial in lines[:PROMISING]), *whole]
    rescaled = tuned(_RESCALED_PLS, (start for start in promising if normalises(start[1])))
    return ranked([*lines, *rescaled, *tuned(_KERNEL, promising)])


def starting(choices: Choices, regions: tuple[Region, ...], steps: tuple[str, ...]) -> Choices:
    return choices.model_copy(update={"regions": regions, "preprocessing": steps})


def _preprocessings(points: int) -> list[tuple[str, ...]]:
    narrow, wide = (7, 11) if points < 200 else (11, 21)
    derivatives = (f"derivative1:{narrow}", f"derivative2:{wide}")
    return [(), ("snv",), ("snv", "detrend"), *(steps for d in derivatives for steps in ((d,), (d, "snv"), ("snv", d)))]


def _spans(axis: Array) -> list[tuple[Region, ...]]:
    """Every run of equal intervals, except the whole. Edges fall between points, so they can be written briefly."""
    count = max(1, min(INTERVALS, len(axis) // MIN_POINTS))
    between = np.convolve(np.pad(axis, 1, "reflect", reflect_type="odd"), [0.5, 0.5], "valid")
    decimals = 1 - int(np.floor(np.log10(np.diff(axis).min())))
    edges = between[np.arange(count + 1) * len(axis) // count].round(decimals).tolist()
    return [((edges[a], edges[b]),) for a, b in combinations(range(count + 1), 2) if b - a < count]


def _pairs(trials: list[Trial]) -> list[Start]:
    """Two regions that do not touch, where both did well under one preprocessing."""
    methods = [trial.method for trial in trials if trial.method.regions]
    both = ((tuple(sorted(a.regions + b.regions)), a.steps) for a, b in combinations(methods, 2) if a.steps == b.steps)
    return [(regions, steps) for regions, steps in both if max(regions[0]) < min(regions[1])]
