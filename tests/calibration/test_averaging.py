import numpy as np

from qcdaemon.calibration.averaging import to_average
from qcdaemon.calibration.pipeline import Method
from qcdaemon.calibration.tuning import Trial, ranked


def trials_with(errors):
    rmses = np.sqrt(np.mean(errors**2, axis=1))
    return ranked(Trial(Method(), row, rmse, rmse) for row, rmse in zip(errors, rmses, strict=True))


def test_a_clear_winner_stands_alone():
    errors = np.random.default_rng(0).normal(size=(30, 50))
    for share in (0.3, 0):
        errors[7] *= share
        trials = trials_with(errors)
        assert to_average(trials, 50) == trials[:1]


def test_copies_of_the_best_do_not_crowd_out_other_good_candidates():
    errors = np.random.default_rng(0).normal(size=(40, 200))
    errors[:12] = 0.9 * errors[0] / errors[0].std()
    trials = trials_with(errors)
    chosen = to_average(trials, 50)
    assert chosen[0] is trials[0] and len(set(chosen)) == len(chosen) <= 10
    assert np.mean([trial.errors for trial in chosen], axis=0).std() < 0.7 * trials[0].rmse
