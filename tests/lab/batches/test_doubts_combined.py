"""Failing evidence still counts when two things happen to it: held and renamed, withdrawn and replaced, and so on."""

import os

import pytest

from qcdaemon.demo.story import write_spectra
from qcdaemon.lab.site import Lab
from qcdaemon.service.scoring import score_all
from tests.support.workbooks import workbook

REASON = ("--reason", "for a test")
DATED = "sample_id,value,unit,dilution,date"


@pytest.fixture(autouse=True)
def audit_verifies(site):
    yield
    site.command("audit", "verify")


def verdicts(site, batch="B104"):
    return [line.verdict for line in site.lines(batch)]


def files_of(sample_id, count=3):
    return [f"{sample_id}.{number}" for number in range(count)]


def restore(site, backup):
    site.lab.db.close()
    site.command("restore", backup, "--replace")
    site.lab = Lab.open(site.config)
    site.work()


@pytest.mark.parametrize("name", ["DROPS_B104", "DORPS_B104_1"])
def test_failing_held_files_that_an_analyst_reassigns_away_still_count(site, name):
    site.measure(name, percent=85, replicates=2)
    site.measure("DROPS_B104_1")
    assert verdicts(site) == ["CONFIRM"]
    site.add_accounts()
    site.signed("analyst", "reassign", *site.held, "--product", "DROPS", "--batch", "TRIAL")
    site.work()
    assert verdicts(site) == ["CONFIRM"]


@pytest.mark.parametrize("seen", [True, False])
def test_failing_files_with_no_sample_number_that_are_renamed_away_still_count(site, seen):
    site.drop("DROPS_B104", percent=85, replicates=2)
    if seen:
        site.work()
    site.rename("DROPS_B104", "DROPS_TRIAL_1")
    site.measure("DROPS_B104_1")
    assert verdicts(site) == ["CONFIRM"]


def test_a_good_batchs_files_with_no_sample_number_cannot_be_renamed_to_another_batch(site):
    site.measure("DROPS_B103")
    site.rename("DROPS_B103", "DROPS_B104_1")
    site.work()
    assert verdicts(site) != ["PASS"]


@pytest.mark.parametrize("name", ["DROPS_B104R", "DROPSB104_1", "DORPS_B104R_1"])
def test_a_failing_held_file_counts_against_a_batch_that_its_name_contains(site, name):
    site.measure(name, percent=85)
    site.measure("DROPS_B104_1")
    assert site.held and verdicts(site) == ["CONFIRM"]


@pytest.mark.parametrize("how", ["held", "replaced"])
def test_a_failing_result_on_a_withdrawn_test_counts_against_the_next_test(site, how):
    site.measure("DROPS_B104_1")
    site.command("reassign", *files_of("DROPS_B104_1"), "--product", "DROPS", "--batch", "B103", *REASON)
    site.wait(days=8)
    site.upload(("DROPS_B104_1", 50 if how == "held" else 88))
    if how == "replaced":
        site.upload(("DROPS_B104_1", 100), correction="x")
    site.measure("DROPS_B104_1")
    assert verdicts(site)[-1] != "PASS"


def test_an_unreadable_file_with_a_failing_reading_is_not_answered_by_another_reading(site):
    site.measure("DROPS_B104_1")
    (site.folder / "references" / "week.csv").write_text("Probe;Wert\nDROPS_B104_1;4,25\n")
    site.work()
    site.upload(("DROPS_B104_2", 100))
    assert verdicts(site) == ["CONFIRM"]


def test_an_unreadable_file_that_is_imported_by_hand_is_a_doubt(site, tmp_path):
    site.measure("DROPS_B104_1")
    (tmp_path / "week.csv").write_text("Probe;Wert\nDROPS_B104_1;4,25\n")
    site.command("reference", "add", tmp_path / "week.csv", code=1)
    site.work()
    assert verdicts(site) == ["CONFIRM"]


def test_a_workbook_with_unknown_headings_is_a_doubt(site):
    site.measure("DROPS_B104_1")
    (site.folder / "references" / "week.xlsx").write_bytes(workbook([["Probe", "Wert"], ["DROPS_B104_1", 4.25]]))
    site.work()
    assert verdicts(site) == ["CONFIRM"]


def test_a_failing_row_is_not_answered_by_the_same_number_at_another_dilution(site):
    site.measure("DROPS_B104_1")
    site.upload("DROPS_B104_1,5.0,mg/L,5000", "DROPS_B104,5.0,mg/L,4000")
    assert verdicts(site) == ["CONFIRM"]


def test_a_second_unreadable_reading_on_a_later_date_is_a_new_doubt(site):
    site.measure("DROPS_B104_1")
    site.upload(f"DROPS_B104_1,<LOD,mg/L,5000,{site.now.date()}", header=DATED)
    site.close_doubts()
    site.wait(days=30)
    site.measure("DROPS_B104_1")
    site.upload(f"DROPS_B104_1,<LOD,mg/L,5000,{site.now.date()}", header=DATED)
    assert verdicts(site)[-1] == "CONFIRM"


def test_a_replaced_failing_result_under_nearly_the_same_id_outlasts_that_ids_spectra(site):
    site.measure("DROPS_B104_1")
    site.upload(("DROPS_B104R_1", 88))
    site.upload(("DROPS_B104R_1", 100), correction="x")
    assert verdicts(site) == ["CONFIRM"]
    site.measure("DROPS_B104R_1")
    assert verdicts(site) == ["CONFIRM"]


def test_a_retest_under_nearly_the_same_id_cannot_pass_a_replaced_failing_result(site):
    site.upload(("DROPS_B104_1", 88))
    site.upload(("DROPS_B104_1", 100), correction="x")
    site.measure("DROPS_B104_1")
    site.measure("DROPS_B104R_1")
    assert verdicts(site, "B104R") == ["CONFIRM"]


