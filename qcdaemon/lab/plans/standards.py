"""A plan's samples as they are measured and given their values."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from datetime import datetime

from qcdaemon.formats.names import planned_id
from qcdaemon.formats.numbers import Numbers
from qcdaemon.formats.standards import StandardsTable
from qcdaemon.lab.site import Lab
from qcdaemon.lab.users.permissions import Permission, require
from qcdaemon.quality.references import PLAUSIBLE
from qcdaemon.quality.units import conversion
from qcdaemon.records.accounts import Signature
from qcdaemon.records.errors import Refusal, about
from qcdaemon.records.plans import Plan, Preparation, SampleSet
from qcdaemon.records.references import Fate, RowOutcome, Skip
from qcdaemon.records.words import some
from qcdaemon.store import plans, signatures
from qcdaemon.store.plans import StandardFile

FAR_FROM_THE_PLAN = 0.1


@dataclass(frozen=True)
class PlannedStandard:
    samples: SampleSet  # that it is one of
    preparation: Preparation
    files: list[StandardFile]
    value: float | None

    @property
    def name(self) -> str:
        return self.preparation.name

    @property
    def product_and_day(self) -> tuple[str, int]:
        return self.samples.product, self.preparation.day

    @property
    def is_measured(self) -> bool:
        return len(self.files) >= self.samples.replicates

    @property
    def is_ready(self) -> bool:
        return self.is_measured and self.value is not None

    @property
    def is_far_from_the_plan(self) -> bool:
        return self.value is not None and abs(self.value / self.preparation.iron - 1) > FAR_FROM_THE_PLAN


def standards_of(lab: Lab, plan: Plan, validates: bool | None = None) -> list[PlannedStandard]:
    """In the order of measurement."""
    files = defaultdict(list)
    for file in plans.files_of(lab.db, plan.id):
        files[file.name].append(file)
    values = plans.values_of(lab.db, plan.id)
    return [
        PlannedStandard(samples, preparation, files[preparation.name], values.get(preparation.name))
        for samples in plans.sets_of(lab.db, plan.id)
        if validates in (None, samples.validates)
        for preparation in samples.preparations
    ]


def type_values(lab: Lab, plan: Plan, typed: Mapping[str, str], user: str, now: datetime) -> list[str]:
    """By name, as on the crystal. An empty text takes a value back. Returns the names whose values changed."""
    numbers = Numbers((text.strip() for text in typed.values()), "")
    values = {}
    for name, text in typed.items():
        with about(name):
            values[name] = numbers.read(text.strip()) if text.strip() else None
    return _enter(lab, plan, values, None, user, now)


def upload_values(lab: Lab, plan: Plan, data: bytes, user: str, now: datetime) -> tuple[list[str], list[str]]:
    """From a reference table. Returns the names whose values changed, and those that still have the planned amount."""
    unit = next((samples.unit for samples in plans.sets_of(lab.db, plan.id)), "")
    table = StandardsTable(data, lambda own: conversion(own, unit), further=["dilution"])
    planned = {standard.name: standard.preparation.iron for standard in standards_of(lab, plan)}
    values: dict[str, float | None] = {}
    for row in table.rows:
        with about(f"line {row.line}"):
            table.require_fit(row)
            if table.cell(row, "dilution"):
                raise Refusal("it gives a dilution. Upload such a file on the AAS page, which applies it.")
            if table.cell(row, "value"):
                standard = table.standard(row, "")
                name = planned_id(standard.sample_id) or standard.sample_id
                if name in values:
                    raise Refusal(f"{name} is listed twice. Keep one row for each sample.")
                values[name] = standard.value
    if not values:
        raise Refusal("the table has no values.")
    as_planned = [name for name, value in values.items() if value == planned.get(name)]
    found = {name: value for name, value in values.items() if name not in as_planned}
    return _enter(lab, plan, found, data, user, now), as_planned


def take_assay(lab: Lab, row: RowOutcome, name: str, sha256: str, correction: str) -> RowOutcome:
    """A row of an AAS file, inside the import's transaction. An old row in a growing file undoes no correction."""
    assay = row.assay
    assert assay
    if not (found := plans.planned(lab.db, name)):
        raise Refusal("no plan has that sample.")
    if not assay.dilution:
        raise Refusal("its dilution is missing. Give it in the file: that from the sample as it was on the crystal.")
    unit = found.samples.unit
    value = assay.value * assay.dilution * float(conversion(assay.unit, unit))
    _require_plausible(value, found.preparation, unit)
    correction = assay.correction or correction
    earlier = plans.earlier_values(lab.db, found.plan, name)
    if any(math.isclose(value, other) and correction in ("", why) for other, why in earlier):
        return replace(row, fate=Fate.SKIPPED, note=f"Plan {found.plan} has had this value.", skip=Skip.DUPLICATE)
    plans.add_value(lab.db, found.plan, name, value, sha256, correction)
    note = f"{value:.4g} {unit} for plan {found.plan}, which aimed at {found.preparation.iron:g}."
    if earlier:
        note += " It replaces the earlier value." if correction else " It is averaged with the earlier value."
    return replace(row, note=note)


def set_spectra_aside(lab: Lab, plan: Plan, names: Collection[str], signature: Signature) -> None:
    """For a laboratory cause. The samples can be measured again, and the reports say that this was done."""
    require(signature, Permission.SUBMIT_CALIBRATION)
    with lab.db.transaction(signature.at):
        files = [file for standard in standards_of(lab, plan) if standard.name in names for file in standard.files]
        if not files:
            raise Refusal("choose a sample that has spectra.")
        paths = [file.path for file in files]
        signed = signatures.add(lab.db, signature, f"set aside {some(paths, 12)}")
        for file in files:
            plans.set_aside(lab.db, plan.id, file, signed)
        lab.db.audit(
            "spectra set aside", f"plan {plan.id}", {"files": paths, "reason": signature.reason}, signature.user
        )


def _enter(
    lab: Lab, plan: Plan, values: Mapping[str, float | None], data: bytes | None, user: str, now: datetime
) -> list[str]:
    with lab.db.transaction(now):
        standards = {standard.name: standard for standard in standards_of(lab, plan)}
        changes = {}
        for name, value in values.items():
            if name not in standards:
                raise Refusal(f"{name} is not a sample of plan {plan.id}, so no value was entered.")
            if value is not None:
                with about(name):
                    _require_plausible(value, standards[name].preparation, standards[name].samples.unit)
            if value != standards[name].value:
                changes[name] = [standards[name].value, value]
        sha256 = lab.db.keep(data) if data and changes else None
        for name in changes:
            plans.add_value(lab.db, plan.id, name, values[name], sha256, f"Entered by {user}.")
        if changes:
            lab.db.audit("values entered", f"plan {plan.id}", changes, user)
    return list(changes)


def _require_plausible(value: float, preparation: Preparation, unit: str) -> None:
    if not PLAUSIBLE[0] <= value / preparation.iron <= PLAUSIBLE[1]:
        raise Refusal(
            f"it comes to {value:.4g} {unit}, and {preparation.iron:g} was planned. Check its unit and its dilution: "
            "give the iron as it was on the crystal."
        )
