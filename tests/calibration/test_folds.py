import numpy as np
import pytest

from qcdaemon.calibration.folds import Folds, Prepared
from qcdaemon.calibration.pipeline import Method, Training, fit_pipeline
from qcdaemon.chemometrics.splitting import k_folds
from tests.support.mixtures import mixtures
from tests.support.sets import matrix


@pytest.mark.parametrize("model", ["pls", "pls-lssvm", "pls-line-lssvm"])
@pytest.mark.parametrize(("scale", "response"), [("drop", "log"), ("input", "linear"), ("restore", "log")])
def test_the_fast_folds_equal_refitting_without_each_fold(data, model, scale, response):
    axis, x, y = matrix(data, "tecator")
    whole = Training(axis, x, y[:, None], np.arange(len(y)) // 2)
    method = Method(steps=("snv",), model=model, scale=scale, response=response, components=20, sigma=8, gamma=1e3)
    train = k_folds(whole.groups, y, 3)
    for rows, fast in zip(train, Folds(Prepared(whole, method), method, train).predict_with(), strict=True):
        assert np.allclose(fast, fit_pipeline(method, whole.take(rows)).trace(x).value, rtol=1e-7)


@pytest.mark.parametrize(
    "settings",
    [
        {"steps": ("msc",)},
        {"selector": "uve"},
        {"selector": "forward", "model": "mlr"},
        {"model": "pcr"},
        {"model": "pls2"},
        {"model": "acls"},
    ],
)
def test_all_that_is_learnt_is_learnt_inside_the_fold(settings):
    data, method = mixtures(30, noise=0.05), Method(components=3, **settings)
    train = k_folds(data.groups, data.y, 3)
    for rows, found in zip(train, Folds(Prepared(data, method), method, train).predict_with(), strict=True):
        assert np.allclose(found, fit_pipeline(method, data.take(rows)).trace(data.raw).value)
