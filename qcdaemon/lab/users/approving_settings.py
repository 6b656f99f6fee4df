"""QA's signature on a change of the settings."""

from qcdaemon.lab.settings_changes import fingerprint, forget_waiting, listing, store_settings, waiting
from qcdaemon.lab.settings_in_force import Change
from qcdaemon.lab.site import Lab
from qcdaemon.lab.users.permissions import Permission, require
from qcdaemon.records.accounts import Signature
from qcdaemon.records.errors import Refusal
from qcdaemon.records.reports import Audience, Notice, Tone
from qcdaemon.records.words import counted, some
from qcdaemon.store import notices, signatures


def approve_settings(lab: Lab, seen: str, signature: Signature) -> list[Change]:
    """`seen` is the fingerprint of the difference that the signer had before them."""
    require(signature, Permission.APPROVE)
    with lab.db.transaction(signature.at):
        found = waiting(lab)
        if not found:
            raise Refusal("no change of the settings is waiting, so nothing was signed.")
        if fingerprint(found) != seen:
            raise Refusal("the settings have changed since you saw them, so nothing was signed. Look again.")
        signatures.add(lab.db, signature, f"approved the settings {some([change.key for change in found], 12)}")
        summary = f"{signature.name} signed this change: {signature.reason}"
        next_step = "A batch that was already begun keeps its product's old settings, unless it is rejudged."
        title = f"{counted(len(found), 'setting')} changed"
        notices.add(
            lab.db,
            "settings signed",
            Notice("SIGNED", title, Tone.PLAIN, summary, next_step, (listing(found),), Audience.BOTH),
        )
        detail = store_settings(lab, lab.requested) | {"reason": signature.reason}
        lab.db.audit("settings changed", "settings", detail, signature.user)
        forget_waiting(lab)
    lab.settings = lab.requested
    return found
