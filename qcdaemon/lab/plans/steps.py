"""The checklists: a plan's, and a new site's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from enum import StrEnum

from qcdaemon.lab.calibrations.activating import suitability_by_product
from qcdaemon.lab.calibrations.control_state import control_states
from qcdaemon.lab.plans.builds import latest_build
from qcdaemon.lab.plans.planning import unplanned_products
from qcdaemon.lab.plans.standards import PlannedStandard, standards_of
from qcdaemon.lab.site import Lab
from qcdaemon.lab.users.permissions import Permission, may
from qcdaemon.records.controls import Readiness
from qcdaemon.records.plans import Plan, Purpose
from qcdaemon.records.spectra import id_key
from qcdaemon.records.words import some
from qcdaemon.store import accounts, calibrations, checks, method_validations, plans

STILL_MEASURING = timedelta(hours=2)


class Stage(StrEnum):
    ACCOUNTS = "accounts"
    PLAN = "plan"
    MEASURE = "measure"
    VALUES = "values"
    BUILD = "build"
    VALIDATE = "validate"
    SUBMIT = "submit"
    APPROVE = "approve"
    CONTROL = "control"
    RUN = "run"
    BATCH = "batch"


_TITLES = {
    Stage.ACCOUNTS: "Add accounts for an analyst and for QA",
    Stage.PLAN: "Plan the standards",
    Stage.MEASURE: "Weigh and measure them",
    Stage.VALUES: "Enter their AAS values",
    Stage.BUILD: "Build the calibration, and read its report",
    Stage.VALIDATE: "Validate the method",
    Stage.SUBMIT: "Submit the calibration",
    Stage.APPROVE: "Have QA approve it",
    Stage.CONTROL: "Have QA register a control lot",
    Stage.RUN: "Measure the control",
    Stage.BATCH: "Measure a batch",
}


@dataclass(frozen=True)
class ChecklistStep:
    stage: Stage
    is_done: bool = False
    note: str = ""
    is_next: bool = False

    @property
    def title(self) -> str:
        return _TITLES[self.stage]


def plan_steps(lab: Lab, plan: Plan, now: datetime) -> list[ChecklistStep]:
    request = latest_build(lab, plan)
    digest = (request and request.digest) or ""
    is_submitted = calibrations.submitter(lab.db, digest) is not None
    is_built = bool(digest) and not plans.is_outdated(lab.db, digest)
    is_fit = is_built and _can_be_approved(lab, plan, digest)
    validations = method_validations.of_calibration(lab.db, digest)
    outcome = validations[-1].result.outcome if validations else ""
    is_approved = checks.first_activated(lab.db, digest) is not None
    steps = [] if plan.purpose is Purpose.CANDIDATE else _sample_steps(lab, plan, is_fit or is_submitted)
    steps += [
        ChecklistStep(Stage.BUILD, is_fit or is_approved),
        ChecklistStep(Stage.VALIDATE, bool(validations and validations[-1].result.passed), outcome or "optional"),
        ChecklistStep(Stage.SUBMIT, is_submitted),
        ChecklistStep(Stage.APPROVE, is_approved),
        ChecklistStep(Stage.CONTROL, is_approved and _has_a_lot(lab, plan.calibration, now)),
    ]
    return _with_next(steps)


def site_steps(lab: Lab, now: datetime) -> list[ChecklistStep]:
    """Up to the first batch. They follow the latest plan, until a calibration is active."""
    states = control_states(lab, now)
    plan = next(iter(plans.every(lab.db)), None)
    stages = list(Stage)
    of_calibration = stages[stages.index(Stage.PLAN) : stages.index(Stage.CONTROL)]
    if states:
        steps = [ChecklistStep(stage, True) for stage in of_calibration if stage is not Stage.VALIDATE]
    elif plan:
        steps = [step for step in plan_steps(lab, plan, now) if step.stage in of_calibration]
    else:
        steps = [ChecklistStep(stage, note="optional" if stage is Stage.VALIDATE else "") for stage in of_calibration]
    is_ready = bool(states) and all(state.readiness in (Readiness.GOOD, Readiness.WAIVED) for state in states)
    return _with_next(
        [
            ChecklistStep(Stage.ACCOUNTS, _has_two_people(lab)),
            *steps,
            ChecklistStep(Stage.CONTROL, bool(states) and all(s.readiness is not Readiness.NO_LOT for s in states)),
            ChecklistStep(Stage.RUN, is_ready),
            ChecklistStep(Stage.BATCH),
        ]
    )


def measuring_now(lab: Lab, now: datetime) -> tuple[Plan, str] | None:
    """For the bench: the plan whose sample has just arrived, and what to measure next."""
    last = plans.last_measured(lab.db)
    if last is None or abs(now - last[2]) > STILL_MEASURING:
        return None
    plan = plans.numbered(lab.db, last[0])
    standards = standards_of(lab, plan)
    latest = next(standard for standard in standards if standard.name == last[1])
    received = f"{latest.name}: {len(latest.files)} of {latest.samples.replicates} received."
    if not latest.is_measured:
        return plan, received
    return plan, f"{received} {_next_to_measure(standards) or 'Every sample is measured.'}"


def _sample_steps(lab: Lab, plan: Plan, is_past: bool) -> list[ChecklistStep]:
    """`is_past` if a calibration was built, even without some of the samples."""
    standards = standards_of(lab, plan, validates=False)
    unplanned = [product.code for product in unplanned_products(lab, plan)]
    is_planned = not unplanned
    measured = sum(standard.is_measured for standard in standards)
    valued = sum(standard.value is not None for standard in standards)
    if not standards:
        return [ChecklistStep(stage) for stage in (Stage.PLAN, Stage.MEASURE, Stage.VALUES)]
    following = "" if is_past else _next_to_measure(standards)
    return [
        ChecklistStep(Stage.PLAN, is_planned or is_past, "" if is_planned else f"still to do: {some(unplanned)}"),
        ChecklistStep(
            Stage.MEASURE,
            is_past or (is_planned and measured == len(standards)),
            f"{measured} of {len(standards)}{'. ' + following if following else ''}",
        ),
        ChecklistStep(
            Stage.VALUES, is_past or (is_planned and valued == len(standards)), f"{valued} of {len(standards)}"
        ),
    ]


def _next_to_measure(standards: Sequence[PlannedStandard]) -> str:
    return next((f"Next is {standard.name}." for standard in standards if not standard.is_measured), "")


def _can_be_approved(lab: Lab, plan: Plan, digest: str) -> bool:
    """If need be, with a waiver."""
    if not lab.settings.products_using(plan.calibration):
        return False
    return all(fit.window for fit in suitability_by_product(lab, lab.calibration(digest), plan.calibration))


def _has_a_lot(lab: Lab, name: str, now: datetime) -> bool:
    states = [state for state in control_states(lab, now) if id_key(state.calibration) == id_key(name)]
    return all(state.readiness is not Readiness.NO_LOT for state in states)


def _has_two_people(lab: Lab) -> bool:
    """One to submit a calibration, and another to approve it."""
    small_lab = lab.settings.site.small_lab
    people = [replace(account, small_lab=small_lab) for account in accounts.every(lab.db).values() if account.enabled]
    workers = [person for person in people if may(person, Permission.SUBMIT_CALIBRATION)]
    return len(workers) > 1 and any(may(person, Permission.APPROVE) for person in workers)


def _with_next(steps: Sequence[ChecklistStep]) -> list[ChecklistStep]:
    """A validation is never what holds the rest up."""
    first = next((step for step in steps if not step.is_done and step.stage is not Stage.VALIDATE), None)
    return [replace(step, is_next=step is first) for step in steps]
