from dataclasses import replace
from datetime import UTC, timedelta
from types import SimpleNamespace

import pytest

from qcdaemon.quality import grounds
from qcdaemon.quality.limits import limits_of
from qcdaemon.quality.verdicts import Evidence, samples_of
from qcdaemon.records.batches import Test, Verdict
from qcdaemon.records.controls import Proof, ProofKind
from qcdaemon.records.doubts import Cause, Mention, MentionKind
from qcdaemon.records.references import Reference, ReferenceState
from qcdaemon.records.spectra import Flag, Prediction
from tests.support.evidence import PRODUCT, START, readings

LIMITS = limits_of(PRODUCT)
ACCEPTED, HELD, REPLACED, REJECTED = ReferenceState


def result(percent, state=ACCEPTED, unit="mg/mL", entry=5):
    return Reference(1, START, "P", "B1", 1, percent, unit, 1, None, None, "", "", state, entry)


def samples(measured, **evidence):
    return samples_of(Evidence(PRODUCT, "mg/mL", measured, **evidence))


def outline(found):
    return [(ground.cause, ground.needs_investigation) for ground in found if ground]


@pytest.mark.parametrize(
    ("stored", "expected"),
    [
        (result(88), []),
        (result(100, REJECTED), []),
        (result(88, REJECTED), [(Cause.FAILING_RESULT, True)]),
        (result(88, REPLACED), [(Cause.FAILING_RESULT, True)]),
        (result(88, HELD), [(Cause.AAS_ROW, True)]),
        (result(100, HELD), [(Cause.AAS_ROW, False)]),
        (result(100, unit="mg/g"), [(Cause.AAS_ROW, False)]),
        (result(100, REJECTED, unit="mg/g"), []),
    ],
)
def test_a_result_that_does_not_count_is_a_ground_unless_it_passed(stored, expected):
    assert outline(grounds.results_not_counted([stored], LIMITS)) == expected


@pytest.mark.parametrize(
    ("reading", "results", "expected"),
    [
        ((100, "mg/mL", 1), [], [False]),
        ((88, "mg/mL", 1), [], [True]),
        ((88, "mg/mL", None), [], [False]),
        ((88, None, 1), [], [False]),
        ((88, "mg/g", 1), [], [False]),
        ((None, "mg/mL", 1), [result(100)], [False]),
        ((100, "mg/mL", None), [result(101), result(100)], []),
        ((100, "mg/mL", None), [result(100, REJECTED)], [False]),
        ((88, "mg/mL", 1), [result(88)], [True]),
        ((100, "mg/mL", 0.8), [result(100)], [True]),
    ],
)
def test_a_refused_row_is_answered_only_by_the_same_reading_inside_the_limits(reading, results, expected):
    mention = Mention(MentionKind.AAS_ROW, "key", "B1", "P", "text", *reading)
    assert [needs for _, needs in outline([grounds.row_not_accepted(mention, results, LIMITS)])] == expected


@pytest.mark.parametrize(("entry", "is_answered"), [(5, False), (6, True)])
def test_a_row_that_was_left_empty_is_answered_by_a_later_result(entry, is_answered):
    mention = Mention(MentionKind.EMPTY_AAS_ROW, "key", "B1", None, "text", entry=5)
    assert (grounds.row_not_accepted(mention, [result(100, entry=entry)], LIMITS) is None) is is_answered


@pytest.mark.parametrize(
    ("content", "is_answered"),
    [
        ("P_B1_1;99,5\nP_B2_1;80", True),
        ("P_B1_1,99.5,1", True),
        ("P_B1_1;99,5\nP_B1_2;80", False),
        ("P_B1_99.5;80", False),
    ],
)
def test_a_file_that_could_not_be_read_is_answered_by_its_own_readings(content, is_answered):
    mention = Mention(MentionKind.AAS_FILE, "key", "B1", None, "text", content=content)
    assert (grounds.file_not_read(mention, "B1", [result(99.5)], LIMITS) is None) is is_answered


@pytest.mark.parametrize(
    ("values", "is_being_measured", "count"),
    [([85, 85], False, 2), ([85, 85], True, 0), ([85, 100], False, 1), ([85, 85, 85], False, 0)],
)
def test_an_unfinished_set_is_a_ground_once_the_analyst_has_stopped(values, is_being_measured, count):
    assert len(list(grounds.unused_estimates(samples(readings(values)), is_being_measured))) == count


