from dataclasses import replace

import pytest

from qcdaemon.lab.batches import issuing, judging
from qcdaemon.lab.batches.proofs import Instruments
from qcdaemon.records.batches import Verdict
from qcdaemon.records.checks import CalibrationStatus
from qcdaemon.service.scoring import score_all
from qcdaemon.store import batches, queues

REASON = ("--reason", "for a test")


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


def test_a_second_sample_that_is_not_finished_takes_the_pass_back_at_once(site):
    site.measure("DROPS_B1_1")
    site.measure("DROPS_B1_2", replicates=1)
    assert site.subjects[1:] == ["INCOMPLETE: DROPS B1 (revision 2)"]
    site.wait(hours=9)
    site.work()
    assert len(site.mails) == 2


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


def test_a_later_oos_is_a_test_of_its_own_and_takes_back_the_earlier_pass(site):
    site.measure("DROPS_B1_1")
    site.wait(days=8)
    site.measure("DROPS_B1_1", 90)
    assert [(line.verdict, line.revision) for line in site.lines("B1")] == [("CONFIRM", 2), ("OOS", 1)]


@pytest.mark.parametrize(("hours", "mails"), [(-8, 1), (-7.9, 0), (7.9, 0), (8, 1)])
def test_the_wait_for_spectra_ends_whichever_way_the_clock_moves(site, hours, mails):
    site.measure("DROPS_B1_1", replicates=2)
    site.wait(hours=hours)
    queues.judge_later(site.lab.db, "DROPS", "B1")
    site.work()
    assert len(site.mails) == mails


def test_a_batch_is_next_due_when_its_wait_ends(site):
    site.measure("DROPS_B1_1", replicates=2)
    assert not judging.due_batches(site.lab, site.now)
    site.wait(hours=1)
    queues.judge_later(site.lab.db, "DROPS", "B1")
    site.work()
    site.wait(hours=7)
    assert judging.due_batches(site.lab, site.now) == [("DROPS", "B1")]


