import numpy as np

from qcdaemon.calibration.advice import is_clearly_better
from qcdaemon.calibration.building import build
from qcdaemon.calibration.recipe import load_recipe
from tests.support.mixtures import mixtures


def test_the_default_is_about_as_good_as_plain_pls_and_gets_no_advice(calibration):
    found = calibration.validation
    assert found.cross_validation.rmse < 1.1 * found.plain_cross_validation.rmse
    assert found.advice == ""


def test_the_papers_method_is_told_of_the_pls_recipe(calibration):
    assert "the recipe pls." in build(calibration.library, load_recipe("paper"), "mg/mL").validation.advice


def test_neither_a_small_gain_nor_one_odd_sample_is_clear():
    data = mixtures(30)
    errors = np.random.default_rng(0).normal(size=30)
    assert is_clearly_better(errors, 1.3 * errors, data)
    assert not is_clearly_better(errors, 1.05 * errors, data)
    assert not is_clearly_better(errors, np.append(errors[:-1], 20), data)
