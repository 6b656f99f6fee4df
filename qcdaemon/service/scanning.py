"""Finding the files of a folder that are new or changed, at a cost that does not grow with the old ones.

A folder's own time changes when it gains a file, so only such folders are listed. A slow sweep over every file then
finds what that cannot: a file that was rewritten, or a share that keeps no folder times.
"""

import os
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

MAX_DEPTH = 32
LISTING_SECONDS = 1.0
LISTING_PACE = 10  # the next round waits this many times the processor time of the last
SETTLING_SECONDS = 2.0  # a folder's time may be this coarse, so it is listed once more after a change
SWEEP_SECONDS = 4.0  # between two sweeps
SWEEP_SHARE = 0.02  # of the time
FIRST_SWEEP_SECONDS = 0.5  # at each round: files may have been rewritten while nobody watched

Stamp = int
Note = Callable[[str, str, os.stat_result], None]  # a file's name, its path and its status


@dataclass(slots=True)
class _Listing:
    stamp: Stamp
    noticed: float  # when the folder was first seen with that stamp
    is_settled: bool = False
    subfolders: list[tuple[str, bool]] = field(default_factory=list)  # each path, and whether it is a link
    errors: list[OSError] = field(default_factory=list)


class Scanner:
    def __init__(self, path: Path, known: Collection[str], note: Note) -> None:
        """A listing notes the files whose names are not `known`; a sweep notes all."""
        self._root = str(path)
        self._prefix = os.path.join(path, "")  # noqa: PTH118
        self._known = known
        self._note = note
        self._listings: dict[str, _Listing] = {}
        self._sweep: Iterator[None] | None = None
        self._has_swept = False
        self._next_sweep = float("-inf")
        self.next_round = float("-inf")
        self.progressed = time.monotonic()
        self.errors: list[OSError] = []  # of the last round
        self.gone: set[str] = set()  # known names that the last sweep did not find

    def scan(self, now: float, whole: bool = False) -> None:
        started = time.thread_time()
        self.list_changed(now)
        self.next_round = now + max(LISTING_SECONDS, LISTING_PACE * (time.thread_time() - started))
        if whole and not self._has_swept:
            self._sweep_for(float("inf"), now)
        elif now >= self._next_sweep:
            self._sweep_for(SWEEP_SHARE * LISTING_SECONDS if self._has_swept else FIRST_SWEEP_SECONDS, now)

    def start_again(self) -> None:
        self._listings.clear()
        self._sweep = None
        self._has_swept = False
        self.next_round = self._next_sweep = float("-inf")

    def list_again(self, folder: str) -> None:
        if listing := self._listings.get(folder):
            listing.is_settled = False

    def name_of(self, path: str) -> str:
        name = path[len(self._prefix) :].replace(os.sep, "/")
        return name if name.isascii() else os.fsencode(name).decode("utf-8", "backslashreplace")

    def list_changed(self, now: float, at_once: bool = False) -> None:
        """`at_once` also lists the folders whose time may be too coarse to show their last change.

        A link to a folder is followed, unless it leads into a tree that is walked already.
        """
        earlier = self._listings
        self._listings = {}
        errors = []
        trees = [Path(self._root).resolve()]
        pending = [(self._root, False, 0)]
        while pending:
            folder, is_link, depth = pending.pop()
            try:
                if depth > MAX_DEPTH:
                    raise OSError(0, f"it is nested more than {MAX_DEPTH} folders deep")
                if is_link and not _is_new_tree(folder, trees):
                    continue
                listing = self._listing(folder, earlier.get(folder), now, at_once)
            except OSError as error:
                if is_link or not isinstance(error, FileNotFoundError):  # otherwise it was just moved away
                    errors.append(_about(folder, error, is_link))
                continue
            self._listings[folder] = listing
            errors += listing.errors
            pending += [(path, link, depth + 1) for path, link in listing.subfolders]
        self.errors = errors

    def _listing(self, folder: str, earlier: _Listing | None, now: float, at_once: bool) -> _Listing:
        stamp = stamp_of(os.stat(folder + os.sep + os.curdir))  # noqa: PTH116 (which fails if it cannot be entered)
        self.progressed = time.monotonic()
        listing = earlier if earlier and earlier.stamp == stamp else _Listing(stamp, now)
        is_time_to_settle = now - listing.noticed >= SETTLING_SECONDS
        if listing is not earlier or (not listing.is_settled and (is_time_to_settle or at_once)):
            self._list(folder, listing)
            listing.is_settled = is_time_to_settle and not listing.errors
        return listing

    def _list(self, folder: str, listing: _Listing) -> list[str]:
        """Returns the paths of the files that were known."""
        subfolders = []
        errors = []
        known = []
        with os.scandir(folder) as entries:
            for entry in entries:
                self.progressed = time.monotonic()
                try:
                    if entry.is_dir():
                        subfolders.append((entry.path, entry.is_symlink()))
                    elif (name := self.name_of(entry.path)) in self._known:
                        known.append(entry.path)
                    else:
                        self._note(name, entry.path, entry.stat())
                except OSError as error:
                    if entry.is_symlink() or not isinstance(error, FileNotFoundError):
                        errors.append(_about(entry.path, error, entry.is_symlink()))
        listing.subfolders = subfolders
        listing.errors = errors
        return known

    def _sweep_for(self, seconds: float, now: float) -> None:
        started = time.monotonic()
        self._sweep = self._sweep or self._every_file()
        for _ in self._sweep:
            self.progressed = time.monotonic()
            if self.progressed - started > seconds:
                break
        else:
            self._sweep = None
        rest = (time.monotonic() - started) / SWEEP_SHARE if self._has_swept else 0
        if self._sweep is None:
            self._has_swept = True
            rest = max(rest, SWEEP_SECONDS)
        self._next_sweep = now + rest

    def _every_file(self) -> Iterator[None]:
        missing = set(self._known)
        is_whole = not self.errors
        for folder in list(self._listings):
            paths = []
            try:
                paths = self._list(folder, self._listings[folder])
            except (OSError, KeyError):
                is_whole = False
                self.list_again(folder)  # which reports it
            yield
            for path in paths:
                name = self.name_of(path)
                missing.discard(name)
                with suppress(OSError):
                    self._note(name, path, os.stat(path))  # noqa: PTH116
                yield
        if is_whole and not self.errors:
            self.gone = missing


def stamp_of(status: os.stat_result) -> Stamp:
    return hash((status.st_size, status.st_mtime_ns, status.st_ctime_ns))


def _is_new_tree(link: str, trees: list[Path]) -> bool:
    """The first of the `trees` is the watched folder."""
    target = Path(os.path.realpath(link, strict=True))
    if any(target.is_relative_to(tree) for tree in trees):
        return False
    if trees[0].is_relative_to(target):
        raise OSError(0, "it is a link to a folder above the watched one")
    trees.append(target)
    return True


def _about(path: str, error: OSError, is_link: bool) -> OSError:
    has_gone = is_link and isinstance(error, FileNotFoundError)
    return OSError(error.errno, "it is a link whose target has gone" if has_gone else error.strerror, path)
