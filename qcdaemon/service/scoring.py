"""The first half of the work: from the watched folders to verdicts."""

import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path
from threading import Event

from qcdaemon.formats.files import Arrival
from qcdaemon.formats.opus import without_counter
from qcdaemon.lab.batches.judging import due_batches, judge_pending
from qcdaemon.lab.intake.holds import announce_held
from qcdaemon.lab.intake.placing import retry_held
from qcdaemon.lab.intake.references import take_in_references
from qcdaemon.lab.intake.spectra import finish_first_scan, is_first_scan, take_in
from qcdaemon.lab.outgoing.health import Problems
from qcdaemon.lab.settings_changes import record_settings
from qcdaemon.lab.site import Lab
from qcdaemon.records.system import Clock, now
from qcdaemon.service.events import Hints
from qcdaemon.service.folder import Folder
from qcdaemon.store import calibrations, files, method_validations

_FILES_AT_ONCE = 500
_BYTES_AT_ONCE = 32 * 2**20

Intake = Callable[[list[Arrival], datetime], list[Arrival]]


@dataclass(frozen=True)
class _Watch:
    folder: Folder
    hints: Hints | None
    take_in: Intake


class Scoring:
    """Without `wake`, there are no events, and a file that is not whole is held as soon as it is quiet."""

    def __init__(self, lab: Lab, wake: Event | None = None, clock: Clock = now) -> None:
        self.lab = lab
        self._now = clock
        record_settings(lab, self._now())
        self._wake = wake
        self._approvals = -1
        self._spectra = {
            i: self._watch(i.folder, i.quiet_seconds, partial(take_in, lab, i)) for i in lab.settings.instrument
        }
        self._first_scans = {instrument for instrument in self._spectra if is_first_scan(lab, instrument)}
        self._watches = list(self._spectra.values())
        if folder := lab.settings.checks.folder:
            quiet = max(instrument.quiet_seconds for instrument in lab.settings.instrument)
            self._watches.append(self._watch(folder, quiet, partial(take_in_references, lab)))

    def _watch(self, path: Path, quiet: float, intake: Intake) -> _Watch:
        folder = Folder(path, quiet, files.stamps(self.lab.db, str(path)), patient=bool(self._wake))
        return _Watch(folder, Hints(path, self._wake) if self._wake else None, intake)

    def step(self) -> bool:
        """Do one unit of work, and say whether more is ready. Batches are judged once all ready files are in."""
        approvals = calibrations.activation_count(self.lab.db) + method_validations.approval_count(self.lab.db)
        if approvals != self._approvals:
            retry_held(self.lab, self._now())
            self._approvals = approvals
        if any([self._take_in(watch) for watch in self._watches]):  # noqa: C419 (every folder gets its turn)
            return True
        for instrument, watch in self._spectra.items():
            was_read = all(error.filename != str(watch.folder.path) for error in watch.folder.errors)
            if instrument in self._first_scans and was_read and not watch.folder.arriving():
                finish_first_scan(self.lab, instrument)
                self._first_scans.remove(instrument)
        if due_batches(self.lab, self._now()):
            judge_pending(self.lab, self._now(), self._arriving_batches())
        announce_held(self.lab, self._now())
        return False

    def faults(self) -> dict[str, str]:
        """Subfolders that the last scan could not read."""
        errors = ((watch.folder.path, error) for watch in self._watches for error in watch.folder.errors)
        return {
            f"folder {path}": f"{error.filename} cannot be read ({error.strerror}). Check it."
            for path, error in errors
            if error.filename != str(path)
        }

    def is_waiting(self) -> bool:
        return any(watch.folder.arriving() for watch in self._watches)

    def pause(self) -> float:
        """How long nothing will be due, unless an event comes."""
        return max(0.0, min(watch.folder.next_due() for watch in self._watches) - time.monotonic())

    def close(self) -> None:
        for watch in self._watches:
            if watch.hints:
                watch.hints.stop()

    def _take_in(self, watch: _Watch) -> bool:
        folder = watch.folder
        clock = time.monotonic()
        if watch.hints:
            if watch.hints.renew():
                folder.scan_soon()
            for path in watch.hints.take():
                folder.look_at(path, clock)
        folder.scan_if_due(clock)
        arrivals = folder.ready(clock, _FILES_AT_ONCE, _BYTES_AT_ONCE)
        if arrivals:
            folder.mark_processed(arrivals, watch.take_in(arrivals, self._now()), clock)
        return bool(arrivals)

    def _arriving_batches(self) -> set[tuple[str, str]]:
        names = (
            instrument.read_name(without_counter(name))
            for instrument, watch in self._spectra.items()
            for name in watch.folder.arriving()
        )
        return {name.key for name in names if name}


def score_all(lab: Lab, clock: Clock = now) -> Problems:
    """Take in and judge all that is in the folders, waiting for files that are not yet quiet. Returns their faults."""
    with closing(Scoring(lab, clock=clock)) as scoring:
        while (more := scoring.step()) or scoring.is_waiting():
            time.sleep(0 if more else scoring.pause())
        return scoring.faults()
