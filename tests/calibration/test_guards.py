from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest

from qcdaemon.calibration.building import build
from qcdaemon.calibration.recipe import Choices, Recipe, load_recipe
from qcdaemon.demo.simulator import Simulator, on_dirty_crystal
from qcdaemon.records.spectra import Flag, Kind
from tests.support import sets


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda s: replace(s, resolution=8.0), "8 cm⁻¹"),
        (lambda s: replace(s, kind=Kind.ATR), "ATR"),
        (lambda s: replace(s, processing=("Baseline",)), "Baseline"),
        (lambda s: replace(s, x=s.x[:1600], y=s.y[:1600]), "cover"),
        (lambda s: replace(s, x=s.x[::2], y=s.y[::2]), "spacing"),
        (lambda s: replace(s, background=s.acquired - timedelta(hours=9)), "9.0 h old"),
    ],
)
def test_a_spectrum_measured_otherwise_is_flagged_with_the_cause(calibration, good, change, words):
    (prediction,) = calibration.predict([change(good)], timedelta(hours=8))
    assert Flag.ACQUISITION in prediction.flags and words in prediction.mismatch


@pytest.mark.parametrize("value", [0.0, 0.3, np.nan, np.inf])
def test_a_flat_or_not_finite_spectrum_has_no_value(calibration, good, value):
    (prediction,) = calibration.predict([replace(good, y=np.full(len(good.y), value))])
    assert (prediction.value, prediction.flags) == (None, (Flag.SIGNAL,))


def test_a_gap_outside_the_modelled_region_is_flagged_too(calibration, good):
    assert calibration.predict([replace(good, y=np.where(abs(good.x - 3000) < 3, np.nan, good.y))])[0].flags


def test_each_guard_raises_its_flag(calibration):
    simulator = Simulator(9)

    def flags(solution, model=calibration):
        return set(model.predict(simulator.measure("A", solution, 1))[0].flags)

    drops, syrup = simulator.lot("DROPS"), simulator.lot("SYRUP")
    between = replace(drops, iron=10, sucrose=(drops.sucrose + syrup.sucrose) / 2, sorbitol=120, citrate=3.2)
    assert flags(on_dirty_crystal(drops)) == {Flag.RESIDUAL}
    assert {Flag.LEVERAGE, Flag.RANGE} <= flags(simulator.lot("DROPS", 200))
    one_score = Recipe(name="one", pipeline=[Choices(regions=[(1500, 900)], scale="restore", components=1)])
    assert flags(between, build(calibration.library, one_score, "mg/mL")) == {Flag.NEIGHBOUR}
    assert Flag.AMPLITUDE in flags(drops.diluted(0.5), build(calibration.library, load_recipe("paper"), "mg/mL"))


def test_alcohol_in_octane_is_flagged(data):
    spectra, rows = sets.spectra(data, "octane"), sets.reference(data, "octane")
    flagged = {
        s.sample_id for s, p in zip(spectra, sets.calibrated(data, "octane").predict(spectra), strict=True) if p.flags
    }
    assert flagged == {name for name, row in rows.items() if row["split"] == "outlier"}


def test_another_matrix_is_flagged(data):
    estimates = sets.calibrated(data, "fermentation", (950, 1550)).validation.estimates
    assert [bool(e.flags) for e in estimates if e.standard.split == "test"] == [True] * 33


def test_few_good_tablets_are_flagged_and_u_covers_their_errors(data):
    validation = sets.calibrated(data, "tablets", (600, 1638)).validation
    tests = [e for e in validation.estimates if e.standard.split == "test"]
    assert np.mean([bool(e.flags) for e in tests]) <= 0.05
    assert (
        0.92 <= np.mean([abs(e.value - e.standard.value) <= validation.uncertainty.at(e.value) for e in tests]) <= 0.98
    )
