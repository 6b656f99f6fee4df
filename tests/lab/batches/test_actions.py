from contextlib import closing

import pytest

from qcdaemon.demo.simulator import on_dirty_crystal
from qcdaemon.lab.batches import actions
from qcdaemon.records.batches import Verdict
from qcdaemon.records.errors import Refusal
from qcdaemon.service.scoring import Scoring
from tests.support.site import eventually

REASON = ("--reason", "for a test")


def test_one_signature_invalidates_a_sample_and_every_attempt_stays_on_the_report(site):
    site.measure("DROPS_B1_1", solution=on_dirty_crystal(site.simulator.lot("DROPS")))
    site.measure("DROPS_B1_2")
    assert site.batch("B1").verdict is Verdict.INVALID
    (done,) = site.records("invalidate", "drops", "b1", "--sample", 1, "--reason", "the crystal was dirty")
    report = site.report("B1").read_text("utf-8")
    assert done["verdict"] == "PASS" and report.count("<td>invalidated") == 3
    assert "the crystal was dirty" in report and "(unsigned). Reason" in report


def test_invalidating_or_rejudging_does_not_clear_evidence_that_still_stands(site):
    site.measure("DROPS_B1_1", percent=90, replicates=4)
    site.command("invalidate", "DROPS", "B1", "--file", "DROPS_B1_1.0", "--investigation", "INV-1", *REASON)
    site.command("rejudge", "DROPS", "B1", *REASON)
    assert (site.batch("B1").verdict, site.batch("B1").revision) == (Verdict.OOS, 3)


def test_rejudging_takes_todays_settings_and_old_reports_stay(site):
    site.measure("DROPS_B1_1", percent=92)
    first = site.report("B1").read_bytes(), site.report("B1")
    site.edit('"94.0 %", "106.0 %"', '"90.0 %", "110.0 %"')
    site.command("rejudge", "DROPS", "B1", *REASON)
    assert (site.batch("B1").verdict, site.batch("B1").spectra) == (Verdict.PASS, 3) and first[1].read_bytes() == first[
        0
    ]
    assert "90.0 %" in site.records("audit", "list", "settings changed")[0]["detail"]


def test_no_signed_action_gives_a_pass_on_spectra_while_the_calibration_is_suspended(site):
    site.measure("DROPS_B1_1", percent=90)
    site.measure("DROPS_B1_2")
    site.simulator.gain = 1.035
    site.pairs("DRIFT", 7)
    site.check()
    for action in (["invalidate", "--sample", 1, "--investigation", "INV-1"], ["rejudge"]):
        assert site.records(*action, "DROPS", "B1", *REASON)[0]["verdict"] == "CONFIRM"


def test_settling_an_oos_needs_a_result_and_an_investigation_and_new_evidence_still_counts(site):
    site.measure("DROPS_B1_1", percent=92)
    assert "no accepted AAS result" in site.command("settle", "DROPS", "B1", *REASON, code=1).stderr
    site.upload(("DROPS_B1_1", 99))
    assert "investigation" in site.command("settle", "DROPS", "B1", *REASON, code=1).stderr
    site.command("settle", "DROPS", "B1", "--investigation", "INV-7", *REASON)
    assert (site.batch("B1").verdict, site.batch("B1").result) == (Verdict.PASS, "99.0")
    assert "99.0 % by AAS" in site.report("B1").read_text("utf-8") and len(site.check().pairs) == 1
    site.measure("DROPS_B1_2", percent=90)
    assert site.batch("B1").verdict is Verdict.OOS


def test_a_settlement_falls_with_its_aas_result_and_another_does_not_revive_it(site):
    site.measure("DROPS_B1_1", percent=90)
    site.upload(("DROPS_B1_1", 96))
    site.command("settle", "DROPS", "B1", "--investigation", "INV-1", *REASON)
    site.command("reference", "decide", 1, "reject", *REASON)
    assert site.batch("B1").verdict is Verdict.OOS
    site.upload(("DROPS_B1_1", 97))
    assert site.records("rejudge", "DROPS", "B1", *REASON)[0]["verdict"] == "OOS"
    site.command("audit", "verify")


def test_an_aas_result_outside_the_limits_counts_for_a_withdrawn_batch(site):
    site.measure("DROPS_B1_1")
    site.command("reassign", *(f"DROPS_B1_1.{n}" for n in range(3)), "--product", "DROPS", "--batch", "B2", *REASON)
    site.upload(("DROPS_B1_1", 88))
    assert site.subjects[-1].startswith("OOS: DROPS B1")


