"""Building a plan's calibration, validating it and submitting it."""

import csv
import io
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from itertools import count
from pathlib import Path

from qcdaemon.calibration.building import build
from qcdaemon.calibration.fitting import Progress
from qcdaemon.calibration.library import Library, gather
from qcdaemon.calibration.locked import Calibration
from qcdaemon.calibration.moving import move, recipe_of
from qcdaemon.calibration.qcal import lock
from qcdaemon.calibration.recipe import load_recipe
from qcdaemon.formats.opus import read_opus
from qcdaemon.lab.calibrations.activating import Submission, submit
from qcdaemon.lab.calibrations.candidates import moved_by_pairs
from qcdaemon.lab.calibrations.method_validations import add_validation
from qcdaemon.lab.calibrations.validating import Inputs
from qcdaemon.lab.plans.planning import unplanned_products
from qcdaemon.lab.plans.standards import PlannedStandard, standards_of
from qcdaemon.lab.site import Lab
from qcdaemon.quality.units import conversion
from qcdaemon.records.accounts import Account, Signature
from qcdaemon.records.calibrations import Standard
from qcdaemon.records.errors import Refusal
from qcdaemon.records.method_validations import Criteria, StoredValidation
from qcdaemon.records.plans import Build, Plan, Purpose
from qcdaemon.records.spectra import id_key
from qcdaemon.records.system import Clock
from qcdaemon.records.words import some
from qcdaemon.store import memos, plans

RECIPES = ("iron-atr", "pls", "paper", "auto")
_STAGE = "build stage"


def request_build(
    lab: Lab, plan: Plan, recipe: str | None, leave_out: bool, include_flagged: bool, user: str, now: datetime
) -> None:
    """The service then builds it. `leave_out` allows samples that are not ready."""
    if recipe not in RECIPES and (recipe or plan.purpose is Purpose.NEW):
        raise Refusal(f"choose one of the recipes {', '.join(RECIPES)}.")
    with lab.db.transaction(now):
        if any(not earlier.has_ended for earlier in plans.builds_of(lab.db, plan.id)):
            raise Refusal("it is being built already.")
        if plan.purpose is not Purpose.CANDIDATE and (missing := unplanned_products(lab, plan)):
            raise Refusal(f"plan the samples of {some([product.code for product in missing])} first.")
        unready = [standard.name for standard in standards_of(lab, plan, validates=False) if not standard.is_ready]
        if unready and not leave_out:
            raise Refusal(f"spectra or a value are missing for {some(unready)}. Add them, or build without those.")
        plans.add_build(lab.db, plan.id, user, recipe, include_flagged)
        detail = {"recipe": recipe or "its own", "not ready": unready, "flagged samples": include_flagged}
        lab.db.audit("build requested", f"plan {plan.id}", detail, user)


def run_build(lab: Lab, request: Build, clock: Clock) -> None:
    """It takes seconds to minutes, and holds no transaction meanwhile."""
    stages = count(1)

    def progress(stage: str) -> None:
        memos.put(lab.db, _STAGE, f"{request.id} {next(stages)} {stage}")

    try:
        progress("Reading the spectra")
        end_build(lab, request, lock(_built(lab, request, progress)), None, clock())
    except Refusal as refusal:
        end_build(lab, request, None, refusal.sentence, clock())


def end_build(lab: Lab, request: Build, qcal: bytes | None, error: str | None, now: datetime) -> None:
    """Unless it has ended already."""
    with lab.db.transaction(now):
        if not plans.build(lab.db, request.id).has_ended:
            plans.end_build(lab.db, request.id, qcal, error)
            digest = plans.build(lab.db, request.id).digest
            lab.db.audit("calibration built" if digest else "build failed", f"plan {request.plan}", digest or error)


def stage_of(lab: Lab, request: Build) -> tuple[int, str]:
    """How many stages have begun, and the latest one."""
    number, begun, stage = (memos.get(lab.db, _STAGE) or "0 0 -").split(" ", 2)
    return (int(begun), stage) if int(number) == request.id else (0, "Waiting for its turn")


