"""Moving a calibration to a new crystal or instrument with a few new samples, since liquid standards do not keep.

The old spectra are changed to look like new ones, and pooled with the new samples.
"""

from dataclasses import replace
from functools import partial
from statistics import fmean

import numpy as np

from qcdaemon.calibration.building import HeldOut, build, fit_and_validate, one_thread
from qcdaemon.calibration.changes import Change, fit_change
from qcdaemon.calibration.fitting import Progress
from qcdaemon.calibration.format1_guards import Format1Guards
from qcdaemon.calibration.guard_limits import fit_guards, usual_limits
from qcdaemon.calibration.guards import Guards
from qcdaemon.calibration.library import Library
from qcdaemon.calibration.locked import Calibration
from qcdaemon.calibration.outliers import GROSS, without_gross_outliers
from qcdaemon.calibration.pipeline import Pipeline, Training, average, fit_pipeline, modelled_columns
from qcdaemon.calibration.recipe import Recipe, load_recipe
from qcdaemon.chemometrics.algebra import squares
from qcdaemon.chemometrics.metrics import fit_uncertainty, robust_sd
from qcdaemon.chemometrics.splitting import group_means, k_folds
from qcdaemon.records.calibrations import NewSample, Standard
from qcdaemon.records.errors import Refusal
from qcdaemon.records.spectra import time_of
from qcdaemon.records.words import some

MIN_NEW_GROUPS = 3
MOST_FOLDS = 15
WRONG_SDS = 4.0  # a new sample's error beyond this is a wrong value, which would shift every later result


def move(old: Calibration, library: Library, new: Library, recipe: Recipe, progress: Progress) -> Calibration:
    """`library` is the old calibration's, or that with more of its time. `new` is on the same axis."""
    with one_thread():
        library = without_gross_outliers(library, recipe)
        before = library.training()
        guards = fit_guards(before, old.predictor.modelled, before.y, old.validation.uncertainty).guards
        new = _without_odd_spectra(new, guards, before)
        new = _without_wrong_values(new, guards, before, old)
        change = fit_change(guards, before, _samples(new))
        retest = partial(_each_left_out, guards, before, new.training())
        built = fit_and_validate(_moved(library, change).joined(new), recipe, old.unit, progress, retest)
    moved = f"It was moved from calibration {old.digest[:12]}, whose spectra were changed by {change}."
    return replace(
        built,
        validation=replace(
            built.validation, moved=moved, gain_unknown=change.is_mean_difference, new_samples=_new_samples(old, built)
        ),
    )


def recipe_of(old: Calibration) -> Recipe:
    """Its own; but the default recipe of format 1, whose region has vapour lines in it, gives way to today's."""
    own = Recipe.model_validate_json(old.recipe)
    was_default = own.name == "iron-atr" and [choices.regions for choices in own.pipeline] == [((1500, 900),)]
    if was_default and isinstance(old.predictor.guards, Format1Guards):
        return load_recipe("iron-atr")
    return own


def rebuild(old: Calibration, recipe: Recipe, progress: Progress) -> Calibration:
    """From its own data, with today's guards."""
    if old.validation.moved:
        raise Refusal("it was moved, and its old spectra have been changed. Move the first calibration again instead.")
    return build(old.library, recipe, old.unit, progress)


def _samples(new: Library) -> Training:
    count = len({standard.group for standard in new.standards if standard.split == "train" and standard.value > 0})
    if count < MIN_NEW_GROUPS:
        causes = f" Left out: {some(new.left_out, 3)}" if new.left_out else ""
        raise Refusal(
            f"a move needs {MIN_NEW_GROUPS} or more new training samples with values above zero, and about ten "
            f"is best; there are {count}.{causes}"
        )
    return new.training()


