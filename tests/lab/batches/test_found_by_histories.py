"""Ways to a false PASS, or to an outdated verdict in someone's hands, that random histories found."""

from dataclasses import replace

import pytest

from qcdaemon.demo.story import write_spectra
from qcdaemon.lab.site import Lab

REASON = ("--reason", "for a test")


def causes(site, batch):
    return sorted({doubt.ground.cause for doubt in site.doubts(batch)})


def restore(site, backup):
    site.lab.db.close()
    site.command("restore", backup, "--replace")
    site.lab = Lab.open(site.config)
    site.work()
    site.command("doubt", "close", site.records("doubt", "list")[0]["doubt"], *REASON)


@pytest.mark.parametrize(("percent", "verdict"), [(85, "CONFIRM"), (100, "PASS")])
@pytest.mark.parametrize(("name", "year"), [("DORPS_B104_1", None), ("B104 again", None), ("DROPS_B104_1", 2001)])
def test_a_held_spectrum_that_is_reassigned_away_counts_if_it_fails(site, name, year, percent, verdict):
    site.measure("DROPS_B104_2")
    (spectrum,) = site.spectra(name, percent, replicates=1)
    time = spectrum.acquired.replace(year=year, day=1) if year else spectrum.acquired
    write_spectra(site.inbox, [replace(spectrum, acquired=time, background=time)])
    site.work()
    site.command("reassign", *site.held, "--product", "DROPS", "--batch", "TRIAL", *REASON)
    assert site.batch("B104").verdict == verdict
