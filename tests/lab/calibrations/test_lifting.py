"""A failed check looks back by time of measurement, and only new evidence ends its suspension."""

import re
from dataclasses import replace

import numpy as np

from qcdaemon.calibration.building import build
from qcdaemon.calibration.library import gather
from qcdaemon.calibration.qcal import lock
from qcdaemon.calibration.recipe import Choices, Recipe

REASON = ("--reason", "for a test")


def lift(site, *options, **expected):
    return site.command("lift", "--name", "iron", *options, *REASON, **expected)


def is_suspended(site, product="DROPS"):
    name = f"PROBE{len(site.lines())}"
    site.measure(f"{product}_{name}_1", percent=100 / site.simulator.gain)
    return any("suspended" in reason for reason in site.judgement(name).reasons)


def test_an_upload_fails_the_check_at_once_and_takes_back_what_would_not_pass(site):
    site.simulator.gain = 1.05
    site.measure("DROPS_LOW_1", percent=92)
    site.measure("DROPS_FINE_1", percent=98)
    site.pairs("A", 8, percent=92)
    assert [site.batch(name).verdict for name in ("LOW", "FINE")] == ["CONFIRM", "PASS"] and is_suspended(site)
    (mail,) = [mail for mail in site.mails if mail["Subject"].startswith("CHECK FAILED")]
    assert re.search(r"DROPS LOW \| 96\.\d % \| 9[12]\.\d % \| in doubt file:", mail.get_body(("plain",)).get_content())
    assert is_suspended(site, "SYRUP")  # it has no pairs to show that the fault is not the instrument's


def test_results_that_came_before_their_spectra_fail_it_at_once_too(site):
    site.simulator.gain = 1.04
    site.upload(*((f"DROPS_A{n}_1", 98) for n in range(3)))
    for n in range(3):
        site.measure(f"DROPS_A{n}_1", percent=98)
    assert site.last_check.agreement.outcome == "FAILED" and site.batch("A2").verdict == "CONFIRM"


def test_after_a_failure_on_scatter_every_batch_gets_a_doubt(site):
    site.measure("DROPS_B1_1")
    for n in range(8):
        site.drop(f"DROPS_A{n}_1")
    site.work()
    site.upload(*((f"DROPS_A{n}_1", 96 if n % 2 else 104) for n in range(8)))
    assert site.batch("B1").verdict == "CONFIRM" and "scatter" in site.doubts("B1")[0].ground.text


def test_a_late_ok_check_on_older_samples_does_not_shorten_the_look_back(site):
    site.measure("DROPS_EARLY_1", percent=96.5)
    for n in range(6):
        site.drop(f"DROPS_OLD{n}_1")
    site.simulator.gain = 1.05
    site.measure("DROPS_LOW_1", percent=92)
    site.upload(*((f"DROPS_OLD{n}_1", 100) for n in range(6)))
    assert site.check().agreement.outcome == "OK"
    site.pairs("NEW", 3, percent=96)
    listed = [batch for _, batch in site.last_check.passed_since]
    assert "LOW" in listed and "EARLY" not in listed
    assert [site.batch(name).verdict for name in ("EARLY", "LOW")] == ["PASS", "CONFIRM"]


def test_a_calibration_from_the_old_spectra_clears_nothing(drifted, calibration, tmp_path):
    library = calibration.library
    kept = np.array([standard != library.standards[0] for standard in library.standards])
    fewer = replace(
        library,
        raw=library.raw[kept],
        standards=tuple(np.array(library.standards)[kept]),
        measurements=tuple(np.array(library.measurements)[kept].tolist()),
    )
    recipe = Recipe(name="plain", pipeline=[Choices(regions=[(1500, 900)], model="pls", scale="restore")])
    (path := tmp_path / "next.qcal").write_bytes(lock(build(fewer, recipe, "mg/mL")))
    printed = drifted.command("activate", path, "--name", "iron", "--waive", "control", *REASON).stdout
    assert "is suspended" in printed and is_suspended(drifted)


def test_a_calibration_made_on_the_changed_instrument_clears_it_but_not_for_the_old_one(drifted, qcal):
    site = drifted
    recipe = Recipe(name="plain", pipeline=[Choices(regions=[(1500, 900)], model="pls", scale="restore")])
    site.activate(lock(build(gather(*site.simulator.calibration_set()), recipe, "mg/mL")))
    site.measure("DROPS_B1_1")
    assert site.batch("B1").verdict == "PASS"
    site.activate(qcal)
    assert is_suspended(site)


def test_samples_from_before_the_failure_do_not_lift_it(site):
    for n in range(6):
        site.drop(f"DROPS_OLD{n}_1")
    site.simulator.gain = 1.04
    site.pairs("DRIFT", 4)
    site.upload(*((f"DROPS_OLD{n}_1", 100) for n in range(6)))
    assert site.check().agreement.outcome == "FAILED" and "no OK check" in lift(site, code=1).stderr


def test_rejected_results_do_not_lift_it(drifted):
    site = drifted
    site.simulator.gain = 1
    site.pairs("FIXED", 6)
    assert site.check().agreement.outcome == "OK"
    site.command("reference", "decide", site.last_check.pairs[0].references[0], "reject", *REASON)
    assert "no OK check" in lift(site, code=1).stderr


