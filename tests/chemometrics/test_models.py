import numpy as np
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline

from qcdaemon.calibration.pipeline import Method, Training, fit_pipeline
from qcdaemon.chemometrics.selection import SELECTORS
from tests.support.mixtures import AXIS, mixtures


def predictions(data, new, **settings):
    return fit_pipeline(Method(**settings), data).trace(new).value


def test_pcr_pls2_and_mlr_equal_scikit_learns():
    data, new = mixtures(40, noise=0.05), mixtures(9, seed=1).raw
    pcr = make_pipeline(PCA(4), LinearRegression()).fit(data.raw, data.y)
    assert np.allclose(predictions(data, new, model="pcr", components=4), pcr.predict(new))
    pls2 = PLSRegression(2, scale=False, tol=1e-20, max_iter=10_000).fit(data.raw, data.known)
    assert np.allclose(predictions(data, new, model="pls2", components=2), pls2.predict(new)[:, 0])
    points = SELECTORS["forward"](data.raw, data.y)[:3]
    mlr = LinearRegression().fit(data.raw[:, points], data.y)
    assert np.allclose(
        predictions(data, new, model="mlr", selector="forward", components=3), mlr.predict(new[:, points])
    )


def test_classical_least_squares_needs_every_constituent_and_its_augmented_form_does_not():
    data, new = mixtures(30, noise=0), mixtures(9, seed=1, noise=0)
    assert np.allclose(predictions(data, new.raw, model="cls"), new.y)
    partly = Training(AXIS, data.raw, data.known[:, :1], data.groups)
    assert not np.allclose(predictions(partly, new.raw, model="cls"), new.y, atol=0.05)
    assert np.allclose(predictions(partly, new.raw, model="acls", components=3), new.y)


def test_an_lssvm_with_a_line_is_plain_pls_at_a_small_gamma_and_follows_a_curve_at_a_large_one():
    data, new = mixtures(60), mixtures(9, seed=1)
    curved = Training(AXIS, data.raw, data.known**3, data.groups)
    plain = predictions(curved, new.raw, model="pls", components=3)
    stiff, bent = (
        predictions(curved, new.raw, model="pls-line-lssvm", components=3, sigma=4, gamma=gamma)
        for gamma in (1e-6, 1e4)
    )
    assert np.allclose(stiff, plain, atol=1e-4)
    assert np.std(bent - new.y**3) < np.std(plain - new.y**3) / 5
