"""Scheduled backups, which cost what is new.

Each row is copied once, into a part that then never changes. A day's backup is a small file that lists the parts.
"""

import hashlib
import logging
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from datetime import datetime
from itertools import chain
from pathlib import Path

from qcdaemon.config import Backup
from qcdaemon.formats.files import write_bytes
from qcdaemon.lab.audit.backups import DATED, dated_name, drafted, keep_settings_file, require_no_faults, require_sound
from qcdaemon.lab.folders import require_mounted
from qcdaemon.lab.site import Lab
from qcdaemon.records.errors import Refusal
from qcdaemon.records.reports import Notice, Tone
from qcdaemon.records.words import counted
from qcdaemon.store import backup_parts, checks, copying, notices, verifying
from qcdaemon.store.backup_parts import Part
from qcdaemon.store.copying import FileRole
from qcdaemon.store.marks import Mark, mark_of

log = logging.getLogger(__name__)

PARTS = "parts"
PART_BYTES = 128 * 2**20
RECHECKED_BYTES = 256 * 2**20  # of old parts, each time
_DRAFT = "next"


def back_up_what_is_new(
    lab: Lab, config: Path, backup: Backup, now: datetime, period: str | None, progress: Callable[[], None]
) -> Path:
    """`progress` is called after each part, since the first backup of a large site takes hours."""
    require_mounted(lab, next(path for path in (backup.folder, *backup.folder.parents) if path.exists()))
    folder = backup.folder / PARTS
    folder.mkdir(parents=True, exist_ok=True)
    _claim(lab, backup.folder)
    _repair(lab, folder, now, progress)
    snapshot = copying.snapshot(lab.db)
    _add_parts(lab, folder, snapshot.mark, now, progress)
    point = backup.folder / dated_name(now)
    last_entry = snapshot.mark["audit"]
    with drafted(lab.db.path, point, _DRAFT) as draft, closing(copying.new_copy(draft, FileRole.POINT)) as copy:
        copying.copy_records(lab.db, copy, {"audit": last_entry - 1}, {"audit": last_entry})  # for its head and time
        copying.copy_state(snapshot.state | {"backup_part": backup_parts.rows(lab.db)}, copy)
        keep_settings_file(copy, config)
        require_sound(lab.db.path, copy)
        head = copy.head()
    with lab.db.transaction(now):
        checks.finish_period(lab.db, "backup", period)
        lab.db.audit("backup made", str(point), {"head": head})
    _prune(point, backup.keep)
    return point


def _claim(lab: Lab, folder: Path) -> None:
    """A site is known by the first entry of its audit trail. Two in one folder would delete each other's backups."""
    label = folder / "site.txt"
    own = verifying.hash_of_entry(lab.db, 1).encode()
    if not label.exists():
        write_bytes(label, own)
    elif label.read_bytes() != own:
        raise Refusal(f"{folder} holds the backups of another site. Give this one a folder of its own.")


def _prune(latest: Path, keep: int) -> None:
    """Whole backups are left alone. One that is dated after the latest was made before the clock was put back."""
    points = [path for path in latest.parent.glob(DATED) if copying.role_of(path) is FileRole.POINT]
    for old in sorted(points, key=lambda path: (path <= latest, path))[:-keep]:
        old.unlink()


def _add_parts(lab: Lab, folder: Path, mark: Mark, now: datetime, progress: Callable[[], None]) -> None:
    """Each is listed as soon as it is written, so that a first backup that is cut short goes on from there."""
    parts = backup_parts.every(lab.db)
    number = len(parts)
    start = parts[-1].end if parts else {}
    while start != mark:
        number += 1
        end = backup_parts.next_end(lab.db, start, mark, PART_BYTES)
        # After a restore the records take another course, and their parts must not replace those of the first.
        course = (start, end, verifying.hash_of_entry(lab.db, mark["audit"]))
        name = f"{number:06}-{hashlib.sha256(repr(course).encode()).hexdigest()[:12]}.records"
        _write(lab, folder, Part(number, name, start, end), now)
        progress()
        start = end


def _write(lab: Lab, folder: Path, part: Part, now: datetime) -> None:
    path = folder / part.name
    after = part.start.get("audit", 0)
    with drafted(lab.db.path, path, _DRAFT) as draft, closing(copying.new_copy(draft, FileRole.PART)) as copy:
        copying.copy_records(lab.db, copy, part.start, part.end)
        faults = chain(
            verifying.chain_faults(copy, part.end, after, verifying.hash_of_entry(lab.db, after)),
            verifying.content_faults(copy, part.end),
            verifying.reference_faults(lab.db, part.start, part.end),
        )
        require_sound(lab.db.path, copy, faults)
    backup_parts.put(lab.db, replace(part, size=path.stat().st_size, sha256=_sha256(path)), now)


def _repair(lab: Lab, folder: Path, now: datetime, progress: Callable[[], None]) -> None:
    """Every part must be there, and a few are read again in turn. One that is lost is written again from the site."""
    parts = backup_parts.every(lab.db)
    sizes = {path.name: path.stat().st_size for path in folder.iterdir()}
    lost = [part for part in parts if sizes.get(part.name) != part.size]
    unread = RECHECKED_BYTES
    for part in sorted(parts, key=lambda part: part.checked):
        if unread > 0 and sizes.get(part.name) == part.size:
            unread -= part.size
            if _sha256(folder / part.name) == part.sha256:
                backup_parts.put(lab.db, part, now)
            else:
                lost.append(part)
    if lost:  # a part that has only kept files cannot show that one is missing
        require_no_faults(lab.db.path, verifying.reference_faults(lab.db, {}, mark_of(lab.db)))
    for part in lost:
        log.warning("%s is missing or damaged, and is written again", folder / part.name)
        _write(lab, folder, part, now)
        progress()
    if lost:
        summary = (
            f"{counted(len(lost), 'part')} of the backups in {folder} had to be written again. They are whole now."
        )
        next_step = "Unless the folder is new or was emptied on purpose, have IT check that disk."
        with lab.db.transaction(now):
            notices.add(
                lab.db, "backup", Notice("BACKUP REPAIRED", folder.parent.name, Tone.CAUTION, summary, next_step)
            )
            lab.db.audit("backup repaired", str(folder), [part.name for part in lost])


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
