"""No PASS without proof that the instrument was right that day."""

import json
import re
import zipfile
from datetime import timedelta

import pytest

from qcdaemon.demo.simulator import PRODUCTS, on_dirty_crystal
from qcdaemon.demo.story import write_spectra
from qcdaemon.lab.calibrations.control_state import control_states
from qcdaemon.lab.outgoing.weekly_digest import weekly_digest
from qcdaemon.records.errors import Refusal
from tests.support.mail_server import free_port
from tests.support.site import eventually

REASON = ("--reason", "for a test")
SECOND = '\n[[instrument]]\nname = "second"\nfolder = "second"\nquiet_seconds = 0\n'


def verdicts(site, *names):
    return [site.batch(name).verdict for name in names]


def bench(site):
    return control_states(site.lab, site.now)[0].text


def test_a_batch_waits_for_the_control_and_forgetting_it_costs_no_signature(controlled):
    site = controlled
    site.measure("DROPS_B1_1")
    assert (site.batch("B1").verdict, site.judgement("B1").next_step) == ("INCOMPLETE", "Measure the control.")
    assert bench(site) == "Measure the control: 3 spectra, named CONTROL_L1_1."
    (first, *_) = site.control()
    until = (first.acquired + timedelta(hours=12)).astimezone(site.lab.settings.site.zone)
    assert bench(site).startswith(f"Control good until {until:%H:%M}")
    assert site.subjects == [f"PASS: DROPS B1, {site.batch('B1').result} %"] and len(site.lines()) == 1
    assert "Control run 1 (lot L1" in site.report("B1").read_text("utf-8")
    assert "Control run 1" in site.mails[0].get_body(("plain",)).get_content()
    site.command("audit", "verify")


def test_a_run_vouches_for_twelve_hours_and_older_spectra_are_measured_again(controlled):
    site = controlled
    site.control()
    site.wait(hours=12)
    site.measure("DROPS_B1_1")
    site.wait(hours=12)
    site.control()
    assert site.batch("B1").verdict == "INCOMPLETE" and "measure 3 more" in site.judgement("B1").next_step
    site.measure("DROPS_B1_1")
    assert site.batch("B1").verdict == "PASS" and site.report("B1").read_text("utf-8").count("no control vouches") == 3


def test_a_rise_in_sensitivity_takes_back_the_pass_and_one_mail_lists_the_batches(controlled, mail_server):
    site = controlled
    site.edit("", mail_server.settings() + f'[console]\nlisten = "127.0.0.1:{free_port()}"\n')
    site.simulator.clock -= timedelta(hours=1)
    with site.serving():
        site.drop("CONTROL_L1_1", solution=PRODUCTS["DROPS"])
        site.simulator.gain = 1.05
        site.drop("DROPS_LOW_1", percent=92)
        site.drop("DROPS_GOOD_1", percent=98)
        eventually(lambda: len(mail_server.received) == 2)
        site.drop("CONTROL_L1_2", solution=PRODUCTS["DROPS"])
        eventually(lambda: len(mail_server.received) == 4)
    assert verdicts(site, "LOW", "GOOD") == ["CONFIRM", "PASS"] and len(site.doubts("LOW")) == 1
    ((to, mail),) = [(to, mail) for to, mail in mail_server.received if mail["Subject"].startswith("CONTROL FAILED")]
    text = mail.get_body(("plain",)).get_content()
    assert re.search(r"DROPS LOW \| 96\.\d % \| 9[12]\.\d % \| in doubt http://127.0.0.1:\d+/batches/\d", text)
    assert "still clear" in text and to == ["manager@example.org", "qa@example.org"]
    assert any(subject.startswith("CONFIRM: DROPS LOW") for subject in mail_server.subjects)


def test_the_order_of_arrival_does_not_matter(controlled):
    site = controlled
    site.control()
    site.simulator.gain = 1.05
    late = site.spectra("DROPS_B1_1", percent=92)
    site.control()
    site.simulator.gain = 1
    site.control()
    write_spectra(site.inbox, late)
    site.work()
    assert site.batch("B1").verdict == "CONFIRM" and not any(subject.startswith("PASS") for subject in site.subjects)


