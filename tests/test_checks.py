from datetime import UTC, datetime, timedelta

import pytest

from qcdaemon.demo.simulator import on_dirty_crystal
from qcdaemon.lab.calibrations.suspensions import lift_suspension
from qcdaemon.lab.outgoing.weekly_digest import weekly_digest
from qcdaemon.lab.users.signing import unsigned
from qcdaemon.records.batches import Verdict
from qcdaemon.records.checks import Outcome
from qcdaemon.records.errors import Refusal
from qcdaemon.service.schedule import run_due
from qcdaemon.store import checks


@pytest.fixture
def drifted(site):
    site.pairs("GOOD", 6)
    assert site.check().agreement.outcome is Outcome.OK
    site.simulator.gain = 1.035
    site.pairs("DRIFT", 7)
    return site


def test_pairs_accumulate_until_a_check_is_conclusive(site):
    site.pairs("A", 4)
    assert site.check().agreement.outcome is Outcome.INSUFFICIENT and not any("CHECK" in s for s in site.subjects)
    site.pairs("B", 3)
    assert [len(site.check().pairs) for _ in range(2)] == [7, 0]
    assert site.subjects.count("CHECK OK: calibration iron on vertex70") == 1


def test_each_exclusion_has_its_reason(site):
    site.measure("DROPS_DIRTY_1", solution=on_dirty_crystal(site.simulator.lot("DROPS")))
    site.measure("DROPS_SLIP_1")
    site.measure("DROPS_NEXT_1", percent=94.3)
    site.upload(("DROPS_DIRTY_1", 100), ("DROPS_SLIP_1", 1000), ("DROPS_LATE_1", 100))
    check = site.check()
    reasons = zip(check.exclusions, ("no reportable value", "is held", "not arrived"), strict=True)
    assert all(words in why for (_, why), words in reasons) and not check.pairs
    assert check.suggestions == (("DROPS NEXT", "It awaits confirmation."),)
    assert (check.months[0].spectra, check.months[0].flagged) == (9, pytest.approx(1 / 3))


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
    site.pairs("MENDED", 6)
    assert site.check().suspended
    site.command("lift", "--name", "iron", "--reason", "the detector was replaced")
    site.measure("DROPS_NEW_1")
    assert (site.batch("NEW").verdict, site.batch("MENDED0").verdict) == (Verdict.PASS, Verdict.CONFIRM)
    assert "Suspension lifted" in site.command("calibrations").stdout


def test_a_candidate_is_compared_activated_by_a_person_and_the_old_one_can_return(site, calibration, tmp_path):
    out = tmp_path / "next.qcal"
    assert "no new pairs" in site.command("candidate", "--name", "iron", "--out", out, code=1).stderr
    site.simulator.gain = 1.012
    site.pairs("A", 8)
    before = site.lines()
    (built,) = site.records("candidate", "--name", "iron", "--out", out)
    assert built["new_pairs"] == 8 and built["candidate_percent"] < built["active_percent"]
    assert len(site.records("calibrations")) == 1
    site.command("activate", out, "--name", "iron", "--reason", "better")
    site.measure("DROPS_B1_1")
    assert built["digest"] in site.report("B1").read_text("utf-8") and site.lines()[:8] == before
    site.command("activate", calibration.digest[:12], "--name", "iron", "--reason", "back")
    assert [found["state"][:7] for found in site.records("calibrations")] == ["active ", "retired"]


def test_overdue_after_ninety_days_with_one_warning_before(site, qcal):
    for days, verdict in ((75, Verdict.PASS), (2, Verdict.PASS), (1, Verdict.PASS), (13, Verdict.CONFIRM)):
        site.wait(days=days)
        site.activate(qcal)  # which does not restart the clock
        run_due(site.lab, site.now)
        site.measure(f"DROPS_D{days}_1")
        assert site.batch(f"D{days}").verdict is verdict
    assert [subject[:8] for subject in site.subjects if "needs a check" in subject] == ["DUE SOON", "OVERDUE:"]


@pytest.fixture
def since_january(bare_site, qcal):
    bare_site.simulator.clock = datetime(2026, 1, 5, 8, tzinfo=UTC)
    bare_site.activate(qcal)
    return bare_site


def check_times(site, *times):
    for time in times:
        run_due(site.lab, time)
    return [check.at for check in reversed(checks.history(site.lab.db).values())]


def test_a_check_missed_in_downtime_runs_once_and_a_clock_put_back_does_not_repeat_it(since_january):
    monday = datetime(2026, 1, 12, 5, tzinfo=UTC)  # 06:00 in Berlin
    later = monday + timedelta(days=23)
    times = (
        monday - timedelta(minutes=1),
        monday,
        later,
        later + timedelta(hours=1),
        monday + timedelta(hours=1),
        later,
    )
    assert check_times(since_january, *times) == [monday, later]


@pytest.mark.parametrize("sunday", [datetime(2026, 3, 29, tzinfo=UTC), datetime(2026, 10, 25, tzinfo=UTC)])
def test_a_clock_change_neither_doubles_nor_skips_a_check(since_january, sunday):
    since_january.edit('schedule = "mon 06:00"', 'schedule = "sun 02:30"')
    times = check_times(since_january, *(sunday + timedelta(minutes=10 * step) for step in range(-12, 160)))
    assert len(times) == 2 and sunday < times[1] <= sunday + timedelta(hours=1.5)  # the first is the week before's


def test_the_digest(site):
    site.measure("DROPS_OLD_1", percent=90)
    site.wait(days=8)
    site.pairs("B", 2, percent=100)
    site.measure("nameless")
    site.check()
    notice = weekly_digest(site.lab, site.now)
    assert notice.summary == "2 PASS." and notice.tone == "caution"
    open_items, trends, states = (listing.rows for listing in notice.listings)
    assert open_items[0] == ("OOS", "DROPS OLD") and open_items[1][0] == "Held files"
    assert trends[0][1:4] == ("–", "–", f"{site.batch('OLD').result} (1)") and "INSUFFICIENT" in states[0][2]


def test_spectra_vouch_for_a_calibration_only_once(site):
    site.pairs("A", 6)
    assert site.check().agreement.conclusive
    site.upload(*((f"DROPS_A{number}_1", 99.1) for number in range(6)), correction="again")
    assert not site.check().pairs
