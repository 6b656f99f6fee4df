"""The doubts that later news puts on a result. The limits are 94-106%, and U is 1%."""

from types import SimpleNamespace

import pytest

from qcdaemon.quality.looking_back import check_ground, control_grounds, maintenance_ground, passes_corrected
from qcdaemon.quality.samples import Sample
from qcdaemon.records.checks import Failure, Suspension
from qcdaemon.records.controls import Proof, ProofKind
from qcdaemon.records.doubts import Cause
from tests.support.evidence import PRODUCT, readings
from tests.support.runs import at, maintenance, run, timeline

GOOD = run(-1, number=1)


def sample(value, u=1.0):
    return Sample(1, readings([value] * 3, u=u), PRODUCT, "mg/mL", {})


def after_runs(value, *events, checked_until=None, u=1.0):
    """Of a sample measured at hour 0."""
    known = timeline(*events)
    case = sample(value, u), at(0), known.proof(at(0)), known
    return maintenance_ground(*case) or next(control_grounds(*case, lambda before: checked_until), None)


def suspension(*failures, right_from=None, number=1):
    """Of DROPS, found at hour 10."""
    check = SimpleNamespace(found_at=at(10), agreement=SimpleNamespace(failures=failures))
    return Suspension(number, check, "ftir", "DROPS", right_from, frozenset())


@pytest.mark.parametrize(
    ("value", "bias", "passes"),
    [(99.76, 5, True), (99.74, 5, False), (99.74, -5, True), (99.76, -5, False), (95, 0, False), (100, None, False)],
)
def test_a_corrected_result_must_be_inside_the_limits_by_u(value, bias, passes):
    found = sample(value)
    assert passes_corrected(found.result, bias, found.limits) is passes


RUNS = {
    "nothing follows": (96, [GOOD], None),
    "would not pass once corrected": (99.74, [GOOD, run(1, 5, 2)], Cause.CONTROL),
    "would still pass": (99.76, [GOOD, run(1, 5, 2)], None),
    "a low bias": (99.76, [GOOD, run(1, -5, 2)], Cause.CONTROL),
    "a failure long after": (96, [GOOD, run(500, 5, 2)], Cause.CONTROL),
    "a failure after a flagged run": (96, [GOOD, run(1, None, 2), run(2, 5, 3)], Cause.CONTROL),
    "a good run ends the look-back": (96, [GOOD, run(1, 0, 2), run(2, 5, 3)], None),
    "an invalidated failure": (96, [GOOD, run(1, 5, 2, invalidated=True)], None),
    "it was not clear anyway": (94.5, [GOOD, run(1, 5, 2)], None),
    "a good run puts it outside": (95.8, [GOOD, run(1, 2, 2)], Cause.CONTROL),
    "a good run puts it above": (104, [GOOD, run(1, -2, 2)], Cause.CONTROL),
    "a good run rounds it to the limit": (95.85, [GOOD, run(1, 2, 2)], None),
    "that good run is its proof": (95.8, [run(-13), run(1, 2, 2)], None),
    "the first good run of all": (95.8, [run(13, 2, 2)], None),
    "maintenance with no run first": (100, [GOOD, maintenance(1), run(2, 0, 2)], Cause.MAINTENANCE),
    "maintenance after a run": (100, [GOOD, run(1, 0, 2), maintenance(2)], None),
}


@pytest.mark.parametrize(("value", "events", "cause"), RUNS.values(), ids=RUNS)
def test_runs_and_maintenance_look_back(value, events, cause):
    ground = after_runs(value, *events)
    assert (ground and ground.cause) == cause


def test_a_run_with_no_deviation_corrects_nothing():
    assert after_runs(94.2, GOOD, run(1, 0, 2), u=0.1) is None


@pytest.mark.parametrize(
    ("before", "checked_until", "in_doubt"),
    [([], None, True), ([], at(-0.01), True), ([], at(0), False), ([GOOD], at(0), True)],
)
def test_with_no_run_before_it_a_failure_looks_back_as_far_as_aas_has_checked(before, checked_until, in_doubt):
    assert bool(after_runs(96, *before, run(1, 5, 2), checked_until=checked_until)) is in_doubt


def test_maintenance_alone_puts_no_doubt_on_a_waived_result():
    assert maintenance_ground(sample(100), at(0), Proof(ProofKind.WAIVED), timeline(maintenance(1))) is None


CHECKS = {
    "would not pass once corrected": (99.74, 5, [Failure("", 5)], True),
    "would still pass": (99.76, 5, [Failure("", 5)], False),
    "scatter": (100, 5, [Failure("", None)], True),
    "scatter and a harmless bias": (100, 5, [Failure("", 3), Failure("", None)], True),
    "the newest pair of the last OK": (96, 5, [Failure("", 5, at(5))], False),
    "just after that pair": (96, 5.01, [Failure("", 5, at(5))], True),
    "scatter, before that pair": (100, 4, [Failure("", None, at(5))], False),
    "as the failure was found": (96, 10, [Failure("", 5)], True),
    "left to the suspension": (96, 10.01, [Failure("", 5)], False),
    "it was not clear anyway": (94.5, 5, [Failure("", None)], False),
    "its own product's bias": (97, 5, [Failure("SYRUP", 5), Failure("DROPS", -3)], False),
    "another's, if it has none": (97, 5, [Failure("SYRUP", 5)], True),
}


@pytest.mark.parametrize(("value", "hour", "failures", "in_doubt"), CHECKS.values(), ids=CHECKS)
def test_a_failed_check_looks_back(value, hour, failures, in_doubt):
    ground = check_ground(sample(value), at(hour), suspension(*failures))
    assert (ground and ground.cause) == (Cause.CHECK if in_doubt else None)


@pytest.mark.parametrize(("hour", "cause"), [(10, None), (10.01, Cause.CHECK), (19.99, Cause.CHECK), (20, None)])
def test_a_lift_does_not_cover_what_was_measured_before_its_first_pair(hour, cause):
    ground = check_ground(sample(100), at(hour), suspension(Failure("", 3), right_from=at(20)))
    assert (ground and ground.cause) == cause


def test_each_piece_of_evidence_has_one_key_of_its_own():
    def keys(value):
        grounds = []
        for number in (2, 3):
            grounds.append(after_runs(value, GOOD, run(1, 5, number)))
            grounds.append(after_runs(value, GOOD, maintenance(1, number)))
            grounds.append(check_ground(sample(value), at(0), suspension(Failure("", 5), number=number)))
            grounds.append(check_ground(sample(value), at(0), suspension(Failure("", None), number=number + 2)))
        assert all(ground.text for ground in grounds)
        return [ground.key for ground in grounds]

    assert keys(96) == keys(97) and len(set(keys(96))) == 8
