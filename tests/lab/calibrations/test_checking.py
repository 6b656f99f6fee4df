import pytest

from qcdaemon.demo.simulator import on_dirty_crystal
from qcdaemon.records.checks import Outcome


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


def test_spectra_count_once_unless_their_results_were_wrong(site):
    site.simulator.gain = 1.05
    for number in range(6):
        site.drop(f"DROPS_A{number}_1", percent=96)
    site.work()
    site.upload(*((f"DROPS_A{number}_1", 100.8) for number in range(6)))
    assert site.check().agreement.outcome is Outcome.OK and not site.check().pairs
    site.upload(*((f"DROPS_A{number}_1", 96) for number in range(6)), correction="the wrong column")
    assert site.last_check.agreement.outcome is Outcome.FAILED