def _without_odd_spectra(new: Library, guards: Guards, before: Training) -> Library:
    """All differ from the old spectra in the same way; an odd one differs from the other new ones too."""
    samples = _samples(new)
    undone = fit_change(guards, before, samples).undo(samples.raw)
    residuals = guards.region.residual(guards.view.of(undone))
    distances = np.sqrt(squares(residuals - np.median(residuals, axis=0)))
    return new.without(
        distances > GROSS * np.quantile(distances, 0.75), "A spectrum is grossly unlike the other new ones."
    )


def _without_wrong_values(new: Library, guards: Guards, before: Training, old: Calibration) -> Library:
    samples = _samples(new)
    undone = fit_change(guards, before, samples).undo(samples.raw)
    errors = group_means(guards.second_estimate(undone) - samples.y, samples.groups)
    sd = max(float(robust_sd(errors)), old.validation.uncertainty.sd(float(samples.y.mean())))
    offsets = np.abs(errors - np.median(errors))
    is_wrong = (offsets > WRONG_SDS * sd) & (offsets == offsets.max())  # only one: several are a real disagreement
    return new.without(is_wrong[samples.groups], "Its value disagrees with the other new samples'. Check it.")


def _moved(library: Library, change: Change) -> Library:
    """Each move marks the old groups once more, so that none has the name of a new one."""
    standards = tuple(replace(standard, group=f"old {standard.group}", moved=True) for standard in library.standards)
    moved = replace(library, raw=change.apply(library.raw), standards=standards)
    if change.is_mean_difference:  # which says too little of the new spectra for old challenge samples to stand in
        return moved.take(~moved.rows("challenge"))
    return moved


def _each_left_out(
    guards: Guards, before: Training, new: Training, pipelines: tuple[Pipeline, ...], pooled: HeldOut
) -> HeldOut:
    """The change, the model and the guards are fitted again without each new group. U and the limits can only grow."""
    values = pooled.values.copy()
    statistics = pooled.guarding.statistics.copy()
    rows = len(before.y) + np.arange(len(new.y))
    for train in k_folds(new.groups, new.y, MOST_FOLDS):
        rest = new.take(train)
        data = Training(
            before.axis,
            np.vstack([fit_change(guards, before, rest).apply(before.raw), rest.raw]),
            np.vstack([before.known, rest.known]),
            np.concatenate([before.groups, before.group_count + rest.groups]),
        )
        refitted = tuple(fit_pipeline(pipeline.method, data) for pipeline in pipelines)
        own = fit_guards(data, modelled_columns(pipelines), data.y, pooled.uncertainty, folds=2).guards
        unseen = own.aligned(new.raw[~train])
        values[rows[~train]] = average(refitted, unseen)
        statistics[rows[~train]] = own.statistics(unseen, values[rows[~train]])
    from_new = fit_uncertainty(new.y, values[rows] - new.y, new.group_count)
    uncertainty = max(from_new, pooled.uncertainty, key=lambda model: model.at(float(new.y.mean())))
    limits = np.maximum(pooled.guarding.limits, usual_limits(statistics[rows]))
    return HeldOut(values, uncertainty, replace(pooled.guarding, limits=limits, statistics=statistics))


def _new_samples(old: Calibration, built: Calibration) -> tuple[NewSample, ...]:
    """In order of measurement, where the files record it."""
    library = built.library
    rows_of: dict[Standard, list[int]] = {}
    for row, standard in enumerate(library.standards):
        if standard.split == "train" and not standard.moved:
            rows_of.setdefault(standard, []).append(row)
    order = list(rows_of)
    if all(library.measurements[rows[0]] for rows in rows_of.values()):
        order.sort(key=lambda standard: time_of(library.measurements[rows_of[standard][0]]))
    samples = []
    for standard in order:
        rows = rows_of[standard]
        found = fmean(built.validation.estimates[row].value or 0 for row in rows)
        by_old = float(old.predictor.evaluate(library.raw[rows])[0].mean())
        samples.append(NewSample(standard.sample_id, standard.product, standard.value, found, by_old))
    return tuple(samples)
