import numpy as np
import pytest

from qcdaemon.chemometrics.selection import SELECTORS


@pytest.mark.parametrize("name", sorted(SELECTORS.keys() - {"variance", "correlation"}))
def test_a_selector_finds_planted_points_among_noise_and_repeats_itself(name):
    rng = np.random.default_rng(3)
    x = rng.normal(size=(120, 60))
    y = x[:, 10] + x[:, 11] - x[:, 40] + rng.normal(0, 0.1, 120)
    points = SELECTORS[name](x, y)
    assert {10, 11, 40} <= set(points) and len(points) <= 20
    assert np.array_equal(points, SELECTORS[name](x, y))


def test_stepwise_drops_a_point_that_later_ones_make_needless():
    rng = np.random.default_rng(0)
    a, b, noise, other = rng.normal(size=(4, 200))
    x, y = np.column_stack([a, b, a + b + 0.5 * noise]), a + b + 0.01 * other
    assert set(SELECTORS["forward"](x, y)) == {0, 1, 2}
    assert set(SELECTORS["stepwise"](x, y)) == set(SELECTORS["backward"](x, y)) == {0, 1}


def test_the_filters():
    rng = np.random.default_rng(0)
    y, other, noise = rng.normal(size=(3, 100))
    x = np.column_stack([y + 0.05 * noise, 3 * y, 2 * other, 0.1 * noise])
    assert list(SELECTORS["variance"](x, y)) == [1, 2] and set(SELECTORS["correlation"](x, y)) == {1, 2, 3}
