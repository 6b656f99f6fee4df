"""Held files: those that were kept but could not be placed in a batch."""

import logging
from collections.abc import Sequence
from datetime import datetime, timedelta

from qcdaemon.config import Instrument
from qcdaemon.formats import opus
from qcdaemon.formats.names import possible_batches
from qcdaemon.formats.opus import may_be_remains_of, without_counter
from qcdaemon.lab.site import Lab
from qcdaemon.records.batches import Hold, HoldKind, SampleName
from qcdaemon.records.doubts import Mention, MentionKind
from qcdaemon.records.ids import plain_id
from qcdaemon.records.reports import Listing, Notice, Tone
from qcdaemon.records.words import counted
from qcdaemon.store import files, mentions, notices, queues

log = logging.getLogger(__name__)
HELD = "HELD"
MAIL_INTERVAL = timedelta(hours=1)
MOST_LISTED = 50


def held_files(lab: Lab) -> list[Hold]:
    """One for each file, though a file under two batches' names has a hold for each."""
    return list({hold.file: hold for hold in files.open_holds(lab.db)}.values())


def hold_file(lab: Lab, file: int, path: str, kind: HoldKind, cause: str, names: Sequence[SampleName]) -> None:
    """No batch that the file names can PASS. Without `names`, that is any that a part of its name could be."""
    holds = files.holds_on_file(lab.db, file)
    if any(hold.cause == cause for hold in holds):
        return
    end_holds(lab, holds, "its cause changed")
    log.warning("held %s: %s", path, cause)
    keys = [name.key for name in names] or [("", batch) for batch in possible_batches(without_counter(path))]
    keys += [(product, plain_id(batch)) for product, batch in keys if plain_id(batch) != batch]
    for product, batch in keys or [("", "")]:
        known_product = product if product in lab.settings.specifications else None
        files.add_hold(lab.db, file, kind, cause, known_product, batch or None)
        queues.judge_any_product_later(lab.db, batch)
    if kind is HoldKind.NAME:
        mention_spectrum(lab, file, f"misnamed {file}", path, f"{path} was misnamed, and may be of this batch.")


def mention_ignored(lab: Lab, file: int, path: str) -> None:
    mention_spectrum(lab, file, f"ignored {file}", path, f"{path} is ignored, but names this batch.")


def mention_spectrum(lab: Lab, file: int, key: str, name: str, text: str) -> None:
    """The spectrum counts against any batch that this name contains, unless it is placed there."""
    name = opus.COUNTER.sub("", name)  # its folder stays, as that may name the batch
    mentions.add(lab.db, Mention(MentionKind.SPECTRUM, key, plain_id(name), lab.product_named(name), text, file=file))


def mention_reassigned(lab: Lab, holds: Sequence[Hold], to: SampleName) -> None:
    """A held spectrum that goes to another batch still counts against those that it named."""
    for hold in holds:
        if hold.batch and hold.kind is not HoldKind.DAMAGED and (hold.product, hold.batch) != to.key:
            text = f"{hold.path} was held, and then reassigned to {to.product} {to.batch}."
            key = f"reassigned {hold.id}"
            mention = Mention(MentionKind.SPECTRUM, key, plain_id(hold.batch), hold.product, text, file=hold.file)
            mentions.add(lab.db, mention)


def end_holds(lab: Lab, holds: Sequence[Hold], why: str, signature: int | None = None) -> None:
    for hold in holds:
        files.end_hold(lab.db, hold.id, why, signature)
        if hold.batch:
            queues.judge_any_product_later(lab.db, hold.batch)


def end_damage(lab: Lab, instrument: Instrument, path: str, data: bytes) -> None:
    """The file now holds `data`. Another measurement saved over a damaged one does not bring that one back."""
    for hold in files.holds_on_path(lab.db, instrument.name, path):
        if hold.kind is not HoldKind.DAMAGED:
            continue
        if hold.sha256 is None or may_be_remains_of(lab.db.content(hold.sha256), data):
            end_holds(lab, [hold], "the file was replaced")


def announce_held(lab: Lab, now: datetime) -> None:
    """Held files share one mail an hour at most."""
    last = notices.last(lab.db, "held")
    if last and abs(now - datetime.fromisoformat(last["at"])) < MAIL_INTERVAL:
        return
    if not files.any_hold_open(lab.db, after_entry=last["entry"] if last else 0):
        return
    held = held_files(lab)
    next_step = "Fix each cause below."
    if len(held) > MOST_LISTED:
        next_step += f" These are the latest {MOST_LISTED} of {len(held)}."
    notice = Notice(
        word=HELD,
        title=f"{counted(len(held), 'file')} could not be placed in a batch",
        tone=Tone.CAUTION,
        summary="A held file is kept, and is processed as soon as its cause is fixed.",
        next_step=next_step,
        listings=(Listing("Held files", ("File", "Cause"), tuple((h.path, h.cause) for h in held[-MOST_LISTED:])),),
    )
    with lab.db.transaction(now):
        notices.add(lab.db, "held", notice)
        lab.db.audit("held files announced", notice.title)
