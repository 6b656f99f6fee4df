"""From files of spectra and reference values to a locked calibration and its validation report."""

from collections.abc import Sequence
from pathlib import Path

from qcdaemon.calibration.building import build
from qcdaemon.calibration.fitting import Progress
from qcdaemon.calibration.library import Library, gather
from qcdaemon.calibration.locked import Calibration
from qcdaemon.calibration.moving import move, rebuild, recipe_of
from qcdaemon.calibration.qcal import lock, unlock
from qcdaemon.calibration.recipe import Recipe
from qcdaemon.formats import standards
from qcdaemon.formats.files import read_bytes, write_bytes
from qcdaemon.formats.spectra import read_spectra
from qcdaemon.quality.gates import own_gates
from qcdaemon.quality.units import conversion
from qcdaemon.records.calibrations import Gate
from qcdaemon.records.errors import Refusal, about
from qcdaemon.records.system import now, system_user
from qcdaemon.reporting.validation import render_validation

_WINNER = """\
# The search's winner: the average of these pipelines. Edit it, and give it as --recipe.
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
    return _save(build(_read_library(spectra, reference, unit, recipe), recipe, unit.strip(), progress), recipe, out)


def calibrate_from(
    old: Calibration,
    spectra: Sequence[Path],
    reference: Path | None,
    recipe: Recipe | None,
    out: Path,
    progress: Progress = lambda stage: None,
) -> Calibration:
    """Moved by the new samples; with none, built again from its own data. The recipe is the old one's, unless given."""
    require_qcal_name(out)
    recipe = recipe or recipe_of(old)
    if len(recipe.constituents) != len(old.library.standards[0].constituents):
        raise Refusal("the recipe's constituents are not the old calibration's. Leave out --recipe.")
    if reference is None:
        return _save(rebuild(old, recipe, progress), recipe, out)
    new = _read_library(spectra, reference, old.unit, recipe, like=old.library)
    with about(reference):
        return _save(move(old, old.library, new, recipe, progress), recipe, out)


def _read_library(
    spectra: Sequence[Path], reference: Path, unit: str, recipe: Recipe, like: Library | None = None
) -> Library:
    table = read_bytes(reference, standards.MAX_BYTES)
    with about(reference):
        known, unused = standards.read_standards(table, recipe.constituents, lambda own: conversion(own, unit))
    measured = read_spectra(*spectra)
    with about(reference):
        return gather(measured, known, unused, like)


def _save(built: Calibration, recipe: Recipe, out: Path) -> Calibration:
    calibration = save_calibration(built, out)
    if recipe.search:
        write_bytes(winner_path(out), (_WINNER + Recipe.model_validate_json(calibration.recipe).as_toml()).encode())
    return calibration


def winner_path(out: Path) -> Path:
    return out.with_suffix(".recipe.toml")


def require_qcal_name(out: Path) -> None:
    if out.suffix.lower() != ".qcal":
        raise Refusal(f"{out}: a calibration's name must end in .qcal.")


def save_calibration(built: Calibration, out: Path, gates: dict[str, list[Gate]] | None = None) -> Calibration:
    """Write the locked file, and its report beside it. What is returned has been read back from those bytes."""
    data = lock(built)
    calibration = unlock(data)
    validation = calibration.validation
    gates = gates or {"": own_gates(validation)}
    origin = calibration.origin(system_user(), now().astimezone())
    page = render_validation(validation, calibration.model_details(), calibration.digest, gates, origin)
    write_bytes(out, data)
    write_bytes(out.with_suffix(".html"), page.encode())
    return calibration
