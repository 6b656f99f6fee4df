"""What becomes of each row of an AAS file at a site. A row that is not accepted still counts against its batch."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import date, datetime

from qcdaemon.formats.names import planned_id
from qcdaemon.lab.batches.judging import queue_similar
from qcdaemon.lab.plans.standards import take_assay
from qcdaemon.lab.site import Lab
from qcdaemon.quality.limits import limits_of
from qcdaemon.quality.references import bound_test, is_implausible, owner, reference_result
from qcdaemon.records.batches import SampleName, Specification, Test
from qcdaemon.records.doubts import Mention, MentionKind
from qcdaemon.records.errors import Refusal
from qcdaemon.records.ids import plain_id
from qcdaemon.records.references import Assay, Fate, Reference, ReferenceState, RowOutcome, Skip
from qcdaemon.records.spectra import id_key
from qcdaemon.records.words import some
from qcdaemon.store import batches, mentions, queues, references


class RowImporter:
    """For one file, inside the caller's transaction."""

    def __init__(self, lab: Lab, sha256: str, file: str, now: datetime) -> None:
        self.sha256 = sha256
        self._lab = lab
        self._file = file
        self._now = now
        self._entry = lab.db.last_entry() + 1  # that this file's results get
        self._seen: Counter[str] = Counter()

    def take(self, row: RowOutcome, correction: str) -> RowOutcome:
        # A refused row with its own dilution is only in question for something else, such as its date.
        if row.assay and (row.fate is Fate.ACCEPTED or (row.fate is Fate.REFUSED and row.assay.dilution)):
            try:
                if (standard := planned_id(row.assay.sample_id)) is None:
                    product, assay = self._named(replace(row.assay, correction=row.assay.correction or correction))
                    row = self._store(product, assay, replace(row, assay=assay))
                elif row.fate is Fate.ACCEPTED:
                    row = take_assay(self._lab, row, standard, self.sha256, correction)
            except Refusal as refusal:
                row = replace(row, fate=Fate.REFUSED, note=refusal.sentence)
        if row.fate is Fate.REFUSED or row.skip is Skip.NOT_A_SAMPLE:
            self._mention(row)
        return row

    def _sample_named(self, sample_id: str) -> SampleName | None:
        settings = self._lab.settings
        names = (instrument.read_name(sample_id) for instrument in settings.instrument)
        known = {(*name.key, name.sample) for name in names if name and settings.specification(name.product)}
        return SampleName(*known.pop()) if len(known) == 1 else None

    def _named(self, assay: Assay) -> tuple[Specification, Assay]:
        settings = self._lab.settings
        if assay.sample_id:
            name = self._sample_named(assay.sample_id)
            if name is None:
                patterns = " or ".join(dict.fromkeys(instrument.names for instrument in settings.instrument))
                raise Refusal(f"its id does not name one sample of a product here. Spectra are named {patterns}.")
            assay = replace(assay, product=name.product, batch=name.batch, sample=name.sample)
        if not assay.batch:
            raise Refusal("it names no sample or batch.")
        own = next((product for product in settings.product if id_key(product.code) == id_key(assay.product)), None)
        if own is None:
            raise Refusal(f'"{assay.product}" is not a product here.')
        if not (dilution := assay.dilution or own.aas_dilution):
            raise Refusal("its dilution is missing. Give it in the file, or as the product's aas_dilution.")
        return own.specification, replace(assay, product=id_key(own.code), batch=id_key(assay.batch), dilution=dilution)

    def _store(self, specification: Specification, assay: Assay, row: RowOutcome) -> RowOutcome:
        db = self._lab.db
        limits = limits_of(specification)
        result = reference_result(assay, limits)
        shown = f"{result.text} {limits.unit}"
        is_outside = not limits.contain(result)
        for stored in reversed(references.of_batch(db, assay.product, assay.batch)):
            if _repeats(assay, stored):
                return replace(row, fate=Fate.SKIPPED, note=_duplicate_note(stored), skip=Skip.DUPLICATE)
        tests = batches.tests_of(db, assay.product, assay.batch)
        test = owner(assay.day, self._now, tests, self._lab.settings.site.zone) if tests else None
        problem = row.note
        if assay.correction and not assay.day:  # it belongs with the result that it corrects
            corrected = [other for other in tests if rivals(self._lab, assay, other, self._entry)]
            test = corrected[-1] if corrected else test
            if len(corrected) > 1 and not problem:
                problem = "The sample has results in several tests. Give the date of the one that it corrects."
        replaced = rivals(self._lab, assay, test, self._entry)
        problem = problem or conflict(assay.correction, replaced)
        if problem and not is_outside:
            raise Refusal(problem)  # but a result outside the limits is held
        if is_implausible(result, limits):
            problem = "That suggests a mistake of unit or dilution."
        why_held = f"It comes to {shown}. {problem}" if problem else ""

        number = references.add(db, assay, self.sha256, row.line, why_held)
        if test:
            references.bind(db, number, test.id)
        queues.judge_later(db, assay.product, assay.batch)
        if is_outside:
            queue_similar(self._lab, assay.product, assay.batch)
        if why_held:
            return replace(row, fate=Fate.HELD, note=f"{why_held} Correct it, or have it accepted or rejected.")
        remarks = [shown]
        if is_outside:
            remarks.append("outside the limits, which makes the batch OOS")
        for rival in replaced:
            references.set_state(db, rival.id, ReferenceState.SUPERSEDED)
            remarks.append("replaces an earlier result")
        readings = batches.readings(db, test.id) if test else []
        lacks_spectra = not any(assay.sample in (None, reading.sample) for reading in readings)
        if lacks_spectra:
            remarks.append("no spectra have this id, so check it or measure them")
        row = replace(row, note="; ".join(remarks) + ".", outside=is_outside and not tests)
        return replace(row, makes_oos=is_outside, lacks_spectra=lacks_spectra)

    def _mention(self, row: RowOutcome) -> None:
        """The same row in a growing spreadsheet is mentioned once."""
        sample = self._sample_named(row.name)
        name = plain_id(sample.batch if sample else row.name)
        if not name or planned_id(row.name):
            return
        assay = row.assay
        reading = (assay.value, assay.unit, assay.dilution, assay.day) if assay else row.cells
        key = f"row {row.name} {reading} {row.fate}"
        self._seen[key] += 1
        text = f"A row for {row.name} in the AAS file {self._file} was {row.fate}. {row.note}"
        product = sample.product if sample else self._lab.product_named(row.name)
        kind = MentionKind.EMPTY_AAS_ROW if row.is_empty else MentionKind.AAS_ROW
        mention = Mention(kind, f"{key} {self._seen[key]}", name, product, text)
        if assay:
            mention = replace(mention, value=assay.value, unit=assay.unit, dilution=assay.dilution)
        mentions.add(self._lab.db, mention)


