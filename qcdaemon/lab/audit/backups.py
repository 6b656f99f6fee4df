"""Whole backups: one SQLite file with the records, the kept files and the settings file's text."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from itertools import chain
from pathlib import Path

from qcdaemon.formats.files import sync_folder
from qcdaemon.lab.site import Lab
from qcdaemon.records.errors import Refusal
from qcdaemon.store import copying, memos, verifying
from qcdaemon.store.copying import FileRole
from qcdaemon.store.database import Database

DATED = "qcdaemon-????????-??????.backup"


def back_up(lab: Lab, config: Path, target: Path, user: str, now: datetime) -> Path:
    """Into a folder, the name is dated. An earlier backup is replaced only by one that has been verified."""
    if target.is_dir():
        target /= dated_name(now)
    if target.exists() and target.stat().st_size:
        if copying.role_of(target) is not FileRole.WHOLE:
            raise Refusal(f"{target}: exists and is not a whole backup, so it was left as it is. Give another name.")
        if not _is_superseded(lab, target):
            raise Refusal(
                f"{target}: may hold records that this site lacks, so it was left as it is. Give another name."
            )
    snapshot = copying.snapshot(lab.db)
    with drafted(lab.db.path, target) as draft, closing(copying.new_copy(draft, FileRole.WHOLE)) as copy:
        copying.copy_records(lab.db, copy, {}, snapshot.mark)
        copying.copy_state(snapshot.state, copy)
        keep_settings_file(copy, config)
        require_sound(lab.db.path, copy, verifying.faults(copy, snapshot.mark))
        head = copy.head()
    with lab.db.transaction(now):
        lab.db.audit("backup made", str(target), {"head": head}, user)
    return target


def dated_name(now: datetime) -> str:
    return f"qcdaemon-{now:%Y%m%d-%H%M%S}.backup"


def keep_settings_file(copy: Database, config: Path) -> None:
    memos.put(copy, "settings file", config.read_text(encoding="utf-8-sig"))


@contextmanager
def drafted(source: Path, target: Path, name: str = "") -> Iterator[Path]:
    """A hidden file beside the target, which takes the target's name only if all goes well."""
    draft = target.with_name(f".{name or target.name}.part")
    draft.unlink(missing_ok=True)
    try:
        yield draft
        draft.replace(target)
        sync_folder(target.parent)
    except sqlite3.DatabaseError as error:
        raise Refusal(f"{source} cannot be copied to {target}: {error}. Check both, and the free space.") from None
    finally:
        draft.unlink(missing_ok=True)


def require_sound(source: Path, copy: Database, faults: Iterable[str] = ()) -> None:
    require_no_faults(source, chain(copying.structure_faults(copy), faults))


def require_no_faults(source: Path, faults: Iterator[str]) -> None:
    if fault := next(faults, None):
        raise Refusal(f"{source} fails verification, so it was not copied. {fault} Use an earlier backup.")


def _is_superseded(lab: Lab, backup: Path) -> bool:
    try:
        head = copying.head_of(backup)
    except sqlite3.DatabaseError:
        return False
    return not head or verifying.has_hash(lab.db, head)
