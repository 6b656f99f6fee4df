"""Judging batches, and issuing revisions."""

import logging
from collections.abc import Container, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from enum import Enum, auto

from qcdaemon.lab.batches.doubts import update_doubts
from qcdaemon.lab.batches.proofs import Instruments
from qcdaemon.lab.bulk import run_in_bulk
from qcdaemon.lab.calibrations.checking import fail_at_once
from qcdaemon.lab.site import Lab
from qcdaemon.quality import revisions
from qcdaemon.quality.limits import limits_of
from qcdaemon.quality.references import owner, reference_result
from qcdaemon.quality.revisions import Situation, Step
from qcdaemon.quality.verdicts import RULES, Evidence, judge
from qcdaemon.records.batches import Judgement, Revision, Test, Verdict
from qcdaemon.records.checks import CalibrationStatus
from qcdaemon.records.errors import Refusal
from qcdaemon.records.references import Reference, ReferenceState
from qcdaemon.records.reports import Topic
from qcdaemon.records.words import some
from qcdaemon.store import batches, files, queues, references

log = logging.getLogger(__name__)
_AT_ONCE = 500
_RETRY = timedelta(minutes=5)


class Occasion(Enum):
    """Why a test is judged."""

    NEW_RECORDS = auto()  # the verdict can only stay or get worse
    SIGNED = auto()  # the same, and there is a signature to put on a new revision
    FIXED = auto()  # a signed action that may improve the verdict
    REJUDGED = auto()  # the same, and the calibration's status is read again

    @property
    def may_improve(self) -> bool:
        return self in (Occasion.FIXED, Occasion.REJUDGED)


def due_batches(lab: Lab, now: datetime) -> list[tuple[str, str]]:
    return queues.to_judge(lab.db, now, timedelta(hours=lab.settings.site.incomplete_hours) + _RETRY)


def judge_pending(lab: Lab, now: datetime, arriving: Container[tuple[str, str]] = ()) -> None:
    """Judge the batches that have new records, except those with a file still `arriving`."""

    def judge_all(keys: Sequence[tuple[str, str]]) -> None:
        with lab.db.transaction(now):
            if any(references.of_batch(lab.db, product, batch) for product, batch in keys):
                fail_at_once(lab, now)  # their spectra may have come after their AAS results
            instruments = Instruments(lab, now)
            for product, batch in keys:
                _judge_batch(lab, instruments, product, batch, now, {})

    tried: set[tuple[str, str]] = set()
    while pending := [key for key in due_batches(lab, now) if key not in arriving and key not in tried]:
        tried.update(pending)  # judging one batch can queue others
        for start in range(0, len(pending), _AT_ONCE):
            for (product, batch), error in run_in_bulk(judge_all, pending[start : start + _AT_ONCE]):
                queues.postpone_judging(lab.db, product, batch, now + _RETRY, str(error))


def judge_soon(lab: Lab, product: str, batch: str, now: datetime, occasions: dict[int, Occasion] | None = None) -> None:
    """At once if that can only keep or worsen a verdict. A first verdict waits until all ready files are in."""
    latest = (batches.latest_revision(lab.db, test.id) for test in batches.tests_of(lab.db, product, batch))
    if all(revision and revision.judgement.verdict is not Verdict.INCOMPLETE for revision in latest):
        judge_batch(lab, product, batch, now, occasions)
    else:
        queues.judge_later(lab.db, product, batch)


def judge_batch(
    lab: Lab, product: str, batch: str, now: datetime, occasions: dict[int, Occasion] | None = None
) -> None:
    """Judge each of the batch's tests, inside the caller's transaction. `occasions` is by test."""
    _judge_batch(lab, Instruments(lab, now), product, batch, now, occasions or {})


def judge_queued(lab: Lab, now: datetime) -> None:
    """After a signed action on the instrument, inside its transaction, so that its effects show at once."""
    for product, batch in due_batches(lab, now):
        judge_soon(lab, product, batch, now)


def _judge_batch(
    lab: Lab, instruments: Instruments, product: str, batch: str, now: datetime, occasions: dict[int, Occasion]
) -> None:
    queues.judged(lab.db, product, batch)
    tests = batches.tests_of(lab.db, product, batch)
    results = references.of_batch(lab.db, product, batch)
    accepted = [result for result in results if result.state is ReferenceState.ACCEPTED]
    cautions = [f"An AAS result is held. {result.doubt}" for result in results if result.state is ReferenceState.HELD]
    if held := files.holds_naming(lab.db, product, batch):
        cautions.insert(0, f"A held file names this batch: {some(sorted({hold.path for hold in held}), 3)}.")
    for test in tests:
        own = [result for result in accepted if owner(result.day, result.at, tests) is test]
        occasion = occasions.get(test.id, Occasion.NEW_RECORDS)
        verdict = _judge_test(lab, instruments, test, _evidence(lab, instruments, test, own, cautions), occasion, now)
        if verdict in (Verdict.OOS, Verdict.INVALID):
            day = test.opened.astimezone(lab.settings.site.zone).date()
            cautions.append(f"This batch's earlier test, of {day}, is {verdict}.")


