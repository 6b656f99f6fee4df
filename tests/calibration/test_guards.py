from dataclasses import replace
from datetime import timedelta
from functools import partial

import numpy as np
import pytest

from qcdaemon.calibration.building import build
from qcdaemon.calibration.guard_trials import try_guards
from qcdaemon.calibration.recipe import load_recipe
from qcdaemon.demo.simulator import Condition, Simulator, on_dirty_crystal
from qcdaemon.records.batches import Verdict
from qcdaemon.records.spectra import Flag, Kind
from tests.support import safety, sets
from tests.support.guards import AGEING, calibrated, unflagged_moves, with_a_blank, with_dirt
from tests.support.real_air import RealAir, blanks
from tests.support.safety import verdicts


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

    drops = simulator.lot("DROPS")
    assert Flag.RESIDUAL in flags(on_dirty_crystal(drops))
    assert flags(replace(drops, foreign=("ethanol", 0.001))) == {Flag.RESIDUAL}
    assert {Flag.LEVERAGE, Flag.NEIGHBOUR, Flag.RANGE} <= flags(simulator.lot("DROPS", 200))
    assert Flag.AMPLITUDE in flags(drops.diluted(0.5), build(calibration.library, load_recipe("paper"), "mg/mL"))


@pytest.mark.parametrize("change", AGEING)
def test_good_batches_pass_on_an_ageing_instrument(calibration, change):
    simulator = Simulator(31)
    simulator.condition = AGEING[change]
    assert verdicts(calibration, simulator, safety.good, 40)[Verdict.PASS] >= 39


@pytest.mark.parametrize("condition", [Condition(noise=8), Condition(shift=1.2), Condition(ice=0.03)])
def test_ageing_that_has_gone_too_far_is_flagged(calibration, condition):
    simulator = Simulator(32)
    simulator.condition = condition
    assert verdicts(calibration, simulator, safety.good, 10)[Verdict.INVALID] == 10


def test_a_small_shift_is_measured_and_undone(calibration):
    plain, shifted = Simulator(33), Simulator(33)
    shifted.condition = Condition(shift=0.4)
    raw = np.array([each.measure("A", each.lot("DROPS"), 1)[0].y[::-1] for each in (plain, shifted)])
    assert calibration.predictor.guards.shifts(raw) == pytest.approx([0, 0.4], abs=0.03)
    values, _ = calibration.predictor.evaluate(raw)
    assert values[1] == pytest.approx(values[0], rel=5e-4)


@pytest.mark.parametrize(("standards", "left_out"), [(with_a_blank, "water"), (with_dirt, "-cal")])
def test_no_foreign_substance_moves_an_unflagged_result_far_whatever_is_among_the_standards(standards, left_out):
    simulator = Simulator(34)
    calibration = calibrated(simulator, standards)
    assert all(left_out in line and "grossly" in line for line in calibration.validation.left_out)
    assert calibration.validation.left_out and calibration.validation.low > 5
    assert 0.5 < max(unflagged_moves(calibration, simulator, [100]).values()) < 3


def test_the_guards_hold_with_real_noise_vapour_and_dirty_blanks(data):
    simulator = RealAir(data, 35)
    calibration = calibrated(simulator, partial(with_dirt, dirt=blanks(data)))
    assert max(unflagged_moves(calibration, simulator, [100]).values()) < 3
    simulator.condition = Condition(noise=1.8, vapour=0.001, carbon_dioxide=0.03)
    assert verdicts(calibration, simulator, safety.good, 40)[Verdict.PASS] >= 39


def test_a_calibration_tests_its_own_guards(calibration):
    trials = calibration.validation.guard_trials
    assert not calibration.validation.left_out
    assert 0.05 < trials.move < 0.35 and 1060 < trials.position < 1140
    assert len(trials.ageing) == 6 and all(trial.flagged < 0.1 and trial.move < 0.05 for trial in trials.ageing)
    loose, tight = (replace(calibration.predictor, limits=calibration.predictor.limits * times) for times in (400, 0.3))
    assert try_guards(loose, calibration.library.training()).move > 1
    assert try_guards(tight, calibration.library.training()).ageing[0].flagged > 0.3


@pytest.mark.parametrize(
    ("change", "words"),
    [({"grease": 0.01}, "grease"), ({"foreign": ("ethanol", 0.004)}, "foreign substance"), ({"contact": 0.7}, "dry")],
)
def test_the_report_draws_the_residual_and_names_its_likely_cause(site, change, words):
    site.measure("DROPS_B1_1", solution=replace(site.simulator.lot("DROPS"), **change))
    report = site.report("B1").read_text("utf-8")
    assert 'aria-label="Residual"' in report and words in report
    assert words in site.mails[0].get_body(("plain",)).get_content()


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
