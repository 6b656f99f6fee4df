"""Real vapour lines, carbon dioxide, noise and blanks, from the backgrounds of public OPUS files."""

from functools import cache
from itertools import pairwise

import numpy as np
from brukeropus import read_opus
from scipy.ndimage import gaussian_filter1d, grey_opening

from qcdaemon.chemometrics.preprocessing import within
from qcdaemon.demo.simulator import NOISE, Simulator
from qcdaemon.demo.substances import AXIS


def _absorbance(background):
    return np.interp(AXIS, background.x[::-1], -np.log10(background.y[::-1]))


def _lines(data, width, *regions):
    """What stands above a VERTEX 70's own background in these regions, with a height of 1."""
    background = _absorbance(read_opus(data / "opus" / "openspecy" / "ftir_ps.0").rf)
    lines = (background - grey_opening(background, width)) * within(AXIS, regions)
    return lines / lines.max()


def vapour(data):
    return _lines(data, 25, (1200, 1900), (3400, 4000))


def carbon_dioxide(data):
    return _lines(data, 60, (2280, 2400), (620, 730))


@cache
def blanks(data):
    """Each of a soil lab's backgrounds against the one before. Most hold traces of soil."""
    backgrounds = [read_opus(path).rf for path in sorted((data / "sets" / "soil_iron" / "spectra").iterdir())]
    distinct = sorted({background.datetime: background for background in backgrounds}.items())
    return np.array([_absorbance(later) - _absorbance(earlier) for (_, earlier), (_, later) in pairwise(distinct)])


def noise(data, rng):
    """With an SD of 1, pieced together from where the blanks have no bands. Unlike simulated noise, it is not white."""
    quiet = blanks(data)[:, within(AXIS, [(2450, 2800)])]
    pieces = (quiet - gaussian_filter1d(quiet, 15, mode="nearest"))[:, 15:-15]
    pieces /= pieces.std(axis=1, keepdims=True)
    chosen = pieces[rng.integers(len(pieces), size=14)] * rng.choice([-1, 1], (14, 1))
    return np.roll(chosen.ravel(), rng.integers(len(AXIS)))[: len(AXIS)]


class RealAir(Simulator):
    """A simulator whose noise, vapour and carbon dioxide are the real ones."""

    def __init__(self, data, seed):
        super().__init__(seed)
        self._data = data
        self.vapour = vapour(data)
        self.carbon_dioxide = carbon_dioxide(data)

    def noise(self):
        return NOISE * noise(self._data, self.rng)
