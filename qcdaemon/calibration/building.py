"""From a library and a recipe to a validated calibration."""

from collections.abc import Callable, Container
from contextlib import AbstractContextManager
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from qcdaemon.calibration import protocol
from qcdaemon.calibration.advice import recipe_advice
from qcdaemon.calibration.fitting import OUTER_FOLDS, Progress, fit_recipe, nested_predictions, plain_pls
from qcdaemon.calibration.folds import Prepared
from qcdaemon.calibration.guard_limits import Guarding, fit_guards
from qcdaemon.calibration.guard_trials import try_guards
from qcdaemon.calibration.library import Library, groups_also_trained
from qcdaemon.calibration.locked import Calibration
from qcdaemon.calibration.outliers import without_gross_outliers
from qcdaemon.calibration.pipeline import Pipeline, average, modelled_columns
from qcdaemon.calibration.predictor import Predictor
from qcdaemon.calibration.recipe import Choices, Recipe
from qcdaemon.chemometrics.metrics import accuracy, fit_uncertainty
from qcdaemon.chemometrics.models import MODELS
from qcdaemon.chemometrics.preprocessing import fit_preprocessor, within
from qcdaemon.chemometrics.splitting import group_means, kennard_stone
from qcdaemon.records.calibrations import Accuracy, Estimate, Uncertainty, Validation
from qcdaemon.records.errors import Refusal
from qcdaemon.records.spectra import Array

TEST_SHARE = 0.2
MIN_REGION_POINTS = 5
MIN_POINTS = 8
STAGES = OUTER_FOLDS + 5


@dataclass(frozen=True, eq=False)
class HeldOut:
    """How each training spectrum fares when its group is left out, and what follows from that."""

    values: Array
    uncertainty: Uncertainty
    guarding: Guarding


Retest = Callable[[tuple[Pipeline, ...], HeldOut], HeldOut]


def build(library: Library, recipe: Recipe, unit: str, progress: Progress = lambda stage: None) -> Calibration:
    _require_regions(library.axis, recipe)
    with one_thread():
        library = without_gross_outliers(library, recipe)
        if not library.rows("test").any():
            choices = recipe.pipeline[0] if recipe.pipeline else Choices(regions=recipe.regions)
            library = _set_test_aside(library, choices)
        return fit_and_validate(library, recipe, unit, progress)


def one_thread() -> AbstractContextManager[object]:
    """On matrices this small, threads cost more than they save, and one thread makes the result repeatable."""
    import scipy.linalg  # noqa: F401 (its BLAS must be loaded before its threads can be limited)

    return threadpool_limits(1)


