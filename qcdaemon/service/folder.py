"""Which of a folder's files are new or changed, and which have been quiet long enough to read.

Times here are seconds on our own monotonic clock: a share's clock is not ours, and the wall clock can jump.
"""

import os
import stat
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from qcdaemon.formats.files import Arrival

MAX_DEPTH = 32
MIN_PATIENCE = 10.0  # a file that is not whole is given ten quiet periods, or this long, before it is held
HELD_RETRY = 30.0
# Each kind of scan waits at least so many seconds, and at least so many times the processor time that it took.
_LISTING_PACE, _THOROUGH_PACE = (1.0, 250), (4.0, 200)


@dataclass(slots=True)
class _Waiting:
    path: str
    stamp: int
    noticed: float
    changed: float
    due: float
    held: bool = False


class Folder:
    def __init__(self, path: Path, quiet: float, done: dict[str, int], patient: bool = True) -> None:
        self.path, self._quiet, self._done = path, quiet, done
        self._prefix = os.path.join(path, "")  # noqa: PTH118
        self._patience = max(10 * quiet, MIN_PATIENCE) if patient else 0.0
        self._waiting: dict[str, _Waiting] = {}
        self._next_listing = self._next_thorough = float("-inf")
        self.errors: list[OSError] = []  # of the last scan

    def scan_if_due(self, now: float) -> None:
        """A scan is the truth. Listing names finds new files cheaply; a thorough scan finds rewritten ones too."""
        if now < self._next_listing:
            return
        thorough, started = now >= self._next_thorough, time.thread_time()
        self.errors = []
        for entry in self._walk(str(self.path), [self.path.resolve()]):
            name = self._name(entry.path)
            if thorough or (name not in self._done and name not in self._waiting):
                with suppress(OSError):
                    self._note(name, entry.path, entry.stat(), now)
        self._waiting = dict(sorted(self._waiting.items()))  # so that a backlog comes in batch by batch
        cost = time.thread_time() - started
        if thorough:
            self._next_thorough = now + max(_THOROUGH_PACE[0], _THOROUGH_PACE[1] * cost)
        self._next_listing = now + max(_LISTING_PACE[0], _LISTING_PACE[1] * cost / (6 if thorough else 1))

    def scan_soon(self) -> None:
        self._next_listing = self._next_thorough = float("-inf")

    def look_at(self, path: str, now: float) -> None:
        """Follow up a hint that this file or folder has changed."""
        if not path.startswith(self._prefix):
            return
        with suppress(OSError):
            status = os.stat(path)  # noqa: PTH116
            if stat.S_ISREG(status.st_mode):
                self._note(self._name(path), path, status, now)
            elif stat.S_ISDIR(status.st_mode) and not Path(path).is_symlink():
                for entry in self._walk(path, [self.path.resolve()]):
                    self._note(self._name(entry.path), entry.path, entry.stat(), now)

    def ready(self, now: float, most: int, most_bytes: int) -> list[Arrival]:
        """Files that are due, and that a last look shows to be unchanged."""
        arrivals: list[Arrival] = []
        gone = []
        for name, waiting in self._waiting.items():
            if waiting.due > now:
                continue
            try:
                status = os.stat(waiting.path)  # noqa: PTH116
            except OSError:
                gone.append(name)
                continue
            if _stamp(status) != waiting.stamp:
                self._note(name, waiting.path, status, now)
                continue
            unfinished = now - waiting.changed < self._patience
            arrivals.append(Arrival(waiting.path, name, waiting.stamp, status.st_mtime, unfinished))
            most_bytes -= status.st_size
            if len(arrivals) >= most or most_bytes <= 0:
                break
        for name in gone:
            del self._waiting[name]
        return arrivals

    def mark_processed(self, arrivals: Iterable[Arrival], not_whole: Iterable[Arrival], now: float) -> None:
        """A file that is not whole is read again even if it looks unchanged: a pre-sized copy can fill silently."""
        again = {arrival.name for arrival in not_whole}
        for arrival in arrivals:
            if arrival.name in again:
                waiting = self._waiting[arrival.name]
                waiting.held = not arrival.may_be_unfinished
                waiting.due = now + (HELD_RETRY if waiting.held else max(self._quiet, 0.5))
            else:
                self._done[arrival.name] = self._waiting.pop(arrival.name).stamp

    def arriving(self) -> list[str]:
        """Files that their batches should wait for. One that keeps changing is not waited for without end."""
        longest = 2 * max(10 * self._quiet, MIN_PATIENCE)
        return [
            name
            for name, waiting in self._waiting.items()
            if not waiting.held and (waiting.changed - waiting.noticed < longest)
        ]

    def next_due(self) -> float:
        return min(self._next_listing, min((waiting.due for waiting in self._waiting.values()), default=float("inf")))

    def _note(self, name: str, path: str, status: os.stat_result, now: float) -> None:
        stamp, waiting = _stamp(status), self._waiting.get(name)
        if waiting and waiting.stamp != stamp:
            self._waiting[name] = _Waiting(
                path, stamp, now if waiting.held else waiting.noticed, now, now + self._quiet
            )
        elif not waiting and self._done.get(name) != stamp:
            self._waiting[name] = _Waiting(path, stamp, now, now, now + self._quiet)

    def _name(self, path: str) -> str:
        name = path[len(self._prefix) :].replace(os.sep, "/")
        return name if name.isascii() else os.fsencode(name).decode("utf-8", "backslashreplace")

    def _walk(self, folder: str, trees: list[Path], depth: int = 0) -> Iterator[os.DirEntry[str]]:
        """A link to a folder is followed, unless it leads into or above one of the `trees` already walked."""
        try:
            if depth > MAX_DEPTH:
                raise OSError(0, f"it is nested more than {MAX_DEPTH} folders deep", folder)
            with os.scandir(folder) as entries:
                for entry in entries:
                    if entry.is_symlink() and not os.access(entry.path, os.F_OK):
                        continue  # it leads nowhere, or round in a circle
                    if entry.is_file():
                        yield entry
                    elif entry.is_dir():
                        if entry.is_symlink():
                            target = Path(entry.path).resolve()
                            if any(target.is_relative_to(tree) or tree.is_relative_to(target) for tree in trees):
                                continue
                            trees.append(target)
                        yield from self._walk(entry.path, trees, depth + 1)
        except OSError as error:
            self.errors.append(error)


def _stamp(status: os.stat_result) -> int:
    return hash((status.st_size, status.st_mtime_ns, status.st_ctime_ns))
