"""Handing each issued revision to the LIMS folder, whole and once.

The LIMS may take a file away at any moment, so its folder cannot show what was sent. A hidden staging folder can:
the files are written there, the queue records that, and only then are they renamed. After a crash, a file that was
recorded and is no longer in the staging folder has been delivered.
"""

import logging
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from qcdaemon.formats.files import sync_folder, write_bytes
from qcdaemon.lab.folders import require_mounted
from qcdaemon.lab.outgoing.describing import describe
from qcdaemon.lab.site import Lab
from qcdaemon.records.errors import Refusal
from qcdaemon.reporting.exports import as_csv, as_json
from qcdaemon.reporting.paths import lims_name
from qcdaemon.store import lims_queue, memos

log = logging.getLogger(__name__)
_AT_ONCE = 50
_FAULT = "lims fault"


def hand_on_pending(lab: Lab, now: datetime) -> int:
    """Deliver a few of the waiting revisions, oldest first. Returns how many; 0 if the folder is at fault."""
    if not lab.settings.lims:
        return 0
    folder = lab.settings.lims.folder
    try:
        require_folder(lab, folder)
        count = _hand_on(lab, folder, now)
    except (Refusal, OSError) as error:
        cause = str(error)
        if isinstance(error, OSError):
            cause = f"{folder} cannot be written to ({error.strerror}). Check its permissions, its space and its share."
        if cause != memos.get(lab.db, _FAULT):
            log.error("%s", cause)
        memos.put(lab.db, _FAULT, cause)
        return 0
    memos.put(lab.db, _FAULT, "")
    return count


def lims_fault(lab: Lab) -> str:
    """As the last attempt found it. This does not touch the folder, whose share may hang."""
    if lab.settings.lims and (cause := memos.get(lab.db, _FAULT)):
        return f"Results for the LIMS are kept and tried again: {cause}"
    return ""


def require_folder(lab: Lab, folder: Path) -> None:
    """It is never created: on a share that is not mounted, that would put results where no LIMS looks."""
    if not folder.is_dir():
        raise Refusal(f"{folder} is missing. Create the folder, or mount its share.")
    require_mounted(lab, folder)


def _hand_on(lab: Lab, folder: Path, now: datetime) -> int:
    waiting = lims_queue.waiting(lab.db, _AT_ONCE)
    if not waiting:
        return 0
    staging = folder / f".qcdaemon-{memos.secret(lab.db, 'lims staging')[:8]}"  # sites may share a folder
    # With the staging folder gone, nothing shows what was delivered. Sending again is then safer than losing a result.
    if not (lims_queue.staged(lab.db, str(staging)) and staging.is_dir()):
        _stage(lab, waiting, staging, now)
    names = lims_queue.staged(lab.db, str(staging))
    undelivered = set(staging.iterdir())
    for name in names.values():
        for file in (f"{name}.csv", f"{name}.json"):
            if _draft(staging, file) in undelivered:
                _draft(staging, file).replace(folder / file)
    sync_folder(folder)
    with lab.db.transaction(now):
        lims_queue.remove(lab.db, names)
        lab.db.audit("handed to the LIMS", str(folder), list(names.values()))
    with suppress(OSError):
        staging.rmdir()
    return len(names)


def _stage(lab: Lab, judgements: list[int], staging: Path, now: datetime) -> None:
    lims_queue.forget_staging(lab.db)  # first, or a crash below would leave an empty folder that says "delivered"
    staging.mkdir(exist_ok=True)
    for left_by_a_crash in list(staging.iterdir()):
        left_by_a_crash.unlink()
    names = {}
    for judgement, description in zip(judgements, describe(lab, judgements), strict=True):
        name = lims_name(description)
        write_bytes(_draft(staging, f"{name}.csv"), as_csv([description]), make_folder=False)
        write_bytes(_draft(staging, f"{name}.json"), as_json(description), make_folder=False)
        names[judgement] = name
    sync_folder(staging)
    sync_folder(staging.parent)
    with lab.db.transaction(now):
        for judgement, name in names.items():
            lims_queue.mark_staged(lab.db, judgement, str(staging), name)


def _draft(staging: Path, file: str) -> Path:
    """A LIMS that searches subfolders for *.json or *.csv must not find it."""
    return staging / f"{file}.tmp"
