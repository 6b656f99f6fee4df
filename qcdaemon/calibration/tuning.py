"""Choosing among a pipeline's options by grouped cross-validation."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from qcdaemon.calibration.folds import Folds, Prepared, out_of_fold
from qcdaemon.calibration.pipeline import Method, Training
from qcdaemon.calibration.recipe import Choices
from qcdaemon.chemometrics.models import MODELS
from qcdaemon.chemometrics.preprocessing import normalises
from qcdaemon.chemometrics.splitting import k_folds
from qcdaemon.records.errors import Refusal
from qcdaemon.records.spectra import Array

MAX_ROWS = 300  # an LS-SVM's cost is cubic in its rows, and its settings change little beyond this many
COST_OF_A_COMPONENT = 0.005  # one more must cut the error by this share
COST_OF_BENDING = 0.1  # and so must ten times the gamma, in a model that can stay a line


@dataclass(frozen=True, eq=False)
class Trial:
    method: Method
    errors: Array  # out of fold
    rmse: float
    loss: float


def ranked(trials: Iterable[Trial]) -> list[Trial]:
    return sorted(trials, key=lambda trial: trial.loss)


def thinned(data: Training) -> Training:
    """Whole groups from across the range, about MAX_ROWS spectra in all."""
    if len(data.y) <= MAX_ROWS:
        return data
    parts = ~k_folds(data.groups, data.y, 50)
    return data.take(parts[: max(8, len(parts) * MAX_ROWS // len(data.y))].sum(axis=0) > 0)


def tune(choices: Choices, data: Training, refined: int = 4) -> list[Trial]:
    """The options tried, best first. All are screened at a mid-range kernel; the best few get the whole kernel grid."""
    start = Method(choices.regions, choices.preprocessing, choices.selection, choices.model)
    model = MODELS[choices.model]
    prepared = Prepared(data, start)
    train = k_folds(data.groups, data.y, 10 if len(data.y) <= 120 and not choices.selection else 5)
    most = max(1, min(int(train.sum(axis=1).min()) - 2, data.group_count - 3, prepared.whole[0].shape[1]))
    counts = model.component_counts(min(count, most) for count in choices.components)
    fits = {
        (scale, response): Folds(prepared, replace(start, scale=scale, response=response, components=counts[-1]), train)
        for scale, response in _forms(choices, data)
    }

    def best(methods: Iterable[Method], gammas: Sequence[float]) -> Trial:
        trials = []
        for method in methods:
            errors = out_of_fold(fits[method.scale, method.response].predict(method, gammas), train) - data.y
            rmse = np.sqrt(np.mean(errors**2, axis=1))
            loss = rmse * (1 + COST_OF_A_COMPONENT * method.components)
            if model.has_line_and_kernel:
                loss *= 1 + COST_OF_BENDING * np.log10(np.array(gammas) / min(choices.gamma))
            at = int(loss.argmin())
            trials.append(Trial(replace(method, gamma=gammas[at]), errors[at], float(rmse[at]), float(loss[at])))
        return ranked(trials)[0]

    options = [replace(fit.method, components=count) for fit, count in product(fits.values(), counts)]
    if not model.has_kernel:
        return ranked(best([method], [0.0]) for method in options)
    sigmas = sorted(choices.sigma)
    gammas = sorted(choices.gamma)
    tapers = sorted(choices.taper)
    mid_range = [replace(method, sigma=sigmas[len(sigmas) // 2], taper=tapers[len(tapers) // 2]) for method in options]
    screened = gammas[::2] if model.has_line_and_kernel else gammas[2::3] or gammas
    leaders = ranked(best([method], screened) for method in mid_range)[:refined]
    return ranked(
        best((replace(leader.method, sigma=sigma, taper=taper) for sigma, taper in product(sigmas, tapers)), gammas)
        for leader in leaders
    )


def _forms(choices: Choices, data: Training) -> list[tuple[str, str]]:
    """The scales and responses that make sense here. Classical models assume Beer's law, and so stay linear."""
    classical = MODELS[choices.model].is_classical
    possible_scales = {"drop"}
    if normalises(choices.preprocessing):
        possible_scales.add("restore")
        if not classical:
            possible_scales.add("input")
    log_is_possible = data.y.min() > 0 and not classical
    scales = [scale for scale in choices.scale if scale in possible_scales]
    responses = [response for response in choices.response if response == "linear" or log_is_possible]
    if not scales:
        raise Refusal('this recipe has no size to use as its `scale` asks. Set scale = "drop", or add "snv".')
    if not responses:
        raise Refusal('a log response needs values above zero and an inverse model. Set response = "linear".')
    return list(product(scales, responses))
