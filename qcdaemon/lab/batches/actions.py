"""Signed actions on batches. Only these can improve a verdict that was reported.

`seen` is the id of the judgement that the signer had before them. If the batch has changed since, nothing is done.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager

from qcdaemon.lab.batches.judging import Occasion, judge_batch, judge_queued
from qcdaemon.lab.batches.scoring import Placement, best_version, score
from qcdaemon.lab.calibrations.activating import usable_activation
from qcdaemon.lab.site import Lab
from qcdaemon.lab.users.permissions import Permission, require, require_another_person
from qcdaemon.records.accounts import Signature
from qcdaemon.records.batches import Activation, Reading, Revision, Specification, Test, Verdict
from qcdaemon.records.doubts import Closure, Doubt
from qcdaemon.records.errors import Refusal
from qcdaemon.records.references import ReferenceState
from qcdaemon.records.words import some
from qcdaemon.store import batches, doubts, queues, references, signatures


def invalidate(
    lab: Lab, seen: int, readings: Collection[int], signature: Signature, investigation: str = ""
) -> Revision:
    """Set measurements aside for a laboratory cause. They stay on the report."""
    investigation = _reference(investigation)
    with _acting(lab, seen, signature, Occasion.FIXED) as (test, revision):
        _require_another_person(lab, test, signature)
        if revision.judgement.verdict is Verdict.OOS and not investigation:
            raise Refusal("invalidating measurements of an OOS needs the reference of its investigation.")
        chosen = [r for r in batches.readings(lab.db, test.id) if r.id in readings and not r.invalidated]
        if not chosen:
            raise Refusal("choose one or more of the batch's measurements that are not yet invalidated.")
        names = [reading.file for reading in chosen]
        signed = signatures.add(
            lab.db, signature, _citing(f"invalidated {some(names, 12)}", investigation), test.id, revision.number
        )
        for reading in chosen:
            batches.add_invalidation(lab.db, reading.measurement, signed)
        audit_action(lab, test, signature, "measurements invalidated", files=names, investigation=investigation)
    return latest_revision(lab, test)


def rejudge(lab: Lab, seen: int, signature: Signature) -> Revision:
    """Score and judge the batch again with today's settings and calibration."""
    with _acting(lab, seen, signature, Occasion.REJUDGED) as (test, revision):
        specification = lab.settings.specification(test.product)
        if specification is None:
            raise Refusal("its product is not in the settings.")
        if revision.judgement.settled:
            raise Refusal("it was settled by AAS; settle it again instead.")
        readings = batches.readings(lab.db, test.id)
        activation = _one_activation(lab, test, specification, readings)
        batches.add_terms(lab.db, test.id, activation, specification)
        test = batches.test(lab.db, test.id)
        score(lab, [Placement(best_version(lab, r.measurement, test), test, r.sample) for r in readings])
        meaning = f"rejudged it with calibration {activation.digest[:12]}"
        signatures.add(lab.db, signature, meaning, test.id, revision.number)
        audit_action(lab, test, signature, "batch rejudged", calibration=activation.digest)
    return latest_revision(lab, test)


def settle(lab: Lab, seen: int, investigation: str, signature: Signature) -> Revision:
    """Let the batch's AAS result replace its spectra. That also answers its doubts."""
    investigation = _reference(investigation)
    with _acting(lab, seen, signature, Occasion.FIXED) as (test, revision):
        _require_another_person(lab, test, signature)
        if any(result.state is ReferenceState.HELD for result in references.of_batch(lab.db, test.product, test.batch)):
            raise Refusal("it has a held AAS result. Have that accepted or rejected first.")
        if not revision.judgement.references:
            raise Refusal("it has no accepted AAS result. Upload one first.")
        if revision.judgement.verdict is Verdict.OOS and not investigation:
            raise Refusal("settling an OOS needs the reference of its investigation.")
        open_doubts = [doubt for doubt in doubts.of_test(lab.db, test.id) if doubt.is_open]
        _require_investigation(open_doubts, investigation)
        meaning = _citing(f"settled it by {revision.judgement.reference_method}", investigation)
        signed = signatures.add(lab.db, signature, meaning, test.id, revision.number)
        batches.add_settlement(lab.db, test.id, signed)
        for doubt in open_doubts:
            doubts.close(lab.db, doubt.id, Closure.SETTLED, signed)
        audit_action(lab, test, signature, "batch settled", investigation=investigation)
    return latest_revision(lab, test)


def review(lab: Lab, seen: int, signature: Signature) -> Revision:
    with _acting(lab, seen, signature, Occasion.NEW_RECORDS) as (test, revision):
        _require_another_person(lab, test, signature)
        if not revision.number:
            raise Refusal("it has no report to review yet.")
        signatures.add(
            lab.db, signature, f"{signatures.REVIEWED} {revision.judgement.verdict}", test.id, revision.number
        )
        audit_action(lab, test, signature, "batch reviewed", revision=revision.number)
    return latest_revision(lab, test)


