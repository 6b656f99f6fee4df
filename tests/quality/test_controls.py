"""What makes a control run, and which spectra it vouches for."""

import math
from dataclasses import replace
from datetime import timedelta

import pytest

from qcdaemon.quality.controls import deviation_of, group_runs, outcome_of, run_warnings, with_exemption
from qcdaemon.records.controls import Proof, ProofKind, RunOutcome
from qcdaemon.records.spectra import Flag
from tests.support.evidence import START, readings
from tests.support.runs import at, maintenance, run, timeline

X = Flag.SIGNAL
LOST = Proof(ProofKind.LOST)
WAITING = Proof(ProofKind.WAITING)
BY_FIRST = Proof(ProofKind.RUN, 1, 0.5)
BY_SECOND = Proof(ProofKind.RUN, 2, -1.5)


def first(hour, **options):
    return run(hour, 0.5, 1, **options)


def second(hour, **options):
    return run(hour, -1.5, 2, **options)


def grouped(spectra):
    return [([reading.id for reading in group], is_whole) for group, is_whole in group_runs(spectra, 50)]


@pytest.mark.parametrize(
    ("values", "runs"),
    [
        ([100, 100], []),
        ([100, 100, 100], [([0, 1, 2], True)]),
        ([100] * 6, [([0, 1, 2], True), ([3, 4, 5], True)]),
        ([100, X, 100], []),
        ([100, X, 100, 100], [([0, 1, 2, 3], True)]),
        ([X, 100, 100, X], [([0, 1, 2, 3], False)]),
        ([X, X, 100, 100, 100], [([0, 1], False), ([2, 3, 4], True)]),
    ],
)
def test_a_run_is_three_unflagged_spectra_and_two_flagged_ones_end_it(values, runs):
    assert grouped(readings(values)) == runs
    assert grouped(readings(values)[::-1]) == runs


@pytest.mark.parametrize(
    ("seconds", "runs"),
    [([0, 60, 3600], [([0, 1, 2], True)]), ([0, 60, 3601], []), ([0, 3601, 3660, 3720], [([1, 2, 3], True)])],
)
def test_a_run_is_measured_within_an_hour(seconds, runs):
    spectra = readings([100] * len(seconds))
    assert grouped([replace(r, acquired=START + timedelta(seconds=seconds[r.id])) for r in spectra]) == runs


@pytest.mark.parametrize(("values", "deviation"), [([50, 50, 53], 2), ([48, X, 48, 48], -4)])
def test_the_deviation_is_that_of_the_unflagged_spectras_mean(values, deviation):
    assert deviation_of(readings(values), 50) == pytest.approx(deviation)


@pytest.mark.parametrize(
    ("deviation", "outcome"),
    [(0, "good"), (2, "good"), (-2, "good"), (2.01, "failed"), (-2.01, "failed"), (math.nan, "failed")],
)
def test_a_run_is_good_within_the_margin(deviation, outcome):
    assert outcome_of(deviation, 2) is RunOutcome(outcome)


PROOFS = {
    "no run": ([], WAITING),
    "twelve hours before": ([first(-12)], BY_FIRST),
    "longer before": ([first(-12.01)], WAITING),
    "twelve hours after": ([first(12)], BY_FIRST),
    "longer after": ([first(12.01)], LOST),
    "longer before than its own hours": ([first(-5, hours=4)], WAITING),
    "longer after than its own hours": ([first(5, hours=4)], LOST),
    "the run before comes first": ([first(-11), second(1)], BY_FIRST),
    "or else the run after": ([first(-13), second(1)], BY_SECOND),
    "the latest before": ([second(-1), first(-2)], BY_SECOND),
    "the earliest after": ([second(2), first(1)], BY_FIRST),
    "no deviation": ([run(-1)], Proof(ProofKind.RUN, 1, 0)),
    "no deviation, after": ([run(1)], Proof(ProofKind.RUN, 1, 0)),
    "between a failed run and a good one": ([first(-2), run(-1, 5), second(1)], LOST),
    "long after a failed run": ([run(-500, 5), second(1)], LOST),
    "a failed run and then a flagged one": ([run(-2, 5), run(-1, None), second(1)], LOST),
    "a failed run and then maintenance": ([run(-2, 5), maintenance(-1), second(1)], LOST),
    "a good run ends a failure": ([run(-2, 5), second(-1)], BY_SECOND),
    "a failed run comes next": ([run(1, 5), second(2)], LOST),
    "a later failure is left to the look-back": ([first(-1), run(1, 5)], BY_FIRST),
    "maintenance ends the proof": ([first(-2), maintenance(-1)], WAITING),
    "a run after maintenance": ([first(-2), maintenance(-1), second(1)], BY_SECOND),
    "maintenance comes next": ([maintenance(1), second(2)], LOST),
    "a flagged run ends the proof": ([first(-2), run(-1, None)], WAITING),
    "a flagged run comes next": ([run(1, None), second(2)], BY_SECOND),
    "an invalidated good run": ([first(-1, invalidated=True)], WAITING),
    "an invalidated failure": ([first(-2), run(-1, 5, invalidated=True)], BY_FIRST),
}


