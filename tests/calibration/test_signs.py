from collections import defaultdict

import numpy as np
import pytest
from scipy.ndimage import grey_closing

from qcdaemon.calibration.acquisition import on_axis
from qcdaemon.calibration.building import build
from qcdaemon.calibration.recipe import Choices, Recipe
from qcdaemon.calibration.signs import Gauge
from qcdaemon.chemometrics.preprocessing import within
from qcdaemon.demo.simulator import Simulator
from qcdaemon.formats.opus import read_background, read_opus
from qcdaemon.records.instrument_health import Sign
from tests.support import sets


def soil_files(data):
    return sorted((data / "sets" / "soil_iron" / "spectra").iterdir())


def test_real_vapour_lines_warn_before_they_are_flagged(data, calibration):
    axis = calibration.predictor.axis
    backgrounds = [read_background(path.read_bytes()) for path in soil_files(data)[::20]]
    x = backgrounds[0][0]
    # The median, because a few of these backgrounds have other bands too.
    absorbance = np.median([np.log10(grey_closing(light, 25) / light) for _, light in backgrounds], axis=0)
    vapour = np.interp(axis, x[::-1], absorbance[::-1]) * within(axis, ((1250, 2000), (3450, 3950)))
    simulator = Simulator(21)
    raw = np.array([on_axis(simulator.measure("A", simulator.lot("DROPS"), 1)[0], axis) for _ in range(100)])
    gauge = Gauge(calibration)
    size = np.median(gauge.measure(raw + vapour)[Sign.VAPOUR])
    past_the_warning = raw + 1.5 * vapour * gauge.levels()[Sign.VAPOUR] / size
    assert not calibration.predictor.screen(past_the_warning)[1].any()


@pytest.mark.filterwarnings("error")
def test_a_sound_real_instrument_stays_clear_of_every_level(data):
    quick = Choices(regions=[(1300, 900)], model="pls", scale="drop", response="linear", components=8)
    calibration = build(sets.library(data, "soil_iron"), Recipe(name="soil", pipeline=[quick]), "g/kg")
    gauge = Gauge(calibration)
    levels = gauge.levels()
    spectra = defaultdict(list)
    energies = defaultdict(list)
    for path in soil_files(data):
        spectrum = read_opus(path.read_bytes(), path.name)
        spectra[spectrum.acquired.date()].append(on_axis(spectrum, calibration.predictor.axis))
        energies[spectrum.acquired.date()].append(gauge.energy(*read_background(path.read_bytes())))
    for raw in spectra.values():
        measured = gauge.measure(np.array(raw))
        assert measured.keys() >= {Sign.NOISE, Sign.VAPOUR, Sign.CARBON_DIOXIDE}
        assert all(0 < np.median(values) < levels[sign] for sign, values in measured.items())
    daily = [np.median(day) for day in energies.values()]
    assert min(daily) / max(daily) > levels[Sign.ENERGY]
