import os
import shutil
import sqlite3
from dataclasses import replace

import pytest

from qcdaemon.calibration.locked import Calibration
from qcdaemon.demo.opus_writer import write_opus
from qcdaemon.demo.story import write_spectra
from qcdaemon.records.batches import Verdict
from qcdaemon.service.folder import Folder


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


def test_copies_and_resaved_files_are_not_replicates(site):
    (spectrum,) = site.measure("DROPS_B1_1", replicates=1)
    (site.inbox / "old").mkdir()
    for name in ("DROPS_B1_1.1", "old/DROPS_B1_1.0", "Copy of DROPS_B1_1.0", "DROPS_B1_1 - Copy.0"):
        shutil.copy(site.inbox / "DROPS_B1_1.0", site.inbox / name)
    write_spectra(site.inbox, [replace(spectrum, source="DROPS_B1_1.2", processing=("Baseline",), y=spectrum.y * 2)])
    site.work()
    assert (site.batch("B1").spectra, site.judgement("B1").received, site.held) == (1, 1, {})
    assert site.lab.db.value("SELECT count(*) FROM file") == 6


def test_the_first_version_with_the_calibrations_processing_counts(site):
    spectra = site.measure("DROPS_B1_1", processing=("Baseline",))
    assert site.batch("B1").verdict is Verdict.INCOMPLETE
    write_spectra(site.inbox, [replace(spectrum, processing=()) for spectrum in spectra])
    site.work()
    assert (site.batch("B1").verdict, site.batch("B1").spectra) == (Verdict.PASS, 3)


def test_a_new_measurement_saved_over_an_old_name_is_new(site):
    for _ in range(3):
        write_spectra(site.inbox, [replace(site.spectra("DROPS_B1_1", replicates=1)[0], source="DROPS_B1_1.0")])
        site.work()
    assert (site.batch("B1").verdict, site.batch("B1").spectra) == (Verdict.PASS, 3)


@pytest.mark.parametrize("other", ["DROPS_B2_1", "SYRUP_B1_1", "TABLETS_B2_1"])
def test_one_measurement_under_two_batches_names_passes_neither(site, other):
    site.measure("DROPS_B1_1")
    for counter in range(3):
        (site.inbox / f"DROPS_B1_1.{counter}").rename(site.inbox / f"{other}.{counter}")
    site.work()
    assert [line.verdict for line in site.lines()] == [Verdict.CONFIRM]
    assert "also filed under DROPS B1" in site.held[f"{other}.0"]


def test_renaming_mends_a_misnamed_file(site):
    site.measure("DORPS_B1_1")
    assert "not a product here" in site.held["DORPS_B1_1.0"]
    for path in list(site.inbox.iterdir()):
        path.rename(path.with_name(path.name.replace("DORPS", "DROPS")))
    site.work()
    assert site.batch("B1").verdict is Verdict.PASS and not site.held


def test_held_spectra_are_scored_from_the_stored_copy_once_there_is_a_calibration(bare_site, qcal):
    bare_site.measure("DROPS_B1_1")
    assert "no active calibration" in bare_site.held["DROPS_B1_1.0"]
    for path in list(bare_site.inbox.iterdir()):
        path.unlink()
    bare_site.activate(qcal)
    bare_site.work()
    assert bare_site.batch("B1").verdict is Verdict.PASS


def test_held_files_share_one_mail_an_hour(site):
    for number in range(3):
        site.measure(f"nameless{number}", replicates=1)
    for _ in range(2):
        site.wait(hours=1)
        site.work()
    assert [subject[:12] for subject in site.subjects] == ["HELD: 1 file", "HELD: 3 file"]


def test_a_damaged_file_is_held_and_keeps_its_batch_from_passing(site):
    site.drop("DROPS_B1_1", replicates=4)
    path = site.inbox / "DROPS_B1_1.3"
    whole = path.read_bytes()
    path.write_bytes(whole[:-200])
    site.work()
    assert site.batch("B1").verdict is Verdict.CONFIRM and "damaged" in site.held[path.name]
    path.write_bytes(whole)
    site.work()
    assert (site.batch("B1").verdict, site.batch("B1").spectra, site.held) == (Verdict.CONFIRM, 4, {})


def test_bad_files_get_their_cause_and_stop_nothing(site):
    (site.inbox / "DROPS_B2_1.0").touch()
    (site.inbox / "DROPS_B3_1.0").write_bytes(b"%PDF-1.7")
    with (site.inbox / "DROPS_B4_1.0").open("wb") as huge:
        huge.truncate(65 * 2**20)
    flat = site.spectra("DROPS_B5_1", replicates=1)[0]
    write_spectra(site.inbox, [replace(flat, y=0 * flat.y)])
    site.measure("DROPS_B1_1")
    causes = zip(("empty", "not an OPUS file", "over the limit"), site.held.values(), strict=True)
    assert all(words in cause for words, cause in causes)
    assert (site.batch("B1").verdict, site.batch("B5").verdict) == (Verdict.PASS, Verdict.INCOMPLETE)