@pytest.mark.parametrize(
    ("flags", "count"),
    [
        ([(Flag.ACQUISITION,)], 1),
        ([(Flag.RESIDUAL,)], 0),
        ([(Flag.RESIDUAL, Flag.ACQUISITION)], 0),
        ([(Flag.RESIDUAL, Flag.ACQUISITION)] * 2, 2),
    ],
)
def test_a_low_estimate_that_was_only_measured_wrongly_is_a_ground(flags, count):
    measured = readings([85] * len(flags) + [100] * 3)
    for number, raised in enumerate(flags):
        measured[number] = replace(measured[number], prediction=Prediction(85, 1, 0.1, raised))
    assert len(list(grounds.unused_estimates(samples(measured), False))) == count


def test_a_low_estimate_that_no_control_vouches_for_is_a_ground():
    found = grounds.unused_estimates(samples(readings([85, 100, 100, 100]), proofs={0: Proof(ProofKind.LOST)}), True)
    assert outline(found) == [(Cause.UNUSED_ESTIMATE, False)]


@pytest.mark.parametrize(("value", "count"), [(93.9, 1), (94, 0), (None, 0), (float("nan"), 0)])
def test_an_estimate_elsewhere_is_a_ground_if_it_is_outside_the_limits(value, count):
    evidence = Evidence(PRODUCT, "mg/mL", [])
    assert len(outline([grounds.estimate_elsewhere("m", Prediction(value, 1, 0.1, ()), evidence, "Moved.")])) == count


@pytest.mark.parametrize(
    ("changes", "is_too_early", "causes"),
    [
        ({}, False, []),
        ({}, True, [Cause.TIME]),
        ({"arrived": START - timedelta(hours=2)}, False, []),
        ({"arrived": START - timedelta(hours=2, seconds=1)}, False, [Cause.TIME]),
        ({"arrived": START + timedelta(days=9)}, False, []),
        ({"recorded_as": "P_B2_1"}, False, [Cause.RENAMED]),
    ],
)
def test_a_wrong_name_or_time_is_a_ground(changes, is_too_early, causes):
    measured = [replace(reading, **changes) for reading in readings([100])]
    assert [ground.cause for ground in grounds.odd_readings(samples(measured), lambda _: is_too_early)] == causes


@pytest.mark.parametrize(
    ("one", "other", "u", "count"),
    [(98, 102, 1, 0), (98, 102.1, 1, 1), (102.1, 98, 1, 1), (97, 102, 2.5, 0), (97, 102.1, 2.5, 1), (93, 102, 1, 0)],
)
def test_preparations_differ_beyond_both_2u_and_a_third_of_the_limits(one, other, u, count):
    assert len(list(grounds.preparations_differ(samples(readings([one] * 3, [other] * 3, u=u)), LIMITS))) == count


@pytest.mark.parametrize("verdict", [Verdict.OOS, Verdict.INVALID])
def test_only_another_tests_oos_needs_an_investigation(verdict):
    found = [grounds.other_test(Test(1, "P", "B1", "B1", START, 1, PRODUCT, None), verdict, UTC)]
    found.append(grounds.similar_id("P B1R", "2", verdict))
    assert outline(found) == [(Cause.OTHER_TEST, verdict == "OOS"), (Cause.SIMILAR_ID, verdict == "OOS")]


@pytest.mark.parametrize(
    ("results", "expected"),
    [([result(100), result(88, REPLACED)], True), ([result(88, REJECTED)], False), ([result(88, unit="mg/g")], False)],
)
def test_a_failing_result_counts_against_similar_ids_until_it_is_rejected(results, expected):
    assert bool(grounds.failing_ids(results, LIMITS)) is expected


@pytest.mark.parametrize(
    ("state", "stored", "coming", "expected"),
    [
        (ACCEPTED, None, [Verdict.OOS], True),
        (REPLACED, None, [Verdict.PASS], False),
        (REPLACED, (Verdict.PASS, 5), [], True),
        (REPLACED, (Verdict.PASS, 4), [], False),
        (REPLACED, (Verdict.CONFIRM, 6), [], False),
        (HELD, (Verdict.PASS, 6), [], False),
    ],
)
def test_a_verdict_speaks_for_a_failing_result_if_it_is_oos_or_a_pass_that_followed(state, stored, coming, expected):
    revision = stored and SimpleNamespace(judgement=SimpleNamespace(verdict=stored[0]), entry=stored[1])
    assert grounds.is_in_verdict(result(88, state), revision, coming) is expected