def _judge_test(
    lab: Lab, instruments: Instruments, test: Test, evidence: Evidence, occasion: Occasion, now: datetime
) -> Verdict:
    previous = batches.latest_revision(lab.db, test.id)
    status = _calibration_status(instruments, test, evidence, previous, occasion)
    if status is not CalibrationStatus.IN_FORCE:
        caution = f"The calibration was {status.text} when the batch was judged."
        evidence = replace(evidence, cautions=[*evidence.cautions, caution])
    still_open = update_doubts(lab, test, instruments.grounds(test, evidence), occasion.may_improve, evidence.settled)
    evidence = replace(evidence, doubts=still_open)
    last_doubt_closed = previous is not None and bool(previous.judgement.doubts) and not still_open
    if previous and not occasion.may_improve and not last_doubt_closed:
        evidence = replace(evidence, floor=previous.floor)
    judgement = judge(evidence)

    reported = batches.last_issued(lab.db, test.id) if previous else None
    situation = Situation(
        verdict=judgement.verdict,
        is_changed=previous is None or previous.judgement != judgement or previous.terms != test.terms,
        was_reported=reported is not None,
        is_news=reported is not None and revisions.is_news(reported.judgement, judgement),
        adds_history=occasion is not Occasion.NEW_RECORDS
        or (reported is not None and reported.judgement.doubts != judgement.doubts),
        is_waiting=judgement.verdict is Verdict.INCOMPLETE and _wait_for_spectra(lab, test, now),
    )
    step = revisions.step_for(situation)
    if step is not Step.NOTHING:
        _store(lab, test, judgement, step, reported, revisions.next_floor(evidence.floor, judgement.verdict), status)
    return judgement.verdict


def _store(
    lab: Lab,
    test: Test,
    judgement: Judgement,
    step: Step,
    reported: Revision | None,
    floor: Verdict | None,
    status: CalibrationStatus,
) -> None:
    unit = limits_of(test.specification).unit
    issued = step is not Step.STORE
    number = reported.number if reported else 0
    if issued:
        number += 1
    change = revisions.what_changed(reported, judgement, unit) if reported and issued else ""
    row = batches.add_judgement(
        lab.db,
        test,
        judgement,
        unit=unit,
        revision=number,
        issued=issued,
        change=change,
        floor=floor,
        calibration_status=status,
        rules=RULES,
    )
    summary = revisions.summary(judgement, unit)
    if issued:
        log.info("%s: %s (revision %d)", test.name, summary, number)
        queues.publish_later(lab.db, Topic.BATCH, row, mailed=step is Step.ISSUE_AND_MAIL)
    lab.db.audit(f"revision {number} issued" if issued else "batch judged", test.name, summary)


def _wait_for_spectra(lab: Lab, test: Test, now: datetime) -> bool:
    """Whether an incomplete test still has time. If so, it is queued to be judged when that runs out."""
    wait = timedelta(hours=lab.settings.site.incomplete_hours)
    arrived = batches.last_arrival(lab.db, test.id)
    if abs(now - arrived) >= wait:  # either way, since the clock may have been put back
        return False
    queues.judge_later(lab.db, test.product, test.batch, min(arrived, now) + wait)
    return True


def _evidence(
    lab: Lab, instruments: Instruments, test: Test, results: list[Reference], cautions: list[str]
) -> Evidence:
    """A settlement holds only while an AAS result that its signer saw does."""
    found = []
    cautions = list(cautions)
    for result in results:
        try:
            found.append(reference_result(result, limits_of(test.specification)))
        except Refusal as refusal:  # the product's unit has changed since
            cautions.append(f"An AAS result cannot be compared with these limits: {refusal}")
    settled = bool(found) and results[0].entry < batches.settled_at(lab.db, test.id)
    unit = lab.calibration(test.activation.digest).unit
    readings = batches.readings(lab.db, test.id)
    return Evidence(
        test.specification, unit, readings, found, cautions, settled, proofs=instruments.proofs(test, readings)
    )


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
