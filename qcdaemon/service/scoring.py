"""The first half of the work: from the watched folders to verdicts."""

import time
from contextlib import closing
from functools import partial
from threading import Event

from qcdaemon.formats import opus, references
from qcdaemon.lab.batches.judging import due_batches, judge_pending, latest_verdicts
from qcdaemon.lab.intake.holds import announce_held
from qcdaemon.lab.intake.placing import retry_held
from qcdaemon.lab.intake.references import take_in_references
from qcdaemon.lab.intake.spectra import finish_first_scan, is_first_scan, take_in
from qcdaemon.lab.outgoing.health import Problems
from qcdaemon.lab.settings_changes import record_settings
from qcdaemon.lab.site import Lab
from qcdaemon.records.batches import Verdict
from qcdaemon.records.system import Clock, now
from qcdaemon.service.watching import Watch
from qcdaemon.store import batches, calibrations, files, method_validations


class Scoring:
    """Without `wake`, there are no events, and a file that is not whole is held as soon as it is quiet."""

    def __init__(self, lab: Lab, wake: Event | None = None, clock: Clock = now) -> None:
        self.lab = lab
        self._now = clock
        record_settings(lab, self._now())
        self._approvals = -1
        self._spectra = {
            i: Watch(lab, i.folder, i.quiet_seconds, opus.MAX_BYTES, partial(take_in, lab, i), wake)
            for i in lab.settings.instrument
        }
        self._first_scans = {instrument for instrument in self._spectra if is_first_scan(lab, instrument)}
        self._watches = list(self._spectra.values())
        if folder := lab.settings.checks.folder:
            quiet = max(instrument.quiet_seconds for instrument in lab.settings.instrument)
            self._watches.append(
                Watch(lab, folder, quiet, references.MAX_BYTES, partial(take_in_references, lab), wake)
            )

    def step(self) -> bool:
        """Do one unit of work, and say whether more is ready. Batches are judged once all ready files are in."""
        approvals = calibrations.activation_count(self.lab.db) + method_validations.approval_count(self.lab.db)
        if approvals != self._approvals:
            retry_held(self.lab, self._now())
            self._approvals = approvals
        if any([watch.take_in(self._now) for watch in self._watches]):  # noqa: C419 (every folder gets its turn)
            return True
        for instrument, watch in self._spectra.items():
            if instrument in self._first_scans and watch.was_read and not watch.folder.arriving():
                finish_first_scan(self.lab, instrument)
                self._first_scans.remove(instrument)
        if due_batches(self.lab, self._now()):
            arriving = self._arriving_batches()
            judge_pending(self.lab, self._now(), lambda key: key in arriving or self._may_lack_files(*key))
        announce_held(self.lab, self._now())
        return False

    def faults(self) -> Problems:
        return {what: cause for watch in self._watches for what, cause in watch.faults().items()}

    def is_waiting(self) -> bool:
        return any(watch.folder.arriving() for watch in self._watches if not watch.is_hung)

    def pause(self) -> float:
        """How long nothing will be due, unless an event comes."""
        return max(0.0, min(watch.next_due() for watch in self._watches) - time.monotonic())

    def close(self) -> None:
        for watch in self._watches:
            watch.close()

    def _arriving_batches(self) -> set[tuple[str, str]]:
        names = (
            instrument.read_name(opus.without_counter(name))
            for instrument, watch in self._spectra.items()
            for name in watch.folder.arriving()
        )
        return {name.key for name in names if name}

    def _may_lack_files(self, product: str, batch: str) -> bool:
        """Its folder has not been read since its last file. One that has a PASS can only lose it, so never waits."""
        folders = {instrument.name: watch.folder for instrument, watch in self._spectra.items()}
        if all(folder.is_listed and not folder.scanner.errors for folder in folders.values()):
            return False
        db = self.lab.db
        tests = batches.tests_of(db, product, batch)
        if latest_verdicts(self.lab, tests) <= {Verdict.PASS}:
            return False
        own = (file for test in tests for file in files.of_test(db, test.id) if file.instrument in folders)
        return any(folders[file.instrument].may_hide_files_beside(file.path) for file in own)


def score_all(lab: Lab, clock: Clock = now) -> Problems:
    """Take in and judge all that is in the folders, waiting for files that are not yet quiet. Returns their faults."""
    with closing(Scoring(lab, clock=clock)) as scoring:
        while (more := scoring.step()) or scoring.is_waiting():
            time.sleep(0 if more else min(scoring.pause(), 1))
        return scoring.faults()
