"""Telling the user when a plainer recipe would do better than theirs."""

import json

import numpy as np

from qcdaemon.calibration.fitting import nested_predictions
from qcdaemon.calibration.pipeline import Method, Training
from qcdaemon.calibration.recipe import Choices, load_recipe
from qcdaemon.calibration.search import MIN_POINTS
from qcdaemon.chemometrics.preprocessing import Region, within
from qcdaemon.chemometrics.splitting import group_means
from qcdaemon.records.spectra import Array

CLEAR_RATIO = 1.2  # of two RMSECVs; equally good recipes often differ by a tenth on a few dozen samples
CLEAR_T = 1.7  # about 5%, one-sided


def recipe_advice(data: Training, predicted: Array, plain: Method, plain_predicted: Array) -> str:
    """Empty if no recipe that was tried is clearly better. Both predictions are from nested cross-validation."""
    errors = predicted - data.y
    shipped = load_recipe("pls")
    if _covers(data.axis, shipped.pipeline[0].regions[0]):
        shipped_errors = nested_predictions(shipped, data) - data.y
        if is_clearly_better(shipped_errors, errors, data):
            return f"{_finding(shipped_errors, errors)} Calibrate again with the recipe pls."
    plain_errors = plain_predicted - data.y
    if is_clearly_better(plain_errors, errors, data):
        keys = Choices.of(plain).model_dump(
            include={"regions", "preprocessing", "model", "scale", "response", "components"}
        )
        table = ", ".join(f"{key} = {json.dumps(value)}" for key, value in keys.items())
        return (
            f"{_finding(plain_errors, errors)} Calibrate again with a recipe of your own, "
            f"a file with this one line: pipeline = [{{{table}}}]"
        )
    return ""


def is_clearly_better(errors: Array, others: Array, data: Training) -> bool:
    """By a margin that matters, and by a paired t test over the groups, so that one odd sample cannot decide."""
    gains = group_means(others**2 - errors**2, data.groups)
    is_significant = gains.mean() > CLEAR_T * gains.std(ddof=1) / np.sqrt(len(gains))
    return bool(is_significant and _rmse(others) > CLEAR_RATIO * _rmse(errors))


def _covers(axis: Array, region: Region) -> bool:
    return bool(axis[0] <= min(region) and max(region) <= axis[-1] and within(axis, [region]).sum() >= MIN_POINTS)


def _finding(errors: Array, others: Array) -> str:
    return f"Plain PLS would do better: its RMSECV is {_rmse(errors):#.3g}, and this model's is {_rmse(others):#.3g}."


def _rmse(errors: Array) -> float:
    return float(np.sqrt(np.mean(errors**2)))
