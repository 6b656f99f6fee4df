"""Fitting a recipe to training spectra, and cross-validating all of that."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from qcdaemon.calibration.averaging import to_average
from qcdaemon.calibration.pipeline import Method, Pipeline, Training, average, fit_pipeline
from qcdaemon.calibration.recipe import Recipe
from qcdaemon.calibration.search import PLAIN_PLS, search, starting
from qcdaemon.calibration.tuning import Trial, thinned, tune
from qcdaemon.chemometrics.splitting import k_folds
from qcdaemon.records.spectra import Array

OUTER_FOLDS = 5  # the same leave-20%-out folds that the permutations use

Progress = Callable[[str], None]  # called as each stage begins


@dataclass(frozen=True, eq=False)
class Fitted:
    pipelines: tuple[Pipeline, ...]
    trials: list[Trial]  # best first; a search lists those that it averages before the others


def fit_recipe(recipe: Recipe, data: Training) -> Fitted:
    """Make the recipe's choices on these rows alone, and fit the result to them."""
    if recipe.search:
        searched = thinned(data)
        trials = search(searched, recipe.regions)
        averaged = to_average(trials, searched.group_count)
        others = [trial for trial in trials if trial not in averaged]
        return Fitted(tuple(fit_pipeline(trial.method, data) for trial in averaged), [*averaged, *others])
    rankings = [tune(choices, thinned(data)) for choices in recipe.pipeline]
    return Fitted(tuple(fit_pipeline(ranking[0].method, data) for ranking in rankings), rankings[0])


def nested_predictions(recipe: Recipe, data: Training, progress: Progress = lambda stage: None) -> Array:
    """Each spectrum as predicted when the whole recipe, its choices included, is run without its group."""
    predicted = np.empty(len(data.y))
    for fold, train in enumerate(k_folds(data.groups, data.y, OUTER_FOLDS), 1):
        progress(f"Cross-validating, fold {fold} of {OUTER_FOLDS}")
        predicted[~train] = average(fit_recipe(recipe, data.take(train)).pipelines, data.raw[~train])
    return predicted


def plain_pls(method: Method, data: Training) -> tuple[Recipe, Fitted]:
    """On the same region, with the same preprocessing or with none: SNV alone would be unfair to a plain model."""
    options = [
        Recipe(name="plain", pipeline=(starting(PLAIN_PLS, method.regions, steps),)) for steps in (method.steps, ())
    ]
    return min(((recipe, fit_recipe(recipe, data)) for recipe in options), key=lambda pair: pair[1].trials[0].loss)
