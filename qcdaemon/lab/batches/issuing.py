"""Storing a test's new judgement, and issuing it as a revision."""

import logging
from dataclasses import replace
from datetime import datetime

from qcdaemon.lab.site import Lab
from qcdaemon.quality import revisions
from qcdaemon.quality.limits import limits_of
from qcdaemon.quality.revisions import Situation, Step
from qcdaemon.quality.verdicts import RULES, Evidence, judge
from qcdaemon.records.batches import Judgement, Revision, Test, Verdict
from qcdaemon.records.checks import CalibrationStatus
from qcdaemon.records.reports import Topic
from qcdaemon.store import batches, doubts, lims_queue, queues, signatures

log = logging.getLogger(__name__)


def record(
    lab: Lab, test: Test, evidence: Evidence, previous: Revision | None, waits_until: datetime | None
) -> Verdict:
    """Judge the test. `waits_until` is how long the analyst still has, if it is INCOMPLETE."""
    judgement = judge(evidence)
    reported = batches.last_issued(lab.db, test.id) if previous else None
    situation = Situation(
        verdict=judgement.verdict,
        is_changed=previous is None or previous.judgement != judgement or previous.terms != test.terms,
        was_reported=reported is not None and (batches.was_reported(lab.db, test.id) or not evidence.readings),
        is_news=reported is not None and revisions.is_news(reported.judgement, judgement),
        adds_history=reported is not None and _has_history_since(lab, test, reported, judgement),
        is_waiting=judgement.verdict is Verdict.INCOMPLETE and waits_until is not None,
    )
    step = revisions.step_for(situation)
    if step is not Step.NOTHING:
        without_doubts = judge(replace(evidence, doubts=())) if evidence.doubts else judgement
        floor = revisions.next_floor(evidence.floor, without_doubts.verdict)
        _store(lab, test, judgement, step, reported, floor, evidence.calibration_status)
    if situation.is_waiting:
        queues.judge_later(lab.db, test.product, test.batch, waits_until)
    return judgement.verdict


def _has_history_since(lab: Lab, test: Test, reported: Revision, judgement: Judgement) -> bool:
    if reported.judgement.doubts != judgement.doubts:
        return True
    return max([doubts.last_entry(lab.db, test.id), *signatures.of_test(lab.db, test)]) > reported.entry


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
        is_urgent = judgement.verdict in (Verdict.OOS, Verdict.INVALID)
        queues.publish_later(lab.db, Topic.BATCH, row, mailed=step is Step.ISSUE_AND_MAIL, urgent=is_urgent)
        if number > 1:
            queues.hurry(lab.db, test.id)
        if lab.settings.lims:
            lims_queue.add(lab.db, row)
    lab.db.audit(f"revision {number} issued" if issued else "batch judged", test.name, summary)