def close_doubts(
    lab: Lab, numbers: Collection[int], investigation: str, signature: Signature
) -> list[tuple[Test, Revision]]:
    """When a test's last doubt closes, it is judged from the start. Returns each test with its new judgement."""
    require(signature, Permission.CHANGE_VERDICT)
    investigation = _reference(investigation)
    if not numbers:
        raise Refusal("choose one or more doubts.")
    with lab.db.transaction(signature.at):
        closing = [doubts.numbered(lab.db, number) for number in sorted(set(numbers))]
        _require_investigation(closing, investigation)
        by_test = defaultdict(list)
        for doubt in closing:
            if not doubt.is_open:
                raise Refusal(f"doubt {doubt.id} is closed already, so nothing was signed.")
            if doubt.test:
                _require_another_person(lab, batches.test(lab.db, doubt.test), signature)
            for number in doubts.tests_under(lab.db, doubt):
                by_test[batches.test(lab.db, number)].append(doubt)
        signed: dict[Doubt, int] = {}
        for test, own in by_test.items():
            _, revision = as_seen(lab, latest_revision(lab, test).id, signature)
            stored = signatures.add(lab.db, signature, _closed(own, investigation), test.id, revision.number)
            signed |= dict.fromkeys(own, stored)
        for doubt in closing:
            stored = signed.get(doubt) or signatures.add(lab.db, signature, _closed([doubt], investigation))
            doubts.close(lab.db, doubt.id, Closure.SIGNED, stored)
        detail = {"doubts": [doubt.id for doubt in closing], "investigation": investigation, "reason": signature.reason}
        detail["batches"] = [test.name for test in by_test]
        lab.db.audit("doubts closed", some([test.name for test in by_test], 20), detail, signature.user)
        for product, batch in dict.fromkeys((test.product, test.batch) for test in by_test):
            judge_batch(lab, product, batch, signature.at)
        judge_queued(lab, signature.at)
    return [(test, latest_revision(lab, test)) for test in by_test]


def _one_activation(lab: Lab, test: Test, specification: Specification, readings: Sequence[Reading]) -> Activation:
    """Today's calibration for the test's instruments, which must all have the same."""
    valid = [reading for reading in readings if not reading.invalidated] or readings
    instruments = sorted({reading.instrument for reading in valid})
    if not instruments:
        instruments = [test.activation.instrument or lab.settings.instrument[0].name]
    first, *others = (usable_activation(lab, specification, instrument) for instrument in instruments)
    if not all(first.is_like(other) for other in others):
        raise Refusal(
            f"it was measured on {' and '.join(instruments)}, which now have different calibrations. Reassign the "
            "files of the instrument that has its own to this same batch, which gives them a test of their own."
        )
    return first


def _closed(closing: Sequence[Doubt], investigation: str) -> str:
    return _citing(f"closed doubt {', '.join(str(doubt.id) for doubt in closing)}", investigation)


def _reference(investigation: str) -> str:
    return investigation.strip()[:200]


def _citing(meaning: str, investigation: str) -> str:
    return f"{meaning} (investigation {investigation})" if investigation else meaning


def _require_another_person(lab: Lab, test: Test, signature: Signature) -> None:
    tests = batches.tests_of(lab.db, test.product, test.batch)
    require_another_person(signature, (r.operator for own in tests for r in batches.readings(lab.db, own.id)))


def _require_investigation(closing: Iterable[Doubt], investigation: str) -> None:
    for doubt in closing:
        if doubt.ground.needs_investigation and not investigation:
            raise Refusal(f"doubt {doubt.id} comes from a failing result, so give the reference of its investigation.")


@contextmanager
def _acting(lab: Lab, seen: int, signature: Signature, occasion: Occasion) -> Iterator[tuple[Test, Revision]]:
    require(signature, Permission.CHANGE_VERDICT if occasion.may_improve else Permission.REVIEW)
    with lab.db.transaction(signature.at):
        test, revision = as_seen(lab, seen, signature)
        yield test, revision
        judge_batch(lab, test.product, test.batch, signature.at, {test.id: occasion})
        judge_queued(lab, signature.at)


def as_seen(lab: Lab, seen: int, signature: Signature) -> tuple[Test, Revision]:
    revision = batches.revision(lab.db, seen)
    test = batches.test(lab.db, revision.test)
    if latest_revision(lab, test).id != seen:
        raise Refusal("the batch has changed since you saw it, so nothing was signed. Look at it again.")
    if (test.product, test.batch) in queues.to_judge(lab.db, signature.at):
        raise Refusal(
            "the batch has new records that the service has yet to judge, so nothing was signed. Look again shortly."
        )
    return test, revision


def latest_revision(lab: Lab, test: Test) -> Revision:
    revision = batches.latest_revision(lab.db, test.id)
    assert revision
    return revision


def audit_action(lab: Lab, test: Test, signature: Signature, action: str, **detail: object) -> None:
    lab.db.audit(action, test.name, detail | {"reason": signature.reason}, signature.user)
