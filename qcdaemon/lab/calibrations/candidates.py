"""A candidate calibration: the active one's data, and the samples that AAS has measured since."""

from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean

import numpy as np

from qcdaemon.calibration.acquisition import on_axis
from qcdaemon.calibration.building import build
from qcdaemon.calibration.fitting import Progress
from qcdaemon.calibration.left_out import left_out_values
from qcdaemon.calibration.library import Library
from qcdaemon.calibration.locked import Calibration
from qcdaemon.calibration.pipeline import average
from qcdaemon.calibration.recipe import Recipe
from qcdaemon.formats.opus import read_opus
from qcdaemon.lab.calibrations.activating import Suitability, suitability_by_product
from qcdaemon.lab.calibrations.building import require_qcal_name, save_calibration
from qcdaemon.lab.calibrations.pairing import Match, matches
from qcdaemon.lab.site import Lab
from qcdaemon.records.calibrations import Comparison, NewSample, Standard
from qcdaemon.records.errors import Refusal
from qcdaemon.records.spectra import Flag
from qcdaemon.store import calibrations


@dataclass(frozen=True)
class Candidate:
    calibration: Calibration
    comparison: Comparison
    fits: list[Suitability]


def build_candidate(
    lab: Lab, name: str, out: Path, flagged: bool = False, progress: Progress = lambda stage: None
) -> Candidate:
    """Writes the candidate and its report; the site is not changed. `flagged` allows samples with flagged spectra."""
    require_qcal_name(out)
    active = lab.calibration(calibrations.require_active(lab.db, name).digest)
    if any(standard.constituents for standard in active.library.standards):
        raise Refusal(f'"{name}" needs further constituents, which AAS results do not give. Use `qcdaemon calibrate`.')
    own = [match for match in matches(lab) if match.test and match.test.activation.digest == active.digest]
    new = [match for match in own if match.pair or (flagged and match.reference)]
    library = _extended(lab, active.library, new)
    if len(library.standards) == len(active.library.standards):
        raise Refusal(f'"{name}" has no new pairs to learn from. Import AAS results for batches that it measured.')
    recipe = Recipe.model_validate_json(active.recipe)
    built = build(library, recipe, active.unit, progress)
    comparison = _compare(active, built)
    samples = tuple(NewSample(sample, known, found) for sample, known, _, found in comparison.rows)
    built = replace(built, validation=replace(built.validation, new_samples=samples))
    fits = suitability_by_product(lab, built, name)
    gates = {fit.specification.code: fit.gates for fit in fits}
    return Candidate(save_calibration(built, out, gates, comparison), comparison, fits)


def _extended(lab: Lab, library: Library, new: list[Match]) -> Library:
    """A batch is one group, so that no sample is judged by a model that saw its sister."""
    rows = {}
    for match in new:
        assert match.test and match.reference
        standard = Standard(match.name, match.reference, f"{match.test.product} {match.test.batch}", "train")
        for reading in match.readings:
            if reading.measurement not in library.measurements and not {Flag.ACQUISITION, Flag.SIGNAL} & {
                *reading.prediction.flags
            }:
                row = on_axis(read_opus(lab.db.content(reading.sha256), reading.file), library.axis)
                known = np.isfinite(row)  # all but an end point or two that no model or guard reads
                rows[reading.measurement] = standard, np.interp(library.axis, library.axis[known], row[known])
    return replace(
        library,
        raw=np.vstack([library.raw, *(row for _, row in rows.values())]),
        standards=(*library.standards, *(standard for standard, _ in rows.values())),
        measurements=(*library.measurements, *rows),
    )


def _compare(active: Calibration, candidate: Calibration) -> Comparison:
    """Each new sample as predicted by the active calibration, and by the candidate refitted without its batch."""
    library = candidate.library
    new = range(len(active.library.standards), len(library.standards))
    by_candidate = left_out_values(candidate, {library.measurements[row] for row in new})
    by_active = average(active.predictor.pipelines, library.raw)
    rows_of = defaultdict(list)
    for row in new:
        rows_of[library.standards[row]].append(row)
    compared = []
    for standard, rows in rows_of.items():
        found = fmean(by_candidate[library.measurements[row]] for row in rows)
        compared.append((standard.sample_id, standard.value, float(by_active[rows].mean()), found))
    return Comparison(active.digest, tuple(compared))
