"""Which doubts are raised, and which close without being named in a signature."""

import pytest

from qcdaemon.quality.doubts import DoubtChanges, doubt_changes
from qcdaemon.records.doubts import Cause, Closure, Doubt, Ground
from tests.support.evidence import START

RUN = Ground(Cause.CONTROL, "run 1", "Of sample 1.")
OTHER_RUN = Ground(Cause.CONTROL, "run 2", "Of sample 1.")


def doubt(ground, closure=None):
    return Doubt(1, START, 1, ground, closure)


@pytest.mark.parametrize("is_signed", [False, True])
@pytest.mark.parametrize(
    ("closures", "is_settled", "is_raised"),
    [
        ([], False, True),
        ([], True, True),
        ([None], False, False),
        ([Closure.SIGNED], False, False),
        ([Closure.SETTLED], True, False),
        ([Closure.SETTLED], False, True),
        ([Closure.GROUND_GONE], False, True),
        ([Closure.GROUND_GONE], True, True),
        ([Closure.GROUND_GONE, None], False, False),
    ],
)
def test_a_ground_raises_a_doubt_unless_it_is_answered(closures, is_settled, is_raised, is_signed):
    known = [doubt(RUN, closure) for closure in closures]
    assert doubt_changes([RUN], known, is_signed, is_settled) == DoubtChanges([RUN] if is_raised else [], [])


def test_one_piece_of_evidence_raises_one_doubt():
    again = Ground(Cause.CONTROL, RUN.key, "Of sample 2.")
    assert doubt_changes([RUN, again, OTHER_RUN], [], False, False).to_raise == [RUN, OTHER_RUN]


def test_a_signature_answers_no_other_evidence():
    assert doubt_changes([RUN, OTHER_RUN], [doubt(RUN, Closure.SIGNED)], True, False).to_raise == [OTHER_RUN]


@pytest.mark.parametrize(
    ("cause", "closure", "is_signed", "closes"),
    [
        (Cause.CONTROL, None, False, True),
        (Cause.MAINTENANCE, None, False, True),
        (Cause.CHECK, None, False, False),
        (Cause.CHECK, None, True, True),
        (Cause.CONTROL, Closure.SIGNED, True, False),
        (Cause.CONTROL, Closure.GROUND_GONE, False, False),
    ],
)
def test_a_doubt_whose_ground_is_gone(cause, closure, is_signed, closes):
    known = [doubt(Ground(cause, "gone", ""), closure)]
    assert doubt_changes([], known, is_signed, False) == DoubtChanges([], known if closes else [])
