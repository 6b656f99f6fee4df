"""What to do with a new judgement: whether it is stored, issued as a revision, and mailed."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from qcdaemon.records.batches import Judgement, Revision, Verdict
from qcdaemon.records.doubts import Closure, Doubt


class Step(Enum):
    NOTHING = auto()
    STORE = auto()  # for the bench and the lists; there is no report
    ISSUE = auto()  # store it, and write its report
    ISSUE_AND_MAIL = auto()


@dataclass(frozen=True)
class Situation:
    verdict: Verdict
    is_changed: bool  # in any way, since the last stored judgement
    was_reported: bool  # the test has a revision
    is_news: bool  # its verdict or a result differs from that revision's
    adds_history: bool  # there is a signature or a doubt that no report has yet
    is_waiting: bool  # it is INCOMPLETE, and the analyst still has time


def step_for(situation: Situation) -> Step:
    if situation.was_reported:
        if situation.is_news:
            return Step.ISSUE_AND_MAIL  # at once, even if it is now INCOMPLETE: someone may be acting on the old one
        if situation.adds_history:
            return Step.ISSUE
    elif situation.verdict is Verdict.WITHDRAWN:
        return Step.ISSUE  # nobody has heard of this batch
    elif not situation.is_waiting:
        return Step.ISSUE_AND_MAIL
    return Step.STORE if situation.is_changed else Step.NOTHING


def is_news(reported: Judgement, judgement: Judgement) -> bool:
    return _outcome(reported) != _outcome(judgement)


def floor_after_doubts(floor: Verdict | None, doubts: Sequence[Doubt]) -> Verdict | None:
    """When its last doubt closes, a test is judged from the start. Only an investigation can end an OOS or INVALID."""
    if floor is Verdict.CONFIRM or any(
        doubt.closure is Closure.SIGNED and doubt.ground.needs_investigation for doubt in doubts
    ):
        return None
    return floor


def next_floor(floor: Verdict | None, verdict: Verdict) -> Verdict | None:
    """What later judgements cannot improve on. `verdict` is the test's without its doubts."""
    return verdict if verdict in (Verdict.OOS, Verdict.INVALID, Verdict.CONFIRM) else floor


def summary(judgement: Judgement, unit: str) -> str:
    if judgement.result:
        return f"{judgement.verdict} at {judgement.result.text} {unit}"
    return judgement.verdict


def what_changed(reported: Revision, judgement: Judgement, unit: str) -> str:
    before = summary(reported.judgement, unit)
    after = summary(judgement, unit)
    if before != after:
        return f"Revision {reported.number} was {before}; it is now {after}."
    if is_news(reported.judgement, judgement):
        what = "a sample's result changed"
    elif reported.judgement.doubts != judgement.doubts:
        what = "a doubt was raised or closed"
    else:
        what = "a signature was added"
    return f"Still {after}, as in revision {reported.number}; {what}."


def _outcome(judgement: Judgement) -> object:
    results = [sample.result.text for sample in judgement.samples if sample.result]
    return judgement.verdict, judgement.result and judgement.result.text, results
