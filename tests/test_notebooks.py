import numpy as np
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import qcdaemon
from qcdaemon.calibration.pipeline import Method, fit_pipeline
from qcdaemon.demo.simulator import Simulator
from qcdaemon.demo.story import write_spectra


@pytest.mark.parametrize("name", ["SNV", "PLSLSSVMRegressor"])
def test_the_estimators_pass_scikit_learns_checks(name):
    results = check_estimator(getattr(qcdaemon, name)(), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 30


def test_the_estimators_give_what_a_calibration_does(calibration):
    data = calibration.library.training()
    model = make_pipeline(qcdaemon.SNV(), qcdaemon.PLSLSSVMRegressor(4, sigma=3, gamma=100)).fit(data.raw, data.y)
    own = fit_pipeline(Method(steps=("snv",), model="pls-lssvm", components=4, sigma=3, gamma=100), data)
    assert np.allclose(model.predict(calibration.library.raw), own.trace(calibration.library.raw).value)


def test_read_load_and_predict(qcal, tmp_path):
    simulator = Simulator(2)
    write_spectra(tmp_path / "new", simulator.measure("A", simulator.lot("DROPS")))
    (tmp_path / "iron.qcal").write_bytes(qcal)
    predictions = qcdaemon.load_calibration(str(tmp_path / "iron.qcal")).predict(
        qcdaemon.read_spectra(str(tmp_path / "new"))
    )
    assert [prediction.value for prediction in predictions] == pytest.approx([12.5] * 3, rel=0.015)
