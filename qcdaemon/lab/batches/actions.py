"""Signed actions on batches. Only these can improve a verdict that was reported.

`seen` is the id of the judgement that the signer had before them. If the batch has changed since, nothing is done.
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace

from qcdaemon.lab.batches.judging import Occasion, judge_batch, judge_soon
from qcdaemon.lab.calibrations.activating import usable_activation
from qcdaemon.lab.intake.placing import Placement, Placer
from qcdaemon.lab.site import Lab
from qcdaemon.records.accounts import Role
from qcdaemon.records.batches import Revision, SampleName, Signature, Test, Verdict
from qcdaemon.records.errors import Refusal
from qcdaemon.records.words import some
from qcdaemon.store import batches, calibrations, files, mails, queues, references


def invalidate(lab: Lab, seen: int, readings: Collection[int], signature: Signature) -> Revision:
    """Set measurements aside for a laboratory cause. They stay on the report."""
    with _acting(lab, seen, signature, Occasion.MENDED) as (test, revision):
        chosen = [r for r in batches.readings(lab.db, test.id) if r.id in readings and not r.invalidated]
        if not chosen:
            raise Refusal("choose one or more of the batch's measurements that are not yet invalidated.")
        signed = _record(lab, test, revision, signature, "invalidated", some([reading.file for reading in chosen], 12))
        for reading in chosen:
            lab.db.add("invalidation", measurement=reading.measurement, signature=signed)
        _audit(lab, test, signature, "measurements invalidated", files=[reading.file for reading in chosen])
    return _latest(lab, test)


def rejudge(lab: Lab, seen: int, signature: Signature) -> Revision:
    """Score and judge the batch again with today's settings and calibration."""
    with _acting(lab, seen, signature, Occasion.REJUDGED) as (test, revision):
        specification = lab.settings.specification(test.product)
        if specification is None or revision.judgement.settled:
            raise Refusal(
                "it was settled by AAS; settle it again instead."
                if specification
                else "its product is not in the settings."
            )
        activation, placer = usable_activation(lab, specification), Placer(lab)
        batches.add_basis(lab.db, test.id, activation, specification)
        renewed = batches.test(lab.db, test.id)
        readings = batches.readings(lab.db, test.id)
        placer.score([Placement(placer.best_version(r.measurement, renewed), renewed, r.sample) for r in readings])
        _record(lab, test, revision, signature, "rejudged it", f"with calibration {activation.digest[:12]}")
        _audit(lab, test, signature, "batch rejudged", calibration=activation.digest)
    return _latest(lab, test)


def settle(lab: Lab, seen: int, investigation: str, signature: Signature) -> Revision:
    """Let the batch's AAS result stand in place of its spectra."""
    investigation = investigation.strip()[:200]
    with _acting(lab, seen, signature, Occasion.MENDED) as (test, revision):
        if any(result.state == "held" for result in references.of_batch(lab.db, test.product, test.batch)):
            raise Refusal("it has a held AAS result. Have that accepted or rejected first.")
        if not revision.judgement.references:
            raise Refusal("it has no accepted AAS result. Upload one first.")
        if revision.judgement.verdict is Verdict.OOS and not investigation:
            raise Refusal("settling an OOS needs the reference of its investigation.")
        signed = _record(
            lab, test, revision, signature, "settled it by AAS", investigation and f"(investigation {investigation})"
        )
        lab.db.add("settlement", test=test.id, signature=signed)
        _audit(lab, test, signature, "batch settled", investigation=investigation)
    return _latest(lab, test)


def review(lab: Lab, seen: int, signature: Signature) -> Revision:
    with _acting(lab, seen, signature, Occasion.SIGNED) as (test, revision):
        if not revision.number:
            raise Refusal("it has no report to review yet.")
        _record(lab, test, revision, signature, "reviewed it", f"as {revision.judgement.verdict}")
        _audit(lab, test, signature, "batch reviewed", revision=revision.number)
    return _latest(lab, test)


def reassign(
    lab: Lab, measurements: Collection[str], to: SampleName, signature: Signature, seen: int | None = None
) -> Revision:
    """Move misnamed measurements to the sample that they belong to. `seen` is of the test that they leave, if any.

    An analyst may move those that are in no batch, or a whole test that has nothing against it. Picking spectra out
    of a test could turn it into a PASS, so that needs QA.
    """
    signature.role.require(Role.ANALYST)
    is_sample = 0 < len(to.batch) <= 200 and to.batch.isprintable() and 0 <= to.sample < 10**9
    if not (measurements and is_sample and lab.settings.specification(to.product)):
        raise Refusal("choose one or more measurements, and give a product of this site, a batch and a sample number.")
    with lab.db.transaction(signature.at):
        placer, placements = Placer(lab), []
        sources = _sources(lab, measurements, _as_seen(lab, seen, signature)[0] if seen else None, signature)
        for measurement in dict.fromkeys(measurements):
            test = placer.test_for(to, placer.best_version(measurement).spectrum)
            placements.append(Placement(placer.best_version(measurement, test), test, to.sample))
        placer.score(placements)
        names, occasions = [placement.file.path for placement in placements], {}
        what = f"{some(names, 12)} to {to.product} {to.batch} sample {to.sample}"
        touched = sources | {placement.test.id: placement.test for placement in placements}
        for test in touched.values():
            revision = batches.latest_revision(lab.db, test.id)
            lifts_doubt = revision and revision.floor is Verdict.CONFIRM and signature.role.covers(Role.QA)
            occasions[test.id] = Occasion.MENDED if test.id in sources or lifts_doubt else Occasion.SIGNED
            signed = _record(lab, test, revision, signature, "reassigned", what)
        placer.end(
            [hold for key in set(measurements) for hold in files.holds_on_measurement(lab.db, key)],
            "it was reassigned",
            signed,
        )
        _audit(lab, placements[0].test, signature, "measurements reassigned", files=names, sample=to.sample)
        for product, batch in {(test.product, test.batch) for test in touched.values()}:
            judge_batch(lab, product, batch, signature.at, occasions)
    return _latest(lab, placements[0].test)


