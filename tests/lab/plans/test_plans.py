import csv
import shutil

import pytest

from qcdaemon.lab.audit.verifying import verify
from qcdaemon.lab.calibrations.activating import suitability_by_product
from qcdaemon.lab.plans.builds import request_build, submit_build
from qcdaemon.lab.plans.planning import begin_plan, plan_product
from qcdaemon.lab.plans.standards import set_spectra_aside, standards_of, type_values, upload_values
from qcdaemon.lab.plans.steps import measuring_now
from qcdaemon.quality.sample_sets import Request
from qcdaemon.records.errors import Refusal
from qcdaemon.records.plans import Purpose
from qcdaemon.reporting.plans import reference_table
from qcdaemon.store import plans
from tests.support.console import Visitor
from tests.support.plans import built, design, formula, measure_and_assay, only_drops
from tests.support.site import records


@pytest.fixture
def plan(site):
    return plan_product(site.lab, "DROPS", Request(formula()), "tester", site.now)[0]


def counts(site, plan):
    return {standard.name: len(standard.files) for standard in standards_of(site.lab, plan) if standard.files}


def values(site):
    return plans.values_of(site.lab.db, 1)


def failed_gates(site, digest):
    fits = suitability_by_product(site.lab, site.lab.calibration(digest), "iron")
    return [gate for fit in fits for gate in fit.gates if not gate.passed]


def test_the_command_plans_both_products_and_they_calibrate(bare_site, tmp_path):
    site = bare_site
    for product in ("DROPS", "SYRUP"):
        options = [part for text in formula(product) for part in ("--excipient", text)]
        (told,) = site.records("plan", product.lower(), *options, "--out", tmp_path / f"{product}.csv")
        assert (told["plan"], told["samples"]) == (1, 36)
    rows = list(csv.DictReader((tmp_path / "SYRUP.csv").read_text().splitlines()))
    assert list(rows[0]) == ["sample_id", "value", "split", "product", "sucrose", "sorbitol", "citrate"]
    assert f"{float(rows[0]['value']) * 10 / 0.20087:.1f}" in (tmp_path / "SYRUP.html").read_text(encoding="utf-8")
    assert "exists already" in site.command("plan", "SYRUP", *options, "--out", told["table"], code=1).stderr

    plan = plans.numbered(site.lab.db, 1)
    measure_and_assay(site, plan)
    assert not site.held and not site.lines() and not site.mails
    assert not failed_gates(site, built(site, plan, "iron-atr").digest)
    assert not verify(site.lab).faults
    arguments = (site.inbox, told["table"], "--unit", "mg/mL", "--recipe", "pls", "--out", tmp_path / "a.qcal")
    assert records("calibrate", *arguments)[0]["gates"]["permutation"]


def test_a_standard_is_known_however_its_name_is_typed(site, plan):
    for name in ("plan1-1", "PLAN1_01_1", "Plan 1-02"):
        site.measure(name, replicates=2)
    site.measure("PLAN1-37", replicates=1)
    assert counts(site, plan) == {"PLAN1-01": 4, "PLAN1-02": 2}
    assert measuring_now(site.lab, site.now)[1] == "PLAN1-02: 2 of 3 received."
    assert list(site.held) == ["PLAN1-37.0"]
    (site.inbox / "PLAN1-37.0").rename(site.inbox / "PLAN1-02.7")
    site.rename("PLAN1_01_1", "PLAN1-03")
    shutil.copy(site.inbox / "plan1-1.0", site.inbox / "plan1-1.5")
    site.work()
    assert counts(site, plan) == {"PLAN1-01": 2, "PLAN1-02": 3, "PLAN1-03": 2} and not site.held
    for old, new in (("PLAN1-03", "PLAN1-99"), ("PLAN1-99", "PLAN1_01_1")):
        site.rename(old, new)
        site.work()
    assert counts(site, plan) == {"PLAN1-01": 4, "PLAN1-02": 3} and not site.held


