import numpy as np
import pytest

from qcdaemon.chemometrics.metrics import chi_squared_limit, fit_uncertainty


def test_the_limit_and_the_uncertainty_recover_planted_values():
    rng = np.random.default_rng(0)
    assert chi_squared_limit(3 * rng.chisquare(4, 200_000), 0.001) == pytest.approx(3 * 18.467, rel=0.01)
    y = rng.uniform(1, 30, 20_000)
    found = fit_uncertainty(y, rng.normal(0, np.hypot(0.1, 0.01 * y)), groups=11)
    assert (found.a, found.b, found.t) == pytest.approx((0.1, 0.01, 2.228), rel=0.05)