@pytest.mark.skipif(os.name == "nt", reason="Windows allows no such names")
def test_a_name_stays_text(site):
    for batch in ("<img src=x onerror=alert(1)>\rBcc: x@example.org", "..'; DROP TABLE test--", os.fsdecode(b"\xe4")):
        site.measure(f"DROPS_{batch}_1", sample_name="")
    assert not any(mail["Bcc"] for mail in site.mails) and len(site.mails) >= 3
    assert not any("<img" in mail.get_body(("html",)).get_content() for mail in site.mails)


def test_history_ignored_names_and_other_files_are_counted_and_not_mailed(site):
    write_spectra(site.inbox, [replace(s, acquired=s.acquired.replace(year=2016)) for s in site.spectra("DROPS_OLD_1")])
    (site.inbox / "DROPS_B1_1.0.dpt").write_text("1,2\n2,3\n3,4")
    site.measure("TEST_x_1")
    (status,) = site.records("status")
    assert status["passed_over"] == {"ignored by name": 3, "measured before `since`": 3, "not an OPUS file": 1}
    assert (status["spectra"], status["held"], site.mails) == (0, 0, [])
    site.edit("since = 2020", "since = 2010")
    site.work()
    assert site.batch("OLD").spectra == 3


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


def test_records_are_append_only(site):
    site.measure("DROPS_B1_1")
    for sql in (
        "DELETE FROM result",
        "UPDATE judgement SET verdict = 'OOS'",
        "REPLACE INTO content SELECT * FROM content",
    ):
        with pytest.raises(sqlite3.IntegrityError, match="append-only"):
            site.lab.db.run(sql)


def test_a_file_is_read_only_when_it_has_been_quiet(site):
    whole, path = write_opus(site.spectra("DROPS_B1_1")[0]), site.inbox / "DROPS_B1_1.0"
    folder = Folder(site.inbox, quiet=3, done={})
    path.write_bytes(whole[:900])
    folder.scan_if_due(0)
    path.write_bytes(whole)  # with no event, as on a share
    assert [len(folder.ready(now, 10, 10**9)) for now in (2, 3, 5, 6)] == [0, 0, 0, 1]


@pytest.mark.parametrize(
    "name", ["DROPS_B24017", "DROPS_B24017_2a", "drops b24017 again", "DROPS-B24017-2", "DORPS_B24017_2"]
)
def test_a_misnamed_file_that_names_a_batch_bars_its_pass(site, name):
    site.measure("DROPS_B24017_1")
    site.measure("DROPS_B2401_1")
    site.measure(name, percent=90)
    assert (site.batch("B24017").verdict, site.batch("B2401").verdict, len(site.held)) == (
        Verdict.CONFIRM,
        Verdict.PASS,
        3,
    )


def test_a_new_measurement_saved_over_a_damaged_one_does_not_end_its_hold(site):
    (lost,) = site.spectra("DROPS_B1_1", percent=90, replicates=1)
    (site.inbox / lost.source).write_bytes(write_opus(lost)[:-100])
    site.work()
    (site.inbox / lost.source).unlink()
    site.measure("DROPS_B1_1")
    assert site.batch("B1").verdict is Verdict.CONFIRM and list(site.held) == [lost.source]


@pytest.mark.skipif(os.name == "nt", reason="links need privileges on Windows")
def test_every_subfolder_is_read(site, tmp_path):
    write_spectra(site.inbox / "Testing", site.spectra("DROPS_B1_1"))
    write_spectra(tmp_path / "elsewhere", site.spectra("DROPS_B2_1"))
    (site.inbox / "link").symlink_to(tmp_path / "elsewhere")
    (site.inbox / "loop").symlink_to(site.inbox)
    (site.inbox / "itself").symlink_to("itself")
    site.work()
    assert [line.batch for line in site.lines()] == ["B1", "B2"] and site.lab.db.value("SELECT count(*) FROM file") == 6


def test_a_test_spans_a_week_at_most_whatever_the_order_of_arrival(site):
    spectra = []
    for _ in range(3):
        spectra += site.spectra("DROPS_B1_1", replicates=1)
        site.wait(days=6)
    for number in (1, 0, 2):
        write_spectra(site.inbox, [replace(spectra[number], source=f"DROPS_B1_1.{number}")])
        site.work()
    assert [line.spectra for line in site.lines("B1")] == [2, 1]


def test_a_file_that_cannot_be_scored_is_held_and_blocks_no_other(site, monkeypatch):
    predict = Calibration.predict

    def failing(self, spectra, age):
        assert not any("B2" in spectrum.source for spectrum in spectra), "unforeseen"
        return predict(self, spectra, age)

    monkeypatch.setattr(Calibration, "predict", failing)
    site.drop("DROPS_B2_1", replicates=1)
    site.measure("DROPS_B1_1")
    assert site.batch("B1").verdict is Verdict.PASS and "unforeseen" in site.held["DROPS_B2_1.0"]
    monkeypatch.undo()
    site.work()
    assert site.batch("B2").spectra == 1 and not site.held
