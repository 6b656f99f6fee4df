"""Beginning a plan, and designing its samples."""

from datetime import datetime

import numpy as np

from qcdaemon.lab.calibrations.choosing import activation_for
from qcdaemon.lab.site import Lab
from qcdaemon.quality.sample_sets import Request, design_standards, design_validation
from qcdaemon.records.batches import Specification
from qcdaemon.records.errors import Refusal
from qcdaemon.records.plans import Plan, Purpose, SampleSet, planned_name
from qcdaemon.records.spectra import id_key
from qcdaemon.reporting.plans import render_weighing_sheet
from qcdaemon.store import plans


def begin_plan(lab: Lab, name: str, purpose: Purpose, instrument: str | None, user: str, now: datetime) -> Plan:
    """A move or a candidate is for one instrument, and begins from the calibration that it has now."""
    with lab.db.transaction(now):
        return _begin(lab, name, purpose, instrument, user)


def plan_samples(
    lab: Lab, plan: Plan, product: str, request: Request, validates: bool, user: str, now: datetime
) -> SampleSet:
    with lab.db.transaction(now):
        return _add_set(lab, plan, product, request, validates, user)


def plan_product(lab: Lab, product: str, request: Request, user: str, now: datetime) -> tuple[Plan, SampleSet]:
    """In the latest plan, if that is for a new calibration and still lacks this product. Otherwise in a new one."""
    specification = lab.settings.specification(product)
    if specification is None:
        raise Refusal(f'"{product}" is not a product here ({", ".join(p.code for p in lab.settings.product)}).')
    with lab.db.transaction(now):
        plan = next(iter(plans.every(lab.db)), None)
        has_room = plan and plan.purpose is Purpose.NEW and not plans.builds_of(lab.db, plan.id)
        if not (plan and has_room and specification in unplanned_products(lab, plan)):
            plan = _begin(lab, specification.calibration, Purpose.NEW, None, user)
        return plan, _add_set(lab, plan, product, request, False, user)


def products_of(lab: Lab, plan: Plan) -> list[Specification]:
    products = lab.settings.products_using(plan.calibration)
    return [p for p in products if plan.instrument is None or lab.instrument(plan.instrument).measures(p.code)]


def unplanned_products(lab: Lab, plan: Plan, validates: bool = False) -> list[Specification]:
    planned = {id_key(s.product) for s in plans.sets_of(lab.db, plan.id) if s.validates == validates}
    return [product for product in products_of(lab, plan) if id_key(product.code) not in planned]


def weighing_sheet(lab: Lab, plan: Plan, sets: list[SampleSet]) -> str:
    folders = [str(i.folder) for i in lab.settings.instrument if plan.instrument in (None, i.name)]
    return render_weighing_sheet(plan, sets, folders, lab.letterhead())


def _begin(lab: Lab, name: str, purpose: Purpose, instrument: str | None, user: str) -> Plan:
    products = lab.settings.products_using(name)
    if not products:
        raise Refusal(f'no product uses a calibration named "{name}".')
    start = None
    if purpose is Purpose.NEW:
        instrument = None
    else:
        instrument = lab.settings.require_instrument(instrument or "").name
        start = activation_for(lab, name, instrument).digest
    plan = plans.add(lab.db, products[0].calibration, purpose, user, start, instrument)
    detail = {"calibration": plan.calibration, "purpose": purpose, "from": start or "", "instrument": instrument or ""}
    lab.db.audit("plan begun", f"plan {plan.id}", detail, user)
    return plan


def _add_set(lab: Lab, plan: Plan, product: str, request: Request, validates: bool, user: str) -> SampleSet:
    """The same plan, product and request always give the same samples."""
    specification = lab.settings.specification(product)
    if specification not in unplanned_products(lab, plan, validates) or specification is None:
        raise Refusal(f"plan {plan.id} has those samples already, or is not for {product}.")
    if plan.purpose is Purpose.CANDIDATE and not validates:
        raise Refusal("a candidate learns from the batches that AAS has measured, and needs no standards.")
    earlier = sum(len(samples.preparations) for samples in plans.sets_of(lab.db, plan.id))
    rng = np.random.default_rng([plan.id, earlier])

    def name(position: int) -> str:
        return planned_name(plan.id, earlier + position + 1)

    if validates:
        samples = design_validation(specification, request, rng, name)
    else:
        samples = design_standards(specification, request, plan.purpose is Purpose.NEW, rng, name)
    plans.add_set(lab.db, plan.id, samples)
    detail = {"product": samples.product, "formula": samples.formula, "samples": [p.name for p in samples.preparations]}
    lab.db.audit("samples planned", f"plan {plan.id}", detail, user)
    return samples
