"""`audit verify`: the chain, the records, the kept files, and every result worked out again from them."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice

from qcdaemon.formats.opus import read_opus
from qcdaemon.lab.site import Lab
from qcdaemon.quality.verdicts import WORST_FIRST, Evidence, judge
from qcdaemon.records.batches import Use, Verdict
from qcdaemon.records.errors import Refusal
from qcdaemon.records.spectra import Flag, Prediction
from qcdaemon.store import batches, files, verifying
from qcdaemon.store.database import from_json

MOST_FAULTS = 50
_AT_ONCE = 256


@dataclass(frozen=True)
class Verification:
    entries: int
    head: str
    faults: list[str]


def verify(lab: Lab, known_head: str = "") -> Verification:
    """Someone who can rewrite the whole file can forge a whole chain, but not one with a head from an old mail."""
    if known_head and not re.fullmatch("[0-9a-fA-F]{16,64}", known_head):
        raise Refusal("give the head as a mail prints it, or at least its first 16 digits.")
    entries, head = lab.db.last_entry(), lab.db.head()
    faults = list(islice(chain(verifying.chain_faults(lab.db), verifying.content_faults(lab.db)), MOST_FAULTS))
    if not entries and not faults:
        raise Refusal(f"{lab.db.path}: holds no records to verify. If it should, restore a backup.")
    if known_head and not verifying.has_hash(lab.db, known_head):
        faults.append(
            "That head is not in this audit trail: the trail was cut short or rewritten, or is another site's."
        )
    if not faults:
        faults = list(islice(chain(_prediction_faults(lab), _verdict_faults(lab)), MOST_FAULTS))
    return Verification(entries, head, faults)


def _prediction_faults(lab: Lab) -> Iterator[str]:
    results = verifying.every_row(lab.db, "result")
    while some_results := list(islice(results, _AT_ONCE)):
        by_digest = defaultdict(list)
        for result in some_results:
            file = files.numbered(lab.db, result["file"])
            by_digest[result["digest"]].append((result, read_opus(lab.db.content(file["sha256"]), file["path"])))
        for digest, pairs in by_digest.items():
            for (result, spectrum), again in zip(
                pairs, lab.calibration(digest).predict([s for _, s in pairs]), strict=True
            ):
                if not _agree(from_json(Prediction, result["prediction"]), again):
                    yield f"The stored prediction of {spectrum.source} is not what its file and calibration give."


def _agree(stored: Prediction, again: Prediction) -> bool:
    """The limit on a background's age is a setting, so the stored result may have that flag besides."""
    figures = ((stored.value, again.value), (stored.uncertainty, again.uncertainty))
    alike = all(
        a is b if a is None or b is None else math.isclose(a, b, rel_tol=1e-6, abs_tol=1e-12) for a, b in figures
    )
    return alike and (again.value is None or {*stored.flags} in ({*again.flags}, {*again.flags, Flag.ACQUISITION}))


def _verdict_faults(lab: Lab) -> Iterator[str]:
    """Held files and earlier verdicts can make a stored verdict worse than its spectra alone give, but never better."""
    for row in verifying.every_row(lab.db, "judgement"):
        stored, test = batches.revision(lab.db, row["id"]).judgement, batches.test(lab.db, row["test"], row["basis"])
        readings = [
            replace(r, invalidated=stored.uses[r.id] is Use.INVALIDATED, settled=stored.uses[r.id] is Use.SETTLED)
            for r in batches.readings_numbered(lab.db, stored.uses)
        ]
        unit, settled = (
            lab.calibration(test.activation.digest).unit,
            stored.settled and batches.settled_at(lab.db, test.id) > 0,
        )
        again = judge(Evidence(test.specification, unit, readings, stored.references, settled=settled))
        no_better = stored.verdict is again.verdict or (
            Verdict.WITHDRAWN not in (stored.verdict, again.verdict)
            and WORST_FIRST.index(stored.verdict) < WORST_FIRST.index(again.verdict)
        )
        if again.samples != stored.samples or not no_better:
            yield f"A stored verdict of {test.product} {test.label} does not follow from its results."
