"""Judging batches: each test's evidence, its doubts, and then its verdict."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from enum import Enum, auto

from qcdaemon.lab.batches.doubts import update_doubts
from qcdaemon.lab.batches.evidence import Batch, Gatherer
from qcdaemon.lab.batches.issuing import record
from qcdaemon.lab.batches.proofs import Instruments
from qcdaemon.lab.bulk import run_in_bulk
from qcdaemon.lab.calibrations.checking import fail_at_once
from qcdaemon.lab.site import Lab
from qcdaemon.quality import grounds
from qcdaemon.quality.doubts import is_answered
from qcdaemon.quality.revisions import floor_after_doubts
from qcdaemon.quality.verdicts import Evidence, judge, samples_of
from qcdaemon.records.batches import Judgement, Revision, Test, Verdict
from qcdaemon.records.checks import CalibrationStatus
from qcdaemon.records.doubts import Cause, Doubt, Ground
from qcdaemon.store import batches, doubts, mentions, queues, references

_AT_ONCE = 500
_RETRY = timedelta(minutes=5)


class Occasion(Enum):
    """Why a test is judged."""

    NEW_RECORDS = auto()  # its verdict can improve only by its doubts closing
    FIXED = auto()  # a signed action that may improve it
    REJUDGED = auto()  # the same, and the calibration's status is read again

    @property
    def may_improve(self) -> bool:
        return self is not Occasion.NEW_RECORDS


@dataclass
class _Case:
    """One test, while its batch is judged."""

    test: Test
    occasion: Occasion
    previous: Revision | None
    evidence: Evidence  # as yet without its doubts and its floor
    doubts: list[Doubt]  # all that it has had
    restore_doubts: list[Doubt]
    waits_until: datetime | None

    def with_doubts(self, counts: Callable[[Cause], bool] = lambda cause: True) -> Evidence:
        still_open = [doubt for doubt in (*self.restore_doubts, *self.doubts) if doubt.is_open]
        if self.previous is None or self.occasion.may_improve:
            floor = None
        elif self.previous.judgement.doubts and not still_open:
            floor = floor_after_doubts(self.previous.floor, self.doubts)
        else:
            floor = self.previous.floor
        return replace(self.evidence, floor=floor, doubts=[doubt for doubt in still_open if counts(doubt.ground.cause)])


def due_batches(lab: Lab, now: datetime) -> list[tuple[str, str]]:
    return queues.to_judge(lab.db, now, timedelta(hours=lab.settings.site.incomplete_hours) + _RETRY)


def judge_pending(lab: Lab, now: datetime, waits: Callable[[tuple[str, str]], bool]) -> None:
    """Judge the batches that have new records, except each that `waits` for more files."""

    def judge_all(keys: Sequence[tuple[str, str]]) -> None:
        with lab.db.transaction(now):
            if any(references.of_batch(lab.db, product, batch) for product, batch in keys):
                fail_at_once(lab, now)  # their spectra may have come after their AAS results
            gatherer = Gatherer(lab, now)
            for product, batch in keys:
                _judge_batch(lab, gatherer, product, batch, now, {})

    tried: set[tuple[str, str]] = set()
    while pending := [key for key in due_batches(lab, now) if key not in tried and not waits(key)]:
        tried.update(pending)  # judging one batch can queue others
        for start in range(0, len(pending), _AT_ONCE):
            for (product, batch), error in run_in_bulk(judge_all, pending[start : start + _AT_ONCE]):
                queues.postpone_judging(lab.db, product, batch, now + _RETRY, str(error))


def judge_batch(
    lab: Lab, product: str, batch: str, now: datetime, occasions: dict[int, Occasion] | None = None
) -> None:
    """Judge each of the batch's tests, inside the caller's transaction. `occasions` is by test."""
    _judge_batch(lab, Gatherer(lab, now), product, batch, now, occasions or {})


def judge_queued(lab: Lab, now: datetime) -> None:
    """Inside the caller's transaction, so that an action's effects show at once.

    A batch that has yet to get its verdict stays queued, until all the files that are ready are in.
    """
    gatherer = Gatherer(lab, now)
    tried: set[tuple[str, str]] = set()
    while pending := [key for key in due_batches(lab, now) if key not in tried]:
        tried.update(pending)
        for product, batch in pending:
            if latest_verdicts(lab, batches.tests_of(lab.db, product, batch)).isdisjoint({None, Verdict.INCOMPLETE}):
                _judge_batch(lab, gatherer, product, batch, now, {})


def latest_verdicts(lab: Lab, tests: Iterable[Test]) -> set[Verdict | None]:
    """None stands for a test that has not been judged."""
    revisions = (batches.latest_revision(lab.db, test.id) for test in tests)
    return {revision.judgement.verdict if revision else None for revision in revisions}


def _judge_batch(
    lab: Lab, gatherer: Gatherer, product: str, key: str, now: datetime, occasions: dict[int, Occasion]
) -> None:
    queues.judged(lab.db, product, key)
    batch = gatherer.batch(product, key)
    cases = [
        _open(lab, gatherer, batch, test, occasions.get(test.id, Occasion.NEW_RECORDS), now) for test in batch.tests
    ]
    was_reported = any(batches.was_reported(lab.db, test.id) for test in batch.tests)
    for case in cases:
        is_being_measured = case.waits_until is not None and not was_reported
        found = gatherer.grounds(batch, case.test, case.evidence, is_being_measured)
        _update(lab, case, _not_answered(found, case, cases), lambda cause: cause is not Cause.OTHER_TEST)
    if len(cases) > 1:
        alone = {case.test.id: judge(case.with_doubts(_is_of_one_test)) for case in cases}
        for case in cases:
            _update(lab, case, _from_other_tests(lab, case, cases, alone), lambda cause: cause is Cause.OTHER_TEST)

    concerns_others = not cases  # an AAS result with no spectra
    for case in cases:
        verdict = record(lab, case.test, case.with_doubts(), case.previous, case.waits_until)
        before = case.previous.judgement.verdict if case.previous else None
        if verdict is not before and (batch.results or {verdict, before} & {Verdict.OOS, Verdict.INVALID}):
            concerns_others = True
    if concerns_others:
        queue_similar(lab, product, key)


def queue_similar(lab: Lab, product: str, batch: str) -> None:
    """Those with nearly the same id, since this batch's verdicts and AAS results count against them too."""
    for similar in mentions.similar_batches(lab.db, product, batch):
        if batches.tests_of(lab.db, product, similar):
            queues.judge_later(lab.db, product, similar)