def test_nothing_between_a_failed_run_and_a_good_one_passes_but_it_can_be_an_oos(controlled):
    site = controlled
    site.simulator.gain = 1.05
    site.control()
    site.measure("DROPS_B1_1", percent=92)
    site.measure("DROPS_B2_1", percent=84)
    assert "failed" in bench(site) and not site.records("status")[0]["healthy"]
    site.simulator.gain = 1
    site.control()
    assert verdicts(site, "B1", "B2") == ["INCOMPLETE", "OOS"]
    site.measure("DROPS_B1_1", percent=92)
    assert site.batch("B1").verdict == "OOS"


def test_a_result_must_also_pass_as_corrected_and_is_reported_as_measured(controlled):
    site = controlled
    site.simulator.gain = 1.017
    site.control()
    site.measure("DROPS_B1_1", percent=94.3)
    assert site.batch("B1").verdict == "CONFIRM" and float(site.batch("B1").result) > 95.4
    assert "Corrected by its control" in site.judgement("B1").reasons[0]


def test_a_good_run_doubts_an_earlier_pass_that_it_would_place_outside_the_limits(bare_site, qcal):
    site = bare_site
    site.edit("[checks]\n", "[checks]\nmargin_percent = 4\n")
    site.activate(qcal, waive=())
    site.register_control()
    site.control()
    site.simulator.gain = 1.033
    site.measure("DROPS_B1_1", percent=93)
    site.measure("DROPS_B2_1", percent=95)
    assert verdicts(site, "B1", "B2") == ["PASS", "PASS"]
    site.control()
    assert verdicts(site, "B1", "B2") == ["CONFIRM", "PASS"] and "good until" in bench(site)


@pytest.mark.parametrize("waive", [(), ("control",)])
@pytest.mark.parametrize("folder", ["inbox", "second"])
def test_another_spectrometer_has_no_proof_with_or_without_the_waiver(bare_site, qcal, waive, folder):
    site = bare_site
    (site.folder / "second").mkdir()
    site.edit("", SECOND)
    site.activate(qcal, waive)
    site.register_control()
    site.control()
    site.simulator.serial, site.simulator.gain = "2002", 1.05
    write_spectra(site.folder / folder, site.spectra("DROPS_B1_1", percent=92))
    site.work()
    assert site.batch("B1").verdict == "INCOMPLETE"


def test_the_waiver_is_on_the_report_and_does_not_outweigh_a_failed_run(site):
    site.measure("DROPS_B1_1")
    assert "The control was waived by" in site.report("B1").read_text("utf-8")
    site.register_control()
    site.simulator.gain = 1.06
    site.control()
    site.measure("DROPS_B2_1", percent=92)
    assert verdicts(site, "B1", "B2") == ["CONFIRM", "INCOMPLETE"]


def test_fewer_scans_than_the_calibrations_are_flagged(site):
    site.measure("DROPS_B1_1", scans=8)
    site.measure("DROPS_B2_1", scans=256)
    assert verdicts(site, "B1", "B2") == ["INCOMPLETE", "PASS"]
    assert "8 scans" in site.readings("B1")[0].prediction.mismatch


def test_two_flagged_spectra_end_the_proof_without_a_mail_and_one_does_not(controlled):
    site, dirty = controlled, on_dirty_crystal(PRODUCTS["DROPS"])
    site.control(replicates=1, solution=dirty)
    site.control()
    site.measure("DROPS_B1_1")
    site.control(replicates=2, solution=dirty)
    site.measure("DROPS_B2_1")
    assert verdicts(site, "B1", "B2") == ["PASS", "INCOMPLETE"] and "clean the crystal" in bench(site)
    site.control()
    assert [subject[:4] for subject in site.subjects] == ["PASS", "PASS"]


def test_a_run_counts_before_its_lot_is_registered_but_not_after_it_expires(bare_site, qcal):
    site = bare_site
    site.activate(qcal, waive=())
    assert "no control lot" in str(site.records("doctor", code=1))
    site.control()
    site.measure("DROPS_B1_1")
    assert not site.held and "not registered" in bench(site)
    day = site.now.astimezone(site.lab.settings.site.zone).date()
    site.command("control", "add", "l1", "--name", "iron", "--value", "12.5 g/L", "--expires", day, *REASON)
    site.work()
    site.wait(days=2)
    site.control()
    site.measure("DROPS_B2_1")
    assert verdicts(site, "B1", "B2") == ["PASS", "INCOMPLETE"]
    assert [line.get("outcome") for line in site.records("control", "list")] == [None, "good"]