@pytest.mark.parametrize("seen_first", [True, False])
def test_a_standard_renamed_as_a_batch_gives_no_pass(site, plan, seen_first):
    (site.measure if seen_first else site.drop)("PLAN1-01")
    site.rename("PLAN1-01", "DROPS_B1_1")
    site.work()
    assert [line.verdict for line in site.lines()] == ([] if seen_first else ["CONFIRM"])
    if seen_first:
        site.add_accounts()
        refused = site.signed("analyst", "reassign", *site.held, "--product", "DROPS", "--batch", "B1", code=1)
        assert "needs the role qa" in refused.stderr


@pytest.mark.parametrize("recorded", ["DROPS_B1001_1", "B1001"])
def test_a_failing_batch_cannot_be_hidden_among_the_standards(site, plan, recorded):
    site.measure("PLAN1-01", percent=90, sample_name=recorded)
    site.measure("DROPS_B1001_1")
    assert site.batch("B1001").verdict == "CONFIRM"


def test_values_come_from_aas_files_and_a_growing_file_undoes_no_correction(site, plan):
    first, second = (standard.preparation.iron for standard in standards_of(site.lab, plan)[:2])
    rows = (f"PLAN1-01,{first:.3f},mg/L,1000", f"plan1-1,{first + 0.2:.3f},mg/L,1000", f"PLAN1-02,{second},mg/L,10")
    upload = site.upload(*rows, f"PLAN1-02,{second},mg/L,", "PLAN9-01,5,mg/L,1000")
    assert [row.fate for row in upload.rows] == ["accepted", "accepted", "refused", "refused", "refused"]
    assert values(site) == {"PLAN1-01": pytest.approx(first + 0.1)}
    site.upload(*rows[:2], f"PLAN1-01,{first + 0.4:.3f},mg/L,1000")
    assert values(site) == {"PLAN1-01": pytest.approx(first + 0.2)}
    site.upload(rows[0], correction="the others were another flask")
    assert values(site) == {"PLAN1-01": pytest.approx(first)}
    type_values(site.lab, plan, {"PLAN1-01": f"{first:.2f}".replace(".", ",")}, "tester", site.now)
    assert [row.fate for row in site.upload(*rows[:2]).rows] == ["skipped"] * 2
    assert values(site) == {"PLAN1-01": round(first, 2)} and not site.records("reference", "list")


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("sample_id,value\nPLAN1-01,{near}\nPLAN1-02,125", "PLAN1-02: it comes to 125 mg/mL"),
        ("sample_id,value\nPLAN1-01,{near}\nPLAN2-01,12", "PLAN2-01 is not a sample of plan 1"),
        ("sample_id,value\nPLAN1-01,{near}\nplan1-1,{near}", "listed twice"),
        ("sample_id,value,unit\nPLAN1-01,{near},mg/L", "Check its unit"),
        ("sample_id,value,dilution\nPLAN1-01,{near},1000", "AAS page"),
    ],
)
def test_a_doubtful_table_enters_no_value(site, plan, table, cause):
    planned = standards_of(site.lab, plan)[0].preparation.iron
    with pytest.raises(Refusal, match=cause):
        upload_values(site.lab, plan, table.format(near=planned + 0.25).encode(), "tester", site.now)
    assert not values(site)


def test_a_move_says_what_it_left_out_and_an_outdated_build_is_not_submitted(site):
    only_drops(site)
    site.simulator.gain = 1.08
    plan = begin_plan(site.lab, "iron", Purpose.MOVE, "vertex70", "tester", site.now)
    design(site, plan, samples=12)
    measure_and_assay(site, plan)
    set_spectra_aside(site.lab, plan, ["PLAN1-03"], site.signature(reason="a bubble"))
    with pytest.raises(Refusal, match="missing for PLAN1-03"):
        request_build(site.lab, plan, None, False, False, "tester", site.now)
    digest = built(site, plan, leave_out=True).digest
    validation = site.lab.calibration(digest).validation
    assert not failed_gates(site, digest) and validation.new_errors[1] < 1.5 < 6 < validation.new_errors[0]
    assert "set 3 of its spectra aside: a bubble" in validation.left_out[-1]
    measure_and_assay(site, plan)
    with pytest.raises(Refusal, match="changed since it was built"):
        submit_build(site.lab, plan, digest, site.signature(), site.now)


