"""Which results count towards a product's statistics, and how well they fit its limits."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean, stdev

from qcdaemon.quality.limits import Limits, limits_of
from qcdaemon.records.batches import Verdict
from qcdaemon.records.yearly_review import Capability, Judged, Series

CAPABLE = 1.33  # the customary least Ppk: the nearer limit is four SDs from the mean
ENOUGH_RESULTS = 30  # with fewer, Ppk is only a rough guide


def capability(values: Sequence[float], limits: Limits) -> Capability:
    """Ppk = min(mean − low, high − mean) / 3s, where s is the sample SD of all the values."""
    if len(values) < 2:
        return Capability(len(values), values[0] if values else None, None, None)
    mean = fmean(values)
    sd = stdev(values)
    return Capability(len(values), mean, sd, limits.room(mean) / (3 * sd) if sd else None)


def failures(judgements: Sequence[Judged]) -> list[Judged]:
    """One test's different OOS results, each as it was first reported."""
    first: dict[object, Judged] = {}
    for judged in judgements:
        if judged.verdict is Verdict.OOS:
            first.setdefault(_identity(judged), judged)
    every = list(first.values())
    return [judged for judged in every if judged.result] or every[:1]


def counted_results(judgements: Sequence[Judged]) -> list[Judged]:
    """One test's present result, and each OOS result that it had before. The last judgement is the present one."""
    latest = judgements[-1]
    if latest.verdict is Verdict.WITHDRAWN:
        return []  # its spectra count in the batch that they were reassigned to
    replaced = [judged for judged in failures(judgements) if _identity(judged) != _identity(latest)]
    return [judged for judged in (*replaced, latest) if judged.result]


def series_of(results: Iterable[Judged]) -> list[Series]:
    """Results under different limits are never pooled. Give them in order of measurement; the latest series leads."""
    by_limits = defaultdict(list)
    for judged in results:
        by_limits[limits_of(judged.specification)].append(judged)
    series = []
    for limits, own in by_limits.items():
        counted = capability(_values(own), limits)
        present = capability(_values(judged for judged in own if judged.is_latest), limits)
        series.append(Series(own[-1].specification, tuple(own), counted, present))
    return sorted(series, key=lambda one: (one.results[-1].opened, one.results[-1].entry), reverse=True)


def _values(results: Iterable[Judged]) -> list[float]:
    return [judged.result.value for judged in results if judged.result]


def _identity(judged: Judged) -> object:
    """A revision that only adds a signature repeats its result."""
    if judged.result is None:
        return None
    return limits_of(judged.specification), judged.result.text, judged.result.by_aas
