import json

import numpy as np
import pytest

from benchmarks.sets import matrix
from qcdaemon.calibration.folds import Folds, Prepared, out_of_fold
from qcdaemon.calibration.pipeline import Method, Training, fit_pipeline
from qcdaemon.chemometrics import series
from qcdaemon.chemometrics.lssvm import fit_lssvm, held_out
from qcdaemon.chemometrics.metrics import chi_squared_limit, fit_uncertainty
from qcdaemon.chemometrics.pls import fit_pls, vip
from qcdaemon.chemometrics.preprocessing import snv
from qcdaemon.chemometrics.splitting import k_folds, kennard_stone, leave_one_out, permuted_rows


def oracle(data, name):
    return json.loads((data / "oracles" / f"{name}.json").read_text())


@pytest.fixture
def gasoline(data):
    axis, x, y = matrix(data, "gasoline")
    return Training(axis, x[:50], y[:50, None], np.arange(50)), x[50:]


def test_pls_predictions_equal_rs(data, gasoline):
    train, test = gasoline
    found = [fit_pipeline(Method(components=a), train).trace(test).value for a in range(1, 11)]
    expected = oracle(data, "pls_gasoline")["test_predictions_by_sample_then_component"]
    assert np.abs(np.transpose(found) - expected).max() < 1e-8


def test_leave_one_out_errors_equal_rs(data, gasoline):
    train, method = gasoline[0], Method(components=10)
    folds = Folds(Prepared(train, method), method, leave_one_out(train.groups, train.y))
    errors = [out_of_fold(folds.predict_with(a), folds.train) - train.y for a in range(1, 11)]
    assert (
        np.abs(np.sqrt(np.mean(np.square(errors), axis=1)) - oracle(data, "pls_gasoline")["rmsecv_loo"][1:]).max()
        < 1e-8
    )


def test_scores_and_vip_equal_rs(data, gasoline):
    pls = fit_pls(gasoline[0].raw, gasoline[0].y, 3)
    assert np.allclose(np.abs(pls.scores), np.abs(oracle(data, "pls_gasoline")["scores_3_sign_arbitrary"]), atol=1e-8)
    assert np.allclose(vip(pls, gasoline[0].y), oracle(data, "mdatools_limits")["vip_gasoline_3"], atol=1e-8)


@pytest.mark.parametrize(("name", "key"), [("gasoline", "gasoline"), ("octane", "octane_outliers")])
def test_kennard_stone_gives_rs_order(data, name, key):
    x, expected = matrix(data, name)[1], oracle(data, "kenstone_snv")["selections"][key]
    for form, spectra in (("raw", x), ("snv", snv(x)[0])):
        order = [row + 1 for row in kennard_stone(spectra, expected["k"])]
        assert (set(order[:2]), order[2:]) == (set(expected[form][:2]), expected[form][2:])


def test_the_lssvm_equals_a_direct_solve_of_the_bordered_system():
    rng = np.random.default_rng(0)
    x, new, y = rng.normal(size=(60, 3)), rng.normal(size=(9, 3)), rng.normal(5, 1, 60)

    def kernel(a):
        return np.exp(-((a[:, None] - x) ** 2).sum(axis=2) / (2 * 1.7**2))

    system = np.block([[np.zeros((1, 1)), np.ones((1, 60))], [np.ones((60, 1)), kernel(x) + np.eye(60) / 300]])
    bias, *alpha = np.linalg.solve(system, [0, *y])
    assert np.allclose(
        fit_lssvm(x, y, np.full(3, 1.7), 300).predict(new), kernel(new) @ alpha + bias, rtol=0, atol=1e-9
    )


@pytest.mark.parametrize("model", ["pls", "pls-lssvm"])
@pytest.mark.parametrize(("scale", "response"), [("drop", "log"), ("input", "linear"), ("restore", "log")])
def test_the_fast_folds_equal_refitting_without_each_fold(data, model, scale, response):
    axis, x, y = matrix(data, "tecator")
    whole = Training(axis, x, y[:, None], np.arange(len(y)) // 2)
    method = Method(steps=("snv",), model=model, scale=scale, response=response, components=20, sigma=8, gamma=1e3)
    train = k_folds(whole.groups, y, 3)
    for rows, fast in zip(train, Folds(Prepared(whole, method), method, train).predict_with(), strict=True):
        assert np.allclose(fast, fit_pipeline(method, whole.take(rows)).trace(x).value, rtol=1e-7)


def test_folds_and_permutations_keep_groups_whole():
    rng = np.random.default_rng(0)
    groups = rng.permutation(np.arange(23).repeat(3))
    train = k_folds(groups, rng.normal(size=69), 5)
    assert ((~train).sum(axis=0) == 1).all()
    assert all(not set(groups[rows]) & set(groups[~rows]) for rows in train)
    for rows in permuted_rows(groups, 5):
        assert len(set(zip(groups, groups[rows], strict=True))) == len(set(groups[rows])) == 23


def test_the_limit_and_the_uncertainty_recover_planted_values():
    rng = np.random.default_rng(0)
    assert chi_squared_limit(3 * rng.chisquare(4, 200_000), 0.001) == pytest.approx(3 * 18.467, rel=0.01)
    y = rng.uniform(1, 30, 20_000)
    found = fit_uncertainty(y, rng.normal(0, np.hypot(0.1, 0.01 * y)), groups=11)
    assert (found.a, found.b, found.t) == pytest.approx((0.1, 0.01, 2.228), rel=0.05)


@pytest.mark.parametrize(
    ("inputs", "sigma", "gamma"), [(1, 4, 10), (2, 8, 1e4), (3, 32, 1e6), (3, 64, 1e8), (5, 200, 1e5)]
)
def test_the_series_for_wide_kernels_equals_the_kernel_itself(inputs, sigma, gamma):
    rng = np.random.default_rng(0)
    x, train = rng.normal(size=(200, inputs)), np.arange(200) % 5 > 0
    y = np.sin(x[:, 0]) + rng.normal(0, 0.1, 200)
    assert series.degree_that_serves(x[None] / sigma, gamma)
    expected = fit_lssvm(x[train], y[train], np.full(inputs, sigma), gamma).predict(x)
    assert np.allclose(held_out(x[None] / sigma, y[None], train[None], [gamma])[0, 0], expected, rtol=0, atol=1e-4)
