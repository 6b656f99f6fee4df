"""Judging batches, and issuing revisions."""

import logging
from collections.abc import Container, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from enum import Enum, auto

from qcdaemon.lab.bulk import run_in_bulk
from qcdaemon.lab.calibrations.suspensions import calibration_state
from qcdaemon.lab.site import Lab
from qcdaemon.quality.limits import limits_of
from qcdaemon.quality.references import owner, reference_result
from qcdaemon.quality.verdicts import Evidence, judge
from qcdaemon.records.batches import Judgement, Revision, Test, Verdict
from qcdaemon.records.errors import Refusal
from qcdaemon.records.references import Reference
from qcdaemon.records.words import some
from qcdaemon.store import batches, files, queues, references

log = logging.getLogger(__name__)
_AT_ONCE = 500
_RETRY = timedelta(minutes=5)


class Occasion(Enum):
    NEW_RECORDS = auto()  # the verdict can only stay or worsen
    SIGNED = auto()  # a signature to put on a new revision, with the same restriction
    MENDED = auto()  # a signed action that may improve the verdict
    REJUDGED = auto()  # the same, and the calibration's standing is taken afresh


def due_batches(lab: Lab, now: datetime) -> list[tuple[str, str]]:
    return queues.to_judge(lab.db, now, timedelta(hours=lab.settings.site.incomplete_hours) + _RETRY)


def judge_pending(lab: Lab, now: datetime, arriving: Container[tuple[str, str]] = ()) -> None:
    """Judge the batches that have new records, except those with a file still `arriving`."""
    pending = [key for key in due_batches(lab, now) if key not in arriving]

    def judge_all(keys: Sequence[tuple[str, str]]) -> None:
        with lab.db.transaction(now):
            for product, batch in keys:
                judge_batch(lab, product, batch, now)

    for start in range(0, len(pending), _AT_ONCE):
        for (product, batch), error in run_in_bulk(judge_all, pending[start : start + _AT_ONCE]):
            log.error("cannot judge %s %s: %s", product, batch, error)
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
    queues.judged(lab.db, product, batch)
    cautions = []
    if held := files.holds_naming(lab.db, product, batch):
        cautions.append(f"A held file names this batch: {some(sorted({hold.path for hold in held}), 3)}.")
    tests, results = batches.tests_of(lab.db, product, batch), references.of_batch(lab.db, product, batch)
    cautions += [f"An AAS result is held. {result.doubt}" for result in results if result.state == "held"]
    for test in tests:
        own = [
            result for result in results if result.state == "accepted" and owner(result.day, result.at, tests) is test
        ]
        verdict = _judge_test(lab, test, own, cautions, now, (occasions or {}).get(test.id, Occasion.NEW_RECORDS))
        if verdict in (Verdict.OOS, Verdict.INVALID):
            day = test.opened.astimezone(lab.settings.site.zone).date()
            cautions.append(f"This batch's earlier test, of {day}, is {verdict}.")


