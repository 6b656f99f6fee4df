"""Importing AAS results."""

import hashlib
import logging
import re
import sqlite3
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from qcdaemon.formats.files import Arrival
from qcdaemon.formats.references import read_references
from qcdaemon.formats.tables import rough_lines
from qcdaemon.lab.batches.judging import judge_queued, queue_similar
from qcdaemon.lab.calibrations.checking import fail_at_once
from qcdaemon.lab.intake.reference_rows import RowImporter, conflict, rivals
from qcdaemon.lab.site import Lab
from qcdaemon.lab.users.permissions import Permission, require
from qcdaemon.quality.references import bound_test
from qcdaemon.records.accounts import Signature
from qcdaemon.records.batches import PassedOver
from qcdaemon.records.doubts import Mention, MentionKind
from qcdaemon.records.errors import Refusal, is_expected
from qcdaemon.records.ids import plain_id
from qcdaemon.records.references import Reference, ReferenceState, Upload
from qcdaemon.records.reports import Notice, Tone, Topic
from qcdaemon.store import batches, files, mentions, notices, queues, references, signatures
from qcdaemon.store.database import SERVICE

log = logging.getLogger(__name__)
MOST_SEARCHED = 2**20  # characters of a file that cannot be read


def import_references(
    lab: Lab, data: bytes, file: str, user: str, now: datetime, correction: str = "", dry_run: bool = False
) -> Upload:
    """Store the file's results and judge their batches again. A dry run is the same, rolled back."""
    upload = read_references(data, file, lab.settings.checks.layout)
    with lab.db.transaction(now, commit=not dry_run):
        importer = RowImporter(lab, lab.db.keep(data), file, now)
        rows = tuple(importer.take(row, correction.strip()) for row in upload.rows)
        upload = replace(upload, rows=rows, sha256=importer.sha256)
        if lab.db.has_unsealed_rows or not references.was_uploaded(lab.db, upload.sha256):
            number = references.add_upload(lab.db, upload, user)
            lab.db.audit("AAS results imported", file, upload.counts, user)
            queues.publish_later(lab.db, Topic.UPLOAD, number, mailed=any(row.needs_attention for row in rows))
            if not dry_run:
                _apply(lab, now)
    return upload


def import_by_hand(lab: Lab, data: bytes, file: str, user: str, now: datetime, correction: str = "") -> Upload:
    """A file that cannot be read is refused, and still counts against the batches that it names."""
    try:
        return import_references(lab, data, file, user, now, correction)
    except Refusal as refusal:
        with lab.db.transaction(now):
            lab.db.keep(data)
            _mention_unread(lab, data, file)
            lab.db.audit("AAS file refused", file, str(refusal), user)
            judge_queued(lab, now)
        raise


def take_in_references(lab: Lab, arrivals: Sequence[Arrival], now: datetime) -> list[Arrival]:
    """Import the watched folder's files. Returns those that cannot be read yet, to be tried again."""
    again = []
    for arrival in arrivals:
        data, passed_over = b"", _is_temporary(arrival.name)
        try:
            if not passed_over:
                data = arrival.read()
                log.info("%s: %s", arrival.name, import_references(lab, data, arrival.name, SERVICE, now).counts)
        except sqlite3.Error:
            raise
        except Exception as error:  # one file must never stop the rest
            if not is_expected(error):
                log.exception("cannot import %s", arrival.name)
            if not arrival.may_be_unfinished:
                _refuse_file(lab, arrival, data, str(error), now)
            if arrival.may_be_unfinished or isinstance(error, OSError):
                again.append(arrival)
                continue
        seen = (arrival.name, arrival.stamp, PassedOver.TEMPORARY if passed_over else None)
        files.mark_seen(lab.db, str(lab.settings.checks.folder), [seen])
    return again


def decide_reference(lab: Lab, number: int, accept: bool, signature: Signature) -> Reference:
    """Accept a held result, or reject any. A failing result that is rejected still counts, as a doubt."""
    require(signature, Permission.CHANGE_VERDICT)
    state = ReferenceState.ACCEPTED if accept else ReferenceState.REJECTED
    with lab.db.transaction(signature.at):
        reference = references.numbered(lab.db, number)
        if reference is None or not reference.is_current or reference.state is state:
            now_is = f"is {reference.state}" if reference else "does not exist"
            raise Refusal(
                f"AAS result {number} {now_is}, so it cannot be {state}.", hint="`qcdaemon reference list` shows them."
            )
        test = bound_test(
            reference, batches.tests_of(lab.db, reference.product, reference.batch), lab.settings.site.zone
        )
        signed = signatures.add(
            lab.db, signature, f"{state} {reference.method_name} result {number}", test.id if test else None
        )
        references.set_state(lab.db, number, state, signed)
        if accept and reference.correction:
            replaced = rivals(lab, reference, test, before_entry=reference.entry)
            if problem := conflict(reference.correction, replaced):
                raise Refusal(problem)
            for rival in replaced:
                references.set_state(lab.db, rival.id, ReferenceState.SUPERSEDED)
        lab.db.audit(
            f"AAS result {state}", reference.name, {"result": number, "reason": signature.reason}, signature.user
        )
        queues.judge_later(lab.db, reference.product, reference.batch)
        queue_similar(lab, reference.product, reference.batch)
        _apply(lab, signature.at)
    return reference


def _apply(lab: Lab, now: datetime) -> None:
    """The check comes first, so that no batch is passed by a calibration that these results fail."""
    fail_at_once(lab, now)
    judge_queued(lab, now)


def _is_temporary(name: str) -> bool:
    last = name.rpartition("/")[2].lower()
    return last.startswith((".", "~")) or last.endswith((".tmp", ".part")) or last in ("thumbs.db", "desktop.ini")


def _refuse_file(lab: Lab, arrival: Arrival, data: bytes, cause: str, now: datetime) -> None:
    kind = f"refused {arrival.name} {hashlib.sha256(data).hexdigest()}"
    if not notices.last(lab.db, kind):
        log.warning("refused %s: %s", arrival.name, cause)
        summary = f"Nothing in it was imported: {cause}"
        notice = Notice("REFUSED", f"AAS file {arrival.name}", Tone.CAUTION, summary, "Fix the file and save it again.")
        with lab.db.transaction(now):
            notices.add(lab.db, kind, notice, lab.db.keep(data))
            _mention_unread(lab, data, arrival.name)
            lab.db.audit("AAS file refused", arrival.name, cause)


def _mention_unread(lab: Lab, data: bytes, file: str) -> None:
    content = "\n".join(plain_id(" ".join(line.split())) for line in rough_lines(data))[:MOST_SEARCHED]
    ids = dict.fromkeys(word for word in re.findall(r"[\w-]+", content) if re.search(r"\d", word) and len(word) > 2)
    text = f"The AAS file {file} names this batch, and could not be read."
    key = f"file {hashlib.sha256(data).hexdigest()}"
    mentions.add(lab.db, Mention(MentionKind.AAS_FILE, key, " ".join(ids), None, text, content=content))
