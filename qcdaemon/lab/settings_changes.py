"""Putting each change of the settings on the audit trail, and telling of it."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from itertools import pairwise

from qcdaemon.config import Settings
from qcdaemon.lab.settings_in_force import Change, changes, in_force, last_stored, text_of, with_free_changes
from qcdaemon.lab.site import Lab
from qcdaemon.records.reports import Audience, Listing, Notice, Tone
from qcdaemon.records.spectra import id_key
from qcdaemon.records.words import counted
from qcdaemon.store import audit, batch_lists, batches, files, memos, notices, outbox

TO_SIGN = "TO SIGN"
MOST_LISTED = 500
_WAITING = "settings waiting"


def record_settings(lab: Lab, now: datetime) -> None:
    """Those in force, and any that wait. They are read again, since QA may have signed some in another process."""
    with lab.db.transaction(now):
        settings = in_force(lab.db, lab.requested)
        if text_of(settings) != audit.last_settings(lab.db):
            _tell_of_unsigned(lab, settings)
            action = "settings changed" if audit.last_settings(lab.db) else "settings recorded"
            lab.db.audit(action, "settings", store_settings(lab, settings))
        _announce_waiting(lab)


def store_settings(lab: Lab, settings: Settings) -> dict[str, object]:
    """Inside the caller's transaction. Returns each change as before and after, for its audit entry."""
    found = changes(audit.last_settings(lab.db) or "{}", text_of(settings))
    audit.add_settings(lab.db, text_of(settings))
    if any(change.key.startswith(("instrument", "product", "site.timezone")) for change in found):
        files.forget_passed_over(lab.db)
    if any(change.key.startswith("email") for change in found):
        outbox.try_all_now(lab.db)
    return _detail(found)


def waiting(lab: Lab) -> list[Change]:
    return changes(text_of(in_force(lab.db, lab.requested)), text_of(lab.requested))


def fingerprint(found: Sequence[Change]) -> str:
    return hashlib.sha256(repr(found).encode()).hexdigest() if found else ""


def listing(found: Sequence[Change]) -> Listing:
    return Listing("The difference", ("Setting", "Old → new"), tuple(change.row for change in found))


def forget_waiting(lab: Lab) -> None:
    memos.put(lab.db, _WAITING, "")


def _detail(found: Sequence[Change]) -> dict[str, object]:
    return {change.key: [change.before, change.after] for change in found}


def _announce_waiting(lab: Lab) -> None:
    found = waiting(lab)
    if fingerprint(found) == (memos.get(lab.db, _WAITING) or ""):
        return
    memos.put(lab.db, _WAITING, fingerprint(found))
    if not found:
        lab.db.audit("settings change withdrawn", "settings")
        return
    notice = Notice(
        word=TO_SIGN,
        title=f"{counted(len(found), 'setting')} changed in the file",
        tone=Tone.CAUTION,
        summary="The old values stay in force until QA signs the difference.",
        next_step="Have QA approve the settings, or have the file put back.",
        listings=(listing(found),),
    )
    notices.add(lab.db, _WAITING, notice)
    lab.db.audit("settings change waiting", "settings", _detail(found))


def _tell_of_unsigned(lab: Lab, settings: Settings) -> None:
    old = last_stored(lab.db)
    if old is None:
        return
    if old.email and _recipients(old) != _recipients(settings):
        found = [c for c in changes(text_of(old), text_of(settings)) if c.key.endswith(("reports_to", "alerts_to"))]
        summary = "Reports and alerts now go to other addresses. The former ones get this mail too."
        told = tuple(old.email.recipients(Audience.BOTH))
        notice = Notice(
            "RECIPIENTS CHANGED", settings.site.name, Tone.CAUTION, summary, "Confirm that this was agreed."
        )
        notices.add(
            lab.db, "recipients", replace(notice, listings=(listing(found),), audience=Audience.BOTH, also_to=told)
        )
    found = changes(text_of(with_free_changes(old, settings)), text_of(settings))
    if found and batches.measurement_count(lab.db):  # a site that is being set up has nothing at stake
        judged = _judged_under(lab, found)
        notice = Notice(
            word="SETTINGS CHANGED",
            title=f"{counted(len(found), 'setting')}, with no signature",
            tone=Tone.CAUTION,
            summary=f"The change applies at once. The replaced values were used for {counted(len(judged), 'test')}.",
            next_step="Confirm that it was agreed. With accounts, such a change waits for QA's signature.",
            listings=(
                listing(found),
                Listing("Judged under the replaced values", ("Batch", "Verdict", "Result"), judged[:MOST_LISTED]),
            ),
        )
        notices.add(lab.db, "settings changed", notice)


def _recipients(settings: Settings) -> list[set[str]]:
    return [set(settings.email.recipients(audience)) for audience in Audience] if settings.email else []


def _judged_under(lab: Lab, found: Sequence[Change]) -> tuple[tuple[str, str, str], ...]:
    """Since the earliest of the replaced values was set, latest first. A product's own settings concern it alone."""
    set_at = dict.fromkeys((change.key for change in found), 0)
    for (_, before), (entry, after) in pairwise(audit.settings_texts(lab.db)):
        set_at |= {change.key: entry for change in changes(before, after) if change.key in set_at}
    rows = []
    last_judged = batches.last_judged(lab.db)
    for line in batch_lists.lines(lab.db, batch_lists.Search()):
        concerned = [
            key
            for key in set_at
            if not key.startswith("product[") or id_key(key).startswith(id_key(f"product[{line.product}]"))
        ]
        if any(last_judged[line.test] > set_at[key] for key in concerned):
            rows.append(
                (
                    f"{line.product} {line.batch}",
                    line.verdict.value,
                    f"{line.result} {line.unit}" if line.result else "–",
                )
            )
    return tuple(rows)
