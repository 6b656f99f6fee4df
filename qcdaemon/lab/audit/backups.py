"""Backup and restore. A backup is one SQLite file: the records, the kept files and the settings file's text."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from itertools import chain
from pathlib import Path

from qcdaemon.config import load_settings
from qcdaemon.lab.audit.lost_records import Gap, carry_over
from qcdaemon.lab.locking import only_instance
from qcdaemon.lab.site import DATABASE, Lab
from qcdaemon.records.doubts import Cause, Ground
from qcdaemon.records.errors import Refusal
from qcdaemon.records.reports import Audience, Listing, Notice, Tone
from qcdaemon.store import checks, copying, doubts, memos, notices, verifying
from qcdaemon.store.database import Database

_DATED = "qcdaemon-????????-??????.backup"


def back_up(lab: Lab, config: Path, target: Path, user: str, now: datetime, period: str | None = None) -> Path:
    """Into a folder, the name is dated. An earlier backup is replaced only by one that has been verified."""
    if target.is_dir():
        target /= f"qcdaemon-{now:%Y%m%d-%H%M%S}.backup"
    if target.exists() and target.stat().st_size and not copying.is_backup(target):
        raise Refusal(f"{target}: exists and is not a backup, so it was left as it is. Give another name.")
    if target.exists() and target.stat().st_size and not _is_superseded(lab, target):
        raise Refusal(f"{target}: may hold records that this site lacks, so it was left as it is. Give another name.")
    with _verified_copy(lab.db.path, target) as copy:
        memos.put(copy, "settings file", config.read_text(encoding="utf-8-sig"))
        copying.mark_as_backup(copy, True)
        head = copy.head()
    with lab.db.transaction(now):
        checks.finish_period(lab.db, "backup", period)
        lab.db.audit("backup made", str(target), {"head": head}, user)
    return target


def prune(folder: Path, keep: int) -> None:
    for old in sorted(folder.glob(_DATED))[:-keep]:
        old.unlink()


def restore(backup: Path, config: Path, user: str, now: datetime, replace: bool = False) -> None:
    """Records that are already there are set aside, never deleted. A missing settings file is restored too."""
    if not copying.is_backup(backup):
        raise Refusal(f"{backup}: this is not a backup. Give a file that `qcdaemon backup` wrote.")
    try:
        settings_file, last = copying.settings_file(backup), copying.last_time(backup)
    except sqlite3.DatabaseError as error:
        raise Refusal(f"{backup}: the backup is damaged ({error}). Use an earlier one.") from None
    if not config.exists():
        config.parent.mkdir(parents=True, exist_ok=True)
        config.write_text(settings_file, encoding="utf-8")
    settings = load_settings(config)
    site = settings.site
    aside = f"replaced-{now:%Y%m%d-%H%M%S-%f}"
    data = site.data
    data.mkdir(mode=0o750, parents=True, exist_ok=True)
    live, restored = data / DATABASE, data / f"{DATABASE}.restored"
    with only_instance(data):
        if live.exists() and _has_records(live) and not replace:
            raise Refusal(f"{live} holds records. Give --replace to set them aside and restore the backup.")
        with _verified_copy(backup, restored) as copy, copy.transaction(now):
            copying.mark_as_backup(copy, False)
            copying.start_again(copy)
            _account_for_the_gap(copy, live, backup.name, last, now, has_lims=settings.lims is not None)
            copy.audit("backup restored", backup.name, {"head": copy.head()}, user)
        for suffix in ("-journal", ""):  # a journal left by a crash belongs to the old file
            if (old := data / f"{DATABASE}{suffix}").exists():
                old.rename(data / f"{aside}.sqlite{suffix}")
        restored.rename(live)
        _set_aside(site.reports, aside)


def _account_for_the_gap(restored: Database, live: Path, name: str, last: str, now: datetime, has_lims: bool) -> None:
    """No batch may PASS because what counted against it came after the backup."""
    gap = _carry_over(live, restored, now)
    text = f"The records were restored to {last} UTC, so AAS results and signatures for this batch may be missing."
    number = doubts.add(restored, None, Ground(Cause.RESTORE, f"restore {now.isoformat()}", text))
    summary = f"The records were put back to {last} UTC. Later signatures, and AAS uploads by hand, are gone."
    if gap is None:
        summary += (
            " The records that were replaced could not be read, so compare each new report with any that you had."
        )
    if has_lims:
        summary += (
            " The LIMS keeps what it was sent, and revision numbers may be given again. A PASS that was still waiting"
            " for it is not sent. Compare the LIMS with an export of the batches."
        )
    next_step = f"Upload and sign those again; then have QA close doubt {number}. Until then, no new batch can PASS."
    listings = []
    if gap and gap.changed:
        listings.append(
            Listing("Verdicts that the backup does not have", ("Batch", "Was", "In the backup"), tuple(gap.changed))
        )
    told = tuple(gap.told) if gap else ()
    notice = Notice("RESTORED", f"backup {name}", Tone.BAD, summary, next_step, tuple(listings), Audience.BOTH, told)
    notices.add(restored, "restore", notice)


def _carry_over(live: Path, restored: Database, now: datetime) -> Gap | None:
    """None if the records that are replaced cannot be read, or only in part."""
    if not live.exists():
        return None
    try:
        with closing(Database(live)) as replaced:
            return carry_over(replaced, restored, now)
    except (sqlite3.DatabaseError, ValueError):
        return None


@contextmanager
def _verified_copy(source: Path, target: Path) -> Iterator[Database]:
    draft = target.with_name(f".{target.name}.part")
    draft.unlink(missing_ok=True)
    try:
        with closing(copying.copy_database(source, draft)) as copy:
            faults = chain(copying.structure_faults(copy), verifying.chain_faults(copy), verifying.content_faults(copy))
            if fault := next(faults, None):
                raise Refusal(f"{source} fails verification, so it was not copied. {fault} Use an earlier backup.")
            yield copy
        draft.replace(target)
    except sqlite3.DatabaseError as error:
        raise Refusal(f"{source} cannot be copied to {target}: {error}. Check both, and the free space.") from None
    finally:
        draft.unlink(missing_ok=True)


def _is_superseded(lab: Lab, backup: Path) -> bool:
    try:
        head = copying.head_of(backup)
    except sqlite3.DatabaseError:
        return False
    return not head or verifying.has_hash(lab.db, head)


def _set_aside(folder: Path, name: str) -> None:
    """Later revisions will take the numbers of reports that the backup does not know, so those are moved away."""
    for path in list(folder.glob("*")):
        if re.fullmatch(r"\d{4}-\d\d|checks|uploads|mail", path.name):
            (folder / name).mkdir(exist_ok=True)
            path.rename(folder / name / path.name)


def _has_records(path: Path) -> bool:
    try:
        with closing(Database(path)) as db:
            return copying.has_records(db)
    except sqlite3.DatabaseError:
        return True  # damaged, and so for a person to set aside
