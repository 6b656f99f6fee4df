from contextlib import closing
from threading import Event

import pytest

from qcdaemon.demo.story import write_spectra
from qcdaemon.records.batches import Verdict
from qcdaemon.service import scanning
from qcdaemon.service.events import Hints
from qcdaemon.service.scoring import Scoring
from tests.support.site import eventually, needs_links


def test_a_batch_is_not_judged_while_one_of_its_files_is_still_arriving(site):
    site.drop("DROPS_B1_1")
    (low,) = site.drop("DROPS_B1_1", percent=90, replicates=1)
    site.drop("DROPS_B2_1")
    path = site.inbox / low.source
    whole = path.read_bytes()
    path.write_bytes(whole[:900])

    with closing(Scoring(site.lab, Event())) as scoring:

        def is_judged(batch):
            scoring.step()
            return site.lines(batch)

        eventually(lambda: is_judged("B2"))
        assert not site.lines("B1")  # its first three spectra alone would PASS
        path.write_bytes(whole)
        (line,) = eventually(lambda: is_judged("B1"))
    assert (line.verdict, line.spectra, line.revision) == (Verdict.CONFIRM, 4, 1)


@pytest.mark.parametrize(
    "outage", ["folder", "folder and restart", pytest.param("linked subfolder and restart", marks=needs_links)]
)
def test_a_batch_waits_while_its_folder_is_lost(site, outage):
    lost = site.inbox
    if "linked" in outage:
        (lost := site.folder / "day").mkdir()
        (site.inbox / "link").symlink_to(lost)
    write_spectra(lost, site.spectra("DROPS_B1_1"))
    with closing(Scoring(site.lab, Event())) as scoring:
        eventually(scoring.step)
        write_spectra(lost, site.spectra("DROPS_B1_2", 85))
        lost.rename(site.folder / "away")
        if "restart" not in outage:
            eventually(lambda: not scoring.step() and scoring.faults())
    site.work()
    assert not site.lines()
    (site.folder / "away").rename(lost)
    site.work()
    assert (site.batch("B1").verdict, site.batch("B1").revision) == (Verdict.OOS, 1)


def test_a_lost_folder_holds_up_no_other_instrument(site):
    site.edit("", '[[instrument]]\nname = "far"\nfolder = "lost"\n')
    site.measure("DROPS_B1_1")
    assert site.batch("B1").verdict == Verdict.PASS


def test_the_folder_is_listed_again_before_a_batch_is_judged(site, monkeypatch):
    monkeypatch.setattr(Hints, "on_any_event", lambda *_: None)
    monkeypatch.setattr(scanning, "LISTING_SECONDS", 100)
    site.drop("DROPS_B1_1")
    with closing(Scoring(site.lab, Event())) as scoring:
        eventually(scoring.step)
        site.drop("DROPS_B1_2", 85)
        (line,) = eventually(lambda: not scoring.step() and site.lines())
    assert (line.verdict, line.revision) == (Verdict.OOS, 1)
