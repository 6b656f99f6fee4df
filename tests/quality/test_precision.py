import numpy as np
import pytest

from qcdaemon.quality.precision import precision

# SiRstv, from NIST's Statistical Reference Datasets for the analysis of variance: five groups of five.
SIRSTV = [
    [196.3052, 196.1240, 196.1890, 196.2569, 196.3403],
    [196.3042, 196.3825, 196.1669, 196.3257, 196.0422],
    [196.1303, 196.2005, 196.2889, 196.0343, 196.1811],
    [196.2795, 196.1748, 196.1494, 196.1485, 195.9885],
    [196.2119, 196.1051, 196.1850, 196.0052, 196.2090],
]


def by_day(groups):
    values = [value for group in groups for value in group]
    days = [str(day) for day, group in enumerate(groups) for _ in group]
    return precision(values, ["100"] * len(values), [""] * len(values), days), np.mean(values)


def test_it_gives_the_certified_values_of_a_published_example():
    found, mean = by_day(SIRSTV)
    between, within = 1.27865654e-2, 1.08318280e-2
    assert [source.freedom for source in found.sources] == [4, 20]
    assert [source.mean_square for source in found.sources] == pytest.approx([between, within], rel=1e-9)
    assert found.repeatability * mean / 100 == pytest.approx(1.04076068334656e-1, rel=1e-9)
    assert found.intermediate * mean / 100 == pytest.approx((within + (between - within) / 5) ** 0.5, rel=1e-9)


def test_days_of_unequal_size_follow_the_textbook_formula():
    groups = [[99.1, 99.6], [101.0, 100.4, 101.3, 100.9], [98.2, 99.0, 98.8]]
    found, mean = by_day(groups)
    within = sum(np.var(group) * len(group) for group in groups) / 6
    between = sum(len(group) * (np.mean(group) - mean) ** 2 for group in groups) / 2
    size = (9 - (4 + 16 + 9) / 9) / 2
    assert found.intermediate == pytest.approx(100 * (within + (between - within) / size) ** 0.5 / mean)


def test_levels_analysts_and_days_follow_the_nested_formulas():
    analyst, day, level = np.indices((2, 3, 4))
    y = 100 + 3 * analyst + day + 5 * level + np.random.default_rng(1).normal(0, 0.4, day.shape)
    found = precision(list(y.ravel()), *(list(map(str, labels.ravel())) for labels in (level, analyst, day)))
    runs = y.mean(axis=2)
    residual = np.sum((y - runs[..., None] - y.mean(axis=(0, 1)) + y.mean()) ** 2) / 15
    days = 4 * runs.var(axis=1, ddof=1).mean()
    analysts = 12 * runs.mean(axis=1).var(ddof=1)
    expected = [(analysts - days) / 12, (days - residual) / 4, residual]
    assert [source.variance for source in found.sources] == pytest.approx(expected)
    assert found.intermediate == pytest.approx(100 * sum(expected) ** 0.5 / y.mean())


def test_intermediate_precision_is_never_below_repeatability():
    found, _ = by_day([[99, 101], [101, 99]])
    assert found.intermediate == pytest.approx(found.repeatability)


def test_days_that_each_have_their_own_level_show_no_intermediate_precision():
    assert precision([99, 100, 101, 103], "aabb", "xxxx", "1122").intermediate is None
