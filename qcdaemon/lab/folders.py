"""Whether a folder that may be on a share is really there."""

import os
import re
import shutil
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from threading import Thread
from typing import TypeVar

from qcdaemon.lab.site import Lab
from qcdaemon.records.errors import Refusal
from qcdaemon.store import memos

MIN_FREE_BYTES = 200 * 2**20
FSTAB = Path("/etc/fstab")
UNITS = Path("/etc/systemd/system")
_FOR_MOUNTS = (Path("/mnt"), Path("/media"))

T = TypeVar("T")


def in_background(work: Callable[[], T]) -> Future[T]:
    """A call to a share can hang for good. An executor's thread would then keep the process from ending."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    Thread(target=run, name="folder", daemon=True).start()
    return future


def hung_text(folder: Path) -> str:
    return f"{folder} does not answer. Check its share and the network."


def folder_fault(folder: Path, was_mounted: bool) -> str:
    """A share that is not mounted looks like an empty folder."""
    try:
        with os.scandir(folder) as entries:
            is_empty = next(entries, None) is None
    except OSError as error:
        return f"{folder} cannot be read ({error.strerror}). Check the folder, its share and its mount."
    if not is_empty or is_mount(folder):
        return ""
    if was_mounted:
        return f"{folder} is empty because its share is no longer mounted. Mount it again."
    if _is_meant_for_a_mount(folder.resolve()):
        return f"{folder} is empty, and nothing is mounted there. Mount its share; if it has none, put any file in it."
    return ""


def disk_fault(folder: Path) -> str:
    if os.access(folder, os.F_OK) and (free := shutil.disk_usage(folder).free) < MIN_FREE_BYTES:
        return f"The disk of {folder} has only {free >> 20} MB free. Make room; new files wait in their folder."
    return ""


def is_mount(folder: Path) -> bool:
    return os.path.ismount(folder.resolve())


def was_mounted(lab: Lab, folder: Path) -> bool:
    return bool(memos.get(lab.db, f"mount {folder}"))


def remember_mount(lab: Lab, folder: Path) -> None:
    memos.put(lab.db, f"mount {folder}", "seen")


def require_mounted(lab: Lab, folder: Path) -> None:
    """Before writing there: the files would go to the local disk, where nobody looks."""
    if fault := folder_fault(folder, was_mounted(lab, folder)):
        raise Refusal(fault)
    if is_mount(folder):
        remember_mount(lab, folder)


def _is_meant_for_a_mount(folder: Path) -> bool:
    if folder.parent in _FOR_MOUNTS and not os.path.ismount(folder.parent):
        return True
    places = []
    for table in (FSTAB, *UNITS.glob("*.mount")):
        with suppress(OSError):
            places += re.findall(r"(?m)^(?:Where=|[^#\s]\S*[ \t]+)(/\S*)", table.read_text(errors="replace"))
    return folder in (Path(place.replace("\\040", " ")) for place in places)
