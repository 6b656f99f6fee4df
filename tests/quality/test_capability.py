from dataclasses import replace
from datetime import UTC, datetime

import pytest

from qcdaemon.quality.capability import capability, counted_results, failures, series_of
from qcdaemon.quality.limits import limits_of
from qcdaemon.records.batches import Result, Specification, Verdict
from qcdaemon.records.yearly_review import Capability, Judged

DROPS = Specification("DROPS", "Drops", "iron", "25 mg/mL", "Fe", 2, ("94.0 %", "106.0 %"))
WIDER = replace(DROPS, limits=("90.0 %", "110.0 %"))


def judged(verdict, value=None, day=1, by_aas=False, specification=DROPS, is_latest=True):
    result = None if value is None else Result(value, f"{value:.1f}", None, by_aas)
    time = datetime(2026, 1, day, tzinfo=UTC)
    return Judged(1, "B1", time, day, time, 1, Verdict(verdict), result, specification, 1, is_latest)


def values(results):
    return [each.result and each.result.value for each in results]


@pytest.mark.parametrize(
    ("results", "expected"),
    [
        ([], Capability(0, None, None, None)),
        ([99], Capability(1, 99, None, None)),
        ([99, 99], Capability(2, 99, 0, None)),
        ([96, 98, 100], Capability(3, 98, 2, 4 / 6)),
    ],
)
def test_ppk(results, expected):
    assert capability(results, limits_of(DROPS)) == expected


def test_each_different_oos_result_counts_once():
    history = [judged("OOS", 90), judged("OOS", 90), judged("OOS"), judged("OOS", 90, by_aas=True), judged("PASS", 99)]
    assert values(failures(history)) == [90, 90] and values(counted_results(history)) == [90, 90, 99]
    assert values(counted_results(history[:2])) == [90]
    assert values(failures([judged("OOS"), judged("PASS", 99)])) == [None]
    assert not counted_results([judged("OOS", 90), judged("WITHDRAWN")]) and not counted_results([judged("INVALID")])


def test_results_under_other_limits_are_another_series_and_the_latest_leads():
    renamed = replace(DROPS, name="Oral drops")
    results = [
        judged("OOS", 90, day=1, is_latest=False),
        judged("PASS", 100, day=2, specification=WIDER),
        judged("PASS", 102, day=3, specification=WIDER),
        judged("PASS", 98, day=4, specification=renamed),
    ]
    latest, earlier = series_of(results)
    assert (latest.specification, earlier.specification) == (renamed, WIDER)
    assert (values(latest.results), values(earlier.results)) == ([90, 98], [100, 102])
