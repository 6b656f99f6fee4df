"""`audit verify`: the chain, the kept files, every prediction, and the verdicts that today's rules made."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice

from qcdaemon.formats.opus import read_opus
from qcdaemon.lab.site import Lab
from qcdaemon.quality.controls import deviation_of, outcome_of
from qcdaemon.quality.units import conversion
from qcdaemon.quality.verdicts import RULES, Evidence, is_worse, judge
from qcdaemon.records.batches import Judgement, Test, Use, Verdict
from qcdaemon.records.errors import Refusal
from qcdaemon.records.spectra import Flag, Prediction
from qcdaemon.store import batches, controls, files, verifying
from qcdaemon.store.database import from_json
from qcdaemon.store.marks import Mark, every_row, mark_of

MOST_FAULTS = 50
_AT_ONCE = 256


@dataclass(frozen=True)
class Verification:
    entries: int
    head: str
    faults: list[str]
    earlier_rules: int  # the verdicts that were not worked out again, because other rules made them


def verify(lab: Lab, known_head: str = "") -> Verification:
    """Someone who can rewrite the whole file can forge a whole chain, but not one with a head from an old mail."""
    if known_head and not re.fullmatch("[0-9a-fA-F]{16,64}", known_head):
        raise Refusal("give the head as a mail prints it, or at least its first 16 digits.")
    mark = mark_of(lab.db)
    entries = mark["audit"]
    head = verifying.hash_of_entry(lab.db, entries)
    faults = list(islice(verifying.faults(lab.db, mark), MOST_FAULTS))
    if not entries and not faults:
        raise Refusal(f"{lab.db.path}: holds no records to verify. If it should, restore a backup.")
    if known_head and not verifying.has_hash(lab.db, known_head):
        faults.append(
            "That head is not in this audit trail: the trail was cut short or rewritten, or is another site's."
        )
    if not faults:
        faults = list(
            islice(
                chain(
                    _prediction_faults(lab, "result", mark),
                    _prediction_faults(lab, "control_result", mark),
                    _run_faults(lab, mark),
                    _verdict_faults(lab, mark),
                ),
                MOST_FAULTS,
            )
        )
    return Verification(entries, head, faults, batches.count_not_made_by(lab.db, RULES))


def _prediction_faults(lab: Lab, table: str, mark: Mark) -> Iterator[str]:
    results = every_row(lab.db, table, mark)
    while some_results := list(islice(results, _AT_ONCE)):
        by_digest = defaultdict(list)
        for result in some_results:
            file = files.numbered(lab.db, result["file"])
            by_digest[result["digest"]].append((result, read_opus(lab.db.content(file.sha256 or ""), file.path)))
        for digest, pairs in by_digest.items():
            for (result, spectrum), again in zip(
                pairs, lab.calibration(digest).predict([s for _, s in pairs]), strict=True
            ):
                if not _agree(from_json(Prediction, result["prediction"]), again):
                    yield f"The stored prediction of {spectrum.source} is not what its file and calibration give."


def _agree(stored: Prediction, again: Prediction) -> bool:
    if not (_is_same(stored.value, again.value) and _is_same(stored.uncertainty, again.uncertainty)):
        return False
    if again.value is None:
        return True
    # The limit on a background's age is a setting, so the stored result may also have that flag.
    return set(stored.flags) in (set(again.flags), {*again.flags, Flag.ACQUISITION})


def _is_same(stored: float | None, again: float | None) -> bool:
    if stored is None or again is None:
        return stored is again
    return math.isclose(stored, again, rel_tol=1e-6, abs_tol=1e-12)


def _run_faults(lab: Lab, mark: Mark) -> Iterator[str]:
    for row in every_row(lab.db, "control_run", mark):
        run = controls.run(lab.db, row["id"])
        if run.deviation is None:
            continue
        own = controls.readings_of(lab.db, run)
        if len(own) < len(run.measurements) and run.invalidated:
            continue  # its spectra have been reassigned to a batch
        value, unit = controls.lot_value(lab.db, row["lot"])
        deviation = deviation_of(own, value * float(conversion(unit, lab.calibration(run.digest).unit)))
        if not _is_same(run.deviation, deviation) or run.outcome is not outcome_of(deviation, run.margin):
            yield f"Control run {run.id} does not follow from its results."


def _verdict_faults(lab: Lab, mark: Mark) -> Iterator[str]:
    for row in every_row(lab.db, "judgement", mark):
        revision = batches.revision(lab.db, row["id"])
        if revision.rules != RULES:
            continue
        test = batches.test(lab.db, revision.test, revision.terms)
        if not _follows(revision.judgement, judge(_evidence_behind(lab, test, revision.judgement))):
            yield f"A stored verdict of {test.product} {test.label} does not follow from its results."


def _evidence_behind(lab: Lab, test: Test, stored: Judgement) -> Evidence:
    readings = []
    for reading in batches.readings_numbered(lab.db, stored.uses):
        use = stored.uses[reading.id]
        readings.append(replace(reading, invalidated=use is Use.INVALIDATED, settled=use is Use.SETTLED))
    settled = stored.settled and batches.settled_at(lab.db, test.id) > 0
    unit = lab.calibration(test.activation.digest).unit
    floor = Verdict.CONFIRM if stored.verdict is Verdict.CONFIRM else None  # such a test does not wait for a control
    return Evidence(
        test.specification, unit, readings, stored.references, settled=settled, floor=floor, proofs=stored.proofs
    )


def _follows(stored: Judgement, again: Judgement) -> bool:
    """Other records can make a stored verdict worse than its spectra alone give, but never better."""
    if stored.samples != again.samples:
        return False
    if Verdict.WITHDRAWN in (stored.verdict, again.verdict):
        return stored.verdict is again.verdict
    return not is_worse(again.verdict, stored.verdict)
