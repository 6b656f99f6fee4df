from dataclasses import replace

import pytest

from benchmarks import safety
from qcdaemon.calibration.building import build
from qcdaemon.calibration.library import gather
from qcdaemon.calibration.qcal import lock
from qcdaemon.calibration.recipe import load_recipe
from qcdaemon.demo.simulator import Simulator
from qcdaemon.quality.gates import failed, product_gates
from qcdaemon.records.batches import Verdict
from qcdaemon.records.errors import Refusal


def test_no_faulty_batch_passes_and_good_ones_do(calibration):
    simulator = Simulator(77)
    assert safety.verdicts(calibration, simulator, safety.faulty, 2000)[Verdict.PASS] == 0
    assert safety.verdicts(calibration, simulator, safety.good, 1000)[Verdict.PASS] >= 970


def test_dilutions_need_the_waiver_and_it_is_printed(bare_site):
    dilutions = lock(
        build(gather(*Simulator(2).calibration_set(dilutions_only=True)), load_recipe("iron-atr"), "mg/mL")
    )
    with pytest.raises(Refusal, match=r"specificity gate.*vary apart"):
        bare_site.activate(dilutions)
    bare_site.activate(dilutions, waive=True)
    bare_site.measure("DROPS_B1_1")
    assert "waived" in bare_site.report("B1").read_text("utf-8")
    assert "for a test" in bare_site.mails[0].get_body(("plain",)).get_content()


def test_the_papers_recipe_is_too_uncertain_and_that_cannot_be_waived(bare_site, calibration):
    with pytest.raises(Refusal, match="uncertainty gate"):
        bare_site.activate(lock(build(calibration.library, load_recipe("paper"), "mg/mL")), waive=True)


@pytest.mark.parametrize(
    "change",
    [
        (lambda e: replace(e, value=e.value * 1.05)),
        (lambda e: replace(e, flags=("residual",)) if e.standard.sample_id.endswith("96") else e),
        (lambda e: replace(e, standard=replace(e.standard, product="SYRUP"))),
        (
            lambda e: replace(
                e, value=(e.value + 12.5) / 2, standard=replace(e.standard, value=(e.standard.value + 12.5) / 2)
            )
        ),
    ],
    ids=["wrong", "flagged", "another product's", "too narrow"],
)
def test_challenge_samples_must_be_right_unflagged_and_wide(calibration, change):
    v = calibration.validation
    changed = replace(v, estimates=tuple(change(e) if e.standard.split == "challenge" else e for e in v.estimates))
    assert not failed(product_gates(v, safety.PRODUCTS[0]), False)
    assert [gate.name for gate in failed(product_gates(changed, safety.PRODUCTS[0]), False)] == ["specificity"]


def test_activate_prints_each_pass_window(bare_site, qcal, tmp_path):
    (path := tmp_path / "iron.qcal").write_bytes(qcal)
    output = bare_site.command("activate", path, "--name", "Iron", "--reason", "validated").stdout
    assert "DROPS. PASS window: 95." in output and "SYRUP. PASS window: 3.8" in output
    assert "no product uses" in bare_site.command("activate", path, "--name", "zinc", "--reason", "x", code=1).stderr


def test_settings_that_break_a_gate_hold_that_products_spectra(site):
    site.edit("dilution = 2 ", "dilution = 20 ")
    site.measure("DROPS_B1_1")
    site.measure("SYRUP_S1_1")
    assert "range gate" in site.held["DROPS_B1_1.0"] and site.batch("S1").verdict is Verdict.PASS
    assert not site.records("status")[0]["healthy"]
    site.edit("dilution = 20 ", "dilution = 2 ")
    site.work()
    assert site.batch("B1").verdict is Verdict.PASS and not site.held