def fit_and_validate(
    library: Library, recipe: Recipe, unit: str, progress: Progress, retest: Retest | None = None
) -> Calibration:
    """Of a library that is ready. `retest` gives a harder test of some training rows than cross-validation does."""
    _require_regions(library.axis, recipe)
    data = library.training()
    if len(np.unique(data.y)) < 3:
        raise Refusal("the training rows have fewer than three different values. Add samples across the range.")
    progress("Choosing the model")
    fitted = fit_recipe(recipe, data)
    leading = fitted.pipelines[0]
    predicted = nested_predictions(recipe, data, progress)

    progress("Setting the guards' limits")
    uncertainty = fit_uncertainty(data.y, predicted - data.y, data.group_count)
    held_out = HeldOut(
        predicted, uncertainty, fit_guards(data, modelled_columns(fitted.pipelines), predicted, uncertainty)
    )
    if retest:
        held_out = retest(fitted.pipelines, held_out)
    cross_validation = accuracy(data.y, held_out.values)
    predictor = Predictor(
        axis=data.axis,
        acquisition=library.acquisition,
        pipelines=fitted.pipelines,
        guards=held_out.guarding.guards,
        limits=held_out.guarding.limits,
        low=float(data.y.min()),
        high=float(data.y.max()),
        uncertainty=held_out.uncertainty,
    )
    values, statistics = predictor.evaluate(library.raw)
    values[library.rows("train")] = held_out.values
    statistics[library.rows("train")] = held_out.guarding.statistics

    progress("Comparing with plain PLS")
    plain, plain_fit = plain_pls(leading.method, data)
    plain_values = average(plain_fit.pipelines, library.raw)
    plain_predicted = nested_predictions(plain, data)
    progress("Leaving one out")
    prepared = Prepared(data, leading.method)
    most = min(leading.method.components + 2, data.group_count - 3)
    counts = MODELS[leading.method.model].component_counts(range(1, most + 1))
    by_components = protocol.by_components(prepared, leading.method, counts)
    progress("Permuting the responses")
    shared = groups_also_trained(library.standards, "test")
    validation = Validation(
        recipe=recipe.name,
        unit=unit,
        simulated=library.simulated,
        groups=data.group_count,
        low=predictor.low,
        high=predictor.high,
        uncertainty=predictor.uncertainty,
        cross_validation=cross_validation,
        test=_test_accuracy(library, values),
        test_apart=_test_accuracy(library, values, shared) if shared else None,
        plain_method=str(plain_fit.pipelines[0].method),
        plain_cross_validation=accuracy(data.y, plain_predicted),
        plain_test=_test_accuracy(library, plain_values),
        by_components=by_components,
        permutations=protocol.permutation_test(prepared, leading.method, cross_validation.r2 or 0.0),
        estimates=_estimates(library, predictor, values, statistics),
        left_out=library.left_out,
        ranking=tuple((str(trial.method), trial.rmse) for trial in fitted.trials[:20]),
        guard_trials=try_guards(predictor, data),
        advice=recipe_advice(data, predicted, plain_fit.pipelines[0].method, plain_predicted),
    )
    if recipe.search:
        recipe = Recipe(name=recipe.name, pipeline=tuple(Choices.of(pipeline.method) for pipeline in fitted.pipelines))
    return Calibration(predictor, validation, library, recipe.model_dump_json())


def _require_regions(axis: Array, recipe: Recipe) -> None:
    if len(axis) < MIN_POINTS:
        raise Refusal(f"the spectra have {len(axis)} points, and a calibration needs {MIN_POINTS} or more.")
    for region in (*recipe.regions, *(region for choices in recipe.pipeline for region in choices.regions)):
        if (
            within(axis, [region]).sum() < MIN_REGION_POINTS
            or min(region) < axis[0] - _slack(axis)
            or max(region) > axis[-1] + _slack(axis)
        ):
            raise Refusal(
                f'recipe "{recipe.name}" needs {region[0]:g}–{region[1]:g} with {MIN_REGION_POINTS} or more points, '
                f"and the spectra run from {axis[0]:g} to {axis[-1]:g}. Use the recipe auto, or your own."
            )


def _slack(axis: Array) -> float:
    """A region written as 4000-400 fits spectra that run from 3998.3 to 401.1."""
    return 0.02 * float(axis[-1] - axis[0]) + float(np.diff(axis).max())


def _set_test_aside(library: Library, choices: Choices) -> Library:
    data = library.training()
    x, _ = fit_preprocessor(data.axis, data.raw, choices.regions, choices.preprocessing).apply(data.raw)
    names = sorted({standard.group for standard in library.standards if standard.split == "train"})
    kept = kennard_stone(group_means(x, data.groups), round((1 - TEST_SHARE) * len(names)))
    return library.with_test_groups(set(names) - {names[group] for group in kept})


def _test_accuracy(library: Library, values: Array, without: Container[str] = ()) -> Accuracy:
    rows = library.rows("test") & np.array([standard.group not in without for standard in library.standards])
    return accuracy(np.array([standard.value for standard in library.standards])[rows], values[rows])


def _estimates(library: Library, predictor: Predictor, values: Array, statistics: Array) -> tuple[Estimate, ...]:
    predictions = map(predictor.with_flags, values.tolist(), statistics)
    return tuple(
        Estimate(standard, p.value, p.flags, p.ratios.get("leverage"), p.residual)
        for standard, p in zip(library.standards, predictions, strict=True)
    )
