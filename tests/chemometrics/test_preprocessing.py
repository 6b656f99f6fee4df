import numpy as np
import pytest
from scipy.signal import savgol_filter

from qcdaemon.chemometrics.preprocessing import fit_preprocessor
from tests.support.mixtures import AXIS, PURE, mixtures


def preprocessed(x, *steps, regions=()):
    return fit_preprocessor(AXIS, x, regions, steps).apply(x)[0]


@pytest.mark.parametrize(("name", "order"), [("smooth", 0), ("derivative1", 1), ("derivative2", 2)])
def test_savitzky_golay_equals_scipys_and_does_not_bridge_a_gap(name, order):
    x = mixtures(4).raw
    expected = np.hstack([savgol_filter(part, 9, 2, order) for part in (x[:, :21], x[:, 30:])])
    assert np.allclose(preprocessed(x, f"{name}:9", regions=[(1000, 1020), (1030, 1059)]), expected)


def test_msc_and_detrend_remove_what_was_planted():
    shape, slopes = PURE.sum(axis=0), np.array([[0.5], [1], [1.5]])
    assert np.allclose(preprocessed(slopes * shape + [[1], [-1], [0]], "msc"), shape)
    assert np.allclose(
        preprocessed(shape + slopes * (AXIS - 1010) ** 2, "detrend"),
        shape - np.polynomial.Polynomial.fit(AXIS, shape, 2)(AXIS),
    )
