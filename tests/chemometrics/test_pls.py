import numpy as np
import pytest

from qcdaemon.calibration.folds import Folds, Prepared, out_of_fold
from qcdaemon.calibration.pipeline import Method, Training, fit_pipeline
from qcdaemon.chemometrics.pls import fit_pls, vip
from qcdaemon.chemometrics.splitting import leave_one_out
from tests.support.sets import matrix, oracle


@pytest.fixture
def gasoline(data):
    axis, x, y = matrix(data, "gasoline")
    return Training(axis, x[:50], y[:50, None], np.arange(50)), x[50:]


def test_pls_predictions_equal_rs(data, gasoline):
    train, test = gasoline
    found = [fit_pipeline(Method(components=a), train).trace(test).value for a in range(1, 11)]
    expected = oracle(data, "pls_gasoline")["test_predictions_by_sample_then_component"]
    assert np.abs(np.transpose(found) - expected).max() < 1e-8


def test_leave_one_out_errors_equal_rs(data, gasoline):
    train, method = gasoline[0], Method(components=10)
    folds = Folds(Prepared(train, method), method, leave_one_out(train.groups, train.y))
    errors = [out_of_fold(folds.predict_with(a), folds.train) - train.y for a in range(1, 11)]
    assert (
        np.abs(np.sqrt(np.mean(np.square(errors), axis=1)) - oracle(data, "pls_gasoline")["rmsecv_loo"][1:]).max()
        < 1e-8
    )


def test_scores_and_vip_equal_rs(data, gasoline):
    pls = fit_pls(gasoline[0].raw, gasoline[0].y, 3)
    assert np.allclose(np.abs(pls.scores), np.abs(oracle(data, "pls_gasoline")["scores_3_sign_arbitrary"]), atol=1e-8)
    assert np.allclose(vip(pls, gasoline[0].y), oracle(data, "mdatools_limits")["vip_gasoline_3"], atol=1e-8)
