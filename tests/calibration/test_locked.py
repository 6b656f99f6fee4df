from dataclasses import replace

import pytest
from scipy.interpolate import CubicSpline

from qcdaemon.demo.simulator import Simulator
from qcdaemon.records.spectra import Kind


def test_a_result_does_not_depend_on_the_spectra_beside_it(calibration):
    simulator = Simulator(8)
    spectra = [s for percent in range(0, 300, 10) for s in simulator.measure("A", simulator.lot("DROPS", percent))]
    assert calibration.predict(spectra) == [calibration.predict([spectrum])[0] for spectrum in spectra]


def test_transmittance_and_a_slightly_shifted_grid_give_the_same_value(calibration, good):
    shifted = replace(good, x=good.x + 0.9, y=CubicSpline(-good.x, good.y)(-good.x - 0.9))
    transmitted = replace(good, kind=Kind.TRANSMITTANCE, y=10**-good.y)
    plain, *others = calibration.predict([good, shifted, transmitted])
    assert all(not other.flags and other.value == pytest.approx(plain.value, rel=2e-3) for other in others)