def latest_build(lab: Lab, plan: Plan) -> Build | None:
    return next(reversed(plans.builds_of(lab.db, plan.id)), None)


def submit_build(lab: Lab, plan: Plan, digest: str, person: Account, now: datetime) -> Submission:
    _require_latest(lab, plan, digest)
    return submit(lab, lab.db.content(digest), f"{plan.calibration}, plan {plan.id}", person, now)


def validate_build(lab: Lab, plan: Plan, digest: str, criteria: Criteria, signature: Signature) -> StoredValidation:
    """On the plan's validation samples, which must all be ready: none can be left out."""
    _require_latest(lab, plan, digest)
    standards = standards_of(lab, plan, validates=True)
    if not standards:
        raise Refusal("plan the validation samples first.")
    if unready := [standard.name for standard in standards if not standard.is_ready]:
        raise Refusal(f"spectra or a value are missing for {some(unready)}.")
    table = io.StringIO()
    rows = ((s.name, f"{s.value:.6f}", s.samples.unit, s.samples.product, s.preparation.level) for s in standards)
    csv.writer(table).writerows([("sample_id", "value", "unit", "product", "level"), *rows])
    spectra = {
        Path(f"{standard.name}.{counter}"): lab.db.content(file.sha256)
        for standard in standards
        for counter, file in enumerate(standard.files)
    }
    inputs = Inputs(Path(f"plan{plan.id}.csv"), table.getvalue().encode(), spectra, _set_aside(lab, plan, standards))
    return add_validation(lab, digest, inputs, criteria, signature)


def _require_latest(lab: Lab, plan: Plan, digest: str) -> None:
    latest = latest_build(lab, plan)
    if latest is None or latest.digest != digest:
        raise Refusal("that is not the plan's latest build, so nothing was done. Look again.")
    if plans.is_outdated(lab.db, digest):
        raise Refusal("its spectra or values have changed since it was built. Build it again.")


def _built(lab: Lab, request: Build, progress: Progress) -> Calibration:
    plan = plans.numbered(lab.db, request.plan)
    if plan.start is None:
        unit = plans.sets_of(lab.db, plan.id)[0].unit
        return build(_library(lab, plan, unit), load_recipe(request.recipe or ""), unit, progress)
    old = lab.calibration(plan.start)
    if plan.purpose is Purpose.CANDIDATE:
        return moved_by_pairs(lab, old, plan.instrument, request.include_flagged, progress)
    if any(standard.constituents for standard in old.library.standards):
        raise Refusal("that calibration needs further constituents, which a plan does not give.")
    return move(old, old.library, _library(lab, plan, old.unit, old.library), recipe_of(old), progress)


def _library(lab: Lab, plan: Plan, unit: str, like: Library | None = None) -> Library:
    standards = standards_of(lab, plan, validates=False)
    known = []
    spectra = []
    for s in standards:
        if s.is_ready and s.value is not None:
            value = s.value * float(conversion(s.samples.unit, unit))
            known.append(Standard(s.name, value, s.name, s.preparation.split, id_key(s.samples.product)))
            spectra += [replace(read_opus(lab.db.content(f.sha256), f.path), sample_id=s.name) for f in s.files]
    if not known:
        raise Refusal("no sample has both its spectra and its value.")
    library = gather(spectra, known, like=like)
    unready = [f"{s.name}: it lacks spectra or its value" for s in standards if not s.is_ready]
    return replace(library, left_out=(*library.left_out, *unready, *_set_aside(lab, plan, standards)))


def _set_aside(lab: Lab, plan: Plan, standards: Sequence[PlannedStandard]) -> tuple[str, ...]:
    names = {standard.name for standard in standards}
    return tuple(f"{name}: {note}" for name, note in plans.set_aside_notes(lab.db, plan.id) if name in names)
