import json
import zipfile
from dataclasses import replace
from datetime import timedelta

import pytest

from qcdaemon.calibration.qcal import lock
from qcdaemon.console.app import create_app
from qcdaemon.demo.method_validation import validate_method, write_study
from qcdaemon.demo.simulator import Simulator
from qcdaemon.records.batches import Verdict
from qcdaemon.records.errors import Refusal
from tests.support.console import Visitor
from tests.support.site import PASSWORD, eventually, records

NEW_PRODUCT = """
[[product]]
code = "JUNIOR"
name = "Junior drops"
calibration = "iron"
label_claim = "25 mg/mL"
basis = "Fe"
dilution = 2
limits = ["94.0 %", "106.0 %"]
"""


def adding(site, digest, product="DROPS"):
    folder = site.folder / "study"
    write_study(folder, Simulator(7, start=site.now - timedelta(days=2)), product=product)
    return "validation", "add", digest[:12], folder / "spectra", folder / "reference.csv"


def test_only_a_passed_and_signed_validation_supplies_a_new_products_challenge_samples(site, calibration):
    site.edit("", NEW_PRODUCT)
    site.measure("JUNIOR_B1_1")
    reason = ("--reason", "for a test")
    site.command(*adding(site, calibration.digest, "DROPS"), *reason)
    site.command(*adding(site, calibration.digest, "JUNIOR"), "--repeatability", 0.01, *reason)
    site.command(*adding(site, calibration.digest, "JUNIOR"), *reason)
    site.command("validation", "sign", 1, *reason)
    assert "no challenge samples" in site.command("validation", "sign", 2, *reason).stdout
    site.work()
    assert len(site.held) == 3 and all("specificity" in cause for cause in site.held.values())
    with site.serving():
        site.command("validation", "sign", 3, *reason)
        eventually(lambda: [line.verdict for line in site.lines("B1")] == [Verdict.PASS])
    assert [found["passed"] for found in site.records("validation", "list")] == [True, False, True]
    assert site.records("audit", "verify")[0]["ok"]


def test_supplied_samples_do_not_hide_a_failed_one_of_the_calibrations_own(bare_site, calibration):
    estimates = [
        replace(e, value=e.value + 2) if e.standard.sample_id == "DROPS-challenge96" else e
        for e in calibration.validation.estimates
    ]
    qcal = lock(replace(calibration, validation=replace(calibration.validation, estimates=tuple(estimates))))
    bare_site.activate(qcal, waive=("specificity",))
    assert validate_method(bare_site.lab, bare_site.folder / "study", bare_site.now).result.passed
    with pytest.raises(Refusal, match="DROPS-challenge96 is more than 2U off"):
        bare_site.activate(qcal)


def test_one_person_adds_it_and_qa_signs_it_once(site, calibration):
    site.edit("", "[console]\n")
    site.add_accounts()
    add = adding(site, calibration.digest)
    assert "role" in site.signed("viewer", *add, code=1).stderr
    site.signed("analyst", *add)
    site.signed("qa", *add)
    assert "role" in site.signed("analyst", "validation", "sign", 2, code=1).stderr
    assert "another signs" in site.signed("qa", "validation", "sign", 2, code=1).stderr
    qa = Visitor(create_app(site.lab.settings), "qa")
    page = qa.get(f"/calibrations/{calibration.digest}").text
    assert "Sign method validation 1" in page and "Sign method validation 2" not in page
    assert "Not signed" in qa.get("/validations/1").text
    assert qa.post("/validations/sign", validation=1, reason="VR-7", password=PASSWORD).status_code == 303
    assert "Signed by The qa" in qa.get("/validations/1").text
    assert "already signed" in site.signed("qa", "validation", "sign", 1, code=1).stderr
    assert "Method validation 1, PASSED, signed by The qa: VR-7" in site.command("calibrations").stdout
    report = qa.get(f"/calibrations/{calibration.digest}/report").text
    assert all(text in report for text in ("who submitted it", "serial 1001", "DROPS-cal01"))
    assert "External" not in report


def test_the_bundle_holds_the_report_and_all_that_reproduces_it(site, tmp_path):
    kept = validate_method(site.lab, tmp_path / "study", site.now)
    site.measure("DROPS_B1_1")
    site.command("export", tmp_path / "b.zip", "--product", "DROPS", "--batch", "B1")
    with zipfile.ZipFile(tmp_path / "b.zip") as bundle:
        bundle.extractall(tmp_path / "b")
        rows = json.loads(bundle.read("records.json"))
    folder = tmp_path / "b" / "validations" / "1"
    assert "Accepted by" in (folder / "signed.html").read_text("utf-8") and (folder / "report.html").exists()
    assert "signed method validation 1 as PASSED" in {row["meaning"] for row in rows["signature"]}
    files = (*tmp_path.glob("b/calibrations/*.qcal"), folder / "spectra", *folder.glob("reference/*"))
    (again,) = records("validate", *files, "--out", tmp_path / "r.html")
    assert again["intermediate_precision_percent"] == kept.result.intermediate_precision


def test_a_site_takes_none_for_an_unknown_calibration_or_from_simulated_spectra(site, calibration):
    add = [*adding(site, calibration.digest), "--reason", "for a test"]
    site.edit("simulated = true", "simulated = false")
    assert "practice site" in site.command(*add, code=1).stderr
    add[2] = site.folder / "other.qcal"
    add[2].write_bytes(lock(replace(calibration, recipe="{}")))
    assert "Submit it first" in site.command(*add, code=1).stderr
    assert not site.records("validation", "list")