@pytest.mark.parametrize(
    ("lot", "value", "words"),
    [
        ("L2", "25 mg/mL", "calibrated range"),
        ("L2", "12.5", "a unit"),
        ("L2", "12 mg/kg", "convert"),
        ("L_2", "12 mg/mL", "underscore"),
    ],
)
def test_a_lot_that_cannot_be_right_is_refused(controlled, lot, value, words):
    assert (
        words in controlled.command("control", "add", lot, "--name", "iron", "--value", value, *REASON, code=1).stderr
    )


def test_invalidating_a_run_undoes_its_effects(controlled):
    site = controlled
    site.control()
    site.measure("DROPS_B1_1", percent=97)
    site.control(solution=site.simulator.lot("DROPS", 110))
    site.measure("DROPS_B2_1")
    assert verdicts(site, "B1", "B2") == ["CONFIRM", "INCOMPLETE"]
    site.command("control", "invalidate", 2, "--reason", "the wrong vial")
    site.work()
    assert verdicts(site, "B1", "B2") == ["PASS", "PASS"] and "Doubt 1 is closed" in site.report("B1").read_text(
        "utf-8"
    )
    site.command("control", "invalidate", 1, "--reason", "an old vial")
    assert verdicts(site, "B1", "B2") == ["INCOMPLETE", "INCOMPLETE"] and site.subjects[-1].startswith("INCOMPLETE")
    site.command("audit", "verify")


@pytest.mark.parametrize("run_first", [True, False])
def test_maintenance_ends_the_proof_and_needs_a_run_first(controlled, run_first):
    site = controlled
    site.control()
    site.measure("DROPS_B1_1")
    if run_first:
        site.control()
    done = site.command("maintenance", "--instrument", "vertex70", "--reason", "a new source").stdout
    site.measure("DROPS_B2_1")
    assert verdicts(site, "B1", "B2") == ["PASS" if run_first else "CONFIRM", "INCOMPLETE"]
    assert ("DROPS B1" in done) != run_first
    site.control()
    assert verdicts(site, "B1", "B2") == ["PASS" if run_first else "CONFIRM", "PASS"]


def test_qa_closes_a_doubt_once_and_it_stays_on_the_report_and_in_the_bundle(controlled, tmp_path):
    site = controlled
    site.control()
    site.measure("DROPS_B1_1")
    site.command("maintenance", "--instrument", "vertex70", *REASON)
    site.add_accounts()
    assert site.records("batches")[0]["doubts"] == [site.records("doubt", "list")[0]["doubt"]] == [1]
    assert "needs the role qa" in site.signed("analyst", "doubt", "close", 1, code=1).stderr
    site.signed("qa", "doubt", "close", 1)
    site.signed("qa", "rejudge", "DROPS", "B1")
    assert site.batch("B1").verdict == "PASS" and "had maintenance" in site.report("B1").read_text("utf-8")
    assert "closed already" in site.signed("qa", "doubt", "close", 1, code=1).stderr
    site.command("export", tmp_path / "b.zip", "--product", "DROPS", "--batch", "B1")
    with zipfile.ZipFile(tmp_path / "b.zip") as bundle:
        rows = json.loads(bundle.read("records.json"))
        assert sum(name.startswith("controls/") for name in bundle.namelist()) == 3
    assert all(len(rows[table]) == 1 for table in ("control_run", "control_lot", "maintenance", "doubt", "doubt_end"))


def test_a_doubt_that_a_settlement_answered_returns_if_the_settlement_falls(controlled):
    site = controlled
    site.control()
    site.measure("DROPS_B1_1")
    site.command("maintenance", "--instrument", "vertex70", *REASON)
    site.upload(("DROPS_B1_1", 100))
    assert site.records("settle", "DROPS", "B1", *REASON)[0]["verdict"] == "PASS"
    site.command("reference", "decide", 1, "reject", *REASON)
    assert site.batch("B1").verdict == "CONFIRM" and len(site.doubts("B1")) == 1


