"""Importing AAS results."""

import hashlib
import logging
import sqlite3
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime

from qcdaemon.formats.files import Arrival, read_bytes
from qcdaemon.formats.references import MAX_BYTES, read_references
from qcdaemon.lab.batches.judging import Occasion, judge_queued, judge_soon
from qcdaemon.lab.calibrations.checking import fail_at_once
from qcdaemon.lab.site import Lab
from qcdaemon.lab.users.permissions import Permission, require
from qcdaemon.quality.limits import limits_of
from qcdaemon.quality.references import is_implausible, owner, reference_result
from qcdaemon.records.accounts import Signature
from qcdaemon.records.batches import Specification, Test
from qcdaemon.records.errors import Refusal, is_expected
from qcdaemon.records.references import Assay, Fate, Reference, ReferenceState, RowOutcome, Upload
from qcdaemon.records.reports import Notice, Tone, Topic
from qcdaemon.records.spectra import id_key
from qcdaemon.records.words import some
from qcdaemon.store import batches, files, notices, queues, references, signatures
from qcdaemon.store.database import SERVICE

log = logging.getLogger(__name__)


def import_references(
    lab: Lab, data: bytes, file: str, user: str, now: datetime, correction: str = "", dry_run: bool = False
) -> Upload:
    """Store the file's results and judge their batches again. A dry run is the same, rolled back."""
    upload = read_references(data, file, lab.settings.checks.layout)
    with lab.db.transaction(now, commit=not dry_run):
        importer = _Importer(lab, lab.db.keep(data), now)
        rows = tuple(importer.take(row, correction.strip()) for row in upload.rows)
        upload = replace(upload, rows=rows, sha256=importer.sha256)
        if importer.batches or not references.was_uploaded(lab.db, upload.sha256):
            number = references.add_upload(lab.db, upload, user)
            lab.db.audit("AAS results imported", file, upload.counts, user)
            queues.publish_later(lab.db, Topic.UPLOAD, number, mailed=any(row.needs_attention for row in rows))
            if importer.batches and not dry_run:
                _apply(lab, importer.batches, now)
    return upload


def take_in_references(lab: Lab, arrivals: Sequence[Arrival], now: datetime) -> list[Arrival]:
    """Import the watched folder's files. Returns those that cannot be read yet, to be tried again."""
    again = []
    for arrival in arrivals:
        data, passed_over = b"", _is_temporary(arrival.name)
        try:
            if not passed_over:
                data = read_bytes(arrival.path, MAX_BYTES)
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
        seen = (arrival.name, arrival.stamp, "a temporary file" if passed_over else None)
        files.mark_seen(lab.db, str(lab.settings.checks.folder), [seen])
    return again


def decide_reference(lab: Lab, number: int, accept: bool, signature: Signature) -> Reference:
    """Accept a held result, or reject any. A verdict that was reported does not improve by this alone."""
    require(signature, Permission.CHANGE_VERDICT)
    state = ReferenceState.ACCEPTED if accept else ReferenceState.REJECTED
    with lab.db.transaction(signature.at):
        reference = references.numbered(lab.db, number)
        if reference is None or not reference.is_current or reference.state is state:
            now_is = f"is {reference.state}" if reference else "does not exist"
            raise Refusal(
                f"AAS result {number} {now_is}, so it cannot be {state}. `qcdaemon reference list` shows them."
            )
        tests = batches.tests_of(lab.db, reference.product, reference.batch)
        test = owner(reference.day, reference.at, tests).id if tests else None
        signed = signatures.add(lab.db, signature, f"{state} AAS result {number}", test)
        references.set_state(lab.db, number, state, signed)
        lab.db.audit(
            f"AAS result {state}", reference.name, {"result": number, "reason": signature.reason}, signature.user
        )
        _apply(lab, [(reference.product, reference.batch)], signature.at, {test: Occasion.SIGNED} if test else {})
    return reference


def _apply(
    lab: Lab, changed: Iterable[tuple[str, str]], now: datetime, occasions: dict[int, Occasion] | None = None
) -> None:
    """The check comes first, so that no batch is passed by a calibration that these results fail."""
    fail_at_once(lab, now)
    for product, batch in changed:
        judge_soon(lab, product, batch, now, occasions)
    judge_queued(lab, now)


