"""One watched folder. All that touches it runs in a thread of its own, so a share that hangs stops no other work."""

import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from datetime import datetime
from pathlib import Path
from threading import Event

from qcdaemon.formats.files import Arrival
from qcdaemon.lab.folders import folder_fault, hung_text, in_background, is_mount, remember_mount, was_mounted
from qcdaemon.lab.outgoing.health import FOLDER, Problems
from qcdaemon.lab.site import Lab
from qcdaemon.records.system import Clock
from qcdaemon.service.events import Hints
from qcdaemon.service.folder import Folder
from qcdaemon.store import files

HUNG_SECONDS = 15.0  # with no answer at all
SLOW_SECONDS = 1.0  # after a look that took longer, the next is not waited for
LONGEST_PAUSE = 30.0
_FILES_AT_ONCE = 500
_BYTES_AT_ONCE = 32 * 2**20

Intake = Callable[[list[Arrival], datetime], list[Arrival]]  # returns those to try again


class Watch:
    """Without `wake`, there are no events, and every look is waited for unless it hangs."""

    def __init__(self, lab: Lab, path: Path, quiet: float, limit: int, intake: Intake, wake: Event | None) -> None:
        self.folder = Folder(path, quiet, files.stamps(lab.db, str(path)), patient=bool(wake))
        self._lab = lab
        self._limit = limit
        self._intake = intake
        self._wake = wake
        self._hints = Hints(path, wake) if wake else None
        self._is_mount = was_mounted(lab, path)
        self._fault = ""
        self._pause = 0.0
        self._look: Future[list[Arrival]] | None = None
        self._has_looked = False
        self._is_slow = False

    def take_in(self, clock: Clock) -> bool:
        """Returns whether any files were ready."""
        look = self._look or self._begin_a_look()
        while not (look.done() or self.is_hung) and not (self._wake and self._has_looked):
            wait([look], 0.1)  # at the start, what is waiting must be known before anything is judged
        if not look.done():
            return False
        self._look = None
        self._has_looked = True
        arrivals = look.result()
        if self._is_mount:
            remember_mount(self._lab, self.folder.path)
        if gone := self.folder.forget_gone():
            files.forget_seen(self._lab.db, str(self.folder.path), gone)
        if arrivals:
            self.folder.mark_processed(arrivals, self._intake(arrivals, clock()), time.monotonic())
        return bool(arrivals)

    @property
    def is_hung(self) -> bool:
        is_looking = self._look is not None and not self._look.done()
        return is_looking and time.monotonic() - self.folder.scanner.progressed > HUNG_SECONDS

    @property
    def was_read(self) -> bool:
        return self._has_looked and not (self._fault or self.is_hung)

    def faults(self) -> Problems:
        path = self.folder.path
        if cause := hung_text(path) if self.is_hung else self._fault:
            return {f"{FOLDER} {path}": cause}
        if errors := self.folder.scanner.errors:
            return {f"part of {path}": f"{errors[0].filename} cannot be read ({errors[0].strerror}). Fix or remove it."}
        return {}

    def next_due(self) -> float:
        """A look that is under way wakes the service when it ends."""
        return float("inf") if self._look else self.folder.next_due()

    def close(self) -> None:
        if self._hints:
            wait([in_background(self._hints.stop)], SLOW_SECONDS)

    def _begin_a_look(self) -> Future[list[Arrival]]:
        self.folder.scanner.progressed = time.monotonic()
        look = self._look = in_background(self._read_what_is_ready)
        if not wait([look], 0.05 if self._is_slow else SLOW_SECONDS).not_done:
            self._is_slow = False
        elif wake := self._wake:
            self._is_slow = True
            look.add_done_callback(lambda _: wake.set())
        return look

    def _read_what_is_ready(self) -> list[Arrival]:
        folder = self.folder
        if time.monotonic() >= folder.scanner.next_round:
            self._check_the_folder()
        if not self._fault:
            if self._hints:
                if self._hints.renew():
                    folder.scanner.start_again()
                for path in self._hints.take():
                    folder.look_at(path, time.monotonic())
            folder.scan_if_due(time.monotonic())
        arrivals = folder.ready(time.monotonic(), _FILES_AT_ONCE, _BYTES_AT_ONCE, self._limit)
        if not (arrivals or folder.is_listed or self._fault):  # before what was taken in is judged
            folder.list_now(time.monotonic())
            self._check_the_folder()
            folder.is_listed = not self._fault
        return arrivals

    def _check_the_folder(self) -> None:
        """One that fails is tried less and less often: each try of an automount is a login at its server."""
        path = self.folder.path
        self._fault = folder_fault(path, self._is_mount)
        if self._fault:
            self._pause = min(1.5 * self._pause or 1, LONGEST_PAUSE)
            self.folder.scanner.next_round = time.monotonic() + self._pause
        else:
            self._pause = 0.0
            self._is_mount = self._is_mount or is_mount(path)
