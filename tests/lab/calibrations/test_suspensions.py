import pytest

from qcdaemon.lab.calibrations.lifting import lift_suspension
from qcdaemon.lab.users.signing import unsigned
from qcdaemon.records.batches import Verdict
from qcdaemon.records.checks import Outcome
from qcdaemon.records.errors import Refusal
from qcdaemon.service.schedule import run_due


def test_a_failed_check_suspends_lists_what_passed_and_revises_nothing(drifted, qcal):
    site = drifted
    (found,) = site.records("check")
    assert (found["outcome"], found["pairs"], found["passed_since"]) == ("FAILED", 7, [f"DRIFT{n}" for n in range(7)])
    assert found["bias_percent"] == pytest.approx(3.5, abs=0.5)
    page = next(site.mails[-1].iter_attachments()).get_content()
    assert "Bland-Altman" in page and "Control chart" in page and "DROPS DRIFT6 sample 1" in page
    site.measure("DROPS_DRIFT0_1", percent=99, replicates=1)
    assert {(line.verdict, line.revision) for line in site.lines()} == {(Verdict.PASS, 1)}
    site.activate(qcal)
    site.edit('name = "vertex70"', 'name = "renamed"')
    site.measure("DROPS_NEW_1", percent=97)
    assert "suspended" in site.judgement("NEW").reasons[0] and site.batch("NEW").verdict is Verdict.CONFIRM


def test_a_batch_begun_before_the_suspension_cannot_pass_after_it(drifted):
    drifted.measure("DROPS_B1_1", percent=97, replicates=2)
    drifted.check()
    drifted.measure("DROPS_B1_1", percent=97, replicates=1)
    assert drifted.batch("B1").verdict is Verdict.CONFIRM


def test_only_a_person_lifts_a_suspension_and_only_after_a_good_check(drifted):
    site = drifted
    site.check()
    with pytest.raises(Refusal, match="no OK check"):
        lift_suspension(site.lab, "iron", unsigned("impatient", site.now))
    site.simulator.gain = 1
    site.pairs("FIXED", 6)
    assert site.check().suspended
    site.command("lift", "--name", "iron", "--reason", "the detector was replaced")
    site.measure("DROPS_NEW_1")
    assert (site.batch("NEW").verdict, site.batch("FIXED0").verdict) == (Verdict.PASS, Verdict.CONFIRM)
    assert "Suspension lifted" in site.command("calibrations").stdout


def test_overdue_after_ninety_days_with_one_warning_before(site, qcal):
    for days, verdict in ((75, Verdict.PASS), (2, Verdict.PASS), (1, Verdict.PASS), (13, Verdict.CONFIRM)):
        site.wait(days=days)
        site.activate(qcal)  # which does not restart the clock
        run_due(site.lab, site.now)
        site.measure(f"DROPS_D{days}_1")
        assert site.batch(f"D{days}").verdict is verdict
    assert [subject[:8] for subject in site.subjects if "needs a check" in subject] == ["DUE SOON", "OVERDUE:"]


def test_a_warning_is_not_good_enough_to_lift_a_suspension(drifted):
    site = drifted
    site.check()
    site.simulator.gain = 1
    site.pairs("FIXED", 9)
    site.measure("DROPS_ODD_1", percent=99)
    site.upload(("DROPS_ODD_1", 103))
    agreement = site.check().agreement
    assert (agreement.outcome, agreement.conclusive) == (Outcome.WARNING, True)
    assert "no OK check" in site.command("lift", "--name", "iron", "--reason", "nearly OK", code=1).stderr
    site.measure("DROPS_NEW_1")
    assert site.batch("NEW").verdict is Verdict.CONFIRM
