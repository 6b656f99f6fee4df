"""Choosing among a recipe's options by grouped cross-validation."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from qcdaemon.calibration.folds import Folds, Prepared, out_of_fold
from qcdaemon.calibration.pipeline import Method, Training
from qcdaemon.calibration.recipe import Choices
from qcdaemon.chemometrics.models import MODELS
from qcdaemon.chemometrics.splitting import k_folds
from qcdaemon.records.errors import Refusal
from qcdaemon.records.spectra import Array

MAX_ROWS = 300  # an LS-SVM's cost is cubic in its rows, and its settings change little beyond this many
REFINED = 4
COST_OF_A_COMPONENT = 0.005  # one more must cut the error by this share


@dataclass(frozen=True, eq=False)
class Trial:
    method: Method
    errors: Array  # out of fold

    @property
    def rmse(self) -> float:
        return float(np.sqrt(np.mean(self.errors**2)))

    @property
    def loss(self) -> float:
        return self.rmse * (1 + COST_OF_A_COMPONENT * self.method.components)


def thinned(data: Training) -> Training:
    """Whole groups from across the range, about MAX_ROWS spectra in all."""
    if len(data.y) <= MAX_ROWS:
        return data
    parts = ~k_folds(data.groups, data.y, 50)
    return data.take(parts[: max(8, len(parts) * MAX_ROWS // len(data.y))].sum(axis=0) > 0)


def tune(choices: Choices, data: Training) -> list[Trial]:
    """The options tried, best first: all are screened at a middling kernel, and the best get the whole kernel grid."""
    start = Method(choices.regions, choices.preprocessing, choices.model)
    prepared = Prepared(data, start)
    train = k_folds(data.groups, data.y, 10 if len(data.y) <= 120 else 5)
    most = max(1, min(int(train.sum(axis=1).min()) - 2, data.group_count - 3, prepared.whole[0].shape[1]))
    counts = sorted({min(count, most) for count in choices.components})
    responses = [response for response in choices.response if response != "log" or data.y.min() > 0]
    if not responses:
        raise Refusal('a log response needs every reference value above zero. Set response = "linear" in the recipe.')
    fits: dict[tuple[str, str], Folds] = {
        (scale, response): Folds(prepared, replace(start, scale=scale, response=response, components=counts[-1]), train)
        for scale, response in product(choices.scale, responses)
    }

    def trials(fit: Folds, count: int, sigmas: Sequence[float], gammas: Sequence[float]) -> Iterator[Trial]:
        for sigma in sigmas:
            for gamma, predicted in zip(gammas, out_of_fold(fit.predict(count, sigma, gammas), train), strict=True):
                yield Trial(replace(fit.method, components=count, sigma=sigma, gamma=gamma), predicted - data.y)

    def screened(sigmas: Sequence[float], gammas: Sequence[float]) -> list[Trial]:
        each = (min(trials(fit, count, sigmas, gammas), key=_loss) for fit, count in product(fits.values(), counts))
        return sorted(each, key=_loss)

    if not MODELS[choices.model].kernel:
        return screened([0.0], [0.0])
    sigmas, gammas = sorted(choices.sigma), sorted(choices.gamma)
    leaders = [trial.method for trial in screened([sigmas[len(sigmas) // 2]], gammas[2::3] or gammas)[:REFINED]]
    refined = (trials(fits[m.scale, m.response], m.components, sigmas, gammas) for m in leaders)
    return sorted((min(grid, key=_loss) for grid in refined), key=_loss)


def _loss(trial: Trial) -> float:
    return trial.loss