def _open(lab: Lab, gatherer: Gatherer, batch: Batch, test: Test, occasion: Occasion, now: datetime) -> _Case:
    previous = batches.latest_revision(lab.db, test.id)
    evidence = gatherer.evidence(batch, test)
    status = _calibration_status(gatherer.instruments, test, evidence, previous, occasion)
    return _Case(
        test=test,
        occasion=occasion,
        previous=previous,
        evidence=replace(evidence, calibration_status=status),
        doubts=doubts.of_test(lab.db, test.id) if previous else [],
        restore_doubts=gatherer.restore_doubts(test) if evidence.readings else [],
        waits_until=_waits_until(lab, test, now),
    )


def _update(lab: Lab, case: _Case, found: Iterable[Ground], is_among: Callable[[Cause], bool]) -> None:
    known = [doubt for doubt in case.doubts if is_among(doubt.ground.cause)]
    if update_doubts(lab, case.test, known, found, case.occasion.may_improve, case.evidence.settled):
        case.doubts = doubts.of_test(lab.db, case.test.id)


def _not_answered(found: Iterable[Ground], case: _Case, cases: Sequence[_Case]) -> list[Ground]:
    """What QA has answered for the whole batch on one of its tests raises no new doubt on another."""
    answered = set()
    for other in cases:
        answered |= {
            d.ground.key for d in other.doubts if d.ground.cause.is_of_batch and is_answered(d, other.evidence.settled)
        }
    own = {doubt.ground.key for doubt in case.doubts if doubt.is_open}
    return [ground for ground in found if ground.key in own or ground.key not in answered]


def _is_of_one_test(cause: Cause) -> bool:
    """Two tests must not keep each other open, nor repeat what is against both."""
    return cause is not Cause.OTHER_TEST and not cause.is_of_batch


def _from_other_tests(lab: Lab, case: _Case, cases: Sequence[_Case], alone: dict[int, Judgement]) -> Iterator[Ground]:
    """A later test that is only being measured takes back no PASS: a stability study would, at every point."""
    if not case.evidence.readings:
        return
    for other in cases:
        judgement = alone[other.test.id]
        if other is case or judgement.verdict.is_closed:
            continue
        reads_outside = any(grounds.unused_estimates(samples_of(other.evidence), is_being_measured=False))
        has_nothing_against_it = not (reads_outside or judgement.doubts or (other.previous and other.previous.floor))
        is_only_unfinished = judgement.verdict is Verdict.INCOMPLETE and has_nothing_against_it
        was_reported_first = case.test.id < other.test.id and bool(case.previous and case.previous.number)
        if not (is_only_unfinished and was_reported_first):
            yield grounds.other_test(other.test, judgement.verdict, lab.settings.site.zone)


def _waits_until(lab: Lab, test: Test, now: datetime) -> datetime | None:
    """When the analyst's time to finish the test runs out; None if it has."""
    wait = timedelta(hours=lab.settings.site.incomplete_hours)
    arrived = batches.last_arrival(lab.db, test.id)
    if abs(now - arrived) >= wait:  # either way, since the clock may have been put back
        return None
    return min(arrived, now) + wait


def _calibration_status(
    instruments: Instruments, test: Test, evidence: Evidence, previous: Revision | None, occasion: Occasion
) -> CalibrationStatus:
    """As it was when the test got its verdict. A check that fails later reaches it as a doubt."""
    readings = [reading for reading in evidence.readings if not evidence.set_aside(reading)]
    if not readings:
        return CalibrationStatus.IN_FORCE
    if previous and occasion is not Occasion.REJUDGED:
        if previous.calibration_status is not CalibrationStatus.IN_FORCE:
            return previous.calibration_status
        has_verdict = previous.judgement.verdict not in (Verdict.INCOMPLETE, Verdict.WITHDRAWN)
        if has_verdict and not occasion.may_improve:
            return CalibrationStatus.IN_FORCE
    for reading in readings:
        if (status := instruments.status(test, reading)) is not CalibrationStatus.IN_FORCE:
            return status
    return CalibrationStatus.IN_FORCE
