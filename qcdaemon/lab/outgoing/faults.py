"""Telling people once when something that the service needs breaks, and once when it recovers."""

import json
from datetime import datetime

from qcdaemon.lab.outgoing.health import MAIL, Problems
from qcdaemon.lab.site import Lab
from qcdaemon.records.reports import Notice, Tone
from qcdaemon.store import memos, notices

FAULT = "FAULT"
MAIL_GRACE_SECONDS = 60  # a retry or two is no fault
_ANNOUNCED = "announced faults"
_CHANGING = "changing faults"  # since when each has been broken, or working, without an announcement


def announce_faults(lab: Lab, found: Problems, now: datetime, grace: float = 0, told: Problems | None = None) -> None:
    """A change is announced once it has lasted `grace` seconds. Faults that were `told` by other means are not."""
    was_announced = announced_faults(lab)
    was_changing = json.loads(memos.get(lab.db, _CHANGING) or "{}")
    announced = was_announced | (told or {})
    changing = {}
    news = []
    for what in sorted(found.keys() ^ announced.keys()):
        since = was_changing.get(what, now.timestamp())
        is_broken = what in found
        wait = MAIL_GRACE_SECONDS if what == MAIL and is_broken else grace
        if abs(now.timestamp() - since) < wait:
            changing[what] = since
        elif is_broken:
            announced[what] = found[what]
            news.append(fault_notice(what, found[what]))
        else:
            summary = f"It works again, and what was waiting is being done. The fault was: {announced.pop(what)}"
            news.append(Notice("RECOVERED", what, Tone.GOOD, summary))
    if announced == was_announced and changing == was_changing:
        return
    with lab.db.transaction(now):
        memos.put(lab.db, _ANNOUNCED, json.dumps(announced))
        memos.put(lab.db, _CHANGING, json.dumps(changing))
        for notice in news:
            notices.add(lab.db, "fault", notice)
            lab.db.audit(notice.word.lower(), notice.title, notice.summary)


def announced_faults(lab: Lab) -> Problems:
    return json.loads(memos.get(lab.db, _ANNOUNCED) or "{}")


def fault_notice(what: str, cause: str) -> Notice:
    return Notice(FAULT, what, Tone.BAD, cause, "Tell IT. The service recovers by itself once the cause is fixed.")