def test_a_controls_files_never_become_a_batch(controlled):
    site = controlled
    site.control()
    for path in list(site.inbox.iterdir()):
        path.rename(path.with_name(path.name.replace("CONTROL_L1", "DROPS_B1")))
    site.work()
    assert not site.lines() and len(site.held) == 3
    refusal = site.command("reassign", *site.held, "--product", "DROPS", "--batch", "B1", *REASON, code=1)
    assert "part of a control run" in refusal.stderr


def test_a_control_is_known_whatever_the_instruments_names(controlled):
    controlled.edit('names = "{product}_{batch}_{sample}"', 'product = "DROPS"\nnames = "{batch}"')
    controlled.control()
    controlled.measure("B1")
    assert [(line.batch, line.verdict) for line in controlled.lines()] == [("B1", "PASS")]


def test_a_new_calibration_uses_the_days_control_and_its_old_batches_are_still_looked_back_on(controlled, plain_qcal):
    site = controlled
    site.control()
    site.simulator.gain = 1.05
    site.measure("DROPS_B1_1", percent=92)
    site.activate(plain_qcal, waive=())
    site.measure("DROPS_B2_1", percent=92)
    assert verdicts(site, "B1", "B2") == ["PASS", "PASS"]
    site.control()
    assert verdicts(site, "B1", "B2") == ["CONFIRM", "CONFIRM"]
    assert sum(subject.startswith("CONTROL FAILED") for subject in site.subjects) == 1


@pytest.mark.parametrize("name", ["Polystyrene", "PS_film_2027", "PQ-Polystyrol 3"])
def test_a_polystyrene_test_is_not_held(site, name):
    site.measure(name, replicates=1)
    assert not site.held and not site.mails


def test_drift_is_told_in_the_weekly_digest_before_a_run_fails(controlled):
    controlled.simulator.gain = 1.016
    for _ in range(3):
        controlled.control()
    notice = weekly_digest(controlled.lab, controlled.now)
    assert notice.tone == "caution" and notice.listings[-1].rows[0][1] == "3 good"
    assert "two thirds of the margin" in notice.listings[-1].rows[0][2]


@pytest.fixture
def low_batch_passed(controlled):
    controlled.control()
    controlled.simulator.gain = 1.05
    controlled.measure("DROPS_B1_1", percent=92)
    assert controlled.batch("B1").verdict == "PASS"
    return controlled


def test_a_failed_run_looks_back_past_a_change_of_the_instruments_name(low_batch_passed):
    low_batch_passed.edit('name = "vertex70"', 'name = "renamed"')
    low_batch_passed.control()
    assert low_batch_passed.batch("B1").verdict == "CONFIRM"


def test_a_failed_run_looks_back_past_maintenance(low_batch_passed):
    site = low_batch_passed
    site.command("maintenance", "--instrument", "vertex70", *REASON)
    site.command("doubt", "close", 1, *REASON)
    site.control()
    assert [doubt.ground.cause for doubt in site.doubts("B1")] == ["control"]


def test_each_failed_run_looks_back_to_the_last_good_one(controlled):
    site = controlled
    site.control()
    site.measure("DROPS_B1_1", percent=99)
    for site.simulator.gain, verdict in ((1.026, "PASS"), (1.06, "CONFIRM")):
        site.control()
        assert site.batch("B1").verdict == verdict


def test_a_later_ok_check_does_not_close_a_failed_runs_doubt(site):
    site.register_control()
    site.simulator.gain = 1.05
    site.measure("DROPS_B1_1", percent=92)
    site.control()
    site.simulator.gain = 1
    site.control()
    site.pairs("FIXED", 6)
    assert site.check().agreement.outcome == "OK"
    assert site.records("review", "DROPS", "B1", *REASON)[0]["verdict"] == "CONFIRM"


def test_spare_control_spectra_do_not_hide_a_step(controlled):
    site = controlled
    site.control(replicates=5)
    site.simulator.gain = 1.05
    site.measure("DROPS_B1_1", percent=93)
    site.control()
    assert site.batch("B1").verdict != "PASS" and "failed" in bench(site)


def test_a_run_that_was_good_by_a_wrong_value_must_be_invalidated_before_the_value_is_corrected(controlled):
    site = controlled
    site.register_control(value="13.1 mg/mL")
    site.simulator.gain = 1.05
    site.control()
    with pytest.raises(Refusal, match="run 1 of this lot would fail"):
        site.register_control(value="12.5 mg/mL")
