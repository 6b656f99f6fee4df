"""Making a backup the site's records."""

import re
import sqlite3
from contextlib import closing
from datetime import datetime
from pathlib import Path

from qcdaemon.config import load_settings
from qcdaemon.formats.files import sync_folder
from qcdaemon.lab.audit.backups import drafted, require_sound
from qcdaemon.lab.audit.lost_records import Gap, carry_over
from qcdaemon.lab.audit.scheduled_backups import PARTS
from qcdaemon.lab.locking import only_instance
from qcdaemon.lab.site import DATABASE
from qcdaemon.records.doubts import Cause, Ground
from qcdaemon.records.errors import Refusal
from qcdaemon.records.reports import Audience, Listing, Notice, Tone
from qcdaemon.records.words import some
from qcdaemon.store import copying, doubts, notices, verifying
from qcdaemon.store.copying import FileRole
from qcdaemon.store.database import Database
from qcdaemon.store.marks import mark_of


def restore(backup: Path, config: Path, user: str, now: datetime, replace: bool = False) -> None:
    """Records that are already there are set aside, never deleted. A missing settings file is restored too."""
    if copying.role_of(backup) not in (FileRole.WHOLE, FileRole.POINT):
        raise Refusal(f"{backup}: this is not a backup. Give a file that `qcdaemon backup` wrote.")
    try:
        settings_file = copying.settings_file(backup)
        last = copying.last_time(backup)
        parts = _parts_of(backup)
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
        if _reports_in(site.reports) and not replace:
            raise Refusal(
                f"{site.reports} holds reports. If they are another site's, change `reports` in {config}. "
                "Otherwise give --replace to set them aside."
            )
        with drafted(backup, restored) as draft, closing(copying.put_together(backup, parts, draft)) as copy:
            require_sound(backup, copy, verifying.faults(copy, mark_of(copy)))
            with copy.transaction(now):
                copying.set_role(copy, FileRole.LIVE)
                copying.start_again(copy)
                _account_for_the_gap(copy, live, backup.name, last, now, has_lims=settings.lims is not None)
                copy.audit("backup restored", backup.name, {"head": copy.head()}, user)
        for suffix in ("-journal", ""):  # a journal left by a crash belongs to the old file
            if (old := data / f"{DATABASE}{suffix}").exists():
                old.rename(data / f"{aside}.sqlite{suffix}")
        restored.rename(live)
        sync_folder(data)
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


def _set_aside(folder: Path, name: str) -> None:
    """Later revisions will take the numbers of reports that the backup does not know, so those are moved away."""
    for path in _reports_in(folder):
        (folder / name).mkdir(exist_ok=True)
        path.rename(folder / name / path.name)


def _reports_in(folder: Path) -> list[Path]:
    return [path for path in folder.glob("*") if re.fullmatch(r"\d{4}-\d\d|checks|uploads|mail", path.name)]


def _has_records(path: Path) -> bool:
    try:
        with closing(Database(path)) as db:
            return copying.has_records(db)
    except sqlite3.DatabaseError:
        return True  # damaged, and so for a person to set aside


def _parts_of(backup: Path) -> list[Path]:
    if copying.role_of(backup) is FileRole.WHOLE:
        return []
    parts = [backup.parent / PARTS / name for name in copying.part_names(backup)]
    if missing := [part.name for part in parts if not part.is_file()]:
        raise Refusal(
            f"{backup}: a scheduled backup needs the folder {PARTS} beside it, and that lacks {some(missing, 3)}. "
            "Copy the whole folder of backups."
        )
    return parts
