"""A thread that repeats one step against the database, and starts again after any error."""

import logging
import time
from collections.abc import Callable, Generator
from contextlib import closing
from threading import Event, Thread

from qcdaemon.config import Settings
from qcdaemon.lab.settings_in_force import in_force
from qcdaemon.lab.site import Lab
from qcdaemon.records.errors import is_expected

log = logging.getLogger(__name__)
LONGEST_BACKOFF = 16.0
STALL_SECONDS = 240.0

Steps = Generator[float, None, None]  # yields the pause after each step


class Worker(Thread):
    def __init__(
        self,
        name: str,
        work: Callable[[Lab], Steps],
        settings: Callable[[], Settings],
        stopping: Event,
        keeps_settings: bool,
    ) -> None:
        """One that `keeps_settings` starts again when QA signs others, as well as when the file changes."""
        super().__init__(name=name, daemon=True)
        self._work, self._settings, self._stopping = work, settings, stopping
        self._keeps_settings = keeps_settings
        self.wake = Event()
        self.error: Exception | None = None  # why its last step failed
        self._progressed = time.monotonic()

    @property
    def is_stalled(self) -> bool:
        """Stuck inside one step. A worker that fails and tries again is not: a restart would not help it."""
        return time.monotonic() - self._progressed > STALL_SECONDS

    def note_progress(self) -> None:
        """From inside a step that may rightly take long."""
        self._progressed = time.monotonic()

    def run(self) -> None:
        backoff = 0.0
        while not self._stopping.is_set():
            try:
                with Lab(self._settings()) as lab, closing(self._work(lab)) as steps:
                    started_with = lab.settings
                    for pause in steps:
                        backoff = 0
                        self.error = None
                        self.note_progress()
                        self.wake.wait(pause)
                        self.wake.clear()
                        if self._stopping.is_set() or lab.requested is not self._settings():
                            break
                        if (
                            self._keeps_settings
                            and started_with is not lab.requested
                            and in_force(lab.db, lab.requested) != started_with
                        ):
                            break
            except Exception as error:
                if repr(error) != repr(self.error):  # once, however long it lasts
                    message = "%s failed, and is tried again until it works: %s"
                    log.error(message, self.name, error, exc_info=not is_expected(error))
                backoff = min(2 * backoff or 1, LONGEST_BACKOFF)
                self.error = error
                self.note_progress()
                self._stopping.wait(backoff)