@pytest.mark.parametrize(("events", "proof"), PROOFS.values(), ids=PROOFS)
def test_which_run_vouches_for_a_spectrum(events, proof):
    assert timeline(*events).proof(at(0)) == proof


@pytest.mark.parametrize(
    ("events", "exemption", "proof"),
    [
        ([], None, WAITING),
        ([first(-1)], None, BY_FIRST),
        ([], ProofKind.WAIVED, Proof(ProofKind.WAIVED)),
        ([first(13)], ProofKind.WAIVED, Proof(ProofKind.WAIVED)),
        ([first(-1)], ProofKind.WAIVED, BY_FIRST),
        ([run(-1, 5)], ProofKind.WAIVED, LOST),
        ([], ProofKind.BEFORE_CONTROLS, Proof(ProofKind.BEFORE_CONTROLS)),
        ([first(1)], ProofKind.BEFORE_CONTROLS, Proof(ProofKind.BEFORE_CONTROLS)),
        ([run(-1, 5)], ProofKind.BEFORE_CONTROLS, LOST),
    ],
)
def test_an_exemption_replaces_a_missing_run_but_not_a_failed_one(events, exemption, proof):
    assert with_exemption(timeline(*events), at(0), exemption) == proof


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize(
    ("deviations", "warnings"),
    [
        ([], 0),
        ([1.34], 0),
        ([1.34, 0, 1.34], 1),
        ([1.34, 0, 0, 1.34], 0),
        ([1.34, 1.34, 0], 0),
        ([4 / 3, 1.34], 0),
        ([1.34, 1.34, 4 / 3], 0),
        ([-1.34, 1.34], 0),
        ([0.8, 0.67] * 4, 0),
        ([0.67, *[0.8, 0.67] * 4], 1),
        ([0.8, 0.67] * 5, 1),
        ([2 / 3, *[0.8, 0.67] * 4], 0),
        ([-0.8, *[0.8, 0.67] * 4], 0),
        ([0.1, 0.2, 0.3, 0.4, 0.5], 0),
        ([0, 0.1, 0.2, 0.3, 0.4, 0.5], 1),
        ([0.6, 0, 0.1, 0.2, 0.3, 0.4, 0.5], 1),
        ([0.6, 0.1, 0.2, 0.3, 0.4, 0.5], 0),
    ],
)
def test_signs_of_drift(deviations, warnings, side):
    assert len(run_warnings([run(n, side * deviation) for n, deviation in enumerate(deviations)])) == warnings


@pytest.mark.parametrize("other", [run(0, 1.5, lot="L0"), run(0, 1.5, invalidated=True), run(0, 5)])
def test_only_valid_good_runs_of_the_latest_lot_show_drift(other):
    assert not run_warnings([other, other, run(1, 1.5)])


@pytest.mark.parametrize(("second", "sizes"), [(98, [(3, True)]), (97.99, [(1, False), (3, True)])])
def test_spectra_that_differ_by_more_than_the_margin_are_never_one_run(second, sizes):
    runs = group_runs(readings([100, second, second, second]), 2)
    assert [(len(own), is_whole) for own, is_whole in runs] == sizes