def rivals(lab: Lab, new: Assay | Reference, test: Test | None, before_entry: int) -> list[Reference]:
    """The results that this one would replace. Rows of one file, or with other dates, are repeat determinations."""
    tests = batches.tests_of(lab.db, new.product, new.batch)
    earlier = [
        stored
        for stored in references.of_batch(lab.db, new.product, new.batch)
        if stored.is_current
        and stored.entry < before_entry
        and bound_test(stored, tests, lab.settings.site.zone) == test
    ]
    same_sample = [stored for stored in earlier if stored.sample == new.sample]
    if new.correction and not same_sample:  # one of the two was given for the whole batch
        same_sample = [stored for stored in earlier if None in (stored.sample, new.sample)]
    dated_alike = [stored for stored in same_sample if _same_day(stored.day, new.day)]
    if dated_alike or not new.correction:
        return dated_alike
    return same_sample[-1:]


def conflict(correction: str, replaced: Sequence[Reference]) -> str:
    if replaced and not correction:
        return "The sample has another result. To correct that one, give a reason."
    if len(replaced) > 1:
        return f"The sample has several results ({some([str(r.id) for r in replaced])}). Have the wrong one rejected."
    return ""


def _duplicate_note(stored: Reference) -> str:
    if stored.state is ReferenceState.ACCEPTED:
        return "Already imported."
    if stored.state is ReferenceState.HELD:
        return f"It is result {stored.id}, which is still held."
    return (
        f"It is result {stored.id}, which was {stored.state.text} and does not count. To bring it back, give a reason."
    )


def _same_day(one: date | None, other: date | None) -> bool:
    return one is None or other is None or one == other


def _repeats(assay: Assay, stored: Reference) -> bool:
    """An old row in a growing spreadsheet must not undo its own correction; only a new reason brings it back."""
    reading = assay.sample, assay.value, id_key(assay.unit), assay.dilution
    if reading != (stored.sample, stored.value, id_key(stored.unit), stored.dilution):
        return False
    return _same_day(assay.day, stored.day) and (stored.is_current or assay.correction in ("", stored.correction))