def test_two_failing_spectra_in_a_later_test_take_the_pass_back_at_once(site):
    site.measure("DROPS_B104_1")
    site.wait(days=8)
    site.measure("DROPS_B104_1", percent=85, replicates=2)
    assert not site.subjects[-1].startswith("PASS")


def test_a_correction_of_the_release_result_stays_with_the_release_test(site):
    site.measure("DROPS_B104_1")
    site.upload(("DROPS_B104_1", 99))
    site.wait(days=30)
    site.measure("DROPS_B104_1", percent=90)
    site.upload(("DROPS_B104_1", 100), correction="a typing error in the release result")
    site.command("settle", "DROPS", "B104", "--test", 2, "--investigation", "INV-1", *REASON, code=1)
    assert [result["state"] for result in site.records("reference", "list")] == ["superseded", "accepted"]


@pytest.mark.parametrize("how", ["withdrawn", "invalidated"])
def test_a_restore_does_not_bring_back_a_pass_that_was_taken_back(site, tmp_path, how):
    site.measure("DROPS_B104_1")
    site.command("backup", tmp_path / "a.backup")
    if how == "withdrawn":
        site.command("reassign", *files_of("DROPS_B104_1"), "--product", "DROPS", "--batch", "B103", *REASON)
    else:
        site.command("invalidate", "DROPS", "B104", "--sample", 1, "--reason", "the wrong bottle")
    restore(site, tmp_path / "a.backup")
    assert verdicts(site) != ["PASS"]


def test_a_restore_does_not_mail_a_pass_that_was_waiting_in_the_backup(site, tmp_path):
    site.drop("DROPS_B104_1")
    score_all(site.lab, lambda: site.now)
    site.command("backup", tmp_path / "a.backup")
    site.upload(("DROPS_B104_1", 88))
    restore(site, tmp_path / "a.backup")
    assert not any(subject.startswith("PASS") for subject in site.subjects)


def test_a_restore_keeps_an_unfinished_failing_set_whose_files_are_gone(site, tmp_path):
    site.measure("DROPS_B104_1")
    site.command("backup", tmp_path / "a.backup")
    site.measure("DROPS_B105_1", percent=85, replicates=2)
    for name in files_of("DROPS_B105_1", 2):
        (site.inbox / name).unlink()
    restore(site, tmp_path / "a.backup")
    site.command("doubt", "close", 1, *REASON)
    site.measure("DROPS_B105_1")
    assert verdicts(site, "B105") == ["CONFIRM"]


def test_a_failing_result_lost_in_a_restore_needs_an_investigation(site, tmp_path):
    site.work()
    site.command("backup", tmp_path / "a.backup")
    site.upload(("DROPS_B104_1", 88))
    restore(site, tmp_path / "a.backup")
    site.measure("DROPS_B104_1")
    site.command("doubt", "close", site.doubts("B104")[0].id, *REASON, code=1)


def test_a_row_whose_result_is_filled_in_later_leaves_no_doubt(site):
    site.measure("DROPS_B104_1")
    site.upload("DROPS_B104_1,,mg/L,5000")
    site.upload("DROPS_B104_1,5.0,mg/L,5000")
    assert verdicts(site) == ["PASS"]


def test_a_withdrawn_batch_that_nobody_heard_of_is_quiet_while_it_is_measured(site):
    site.measure("DROPS_B104_1", replicates=1)
    site.command("reassign", "DROPS_B104_1.0", "--product", "DROPS", "--batch", "B103", *REASON)
    for _ in range(3):
        site.measure("DROPS_B104_1", replicates=1)
    assert [subject.split(":")[0] for subject in site.subjects] == ["PASS"]


@pytest.mark.parametrize("of_the_first", [True, False])
def test_a_held_failing_result_on_one_test_keeps_the_other_from_passing(site, of_the_first):
    site.measure("DROPS_B104_1")
    site.wait(days=2)
    day = site.now.date() if of_the_first else ""
    site.wait(days=8)
    site.measure("DROPS_B104_1")
    site.upload(f"DROPS_B104_1,2.5,mg/L,5000,{day}", header=DATED)
    assert verdicts(site) == ["CONFIRM", "CONFIRM"]


def test_an_unreadable_subfolder_does_not_make_every_scan_the_first(site, monkeypatch):
    (locked := site.inbox / "System Volume Information").mkdir()
    scandir = os.scandir

    def without_permission(path):
        if path == str(locked):
            raise PermissionError(13, "Permission denied", path)
        return scandir(path)

    monkeypatch.setattr(os, "scandir", without_permission)
    site.work()
    site.measure("test_DROPS_B104_1", percent=85)
    site.measure("DROPS_B104_1")
    assert verdicts(site) == ["CONFIRM"]


def test_a_failing_trial_in_an_ignored_folder_that_names_the_batch_counts(site):
    site.edit('"test*"', '"trials/*"')
    site.work()
    (folder := site.inbox / "trials" / "B104").mkdir(parents=True)
    write_spectra(folder, site.spectra("run_1", percent=85))
    site.measure("DROPS_B104_1")
    assert verdicts(site) == ["CONFIRM"]


def test_a_later_tests_report_tells_of_a_replaced_failing_result_of_the_first(site):
    site.upload(("DROPS_B104_1", 88))
    site.upload(("DROPS_B104_1", 100), correction="x")
    site.measure("DROPS_B104_1")
    site.close_doubts(investigation="INV-7")
    site.wait(days=8)
    site.measure("DROPS_B104_1")
    (report,) = (site.folder / "reports").glob("*/*_test2_rev1.html")
    assert "INV-7" in report.read_text("utf-8")
