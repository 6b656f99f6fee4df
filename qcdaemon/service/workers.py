"""A thread that repeats one step against the database, and starts afresh after any error."""

import logging
import time
from collections.abc import Callable, Generator
from contextlib import closing
from threading import Event, Thread

from qcdaemon.config import Settings
from qcdaemon.lab.site import Lab

log = logging.getLogger(__name__)
LONGEST_BACKOFF = 16.0
STALL_SECONDS = 240.0

Steps = Generator[float, None, None]  # yields the pause after each step


class Worker(Thread):
    def __init__(
        self, name: str, work: Callable[[Lab], Steps], settings: Callable[[], Settings], stopping: Event
    ) -> None:
        super().__init__(name=name, daemon=True)
        self._work, self._settings, self._stopping = work, settings, stopping
        self.wake = Event()
        self.error = ""  # why its last step failed
        self._progressed = time.monotonic()

    @property
    def is_stalled(self) -> bool:
        """Stuck inside one step. A worker that fails and tries again is not: a restart would not help it."""
        return time.monotonic() - self._progressed > STALL_SECONDS

    def run(self) -> None:
        backoff = 0.0
        while not self._stopping.is_set():
            try:
                with Lab(self._settings()) as lab, closing(self._work(lab)) as steps:
                    for pause in steps:
                        backoff, self.error, self._progressed = 0, "", time.monotonic()
                        self.wake.wait(pause)
                        self.wake.clear()
                        if self._stopping.is_set() or lab.settings is not self._settings():
                            break
            except Exception as error:
                if (cause := str(error) or repr(error)) != self.error:  # once, however long it lasts
                    log.error("%s failed, and is tried again until it works: %s", self.name, cause)
                    log.debug("where it failed", exc_info=True)
                backoff, self.error, self._progressed = min(2 * backoff or 1, LONGEST_BACKOFF), cause, time.monotonic()
                self._stopping.wait(backoff)
