"""A test's whole story: each verdict, AAS result, doubt and signature."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime

from qcdaemon.lab.site import Lab
from qcdaemon.quality.limits import Limits, limits_of
from qcdaemon.quality.references import bound_test, reference_result
from qcdaemon.quality.revisions import summary
from qcdaemon.records.batches import Test
from qcdaemon.records.doubts import Closure
from qcdaemon.records.errors import Refusal
from qcdaemon.records.references import Reference, ReferenceState
from qcdaemon.records.reports import Happening
from qcdaemon.records.words import capitalised
from qcdaemon.store import batches, doubts, references, signatures


def history_of(lab: Lab, test: Test, up_to_entry: int) -> tuple[Happening, ...]:
    """As it was at that entry of the audit trail, oldest first. The batch's other tests are part of it."""
    happenings = []
    signed = signatures.of_test(lab.db, test, up_to_entry)
    for number, other in enumerate(batches.tests_of(lab.db, test.product, test.batch), 1):
        found = [*_results(lab, other), *_doubts(lab, other, up_to_entry)]
        for entry, signature in signatures.of_test(lab.db, other, up_to_entry).items():
            if other.id == test.id or entry not in signed:
                found.append(Happening(entry, signature.at, signature.meaning, signature))
        found += _verdicts(lab, other)
        if other.id != test.id:
            found = [replace(happening, other_test=number) for happening in found]
        happenings += [happening for happening in found if happening.entry <= up_to_entry]
    return tuple(sorted(happenings, key=lambda happening: happening.entry))


def _verdicts(lab: Lab, test: Test) -> Iterator[Happening]:
    """A revision that changed neither verdict nor result is left out."""
    last = ""
    for revision in batches.issued_revisions(lab.db, test.id):
        unit = limits_of(batches.test(lab.db, test.id, revision.terms).specification).unit
        outcome = summary(revision.judgement, unit)
        if outcome != last:
            yield Happening(revision.entry, revision.at, f"Revision {revision.number}: {outcome}.")
        last = outcome


def _results(lab: Lab, test: Test) -> Iterator[Happening]:
    tests = batches.tests_of(lab.db, test.product, test.batch)
    for result in references.of_batch(lab.db, test.product, test.batch):
        own = bound_test(result, tests, lab.settings.site.zone)
        if own is None or own.id != test.id:
            continue
        what = f"{capitalised(result.method_name)} result {result.id}, {_value(result, limits_of(test.specification))},"
        text = f"{what} was uploaded by {references.uploader(lab.db, result)}"
        if result.correction:
            text += f' as a correction ("{result.correction}")'
        yield Happening(result.entry, result.at, f"{text}, and held." if result.doubt else f"{text}.")
        for change in references.changes(lab.db, result.id):
            if change["signature"] is None:  # otherwise the signature says it
                state = ReferenceState(change["state"])
                yield Happening(change["entry"], datetime.fromisoformat(change["at"]), f"{what} was {state.text}.")


def _value(result: Reference, limits: Limits) -> str:
    try:
        found = reference_result(result, limits)
    except Refusal:
        return f"{result.value:g} {result.unit}"
    return (
        f"{found.text} {limits.unit}" if limits.contain(found) else f"{found.text} {limits.unit} (outside the limits)"
    )


def _doubts(lab: Lab, test: Test, up_to_entry: int) -> Iterator[Happening]:
    for doubt in doubts.on_report(lab.db, test.id, up_to_entry):
        yield Happening(doubt.entry, doubt.at, f"Doubt {doubt.id}: {doubt.ground.text}")
        if doubt.closed_at and doubt.closed_entry and doubt.closure is not Closure.SIGNED:
            why = "the settlement answers it" if doubt.closure is Closure.SETTLED else "its cause is gone"
            yield Happening(doubt.closed_entry, doubt.closed_at, f"Doubt {doubt.id} is closed: {why}.")
