import pytest

from qcdaemon.records.batches import Verdict


def test_replicates_arriving_one_by_one_give_one_mail(site):
    for expected in (Verdict.INCOMPLETE, Verdict.INCOMPLETE, Verdict.PASS):
        site.measure("DROPS_B1_1", replicates=1)
        assert site.batch("B1").verdict is expected
    assert site.batch("B1").revision == 1 and site.subjects == [f"PASS: DROPS B1, {site.batch('B1').result} %"]


def test_an_incomplete_batch_is_mailed_once_after_eight_hours(site):
    site.measure("DROPS_B1_1", replicates=2)
    for hours, subjects in ((7.9, []), (0.2, ["INCOMPLETE: DROPS B1"]), (24, ["INCOMPLETE: DROPS B1"])):
        site.wait(hours=hours)
        site.work()
        assert site.subjects == subjects


def test_a_second_sample_that_is_never_finished_takes_the_pass_back(site):
    site.measure("DROPS_B1_1")
    site.measure("DROPS_B1_2", replicates=1)
    assert (site.batch("B1").verdict, site.batch("B1").revision, len(site.mails)) == (Verdict.INCOMPLETE, 2, 1)
    site.wait(hours=9)
    site.work()
    assert site.subjects[1:] == ["INCOMPLETE: DROPS B1 (revision 2)"]


def test_a_passing_retest_does_not_clear_an_oos(site):
    site.measure("DROPS_B1_1", percent=91)
    site.measure("DROPS_B1_1", percent=100)
    assert site.batch("B1").verdict is Verdict.OOS


def test_a_revision_says_what_changed_and_the_first_report_stays(site):
    site.measure("DROPS_B1_1")
    first = site.report("B1")
    site.measure("drops_b1_2", percent=90)
    assert "Revision 1 was PASS" in site.report("B1").read_text("utf-8") and "PASS" in first.read_text("utf-8")
    assert site.subjects[1].startswith("OOS: DROPS B1")


def test_a_batch_keeps_the_settings_that_it_started_with(site):
    site.measure("DROPS_B1_1", percent=92, replicates=2)
    site.edit('"94.0 %", "106.0 %"', '"90.0 %", "110.0 %"')
    site.measure("DROPS_B1_1", percent=92, replicates=1)
    site.measure("DROPS_B2_1", percent=92)
    assert (site.batch("B1").verdict, site.batch("B2").verdict) == (Verdict.OOS, Verdict.PASS)


@pytest.mark.parametrize(("first", "later", "verdicts"), [(100, 90, ["PASS", "OOS"]), (90, 100, ["OOS", "CONFIRM"])])
def test_a_later_test_has_its_own_verdict(site, first, later, verdicts):
    site.measure("DROPS_B1_1", first)
    site.wait(days=8)
    site.measure("DROPS_B1_1", later)
    assert [(line.verdict, line.revision) for line in site.lines("B1")] == [(verdict, 1) for verdict in verdicts]