def test_a_candidate_is_built_and_its_approver_sees_the_comparison(site, app):
    plan = begin_plan(site.lab, "iron", Purpose.CANDIDATE, "vertex70", "tester", site.now)
    assert "no new pairs" in built(site, plan).error
    analyst = Visitor(app, "analyst")
    assert "It could not be built. The calibration has no new pairs" in analyst.read("/plans/1")
    site.pairs("A", 7)
    digest = built(site, plan).digest
    assert analyst.submit("/plans/1", "Submit").startswith("Submitted")
    assert "On 7 new samples, each left out in turn" in Visitor(app, "qa").read(f"/calibrations/{digest}")


def test_a_planned_amount_is_no_aas_value(site, plan):
    table = reference_table(plans.sets_of(site.lab.db, 1)).decode()
    planned = standards_of(site.lab, plan)[0].preparation.iron
    table = table.replace(f"PLAN1-01,{planned},", f"PLAN1-01,{planned + 0.25},")
    changed, as_planned = upload_values(site.lab, plan, table.encode(), "tester", site.now)
    assert (changed, len(as_planned), list(values(site))) == (["PLAN1-01"], 35, ["PLAN1-01"])


def test_what_may_be_no_standard_is_held(site, plan):
    site.measure("PLAN1-01")
    site.measure("PLAN1-37", replicates=1)
    site.wait(hours=2)
    site.measure("PLAN1-01", percent=85, replicates=1)
    design(site, plan, validates=True)
    site.work()
    assert counts(site, plan) == {"PLAN1-01": 3} and "already had all its spectra" in site.held["PLAN1-01.3"]

    site.edit("", '[[instrument]]\nname = "alpha"\nfolder = "alpha"\n')
    design(site, begin_plan(site.lab, "iron", Purpose.MOVE, "alpha", "tester", site.now), samples=12)
    site.measure("PLAN2-01", replicates=1)
    assert "is for alpha" in site.held["PLAN2-01.0"]


def test_a_constant_sample_name_holds_no_standard(site, plan):
    site.edit('names = "{product}_{batch}_{sample}"', 'product = "DROPS"\nnames = "{batch}"')
    site.measure("PLAN1-01", sample_name="Drops 25 mg")
    assert counts(site, plan) == {"PLAN1-01": 3}


@pytest.mark.parametrize("change", ["a value", "a name"])
def test_a_calibration_whose_standards_changed_is_neither_approved_nor_used(site, change):
    only_drops(site)
    plan = begin_plan(site.lab, "iron", Purpose.MOVE, "vertex70", "tester", site.now)
    design(site, plan, samples=12)
    design(site, plan, validates=True)
    measure_and_assay(site, plan)
    qcal = site.lab.db.content(built(site, plan).digest)
    site.activate(qcal)
    site.measure("PLAN1-02", percent=85, replicates=1)
    site.measure("DROPS_B1_1")
    assert site.batch("B1").verdict == "PASS" and list(site.held) == ["PLAN1-02.3"]

    if change == "a value":
        type_values(site.lab, plan, {"PLAN1-01": f"{values(site)['PLAN1-01'] * 0.96:.2f}"}, "tester", site.now)
    else:
        site.rename("PLAN1-01", "PLAN1-13")
    site.work()
    site.measure("DROPS_B2_1")
    assert "changed since it was built" in site.held["DROPS_B2_1.0"]
    with pytest.raises(Refusal, match="changed since it was built"):
        site.activate(qcal)
