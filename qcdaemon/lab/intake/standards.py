"""Giving a spectrum with a planned name to its plan, unless it may be something else."""

from datetime import timedelta

from qcdaemon.lab.batches.scoring import StoredFile
from qcdaemon.lab.intake.holds import hold_file
from qcdaemon.lab.site import Lab
from qcdaemon.records.batches import HoldKind, SampleName
from qcdaemon.store import batches, files, plans
from qcdaemon.store.plans import Planned

ONE_SITTING = timedelta(hours=1)


def place_standard(lab: Lab, file: StoredFile, name: SampleName) -> bool:
    """Returns whether it was placed. Otherwise it is held."""
    planned = plans.planned(lab.db, name.batch)
    if planned is None:
        cause = f"No plan has a sample {name.batch}. Rename the file as the weighing sheet names it."
        hold_file(lab, file.id, file.path, HoldKind.NAME, cause, [name])
        return False
    recorded = _recorded_sample(lab, file)
    cause = f"It was measured as {recorded.text}." if recorded else _why_not(lab, file, planned)
    if cause:
        cause += " Reassign it if it is a batch's, or have it dismissed."
        hold_file(lab, file.id, file.path, HoldKind.CONFLICT, cause, [recorded or name])
        return False
    plans.add_file(lab.db, planned.plan, name.batch, file.id, file.measurement)
    return True


def _recorded_sample(lab: Lab, file: StoredFile) -> SampleName | None:
    """The control or the batch that its file names inside."""
    name = file.instrument.read_name(files.numbered(lab.db, file.id).recorded_as or "")
    if name is None or name.is_control:
        return name
    if file.instrument.product:  # almost any text fits its pattern
        return name if batches.tests_of(lab.db, *name.key) else None
    return name if lab.settings.specification(name.product) else None


def _why_not(lab: Lab, file: StoredFile, planned: Planned) -> str:
    """OPUS keeps the last name, so a later batch can be saved under a standard's."""
    plan = plans.numbered(lab.db, planned.plan)
    if plan.instrument not in (None, file.measured_on):
        return f"Plan {plan.id} is for {plan.instrument}, and this is from {file.measured_on}."
    name = planned.preparation.name
    times = [other.acquired for other in plans.files_of(lab.db, plan.id) if other.name == name]
    if len(times) < planned.samples.replicates or plans.was_standard(lab.db, file.measurement):
        return ""
    assert file.spectrum.acquired
    is_built_on = not planned.samples.validates and plans.builds_of(lab.db, plan.id)
    if is_built_on or file.spectrum.acquired - max(times) > ONE_SITTING:
        return f"{name} already had all its spectra."
    return ""
