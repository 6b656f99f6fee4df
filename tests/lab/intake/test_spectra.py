import shutil
from dataclasses import replace

from qcdaemon.demo.story import write_spectra
from qcdaemon.records.batches import Verdict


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


def test_an_unfinished_test_stays_open_past_a_week_whatever_the_order_of_arrival(site):
    spectra = []
    for _ in range(3):
        spectra += site.spectra("DROPS_B1_1", replicates=1)
        site.wait(days=6)
    for number in (1, 0, 2):
        write_spectra(site.inbox, [replace(spectra[number], source=f"DROPS_B1_1.{number}")])
        site.work()
    assert [line.spectra for line in site.lines("B1")] == [3]
