import pytest
from scipy import stats

from qcdaemon.quality.recovery import by_level, level_names, linearity, recovered_range
from qcdaemon.records.method_validations import Interval, Level
from tests.support.determinations import determination


@pytest.mark.parametrize(
    ("values", "levels"),
    [
        ([100, 103], 1),
        ([100, 103.1], 2),
        ([100, 102.5, 105, 107.5, 110], 1),
        ([100, 102.5, 105, 107.5, 110.1], 2),
        ([10, 100, 102, 200, 205], 3),
    ],
)
def test_values_that_are_close_are_one_level(values, levels):
    assert len(set(level_names(values).values())) == levels


def test_a_level_has_students_interval_and_counts_a_sample_once():
    rows = [("a", 9.8), ("a", 10.0), ("b", 10.0), ("c", 10.3), ("d", None)]
    alone, level = by_level([*(determination(name, 10, found) for name, found in rows), determination("e", 5, 5.1)])
    low, high = stats.t.interval(0.95, 2, 302 / 3, stats.sem([99, 100, 103]))
    assert (level.known, level.samples) == (10, 3)
    assert (level.recovery.value, level.recovery.half) == pytest.approx((302 / 3, (high - low) / 2))
    assert (alone.recovery.value, alone.recovery.half) == (pytest.approx(102), None)
    assert by_level([determination("a", 10, 10), determination("b", 10, 10.1)])[0].recovery.half == pytest.approx(
        6.353, 1e-3
    )


@pytest.mark.parametrize("count", [3, 5])
def test_the_line_is_scipys(count):
    known, found = [8, 12, 8, 11, 10][:count], [8.2, 11.9, 8.1, 11.2, 9.9][:count]
    line = linearity(
        [*(determination("", *pair) for pair in zip(known, found, strict=True)), determination("", 9, None)]
    )
    fit, t = stats.linregress(known, found), stats.t.ppf(0.975, count - 2)
    assert (line.slope.value, line.slope.half) == pytest.approx((fit.slope, t * fit.stderr))
    assert (line.intercept.value, line.intercept.half) == pytest.approx((fit.intercept, t * fit.intercept_stderr))
    assert line.correlation == pytest.approx(fit.rvalue)


@pytest.mark.parametrize(
    ("pairs", "has_line"),
    [
        ([(1, 1), (2, 2)], False),
        ([(1, 1), (1, 2), (1, 3)], False),
        ([(1, 1), (2, 1), (3, 1)], False),
        ([(1, 1), (1, 1), (2, 2)], True),
    ],
)
def test_a_line_needs_three_points_that_vary(pairs, has_line):
    assert bool(linearity([determination("", *pair) for pair in pairs])) == has_line


@pytest.mark.parametrize(
    ("recoveries", "span"),
    [
        ([98, 102], (0, 1)),
        ([97.9, 100, 102.1], None),
        ([100, 100, 90, 100, 100, 100], (3, 5)),
        ([90, 90], None),
    ],
)
def test_the_range_is_the_longest_row_of_levels_that_meet_the_limits(recoveries, span):
    levels = [Level("", known, 3, Interval(recovery, None)) for known, recovery in enumerate(recoveries)]
    assert recovered_range(levels, (98, 102)) == span
