import hashlib
import subprocess
import sys

import pytest

from qcdaemon.demo.simulator import Simulator
from qcdaemon.demo.story import write_spectra, write_standards
from tests.support.site import command, records


def test_calibrate_then_predict(tmp_path):
    simulator = Simulator(21)
    spectra, standards = simulator.calibration_set(40)
    write_spectra(tmp_path / "spectra", spectra)
    write_standards(tmp_path / "reference.csv", standards)
    out = tmp_path / "iron.qcal"
    (built,) = records("calibrate", tmp_path / "spectra", tmp_path / "reference.csv", "--unit", "mg/mL", "--out", out)
    assert built["digest"] == hashlib.sha256(out.read_bytes()).hexdigest()
    assert built["rmsep"] < 0.15 and built["q2"] > 0.99 and built["gates"]["permutation"]
    assert built["digest"] in out.with_suffix(".html").read_text("utf-8")
    write_spectra(tmp_path / "new", simulator.measure("X", simulator.lot("DROPS", 90), 1))
    (predicted,) = records("predict", out, tmp_path / "new")
    assert (predicted["sample_id"], predicted["flags"]) == ("X", [])
    assert predicted["value"] == pytest.approx(11.25, abs=predicted["uncertainty"])
    assert (
        "no such recipe" in command("calibrate", out, out, "--unit", "g", "--out", out, "--recipe", "x", code=1).stderr
    )


def test_prediction_needs_numpy_alone(qcal, tmp_path, good):
    (tmp_path / "a.qcal").write_bytes(qcal)
    write_spectra(tmp_path, [good])
    script = "import sys; from qcdaemon.cli import cli; cli(['predict', 'a.qcal', 'A.0'], standalone_mode=False);"
    script += "assert not {'scipy', 'sklearn', 'pydantic', 'jinja2'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
