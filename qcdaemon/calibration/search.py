"""The `auto` recipe: a search of preprocessing, region, model and settings, for spectra on any axis."""

from collections.abc import Iterable
from itertools import combinations, product

import numpy as np

from qcdaemon.calibration.pipeline import Training
from qcdaemon.calibration.recipe import Choices
from qcdaemon.calibration.tuning import Trial, ranked, tune
from qcdaemon.chemometrics.preprocessing import Region, within
from qcdaemon.records.spectra import Array

INTERVALS = 5  # finer ones find more chance fits than bands
MIN_POINTS = 8  # in an interval
PROMISING = 4

PLAIN_PLS = Choices(model="pls", scale=("drop",), response=("linear",), components=tuple(range(1, 21)))
_KERNEL = Choices(
    scale=("drop",),
    response=("linear",),
    components=(4, 8, 12, 20),
    sigma=(2, 6),
    gamma=(1e2, 1e3, 1e4, 1e5, 1e6, 1e7),
    taper=(1, 2),
)

Start = tuple[tuple[Region, ...], tuple[str, ...]]  # regions and preprocessing


def search(data: Training, bounds: tuple[Region, ...] = ()) -> list[Trial]:
    """Every candidate, best first. PLS screens the regions and preprocessings; the promising ones get the LS-SVM."""
    axis = data.axis[within(data.axis, bounds)]
    options = preprocessings(len(axis))

    def tuned(choices: Choices, starts: Iterable[Start]) -> list[Trial]:
        return ranked(tune(starting(choices, *start), data, refined=1)[0] for start in dict.fromkeys(starts))

    whole: list[Start] = [(bounds, steps) for steps in options]
    lines = tuned(PLAIN_PLS, [*whole, *product(_spans(axis), options)])
    promising = [(trial.method.regions, trial.method.steps) for trial in lines[:PROMISING]]
    return ranked([*lines, *tuned(_KERNEL, [*promising, *whole])])


def starting(choices: Choices, regions: tuple[Region, ...], steps: tuple[str, ...]) -> Choices:
    return choices.model_copy(update={"regions": regions, "preprocessing": steps})


def preprocessings(points: int) -> list[tuple[str, ...]]:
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
