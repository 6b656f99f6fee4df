"""From files of spectra and reference values to a locked calibration and its validation report."""

from collections.abc import Sequence
from pathlib import Path

from qcdaemon.calibration.building import build
from qcdaemon.calibration.fitting import Progress
from qcdaemon.calibration.library import gather
from qcdaemon.calibration.locked import Calibration
from qcdaemon.calibration.qcal import lock, unlock
from qcdaemon.calibration.recipe import Recipe
from qcdaemon.formats import standards
from qcdaemon.formats.files import read_bytes, write_bytes
from qcdaemon.formats.spectra import read_spectra
from qcdaemon.quality.gates import own_gates
from qcdaemon.quality.units import conversion
from qcdaemon.records.calibrations import Comparison, Gate
from qcdaemon.records.errors import Refusal, about
from qcdaemon.reporting.validation import render_validation

_WINNER = """\
# The search's winner: the average of these pipelines, guarded by the first. Edit it, and give it as --recipe.
# On the same spectra its cross-validated error is optimistic, because they chose these settings.
"""


def calibrate_files(
    spectra: Sequence[Path],
    reference: Path,
    unit: str,
    recipe: Recipe,
    out: Path,
    progress: Progress = lambda stage: None,
) -> Calibration:
    require_qcal_name(out)
    if not unit.strip():
        raise Refusal("give the unit of the reference values, such as --unit mg/mL.")
    table = read_bytes(reference, standards.MAX_BYTES)
    with about(reference):
        known, unused = standards.read_standards(table, recipe.constituents, lambda own: conversion(own, unit))
    measured = read_spectra(*spectra)
    with about(reference):
        library = gather(measured, known, unused)
    calibration = save_calibration(build(library, recipe, unit.strip(), progress), out)
    if recipe.search:
        write_bytes(winner_path(out), (_WINNER + Recipe.model_validate_json(calibration.recipe).as_toml()).encode())
    return calibration


def winner_path(out: Path) -> Path:
    return out.with_suffix(".recipe.toml")


def require_qcal_name(out: Path) -> None:
    if out.suffix.lower() != ".qcal":
        raise Refusal(f"{out}: a calibration's name must end in .qcal.")


def save_calibration(
    built: Calibration, out: Path, gates: dict[str, list[Gate]] | None = None, comparison: Comparison | None = None
) -> Calibration:
    """Write the locked file, and its report beside it. What is returned has been read back from those bytes."""
    data = lock(built)
    calibration = unlock(data)
    validation = calibration.validation
    gates = gates or {"": own_gates(validation)}
    page = render_validation(validation, calibration.model_details(), calibration.digest, gates, comparison)
    write_bytes(out, data)
    write_bytes(out.with_suffix(".html"), page.encode())
    return calibration
