from dataclasses import replace

import numpy as np
import pytest

from qcdaemon.calibration.left_out import left_out_values
from qcdaemon.calibration.qcal import load_calibration
from qcdaemon.demo.simulator import Simulator
from qcdaemon.demo.story import write_spectra, write_standards
from qcdaemon.demo.substances import GREASE
from qcdaemon.formats.standards import read_standards
from qcdaemon.quality.gates import failed, product_gates
from qcdaemon.records.errors import Refusal
from tests.support import sets
from tests.support.guards import error_and_flags, fit_a_new_crystal, moved, new_samples
from tests.support.safety import PRODUCTS
from tests.support.site import command, records


@pytest.fixture
def new_crystal():
    simulator = Simulator(41)
    simulator.serial = "2002"
    fit_a_new_crystal(simulator)
    return simulator


def failed_gates(calibration):
    return {(p.code, gate.name) for p in PRODUCTS for gate in failed(product_gates(calibration.validation, p), False)}


def test_ten_samples_move_a_calibration_to_a_new_crystal(qcal, calibration, new_crystal, tmp_path):
    spectra, standards = new_samples(new_crystal)
    write_spectra(tmp_path / "new", spectra)
    write_standards(tmp_path / "new.csv", standards)
    (tmp_path / "old.qcal").write_bytes(qcal)
    out = tmp_path / "new.qcal"
    (built,) = records(
        "calibrate", tmp_path / "new", tmp_path / "new.csv", "--from", tmp_path / "old.qcal", "--out", out
    )
    assert built["new_pairs"] == 10 and built["candidate_percent"] < 1 and built["active_percent"] > 5
    new = load_calibration(out)
    error, flagged = error_and_flags(new, new_crystal, 100)
    assert error < 0.6 and flagged < 5 and not failed_gates(new)
    assert new.serials == {"2002"} and "shift of +0.6" in out.with_suffix(".html").read_text("utf-8")
    assert calibration.digest[:12] in new.validation.moved
    assert "first calibration" in command("calibrate", "--from", out, "--out", tmp_path / "c.qcal", code=1).stderr


def test_a_dirty_spectrum_and_a_wrong_value_are_left_out_and_listed(calibration, new_crystal):
    spectra, standards = new_samples(new_crystal)
    spectra[0] = replace(spectra[0], y=spectra[0].y + 0.01 * GREASE)
    standards[5] = replace(standards[5], value=1.1 * standards[5].value)
    new = moved(calibration, spectra, standards)
    assert [line[:12] for line in new.validation.left_out] == ["new0: A spec", "new5: Its va"]
    assert error_and_flags(new, new_crystal, 50)[0] < 0.6


def test_u_comes_from_the_new_samples_each_left_out(calibration, new_crystal):
    spectra, standards = new_samples(new_crystal)
    scattered = [replace(s, value=s.value * (1.02 if n % 4 < 2 else 0.98)) for n, s in enumerate(standards)]
    new = moved(calibration, spectra, scattered)
    assert new.validation.uncertainty.at(10) > 2 * calibration.validation.uncertainty.at(10)
    assert ("DROPS", "uncertainty") in failed_gates(new)
    values = left_out_values(new, {spectrum.measurement for spectrum in spectra[:3]})
    assert np.mean(list(values.values())) == pytest.approx(new.validation.new_samples[0].found)


def test_a_large_move_serves_only_the_products_that_it_was_shown(calibration, new_crystal):
    spectra, standards = new_samples(new_crystal)
    assert failed_gates(moved(calibration, spectra, standards[::2])) == {("SYRUP", "agreement")}


@pytest.mark.parametrize(("count", "change", "words"), [(2, {}, "there are 2"), (4, {"resolution": 8.0}, "8 cm⁻¹")])
def test_too_few_samples_or_another_experiment_are_refused(calibration, new_crystal, count, change, words):
    spectra, standards = new_samples(new_crystal, count)
    with pytest.raises(Refusal, match=words):
        moved(calibration, [replace(spectrum, **change) for spectrum in spectra], standards)


def test_real_spectra_of_another_instrument_move_by_their_mean_difference(data):
    old = sets.calibrated(data, "corn")
    standards, _ = read_standards((data / "sets" / "corn" / "reference.csv").read_bytes())
    unseen = [replace(standard, split="train") for standard in standards if standard.split == "test"]
    new = moved(old, sets.spectra(data, "corn", "spectra_mp5.csv"), unseen[:10])
    before, after = new.validation.new_errors
    assert "mean difference" in new.validation.moved and after < before / 4