def test_an_analyst_moves_a_whole_test_but_picks_no_spectra_out_of_one(site):
    site.drop("DROPS_B1_1")
    site.measure("DROPS_B1_2", percent=85, replicates=2)
    site.add_accounts()
    names, elsewhere = [reading.file for reading in site.readings("B1")], ("--product", "DROPS", "--batch", "B2")
    assert "needs the role qa" in site.signed("analyst", "reassign", *names[3:], *elsewhere, code=1).stderr
    site.signed("analyst", "reassign", *names, *elsewhere)
    assert site.batch("B2").verdict is Verdict.CONFIRM


def test_a_dismissal_shows_on_the_batch_that_the_files_named_and_can_be_undone(site):
    site.measure("DRPS_B1_1", percent=85)
    names = list(site.held)
    site.command("dismiss", *names, "--reason", "thought to be a trial")
    site.measure("DROPS_B1_1")
    assert "thought to be a trial" in site.report("B1").read_text("utf-8")
    site.command("reassign", *names, "--product", "DROPS", "--batch", "B1", "--sample", 2, *REASON)
    assert site.batch("B1").verdict is Verdict.OOS


def test_reassigning_withdraws_an_empty_batch_and_takes_the_verdict_along(site):
    site.measure("DROPS_B1_1", percent=90)
    site.command("reassign", *(f"DROPS_B1_1.{n}" for n in range(3)), "--product", "DROPS", "--batch", "B7", *REASON)
    site.work()
    assert (site.batch("B1").verdict, site.batch("B7").verdict) == (Verdict.WITHDRAWN, Verdict.OOS)
    assert "reassigned DROPS_B1_1.0" in site.report("B1").read_text("utf-8") and not site.held


def test_reassigning_resolves_a_measurement_under_two_names(site):
    site.measure("DROPS_B1_1")
    for n in range(3):
        (site.inbox / f"DROPS_B1_1.{n}").rename(site.inbox / f"DROPS_B2_1.{n}")
    site.work()
    site.command("reassign", *site.held, "--product", "DROPS", "--batch", "B2", *REASON)
    assert [line.verdict for line in site.lines()] == [Verdict.WITHDRAWN, Verdict.PASS] and not site.held


def test_a_dismissed_file_is_not_held_again_and_its_doubt_closes(site):
    (site.inbox / "DROPS_B1_1.9").write_bytes(b"junk")
    site.measure("DROPS_B1_1")
    assert site.batch("B1").verdict is Verdict.CONFIRM
    site.command("dismiss", site.inbox / "DROPS_B1_1.9", *REASON)
    site.work()
    assert not site.held and site.batch("B1").verdict is Verdict.PASS


def test_a_signature_is_bound_to_what_the_signer_saw(site):
    site.measure("DROPS_B1_1")
    seen = site.seen("B1")
    site.measure("DROPS_B1_1", replicates=1)
    with pytest.raises(Refusal, match="changed since you saw it"):
        actions.review(site.lab, seen, site.signature())
    assert "at revision 1" in site.command("review", "DROPS", "B1", "--revision", 2, *REASON, code=1).stderr
    site.command("review", "DROPS", "B1", "--revision", 1, *REASON)
    assert "reviewed it as PASS, seeing revision 1" in site.report("B1").read_text("utf-8") and len(site.mails) == 1


def test_a_batch_with_records_that_are_not_yet_judged_cannot_be_signed(site):
    site.measure("DROPS_B1_1")
    seen = site.seen("B1")
    site.drop("DROPS_B1_2", percent=90)
    with closing(Scoring(site.lab)) as scoring:
        eventually(scoring.step)  # this step stores the spectra, and the next would judge them
    assert site.seen("B1") == seen
    with pytest.raises(Refusal, match="nothing was signed"):
        actions.review(site.lab, seen, site.signature())
    site.work()
    assert site.batch("B1").verdict is Verdict.OOS
    assert not site.records("audit", "list", "batch reviewed")


def test_a_batch_cannot_be_settled_while_one_of_its_aas_results_is_held(site):
    site.measure("DROPS_B1_1", percent=94.6)
    site.upload(("DROPS_B1_1", 99))
    site.upload(("DROPS_B1_1", 90))
    assert site.records("status")[0]["held_references"] == [2]
    assert "held AAS result" in site.command("settle", "DROPS", "B1", *REASON, code=1).stderr
    assert not site.judgement("B1").settled
    site.command("reference", "decide", 2, "reject", *REASON)
    site.command("settle", "DROPS", "B1", "--investigation", "INV-1", *REASON)
    assert (site.batch("B1").verdict, site.batch("B1").result) == (Verdict.PASS, "99.0")
