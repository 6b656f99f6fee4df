"""A revision's report. It is drawn once and stored, and so is the same document for good, wherever it is opened."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import numpy as np

from qcdaemon.calibration.acquisition import on_axis
from qcdaemon.calibration.locked import Calibration
from qcdaemon.calibration.residuals import likely_cause
from qcdaemon.formats.opus import read_opus
from qcdaemon.lab.outgoing.batch_history import history_of
from qcdaemon.lab.outgoing.next_steps import step_of_revision
from qcdaemon.lab.site import Lab
from qcdaemon.records.batches import Reading, Revision
from qcdaemon.records.errors import NotFound
from qcdaemon.records.reports import BatchReport, Residuals
from qcdaemon.records.spectra import Flag, Spectrum
from qcdaemon.reporting.batch import render_report
from qcdaemon.reporting.paths import report_path
from qcdaemon.store import batch_lists, batches, controls, doubts

RECENT_BATCHES = 20


@dataclass(frozen=True)
class DrawnReport:
    report: BatchReport
    page: bytes
    action: str  # for the audit trail


def batch_report(lab: Lab, revision: Revision, to_date: bool = False) -> BatchReport:
    """With the history that the revision had, or with all of it `to_date`."""
    test = batches.test(lab.db, revision.test, revision.terms)
    calibration = lab.calibration(test.activation.digest)
    readings = batches.readings_numbered(lab.db, revision.judgement.uses)
    spectra = [read_opus(lab.db.content(reading.sha256), reading.file) for reading in readings]
    x = calibration.envelope.x
    before = batch_lists.Search(product=test.product, end=test.opened + timedelta(microseconds=1))
    entry = lab.db.last_entry() if to_date else revision.entry
    runs = sorted({proof.run for proof in revision.judgement.proofs.values() if proof.run})
    return BatchReport(
        test=test,
        revision=revision,
        test_number=batches.test_numbers(lab.db, [test.id])[test.id],
        readings=tuple(readings),
        spectra=tuple(replace(spectrum, x=x, y=on_axis(spectrum, x)) for spectrum in spectra),
        validation=calibration.validation,
        envelope=calibration.envelope,
        recent=tuple(line for line in batch_lists.lines(lab.db, before, RECENT_BATCHES) if line.test != test.id),
        history=history_of(lab, test, entry),
        runs=tuple(controls.run(lab.db, number) for number in runs),
        doubts=tuple(doubts.on_report(lab.db, test.id, entry)),
        next_step=step_of_revision(lab, revision),
        residuals=_residuals(calibration, readings, spectra),
    )


def _residuals(calibration: Calibration, readings: Sequence[Reading], spectra: Sequence[Spectrum]) -> Residuals | None:
    axis = calibration.library.axis
    odd = [s for reading, s in zip(readings, spectra, strict=True) if Flag.RESIDUAL in reading.prediction.flags]
    if not odd:
        return None
    found = calibration.current_guards.unexplained(np.array([on_axis(spectrum, axis) for spectrum in odd]))
    if not np.isfinite(found).any():
        return None
    largest = found[np.nan_to_num(np.abs(found)).max(axis=1).argmax()]
    return Residuals(axis, found, likely_cause(axis, largest))


def issued_revision(lab: Lab, test: int, number: int | None) -> Revision:
    """With no number, the latest."""
    issued = batches.issued_revisions(lab.db, test)
    if not issued:
        raise NotFound("it has no report yet. The first is issued when the batch is complete.")
    for revision in reversed(issued):
        if number in (None, revision.number):
            return revision
    raise NotFound(f"there is no such revision. The latest is {issued[-1].number}.")


def issued_report(lab: Lab, revision: Revision, now: datetime) -> bytes:
    """Outside any transaction."""
    if stored := batches.report(lab.db, revision.id):
        return stored
    drawn = draw_report(lab, batch_report(lab, revision))
    with lab.db.transaction(now):
        return store_report(lab, drawn)


def draw_report(lab: Lab, report: BatchReport) -> DrawnReport:
    """It is the document only once it is stored."""
    test, revision = report.test, report.revision
    saved = lab.settings.site.reports / report_path(test.id, test.product, test.label, test.opened, revision.number)
    if revision.rules == 1 and saved.is_file():  # the first version stored no reports, so its file is the document
        return DrawnReport(report, saved.read_bytes(), "report stored from its file")
    return DrawnReport(report, render_report(report, lab.letterhead()).encode(), "report stored")


def store_report(lab: Lab, drawn: DrawnReport) -> bytes:
    """Inside the caller's transaction. Returns the document, which is another if that was stored first."""
    revision = drawn.report.revision
    if stored := batches.report(lab.db, revision.id):
        return stored
    batches.add_report(lab.db, revision.id, drawn.page)
    lab.db.audit(drawn.action, drawn.report.test.name, f"revision {revision.number}")
    return drawn.page
