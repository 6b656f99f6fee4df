"""Small, mixed or odd sets of standards give a sound calibration, or fail a gate."""

from dataclasses import replace

import numpy as np
import pytest

from qcdaemon.calibration.qcal import lock
from qcdaemon.demo.simulator import PRODUCTS as LABELS
from qcdaemon.demo.simulator import Simulator, Solution
from qcdaemon.demo.story import write_spectra, write_standards
from qcdaemon.demo.substances import FOREIGN
from qcdaemon.quality.gates import failed, product_gates
from qcdaemon.records.calibrations import Standard
from tests.support.guards import calibrated, fit_a_new_crystal, moved, new_samples
from tests.support.real_air import RealAir
from tests.support.safety import PRODUCTS, verdicts
from tests.support.site import command


def meets_gates(calibration):
    return not any(failed(product_gates(calibration.validation, product), False) for product in PRODUCTS)


def measured(simulator, samples):
    spectra, standards = [], []
    for number, (product, solution) in enumerate(samples):
        spectra += simulator.measure(f"n{number}", solution)
        standards.append(Standard(f"n{number}", simulator.assay(solution), f"N{number}", "train", product))
    return spectra, standards


def routine(simulator, products):
    return [(product, simulator.lot(product, simulator.rng.uniform(98, 102))) for product in products]


class OtherCrystal(Simulator):
    """It has a band of its own, which the background does not cancel."""

    def _aged(self, seen):
        return super()._aged(seen) + 0.01 * FOREIGN["silicone"]


def test_a_move_by_mean_difference_needs_samples_beyond_both_limits(calibration):
    simulator = OtherCrystal(41)
    fit_a_new_crystal(simulator)
    simulator.gain = 0.6
    new = moved(calibration, *measured(simulator, routine(simulator, ["DROPS", "SYRUP"] * 5)))
    (gate,) = failed(product_gates(new.validation, PRODUCTS[0]), waived=True)
    assert "beyond both limits" in gate.remedy


def test_syrup_standards_do_not_clear_a_failure_of_drops(site, calibration):
    """The drops read 98% and hold 93.5%. The syrup is read rightly."""
    for number in range(4):
        site.drop(f"DROPS_F{number}_1", 98)
        site.drop(f"SYRUP_F{number}_1", 100)
    site.work()
    site.upload(*[(f"DROPS_F{n}_1", 93.5) for n in range(4)], *[f"SYRUP_F{n}_1,8.035,mg/mL,1" for n in range(4)])
    assert "DROPS" in {failure.product for failure in site.check().agreement.failures}
    site.wait(hours=1)
    new = moved(calibration, *measured(site.simulator, routine(site.simulator, ["SYRUP"] * 8)))
    site.activate(lock(new))
    site.measure("DROPS_X_1", 98)
    assert site.judgement("X").verdict != "PASS"


@pytest.mark.parametrize(("samples", "substance"), [(16, "macrogol")])
def test_a_small_set_that_meets_its_gates_passes_no_weak_batch_with_a_foreign_substance(samples, substance):
    simulator = Simulator(1)
    small = calibrated(simulator, lambda s: s.calibration_set(samples))
    found = verdicts(small, simulator, lambda s, p: replace(s.lot(p, 92), foreign=(substance, 0.001)), 40)
    assert not (meets_gates(small) and found["PASS"]), found


def test_a_move_by_standards_in_plain_water_fails_a_gate(calibration):
    simulator = Simulator(41)
    fit_a_new_crystal(simulator)
    new = moved(calibration, *measured(simulator, [("", Solution(c, 0, 0, 0)) for c in np.linspace(7, 14, 10)]))
    assert not meets_gates(new)


def test_the_sound_standards_of_a_third_product_are_kept():
    def with_a_third(simulator):
        spectra, standards = simulator.calibration_set()
        lots = [LABELS["DROPS"].diluted(1) for _ in range(12)]
        lots = [
            replace(lot, iron=iron, foreign=("glycerol", 0.03 * simulator.rng.uniform(0.8, 1.2)))
            for lot, iron in zip(lots, np.linspace(8.75, 16.25, 12), strict=True)
        ]
        more, known = measured(simulator, [("ELIXIR", lot) for lot in lots])
        return spectra + more, standards + known

    assert not calibrated(Simulator(3), with_a_third).validation.left_out


def test_new_values_that_are_all_zero_are_refused(qcal, tmp_path):
    spectra, standards = new_samples(Simulator(41), 4)
    write_spectra(tmp_path / "new", spectra)
    write_standards(tmp_path / "new.csv", [replace(standard, value=0) for standard in standards])
    (tmp_path / "old.qcal").write_bytes(qcal)
    files = tmp_path / "new", tmp_path / "new.csv"
    command("calibrate", *files, "--from", tmp_path / "old.qcal", "--out", tmp_path / "new.qcal", code=1)


def test_a_move_by_text_exports_keeps_the_least_number_of_scans(calibration):
    spectra, standards = new_samples(Simulator(41), 4)
    exports = [replace(s, kind=None, resolution=None, scans=None, processing=None) for s in spectra]
    assert moved(calibration, exports, standards).predictor.acquisition.scans == 128


def test_standards_so_noisy_that_silica_could_pass_a_syrup_of_92_percent_fail_the_guards_gate(data):
    noisy = calibrated(RealAir(data, 3005))
    assert [gate.name for gate in failed(product_gates(noisy.validation, PRODUCTS[1]), False)] == ["guards"]
