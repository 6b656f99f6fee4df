import re
from importlib.resources import files

import pytest

from qcdaemon.calibration.building import build
from qcdaemon.calibration.library import gather
from qcdaemon.calibration.qcal import lock, unlock
from qcdaemon.calibration.recipe import load_recipe
from qcdaemon.demo.simulator import Simulator
from qcdaemon.records.accounts import Role
from qcdaemon.records.batches import Verdict
from qcdaemon.records.errors import Refusal


def test_who_submits_a_calibration_cannot_approve_it(bare_site, qcal, tmp_path):
    (path := tmp_path / "iron.qcal").write_bytes(qcal)
    bare_site.add_accounts()
    for _ in range(2):
        assert "another approves" in bare_site.signed("qa", "activate", path, "--name", "iron", code=1).stderr
        bare_site.signed("qa", "submit", path)
    bare_site.add_account("second", "The second", Role.QA)
    assert "PASS window" in bare_site.signed("second", "activate", path, "--name", "iron").stdout


def test_the_example_opens_and_serves_only_a_simulated_site(bare_site, good):
    example = files("qcdaemon.calibrations").joinpath("example-simulated.qcal").read_bytes()
    assert unlock(example).predict([good])[0].value == pytest.approx(12.5, rel=0.02)
    bare_site.edit("simulated = true", "")
    with pytest.raises(Refusal, match="simulated spectra"):
        bare_site.activate(example, waive=("specificity", "control"))


def test_dilutions_need_the_waiver_and_it_is_printed(bare_site):
    dilutions = lock(
        build(gather(*Simulator(2).calibration_set(dilutions_only=True)), load_recipe("iron-atr"), "mg/mL")
    )
    with pytest.raises(Refusal, match=r"specificity gate.*vary apart"):
        bare_site.activate(dilutions)
    bare_site.activate(dilutions, waive=("specificity", "control"))
    bare_site.measure("DROPS_B1_1")
    assert "waived" in bare_site.report("B1").read_text("utf-8")
    assert "for a test" in bare_site.mails[0].get_body(("plain",)).get_content()


def test_the_papers_recipe_is_too_uncertain_and_that_cannot_be_waived(bare_site, calibration):
    with pytest.raises(Refusal, match="uncertainty gate"):
        bare_site.activate(
            lock(build(calibration.library, load_recipe("paper"), "mg/mL")), waive=("specificity", "control")
        )


def test_activate_prints_each_pass_window(bare_site, qcal, tmp_path):
    (path := tmp_path / "iron.qcal").write_bytes(qcal)
    output = bare_site.command("activate", path, "--name", "Iron", "--reason", "validated").stdout
    assert re.search(r"DROPS. PASS window: 9[45]\.\d\d–10[45]", output) and re.search(
        r"SYRUP. PASS window: 3\.[78]", output
    )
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
