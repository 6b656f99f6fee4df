"""What to do next about a batch. Its judgement says, until something happens that needs no new judgement."""

from dataclasses import replace
from datetime import datetime

from qcdaemon.lab.batches.proofs import Instruments
from qcdaemon.lab.calibrations.activating import usable_activation
from qcdaemon.lab.site import Lab
from qcdaemon.records.batches import Revision, Test, Use, Verdict
from qcdaemon.records.checks import CalibrationStatus
from qcdaemon.records.errors import Refusal
from qcdaemon.records.references import ReferenceState
from qcdaemon.store import batches, descriptions, references


def step_of_revision(lab: Lab, revision: Revision) -> str:
    judgement = revision.judgement
    if judgement.verdict is Verdict.PASS and (review := descriptions.review_of(lab.db, revision.id)):
        return f"{review.name} has reviewed it. A person may now release the batch."
    return judgement.next_step


def step_now(lab: Lab, test: Test, revision: Revision, now: datetime) -> str:
    """`revision` is the test's latest."""
    judgement = revision.judgement
    if judgement.verdict in (Verdict.CONFIRM, Verdict.INVALID):
        for result in references.of_batch(lab.db, test.product, test.batch):
            if result.state is ReferenceState.HELD:
                return f"Have QA accept or reject its held {result.method_name} result."
        if not judgement.references and _has_a_calibration_now(lab, test, revision, now):
            return "A calibration is now in force for these spectra. Have QA rejudge the batch."
    return step_of_revision(lab, revision)


def _has_a_calibration_now(lab: Lab, test: Test, revision: Revision, now: datetime) -> bool:
    """Where its own was not in force, or flagged its spectra and has been replaced."""
    was_in_force = revision.calibration_status is CalibrationStatus.IN_FORCE
    was_flagged = revision.judgement.verdict is Verdict.INVALID and Use.FLAGGED in revision.judgement.uses.values()
    specification = lab.settings.specification(test.product)
    if specification is None or (was_in_force and not was_flagged):
        return False
    instruments = Instruments(lab, now)
    for reading in batches.readings(lab.db, test.id):
        try:
            activation = usable_activation(lab, specification, reading.instrument)
        except Refusal:
            return False
        if was_in_force and activation.digest == test.activation.digest:
            return False
        if instruments.status(replace(test, activation=activation), reading) is not CalibrationStatus.IN_FORCE:
            return False
    return True
