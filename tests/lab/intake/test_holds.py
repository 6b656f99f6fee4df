from dataclasses import replace

import pytest

from qcdaemon.calibration.locked import Calibration
from qcdaemon.demo.opus_writer import write_opus
from qcdaemon.demo.story import write_spectra
from qcdaemon.records.batches import Verdict


@pytest.mark.parametrize("other", ["DROPS_B2_1", "SYRUP_B1_1", "TABLETS_B2_1"])
def test_one_measurement_under_two_batches_names_passes_neither(site, other):
    site.measure("DROPS_B1_1")
    for counter in range(3):
        (site.inbox / f"DROPS_B1_1.{counter}").rename(site.inbox / f"{other}.{counter}")
    site.work()
    assert [line.verdict for line in site.lines()] == [Verdict.CONFIRM]
    assert "also filed under DROPS B1" in site.held[f"{other}.0"]


def test_renaming_fixes_a_misnamed_file(site):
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


def test_a_damaged_file_is_held_and_keeps_its_batch_from_passing_until_it_is_whole(site):
    site.drop("DROPS_B1_1", replicates=4)
    path = site.inbox / "DROPS_B1_1.3"
    whole = path.read_bytes()
    path.write_bytes(whole[:-200])
    site.work()
    assert site.batch("B1").verdict is Verdict.CONFIRM and "damaged" in site.held[path.name]
    path.write_bytes(whole)
    site.work()
    assert (site.batch("B1").verdict, site.batch("B1").spectra, site.held) == (Verdict.PASS, 4, {})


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
