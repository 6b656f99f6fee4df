from contextlib import closing
from threading import Event

from qcdaemon.records.batches import Verdict
from qcdaemon.service.scoring import Scoring
from tests.support.site import eventually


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