def test_a_batch_that_cannot_be_judged_is_tried_again_in_five_minutes(site, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(issuing, "judge", lambda evidence: 1 / 0)
        site.measure("DROPS_B1_1")
    for minutes, mails in ((4, 0), (1, 1)):
        site.wait(minutes=minutes)
        site.work()
        assert len(site.mails) == mails


def test_judging_again_with_nothing_new_stores_and_mails_nothing(site):
    site.measure("DROPS_B1_1")
    seen = site.seen("B1")
    queues.judge_later(site.lab.db, "DROPS", "B1")
    site.work()
    assert (site.seen("B1"), len(site.mails)) == (seen, 1)


def test_a_spare_spectrum_is_stored_with_no_new_revision(site):
    site.measure("DROPS_B1_1")
    site.measure("DROPS_B1_1", replicates=1)
    latest = batches.latest_revision(site.lab.db, site.batch("B1").test)
    assert (len(latest.judgement.uses), latest.number, latest.issued, latest.change) == (4, 1, False, "")
    assert len(site.mails) == len(site.records("audit", "list", "batch judged")) == 1
    assert len(site.records("audit", "list", "revision 1 issued")) == 1


def test_an_invalid_test_takes_in_later_spectra_and_stays_invalid(site):
    site.drop("DROPS_B1_1", 96, replicates=2)
    site.measure("DROPS_B1_1", 104, replicates=1)
    site.wait(days=8)
    site.measure("DROPS_B1_1")
    assert (site.batch("B1").verdict, site.batch("B1").spectra) == (Verdict.INVALID, 6)


@pytest.mark.parametrize(("replicates", "judged_at_once"), [(2, False), (3, True)])
def test_only_a_batch_that_has_its_verdict_is_judged_at_once(site, replicates, judged_at_once):
    site.measure("DROPS_B1_1", replicates=replicates)
    with site.lab.db.transaction(site.now):
        queues.judge_later(site.lab.db, "DROPS", "B1")
        judging.judge_queued(site.lab, site.now)
    assert judging.due_batches(site.lab, site.now) == ([] if judged_at_once else [("DROPS", "B1")])


def test_a_held_aas_result_keeps_a_batch_from_passing(site):
    site.upload(("DROPS_B1_1", 10))
    site.measure("DROPS_B1_1")
    assert site.batch("B1").verdict is Verdict.CONFIRM


@pytest.mark.parametrize(("action", "verdict"), [(["invalidate", "--sample", 2], "CONFIRM"), (["rejudge"], "PASS")])
def test_only_rejudging_forgets_that_the_calibration_was_overdue(site, action, verdict):
    site.wait(days=100)
    site.drop("DROPS_B1_2")
    site.measure("DROPS_B1_1")
    assert site.batch("B1").verdict is Verdict.CONFIRM
    site.pairs("GOOD", 6)
    site.check()
    assert site.records(*action, "DROPS", "B1", *REASON)[0]["verdict"] == verdict


@pytest.mark.parametrize(("action", "verdict"), [("settle", "PASS"), ("review", "CONFIRM")])
def test_an_aas_result_improves_a_verdict_only_once_it_is_settled(site, action, verdict):
    site.measure("DROPS_B1_1", percent=94.6)
    site.upload(("DROPS_B1_1", 99))
    site.command(action, "DROPS", "B1", *REASON)
    assert (site.batch("B1").verdict, site.batch("B1").revision) == (verdict, 2)


def test_a_batch_with_a_file_still_arriving_stays_in_the_queue(site):
    site.measure("DROPS_B1_1")
    queues.judge_later(site.lab.db, "DROPS", "B1")
    judging.judge_pending(site.lab, site.now, lambda key: key == ("DROPS", "B1"))
    assert judging.due_batches(site.lab, site.now) == [("DROPS", "B1")]


def test_a_later_aas_result_goes_to_the_later_test_and_puts_the_earlier_in_doubt(site):
    site.measure("DROPS_B1_1")
    site.wait(days=8)
    site.measure("DROPS_B1_1")
    assert [line.verdict for line in site.lines("B1")] == [Verdict.PASS, Verdict.PASS]
    site.upload(("DROPS_B1_1", 90))
    assert [line.verdict for line in site.lines("B1")] == [Verdict.CONFIRM, Verdict.OOS]


def test_only_a_batch_that_has_its_verdict_keeps_it_when_the_calibration_becomes_overdue(site):
    for batch in ("KEPT", "FIXED", "WITHDRAWN"):
        site.drop(f"DROPS_{batch}_1")
    site.measure("DROPS_BEGUN_1", replicates=2)
    moved = [f"DROPS_WITHDRAWN_1.{n}" for n in range(3)]
    site.command("reassign", *moved, "--product", "DROPS", "--batch", "OTHER", *REASON)
    site.drop("DROPS_KEPT_2")
    site.drop("DROPS_BEGUN_1", replicates=1)
    site.drop("DROPS_WITHDRAWN_2")
    site.wait(days=100)
    site.work()
    with site.lab.db.transaction(site.now):
        judging.judge_batch(site.lab, "DROPS", "FIXED", site.now, {site.batch("FIXED").test: judging.Occasion.FIXED})
    verdicts = [site.batch(batch).verdict for batch in ("KEPT", "BEGUN", "WITHDRAWN", "FIXED")]
    assert verdicts == ["PASS", "CONFIRM", "CONFIRM", "CONFIRM"]


def test_a_mail_that_waited_is_sent_even_if_the_reasons_have_changed(site):
    site.measure("DROPS_B1_1")
    site.measure("DROPS_B1_2", replicates=1)
    site.wait(hours=9)
    site.upload(("DROPS_B1_1", 10))
    assert "INCOMPLETE: DROPS B1 (revision 2)" in site.subjects


def test_a_judgement_that_is_only_stored_gets_no_report(site):
    site.drop("DROPS_B1_1", replicates=2)
    score_all(site.lab, lambda: site.now)
    assert site.batch("B1").verdict is Verdict.INCOMPLETE and not queues.to_publish(site.lab.db, 10)


def test_a_batch_settled_by_aas_does_not_depend_on_the_calibration(site):
    site.wait(days=100)
    site.measure("DROPS_B1_1")
    site.upload(("DROPS_B1_1", 99))
    assert site.batch("B1").verdict is Verdict.CONFIRM
    assert site.records("settle", "DROPS", "B1", *REASON)[0]["verdict"] == "PASS"


@pytest.mark.parametrize("suspended", ["A", "B", "C"])
def test_the_calibration_must_be_in_force_on_every_instrument_used(site, monkeypatch, suspended):
    stored = batches.readings

    def on_three_instruments(db, test):
        return [replace(reading, instrument=name) for reading, name in zip(stored(db, test), "ABC", strict=True)]

    def status(self, test, reading):
        return CalibrationStatus.SUSPENDED if reading.instrument == suspended else CalibrationStatus.IN_FORCE

    site.drop("DROPS_B1_1")
    monkeypatch.setattr(batches, "readings", on_three_instruments)
    monkeypatch.setattr(Instruments, "status", status)
    score_all(site.lab, lambda: site.now)
    assert site.batch("B1").verdict is Verdict.CONFIRM


def test_a_batch_waits_its_turn_while_any_of_its_tests_has_no_verdict(site):
    site.measure("DROPS_B1_1")
    site.wait(days=8)
    site.measure("DROPS_B1_1", replicates=1)
    with site.lab.db.transaction(site.now):
        queues.judge_later(site.lab.db, "DROPS", "B1")
        judging.judge_queued(site.lab, site.now)
    assert judging.due_batches(site.lab, site.now) == [("DROPS", "B1")]
