"""Which of a folder's files have been quiet long enough to read.

Times here are seconds on our own monotonic clock: a share's clock is not ours, and the wall clock can jump.
"""

import os
import stat
import time
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from qcdaemon.formats.files import Arrival, content_of
from qcdaemon.service.scanning import Scanner, stamp_of

MIN_PATIENCE = 10.0  # a file that is not whole is given ten quiet periods, or this long, before it is held
HELD_RETRY = 30.0
RECENT_FILES = 100  # OPUS saves again soon after measuring, so these are looked at in every round
_FORGOTTEN_AT_ONCE = 50_000


@dataclass(slots=True)
class _Waiting:
    path: str
    stamp: int
    noticed: float
    changed: float
    due: float
    held: bool = False


class Folder:
    """Unless it is `patient`, its first scan looks at every file, and one that is not whole is held at once."""

    def __init__(self, path: Path, quiet: float, done: dict[str, int], patient: bool = True) -> None:
        self.path = path
        self.scanner = Scanner(path, done, self._note)
        self._quiet = quiet
        self._done = done
        self._patience = max(10 * quiet, MIN_PATIENCE) if patient else 0.0
        self._waiting: dict[str, _Waiting] = {}
        self._recent: deque[str] = deque(maxlen=RECENT_FILES)
        self._now = 0.0
        self.is_listed = False  # since a file was last taken in, or went away unread

    def scan_if_due(self, now: float) -> None:
        if now < self.scanner.next_round:
            return
        self._now = now
        self.scanner.scan(now, whole=not self._patience)
        for path in self._recent:
            self.look_at(path, now)
        self._waiting = dict(sorted(self._waiting.items()))  # so that a backlog comes in batch by batch

    def list_now(self, now: float) -> None:
        self._now = now
        self.scanner.list_changed(now, at_once=True)

    def look_at(self, path: str, now: float) -> None:
        """Follow up a hint that this file or folder has changed."""
        self._now = now
        with suppress(OSError):
            status = os.stat(path)  # noqa: PTH116
            self.scanner.progressed = time.monotonic()
            if stat.S_ISDIR(status.st_mode):
                self.scanner.next_round = now
            elif path.startswith(os.path.join(self.path, "")):  # noqa: PTH118
                self._note(self.scanner.name_of(path), path, status)

    def ready(self, now: float, most: int, most_bytes: int, limit: int) -> list[Arrival]:
        """Read the files that are due, and that a last look shows to be unchanged. `limit` is for each."""
        self._now = now
        arrivals: list[Arrival] = []
        gone = []
        for name, waiting in self._waiting.items():
            if waiting.due > now:
                continue
            try:
                status = os.stat(waiting.path)  # noqa: PTH116
            except OSError:
                status = None
            if status is None or not stat.S_ISREG(status.st_mode):
                gone.append(name)
                continue
            if stamp_of(status) != waiting.stamp:
                self._note(name, waiting.path, status)
                continue
            unfinished = now - waiting.changed < self._patience
            arrivals.append(Arrival(name, waiting.stamp, status.st_mtime, unfinished, content_of(waiting.path, limit)))
            self.scanner.progressed = time.monotonic()
            most_bytes -= status.st_size
            if len(arrivals) >= most or most_bytes <= 0:
                break
        for name in gone:
            self.is_listed = False
            self.scanner.list_again(os.path.dirname(self._waiting.pop(name).path))  # noqa: PTH120
        return arrivals

    def mark_processed(self, arrivals: Iterable[Arrival], not_whole: Iterable[Arrival], now: float) -> None:
        """A file that is not whole is read again even if it looks unchanged: a pre-sized copy can fill silently."""
        self.is_listed = False
        again = {arrival.name for arrival in not_whole}
        for arrival in arrivals:
            waiting = self._waiting[arrival.name]
            if arrival.name in again:
                waiting.held = not arrival.may_be_unfinished
                waiting.due = now + (HELD_RETRY if waiting.held else max(self._quiet, 0.5))
            else:
                self._done[arrival.name] = self._waiting.pop(arrival.name).stamp
                self._recent.append(waiting.path)

    def forget_gone(self) -> list[str]:
        """So that memory does not grow with files that were moved away, and one that comes back is read again."""
        gone = [
            name for name in islice(self.scanner.gone, _FORGOTTEN_AT_ONCE) if self._done.pop(name, None) is not None
        ]
        self.scanner.gone = set()
        return gone

    def arriving(self) -> list[str]:
        """Files that their batches should wait for. One that keeps changing is not waited for without end.

        Another thread may ask this during a scan.
        """
        longest = 2 * max(10 * self._quiet, MIN_PATIENCE)
        return [
            name
            for name, waiting in self._waiting.copy().items()
            if not waiting.held and (waiting.changed - waiting.noticed < longest)
        ]

    def may_hide_files_beside(self, name: str) -> bool:
        """Whether files could have arrived beside this one unseen."""
        unread = (self.scanner.name_of(error.filename) for error in self.scanner.errors)
        return not self.is_listed or any(not folder or name.startswith(f"{folder}/") for folder in unread)

    def next_due(self) -> float:
        return min([self.scanner.next_round, *(waiting.due for waiting in self._waiting.values())])

    def _note(self, name: str, path: str, status: os.stat_result) -> None:
        if not stat.S_ISREG(status.st_mode):
            return
        now = self._now
        stamp = stamp_of(status)
        waiting = self._waiting.get(name)
        if waiting and waiting.stamp != stamp:
            noticed = now if waiting.held else waiting.noticed
            self._waiting[name] = _Waiting(path, stamp, noticed, now, now + self._quiet)
        elif not waiting and self._done.get(name) != stamp:
            self._waiting[name] = _Waiting(path, stamp, now, now, now + self._quiet)