class _Importer:
    def __init__(self, lab: Lab, sha256: str, now: datetime) -> None:
        self.lab, self.sha256, self._now = lab, sha256, now
        self.batches: dict[tuple[str, str], None] = {}  # that have new results, in order
        self._first_new = references.next_id(lab.db)

    def take(self, row: RowOutcome, correction: str) -> RowOutcome:
        if row.assay is None:
            return row
        try:
            specification, assay = self._named(replace(row.assay, correction=row.assay.correction or correction))
            return self._store(specification, assay, replace(row, assay=assay))
        except Refusal as refusal:
            return replace(row, fate=Fate.REFUSED, note=refusal.sentence)

    def _named(self, assay: Assay) -> tuple[Specification, Assay]:
        settings = self.lab.settings
        if assay.sample_id:
            names = (instrument.read_name(assay.sample_id) for instrument in settings.instrument)
            known = {(*name.key, name.sample) for name in names if name and settings.specification(name.product)}
            if len(known) != 1:
                patterns = " or ".join(dict.fromkeys(instrument.names for instrument in settings.instrument))
                raise Refusal(f"its id does not name one sample of a product here. Spectra are named {patterns}.")
            ((product, batch, sample),) = known
            assay = replace(assay, product=product, batch=batch, sample=sample)
        own = next((product for product in settings.product if id_key(product.code) == id_key(assay.product)), None)
        if own is None or not assay.batch:
            raise Refusal(
                f'"{assay.product}" is not a product here.' if assay.batch else "it names no sample or batch."
            )
        if not (dilution := assay.dilution or own.aas_dilution):
            raise Refusal("its dilution is missing. Give it in the file, or as the product's aas_dilution.")
        return own.specification, replace(assay, product=id_key(own.code), batch=id_key(assay.batch), dilution=dilution)

    def _store(self, specification: Specification, assay: Assay, row: RowOutcome) -> RowOutcome:
        db, limits = self.lab.db, limits_of(specification)
        result = reference_result(assay, limits)
        shown, outside = f"{result.text} {limits.unit}", not limits.contain(result)
        same_sample = [r for r in references.of_batch(db, assay.product, assay.batch) if r.sample == assay.sample]
        if any(_repeats(assay, stored) for stored in same_sample):
            return replace(row, fate=Fate.SKIPPED, note="Already imported.")
        tests = batches.tests_of(db, assay.product, assay.batch)
        rivals = self._rivals(assay, same_sample, tests)
        doubt = row.note or _conflict(assay, rivals)
        if doubt and not outside:
            raise Refusal(doubt)  # but a result outside the limits is never just refused
        if is_implausible(result, limits):
            doubt = "That suggests a mistake of unit or dilution."
        doubt = doubt and f"It comes to {shown}. {doubt}"

        references.add(db, assay, self.sha256, row.line, doubt)
        self.batches[assay.product, assay.batch] = None
        if doubt:
            return replace(row, fate=Fate.HELD, note=f"{doubt} Correct it, or have it accepted or rejected.")
        for rival in rivals:
            references.set_state(db, rival.id, ReferenceState.SUPERSEDED)
        remarks = {
            shown: True,
            "outside the limits": outside,
            "replaces an earlier result": rivals,
            "waits for its spectra": not tests,
        }
        return replace(
            row,
            note="; ".join(remark for remark, applies in remarks.items() if applies) + ".",
            outside=outside and not tests,
        )

    def _rivals(self, assay: Assay, same_sample: list[Reference], tests: list[Test]) -> list[Reference]:
        """The results that this one would replace. Rows of one file, or with other dates, are repeat determinations."""
        earlier = [r for r in same_sample if r.is_current and r.id < self._first_new]
        if tests:
            earlier = [r for r in earlier if owner(r.day, r.at, tests) is owner(assay.day, self._now, tests)]
        dated_alike = [r for r in earlier if None in (r.day, assay.day) or r.day == assay.day]
        return dated_alike or (earlier[-1:] if assay.correction else [])


def _conflict(assay: Assay, rivals: list[Reference]) -> str:
    if rivals and not assay.correction:
        return "The sample has another result. To correct that one, give a reason."
    if len(rivals) > 1:
        return f"The sample has several results ({some([str(r.id) for r in rivals])}). Have the wrong one rejected."
    return ""


def _repeats(assay: Assay, stored: Reference) -> bool:
    """An old row in a growing spreadsheet must not undo its own correction; only a new reason brings it back."""
    alike = (assay.value, id_key(assay.unit), assay.dilution) == (stored.value, id_key(stored.unit), stored.dilution)
    same_day = None in (assay.day, stored.day) or assay.day == stored.day
    return alike and same_day and (stored.is_current or assay.correction in ("", stored.correction))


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
            lab.db.audit("AAS file refused", arrival.name, cause)
