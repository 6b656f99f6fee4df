"""watchdog's events, as hints. They get lost, and shares send none, so nothing depends on them but promptness."""

import logging
import os
from collections import deque
from pathlib import Path
from threading import Event

from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import BaseObserver

log = logging.getLogger(__name__)
MOST_HINTS = 50_000
_CHANGES: list[type[events.FileSystemEvent]] = [
    events.FileCreatedEvent,
    events.FileModifiedEvent,
    events.FileMovedEvent,
    events.DirCreatedEvent,
    events.DirMovedEvent,
]


class Hints(events.FileSystemEventHandler):
    def __init__(self, folder: Path, wake: Event) -> None:
        self._folder, self._wake = folder, wake
        self._paths: deque[str] = deque(maxlen=MOST_HINTS)
        self._observer: BaseObserver | None = None
        self._identity: tuple[int, int] | None = None

    def on_any_event(self, event: events.FileSystemEvent) -> None:
        self._paths.append(os.fsdecode(event.dest_path or event.src_path))
        self._wake.set()

    def take(self) -> list[str]:
        return list(dict.fromkeys(self._paths.popleft() for _ in range(len(self._paths))))

    def renew(self) -> bool:
        """Watch again if the folder is not the one that was watched: an observer goes deaf, yet stays alive."""
        try:
            status = self._folder.stat()
            identity = (status.st_dev, status.st_ino)
        except OSError:
            identity = None
        alive = self._observer is None or all(emitter.is_alive() for emitter in self._observer.emitters)
        if identity == self._identity and alive:
            return False
        self.stop()
        self._identity = identity
        if identity:
            observer = Observer()
            try:
                observer.schedule(self, str(self._folder), recursive=True, event_filter=_CHANGES)
                observer.start()
                self._observer = observer
            except OSError as error:
                log.warning("%s gives no events (%s); it is scanned instead", self._folder, error)
        return True

    def stop(self) -> None:
        if self._observer:
            self._observer.stop()
            self._observer = None