def test_results_for_the_batches_at_risk_do_not_spoil_the_repaired_instruments_check(site):
    site.simulator.gain = 1.05
    for n in range(4):
        site.drop(f"DROPS_RISK{n}_1", percent=96)
    site.pairs("DRIFT", 3, percent=96)
    site.measure("DROPS_DURING_1", percent=92)
    site.command("maintenance", "--instrument", "vertex70", "--reason", "a new detector")
    site.simulator.gain = 1
    site.pairs("FIXED", 6)
    site.measure("DROPS_AFTER_1")
    site.upload(*((f"DROPS_RISK{n}_1", 96) for n in range(4)))
    assert (site.check().agreement.outcome, len(site.last_check.pairs)) == ("OK", 6)
    lift(site)
    again = [site.records("rejudge", "DROPS", batch, *REASON)[0]["verdict"] for batch in ("DURING", "AFTER")]
    assert again == ["CONFIRM", "PASS"] and not is_suspended(site)


def test_a_lift_is_for_one_instrument(site):
    (second := site.folder / "second").mkdir()
    site.edit("", '\n[[instrument]]\nname = "second"\nfolder = "second"\nquiet_seconds = 0\n')
    first = site.inbox
    site.simulator.gain = 1.04
    for site.inbox, site.simulator.serial, series in ((first, "1001", "A"), (second, "2002", "B")):
        site.pairs(series, 3)
    site.simulator.gain = 1
    site.inbox, site.simulator.serial = first, "1001"
    site.pairs("FIXED", 6)
    site.command("check")
    assert (
        "--instrument" in lift(site, code=1).stderr
        and "no OK check" in lift(site, "--instrument", "second", code=1).stderr
    )
    lift(site, "--instrument", "vertex70")
    assert not is_suspended(site)
    site.inbox, site.simulator.serial = second, "2002"
    assert is_suspended(site)


def test_pairs_that_wait_are_checked_against_the_calibration_that_scored_them(site, plain_qcal):
    site.simulator.gain = 1.07
    for n in range(8):
        site.drop(f"DROPS_A{n}_1", percent=96)
    site.work()
    site.activate(plain_qcal)
    site.upload(*((f"DROPS_A{n}_1", 96) for n in range(8)))
    assert (site.last_check.agreement.outcome, len(site.last_check.pairs)) == ("FAILED", 8) and is_suspended(site)


def test_good_pairs_of_one_product_hide_no_bias_in_another_and_do_not_lift_it(site):
    def syrup_pairs(series, bias):
        for n in range(3):
            site.drop(f"SYRUP_{series}{n}_1")
        site.work()
        return [f"SYRUP_{series}{n}_1,{8.035 / 2 / bias:.4f},mg/L,2000" for n in range(3)]

    site.pairs("A", 12)
    site.upload(*syrup_pairs("S", 1.04))
    assert site.last_check.agreement.outcome == "FAILED" and is_suspended(site, "SYRUP") and not is_suspended(site)
    site.pairs("B", 6)
    assert site.check().agreement.outcome == "OK" and "no OK check" in lift(site, code=1).stderr
    site.pairs("C", 3)
    site.upload(*syrup_pairs("T", 1))
    site.check()
    assert "for SYRUP" in lift(site).stdout


def test_a_candidate_corrects_a_drift_once_it_has_seen_it_in_each_product(drifted, tmp_path):
    site = drifted
    activate = ("activate", tmp_path / "next.qcal", "--name", "iron", "--waive", "control", *REASON)
    (built,) = site.records("candidate", "--name", "iron", "--out", tmp_path / "next.qcal")
    assert built["gates"]["DROPS agreement"] and not built["gates"]["SYRUP agreement"]
    assert "agreement gate" in site.command(*activate, code=1).stderr
    for number in range(3):
        site.measure(f"SYRUP_T{number}_1")
    site.upload(*(f"SYRUP_T{number}_1,4.0175,mg/L,2000" for number in range(3)))
    site.command("candidate", "--name", "iron", "--out", tmp_path / "next.qcal")
    site.command(*activate)
    site.measure("DROPS_LOW_1", percent=92)
    site.measure("DROPS_GOOD_1", percent=97)
    assert (site.batch("LOW").verdict, site.batch("GOOD").verdict) == ("OOS", "PASS")


def test_a_candidate_whose_latest_samples_disagree_with_the_rest_fails_its_gate(site, tmp_path):
    site.pairs("A", 8)
    site.simulator.gain = 1.06
    site.pairs("B", 6, percent=96)
    (built,) = site.records("candidate", "--name", "iron", "--out", tmp_path / "next.qcal")
    assert not built["gates"]["DROPS agreement"]


def test_an_old_good_pair_spares_no_product(site):
    site.measure("SYRUP_S1_1")
    site.upload("SYRUP_S1_1,4.0175,mg/L,2000")
    site.wait(days=5)
    site.simulator.gain = 1.05
    site.pairs("DRIFT", 3, percent=96)
    assert is_suspended(site, "SYRUP")


def test_a_failed_check_looks_back_past_a_change_of_the_instruments_name(site):
    site.simulator.gain = 1.05
    site.measure("DROPS_LOW_1", percent=92)
    site.edit('name = "vertex70"', 'name = "renamed"')
    site.pairs("DRIFT", 3, percent=96)
    assert site.batch("LOW").verdict == "CONFIRM"
