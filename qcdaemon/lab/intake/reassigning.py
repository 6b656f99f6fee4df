"""Signed actions on files that are in the wrong batch, or in none."""

from collections.abc import Collection

from qcdaemon.lab.batches.actions import as_seen, audit_action, latest_revision
from qcdaemon.lab.batches.judging import Occasion, judge_batch, judge_queued
from qcdaemon.lab.batches.scoring import Placement, TestFinder, best_version, score, stored_versions
from qcdaemon.lab.intake.holds import end_holds, mention_reassigned
from qcdaemon.lab.site import Lab
from qcdaemon.lab.users.permissions import Permission, require
from qcdaemon.records.accounts import Signature
from qcdaemon.records.batches import Revision, SampleName, Test
from qcdaemon.records.doubts import Cause
from qcdaemon.records.errors import Refusal
from qcdaemon.records.words import some
from qcdaemon.store import batches, controls, doubts, files, plans, signatures


def reassign(
    lab: Lab, measurements: Collection[str], to: SampleName, signature: Signature, seen: int | None = None
) -> Revision:
    """Move misnamed measurements to the sample that they belong to. `seen` is of the test that they leave, if any."""
    require(signature, Permission.REASSIGN)
    is_sample = 0 < len(to.batch) <= 200 and to.batch.isprintable() and 0 <= to.sample < 10**9
    if not (measurements and is_sample and lab.settings.specification(to.product)):
        raise Refusal("choose one or more measurements, and give a product of this site, a batch and a sample number.")
    with lab.db.transaction(signature.at):
        if any(controls.is_in_a_run(lab.db, measurement) for measurement in measurements):
            raise Refusal(
                "a measurement is part of a control run. If it is not the control, have that run invalidated."
            )
        sources = _sources(lab, measurements, as_seen(lab, seen, signature)[0] if seen else None)
        takes_a_standard = any(plans.was_standard(lab.db, measurement) for measurement in measurements)
        if takes_a_standard or not all(_is_harmless(lab, measurements, test) for test in sources.values()):
            require(signature, Permission.CHANGE_VERDICT)
        placements = _move(lab, measurements, to)
        names = [placement.file.path for placement in placements]
        meaning = f"reassigned {some(names, 12)} to {to.product} {to.batch} sample {to.sample}"
        touched = sources | {placement.test.id: placement.test for placement in placements}
        for test in touched.values():
            revision = batches.latest_revision(lab.db, test.id)
            signed = signatures.add(lab.db, signature, meaning, test.id, revision.number if revision else None)
        for measurement in set(measurements):
            holds = files.holds_on_measurement(lab.db, measurement)
            mention_reassigned(lab, holds, to)
            end_holds(lab, holds, "it was reassigned", signed)
        audit_action(lab, placements[0].test, signature, "measurements reassigned", files=names, sample=to.sample)
        for product, batch in {(test.product, test.batch) for test in touched.values()}:
            judge_batch(lab, product, batch, signature.at, dict.fromkeys(sources, Occasion.FIXED))
        judge_queued(lab, signature.at)
    return latest_revision(lab, placements[0].test)


def dismiss(lab: Lab, held: Collection[int], signature: Signature) -> None:
    """End the holds on files that can never be placed. The files are kept."""
    require(signature, Permission.CHANGE_VERDICT)
    with lab.db.transaction(signature.at):
        holds = [hold for file in set(held) for hold in files.holds_on_file(lab.db, file)]
        if not holds:
            raise Refusal("choose one or more files that are held.")
        names = list(dict.fromkeys(hold.path for hold in holds))
        signed = signatures.add(lab.db, signature, f"dismissed the held {some(names, 12)}")
        end_holds(lab, holds, "it was dismissed", signed)
        lab.db.audit("held files dismissed", some(names), {"files": names, "reason": signature.reason}, signature.user)
        judge_queued(lab, signature.at)


def _sources(lab: Lab, measurements: Collection[str], seen: Test | None) -> dict[int, Test]:
    """The tests that the measurements would leave."""
    sources = {}
    for measurement in measurements:
        if place := batches.place_of(lab.db, measurement):
            is_where_seen = seen is not None and seen.id == place.test
            if not is_where_seen and not files.holds_on_measurement(lab.db, measurement):
                raise Refusal("a measurement is no longer where you saw it, or they are from two batches. Look again.")
            sources[place.test] = batches.test(lab.db, place.test)
    return sources


def _is_harmless(lab: Lab, measurements: Collection[str], source: Test) -> bool:
    """An analyst may move a whole test, or whole samples of held files, if nothing else was ever against the test.

    Picking spectra out of one could turn it into a PASS.
    """
    if batches.had_floor(lab.db, source.id):
        return False
    if any(doubt.ground.cause is not Cause.HELD_FILE for doubt in doubts.of_test(lab.db, source.id)):
        return False
    readings = batches.readings(lab.db, source.id)
    moved = [reading for reading in readings if reading.measurement in measurements]
    left = {reading.sample for reading in readings if reading.measurement not in measurements}
    return not left or all(r.sample not in left and files.holds_on_measurement(lab.db, r.measurement) for r in moved)


def _move(lab: Lab, measurements: Collection[str], to: SampleName) -> list[Placement]:
    finder = TestFinder(lab)
    placements = []
    for measurement in dict.fromkeys(measurements):
        test = finder.test_for(to, stored_versions(lab, measurement)[0])
        placements.append(Placement(best_version(lab, measurement, test), test, to.sample))
    score(lab, placements)
    return placements
