from itertools import product

import pytest

from qcdaemon.quality.revisions import Situation, Step, floor_after_doubts, is_news, next_floor, step_for, what_changed
from qcdaemon.quality.verdicts import Evidence, judge
from qcdaemon.records.batches import Revision, Verdict
from qcdaemon.records.doubts import Cause, Closure, Doubt, Ground
from tests.support.evidence import PRODUCT, START, readings

YES = (True,)
NO = (False,)
ANY = (False, True)
ALL = tuple(Verdict)
WITHDRAWN = (Verdict.WITHDRAWN,)
OTHERS = tuple(verdict for verdict in Verdict if verdict is not Verdict.WITHDRAWN)

# verdict, changed, reported, news, adds history, waiting
STEPS = {
    "a first verdict": ((OTHERS, ANY, NO, ANY, ANY, NO), Step.ISSUE_AND_MAIL),
    "withdrawn before anyone heard of it": ((WITHDRAWN, ANY, NO, ANY, ANY, ANY), Step.ISSUE),
    "a replicate arrives": ((OTHERS, YES, NO, ANY, ANY, YES), Step.STORE),
    "still waiting": ((OTHERS, NO, NO, ANY, ANY, YES), Step.NOTHING),
    "another verdict or result": ((ALL, ANY, YES, YES, ANY, NO), Step.ISSUE_AND_MAIL),
    "a further sample is begun": ((ALL, ANY, YES, YES, ANY, YES), Step.ISSUE_AND_MAIL),
    "only a signature": ((ALL, ANY, YES, NO, YES, ANY), Step.ISSUE),
    "only a spare spectrum": ((ALL, YES, YES, NO, NO, ANY), Step.STORE),
    "nothing new": ((ALL, NO, YES, NO, NO, ANY), Step.NOTHING),
}


@pytest.mark.parametrize(("columns", "step"), STEPS.values(), ids=STEPS)
def test_the_step_for_each_situation(columns, step):
    for case in product(*columns):
        assert step_for(Situation(*case)) is step, Situation(*case)


def test_the_table_has_every_situation_once():
    cases = [case for columns, _ in STEPS.values() for case in product(*columns)]
    assert sorted(cases) == sorted(product(ALL, ANY, ANY, ANY, ANY, ANY))


@pytest.mark.parametrize(
    ("verdicts", "floor"),
    [
        (["INCOMPLETE", "PASS", "WITHDRAWN"], None),
        (["CONFIRM", "INCOMPLETE"], "CONFIRM"),
        (["CONFIRM", "INVALID"], "INVALID"),
        (["PASS", "OOS", "WITHDRAWN"], "OOS"),
    ],
)
def test_only_a_verdict_against_the_batch_sets_a_floor(verdicts, floor):
    found = None
    for verdict in verdicts:
        found = next_floor(found, Verdict(verdict))
    assert found == floor


def judged(*samples):
    return judge(Evidence(PRODUCT, "mg/mL", readings(*samples)))


@pytest.mark.parametrize(
    ("samples", "news", "change"),
    [
        ([[98] * 4], False, "Still PASS at 98.0 %, as in revision 1; a signature was added."),
        ([[98.04] * 3], False, "Still PASS at 98.0 %, as in revision 1; a signature was added."),
        ([[98] * 3, [100] * 3], True, "Still PASS at 98.0 %, as in revision 1; a sample's result changed."),
        ([[98.1] * 3], True, "Revision 1 was PASS at 98.0 %; it is now PASS at 98.1 %."),
        ([[98] * 3, [100]], True, "Revision 1 was PASS at 98.0 %; it is now INCOMPLETE."),
    ],
)
def test_news_is_another_verdict_or_another_rounded_result(samples, news, change):
    first = judged([98] * 3)
    reported = Revision(1, 1, 1, None, 1, True, "", first, None, None, 1, 1)
    assert is_news(first, judged(*samples)) is news
    assert what_changed(reported, judged(*samples), "%") == change


@pytest.mark.parametrize(
    ("floor", "closed", "expected"),
    [
        (Verdict.CONFIRM, [], None),
        (Verdict.OOS, [], Verdict.OOS),
        (Verdict.OOS, [(Closure.SIGNED, False)], Verdict.OOS),
        (Verdict.OOS, [(Closure.GROUND_GONE, True)], Verdict.OOS),
        (Verdict.OOS, [(Closure.SIGNED, False), (Closure.SIGNED, True)], None),
    ],
)
def test_closing_the_last_doubt_ends_an_oos_only_with_an_investigation(floor, closed, expected):
    doubts = [Doubt(1, START, 1, Ground(Cause.AAS_ROW, "key", "text", needs), closure) for closure, needs in closed]
    assert floor_after_doubts(floor, doubts) is expected