def _judge_test(
    lab: Lab, test: Test, results: list[Reference], cautions: list[str], now: datetime, occasion: Occasion
) -> Verdict:
    previous = batches.latest_revision(lab.db, test.id)
    evidence = _evidence(lab, test, results, cautions)
    standing = _standing(lab, test, evidence, previous, occasion, now)
    floor = previous.floor if previous and occasion in (Occasion.NEW_RECORDS, Occasion.SIGNED) else None
    judgement = judge(replace(evidence, cautions=[*evidence.cautions, *filter(None, [standing])], floor=floor))
    verdict = judgement.verdict
    waiting = verdict is Verdict.INCOMPLETE and _wait_for_spectra(lab, test, now)

    reported = batches.issued_revisions(lab.db, test.id)[-1] if previous and previous.number else None
    # A signature alone is not news, nor is the end of a batch that nobody had heard of.
    is_news = _outcome(reported.judgement) != _outcome(judgement) if reported else verdict is not Verdict.WITHDRAWN
    issued = (is_news or occasion is not Occasion.NEW_RECORDS) if reported else not waiting
    if issued or not previous or (previous.judgement, previous.basis) != (judgement, test.basis):
        number = (previous.number if previous else 0) + issued
        change = _change(reported, judgement, test) if reported and issued else ""
        floor = verdict if verdict in (Verdict.OOS, Verdict.INVALID, Verdict.CONFIRM) else floor
        row = batches.add_judgement(
            lab.db, test, judgement, limits_of(test.specification).unit, number, issued, change, floor, standing
        )
        subject, summary = f"{test.specification.code} {test.label}", _summary(judgement, test)
        lab.db.audit(f"revision {number} issued" if issued else "batch judged", subject, summary)
        if issued:
            log.info("%s: %s (revision %d)", subject, summary, number)
            queues.publish_later(lab.db, "batch", row, mailed=is_news and not waiting)
    if reported and not issued and verdict is Verdict.INCOMPLETE and not waiting:
        queues.publish_later(lab.db, "batch", reported.id)  # its report was written at once, but its mail has waited
    return verdict


def _wait_for_spectra(lab: Lab, test: Test, now: datetime) -> bool:
    """Whether an incomplete test still has time. If so, it is queued to be judged when that runs out."""
    wait, arrived = timedelta(hours=lab.settings.site.incomplete_hours), batches.last_arrival(lab.db, test.id)
    if has_time := abs(now - arrived) < wait:  # either way, since the clock may have been put back
        queues.judge_later(lab.db, test.product, test.batch, min(arrived, now) + wait)
    return has_time


def _evidence(lab: Lab, test: Test, results: list[Reference], cautions: list[str]) -> Evidence:
    """A settlement stands only while an AAS result that its signer saw does."""
    found, cautions = [], list(cautions)
    for result in results:
        try:
            found.append(reference_result(result, limits_of(test.specification)))
        except Refusal as refusal:  # the product's unit has changed since
            cautions.append(f"An AAS result cannot be set against these limits: {refusal}")
    settled = bool(found) and results[0].entry < batches.settled_at(lab.db, test.id)
    unit = lab.calibration(test.activation.digest).unit
    return Evidence(test.specification, unit, batches.readings(lab.db, test.id), found, cautions, settled)


def _standing(
    lab: Lab, test: Test, evidence: Evidence, previous: Revision | None, occasion: Occasion, now: datetime
) -> str:
    """Why the calibration cannot give a PASS. A check that fails later revises no batch that has its verdict."""
    instruments = {
        r.instrument for r in evidence.readings if not r.invalidated and not (r.settled and evidence.settled)
    }
    if not instruments:
        return ""
    if previous and occasion is not Occasion.REJUDGED:
        decided = previous.judgement.verdict not in (Verdict.INCOMPLETE, Verdict.WITHDRAWN)
        if previous.standing or (decided and occasion is not Occasion.MENDED):
            return previous.standing
    states = (calibration_state(lab, test.activation.digest, instrument, now) for instrument in sorted(instruments))
    return next(
        (f"The calibration was {state.word} when the batch was judged." for state in states if not state.in_force), ""
    )


def _outcome(judgement: Judgement) -> object:
    """A change in this issues a revision."""
    results = [sample.result.text for sample in judgement.samples if sample.result]
    return judgement.verdict, judgement.result and judgement.result.text, results


def _summary(judgement: Judgement, test: Test) -> str:
    result = judgement.result
    return f"{judgement.verdict} at {result.text} {limits_of(test.specification).unit}" if result else judgement.verdict


def _change(reported: Revision, judgement: Judgement, test: Test) -> str:
    before, after = _summary(reported.judgement, test), _summary(judgement, test)
    if before != after:
        return f"Revision {reported.number} was {before}; it is now {after}."
    what = (
        "a signature was added" if _outcome(reported.judgement) == _outcome(judgement) else "a sample's result changed"
    )
    return f"Still {after}, as in revision {reported.number}; {what}."
