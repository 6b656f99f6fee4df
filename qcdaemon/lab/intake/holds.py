"""Held files: taking them up again, and telling people of them."""

from datetime import datetime, timedelta

from qcdaemon.lab.intake.placing import Placer, stored_file
from qcdaemon.lab.site import Lab
from qcdaemon.records.batches import Hold, HoldKind
from qcdaemon.records.reports import Listing, Notice
from qcdaemon.records.words import counted
from qcdaemon.store import files, queues

MAIL_INTERVAL = timedelta(hours=1)
MOST_LISTED = 50
_AT_ONCE = 200


def held_files(lab: Lab) -> list[Hold]:
    """One for each file, though a file under two batches' names has a hold for each."""
    return list({hold.file: hold for hold in files.open_holds(lab.db)}.values())


def retry_held(lab: Lab, now: datetime) -> None:
    """Try again the files that a change of settings or calibration may have mended."""
    mendable = [hold for hold in held_files(lab) if hold.kind in (HoldKind.NAME, HoldKind.CALIBRATION)]
    for start in range(0, len(mendable), _AT_ONCE):
        with lab.db.transaction(now):
            placer, stored = Placer(lab), []
            for hold in mendable[start : start + _AT_ONCE]:
                instrument, standing = (
                    lab.settings.instrument_named(hold.instrument),
                    files.holds_on_file(lab.db, hold.file),
                )
                if instrument and instrument.ignores(hold.path):
                    placer.end(standing, "the settings ignore its name")
                elif standing:
                    versions = files.versions(lab.db, hold.measurement or "")
                    stored += [stored_file(lab, row) for row in versions if row["id"] == hold.file]
            placer.place(sorted(stored, key=lambda file: file.spectrum.acquired or now))
            if lab.db.has_unsealed_rows:
                lab.db.audit("held files taken up", "held files", [file.path for file in stored])


def announce_held(lab: Lab, now: datetime) -> None:
    """Held files share one mail an hour at most."""
    last = queues.last_notice(lab.db, "held")
    if last and abs(now - datetime.fromisoformat(last["at"])) < MAIL_INTERVAL:
        return
    if not files.any_hold_open(lab.db, after_entry=last["entry"] if last else 0):
        return
    held = held_files(lab)
    notice = Notice(
        word="HELD",
        title=f"{counted(len(held), 'file')} could not be placed in a batch",
        tone="caution",
        summary="A held file is kept, and is taken up again as soon as its cause is mended.",
        next_step="Mend each cause below." + f" `qcdaemon status` lists all {len(held)}." * (len(held) > MOST_LISTED),
        listings=(Listing("Held files", ("File", "Cause"), tuple((h.path, h.cause) for h in held[-MOST_LISTED:])),),
    )
    with lab.db.transaction(now):
        queues.add_notice(lab.db, "held", notice)
        lab.db.audit("held files announced", notice.title)
