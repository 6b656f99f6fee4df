"""One process at a time runs a site."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from qcdaemon.lab.site import Lab
from qcdaemon.records.errors import Refusal


class AlreadyServed(Refusal):
    """Another process holds the site."""


@contextmanager
def only_instance(data: Path, wait: float = 2) -> Iterator[None]:
    """Holds the site whose data folder this is. A command may hold it for a moment, so this waits."""
    lock = FileLock(data / "service.lock")
    try:
        lock.acquire(timeout=wait)
    except Timeout:
        raise AlreadyServed(f"{data}: another qcdaemon is serving this site. Stop it first.") from None
    try:
        yield
    finally:
        lock.release()


def is_running(lab: Lab) -> bool:
    try:
        with only_instance(lab.settings.site.data, wait=0):
            return False
    except AlreadyServed:
        return True