def _sources(lab: Lab, measurements: Collection[str], seen: Test | None, signature: Signature) -> dict[int, Test]:
    """The tests that the measurements would leave, if the signer may take them out."""
    sources = {}
    for measurement in measurements:
        if current := batches.current_result(lab.db, measurement):
            if not (seen and seen.id == current["test"]) and not files.holds_on_measurement(lab.db, measurement):
                raise Refusal("a measurement is no longer where you saw it, or they are from two batches. Look again.")
            sources[current["test"]] = batches.test(lab.db, current["test"])
    for number in sources:
        revision = batches.latest_revision(lab.db, number)
        if (revision and revision.floor) or any(
            r.measurement not in measurements for r in batches.readings(lab.db, number)
        ):
            signature.role.require(Role.QA)
    return sources


def dismiss(lab: Lab, held: Collection[int], signature: Signature) -> None:
    """End the holds on files that can never be placed. The files are kept, and reported verdicts stay."""
    signature.role.require(Role.QA)
    with lab.db.transaction(signature.at):
        holds = [hold for file in set(held) for hold in files.holds_on_file(lab.db, file)]
        if not holds:
            raise Refusal("choose one or more files that are held.")
        names = list(dict.fromkeys(hold.path for hold in holds))
        signed = calibrations.add_signature(lab.db, signature, f"dismissed the held {some(names, 12)}")
        Placer(lab).end(holds, "it was dismissed", signed)
        lab.db.audit("held files dismissed", some(names), {"files": names, "reason": signature.reason}, signature.user)
        for test in {test for hold in holds for test in batches.tests_named(lab.db, hold.product, hold.batch)}:
            judge_soon(lab, test.product, test.batch, signature.at, {test.id: Occasion.SIGNED})


def acknowledge(lab: Lab, alert: int, signature: Signature) -> None:
    signature.role.require(Role.ANALYST)
    with lab.db.transaction(signature.at):
        mail = mails.numbered(lab.db, alert)
        if not mail or not mail.alert or mail.acknowledged:
            raise Refusal(f"there is no open alert {alert}. `qcdaemon alerts` lists them.")
        seen = batches.revision(lab.db, mail.record).number if mail.test else None
        signed = calibrations.add_signature(
            lab.db, replace(signature, revision=seen), f'acknowledged "{mail.subject}"', mail.test
        )
        lab.db.add("acknowledgement", mail=alert, signature=signed)
        lab.db.audit("alert acknowledged", mail.subject, {"reason": signature.reason}, signature.user)
        if mail.test:
            test = batches.test(lab.db, mail.test)
            judge_soon(lab, test.product, test.batch, signature.at, {test.id: Occasion.SIGNED})


@contextmanager
def _acting(lab: Lab, seen: int, signature: Signature, occasion: Occasion) -> Iterator[tuple[Test, Revision]]:
    signature.role.require(Role.QA)
    with lab.db.transaction(signature.at):
        test, revision = _as_seen(lab, seen, signature)
        yield test, revision
        judge_batch(lab, test.product, test.batch, signature.at, {test.id: occasion})


def _as_seen(lab: Lab, seen: int, signature: Signature) -> tuple[Test, Revision]:
    revision = batches.revision(lab.db, seen)
    test = batches.test(lab.db, revision.test)
    if _latest(lab, test).id != seen:
        raise Refusal("the batch has changed since you saw it, so nothing was signed. Look at it again.")
    if (test.product, test.batch) in queues.to_judge(lab.db, signature.at):
        raise Refusal(
            "the batch has new records that the service has yet to judge, so nothing was signed. Look again shortly."
        )
    return test, revision


def _latest(lab: Lab, test: Test) -> Revision:
    revision = batches.latest_revision(lab.db, test.id)
    assert revision
    return revision


def _record(lab: Lab, test: Test, seen: Revision | None, signature: Signature, verb: str, what: str) -> int:
    bound = replace(signature, revision=seen.number if seen else None)
    return calibrations.add_signature(lab.db, bound, f"{verb} {what}".strip(), test.id)


def _audit(lab: Lab, test: Test, signature: Signature, action: str, **detail: object) -> None:
    lab.db.audit(
        action, f"{test.specification.code} {test.label}", detail | {"reason": signature.reason}, signature.user
    )
