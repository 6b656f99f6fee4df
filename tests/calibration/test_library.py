from dataclasses import replace

import pytest

from qcdaemon.calibration.library import gather
from qcdaemon.demo.simulator import Simulator
from qcdaemon.records.errors import Refusal


def test_a_group_on_both_sides_of_the_split_is_refused():
    spectra, standards = Simulator(4).calibration_set(20)
    with pytest.raises(Refusal, match="one split"):
        gather(spectra, [replace(standards[0], split="challenge", group=standards[1].group), *standards[1:]])


def test_what_is_left_out_is_listed():
    spectra, standards = Simulator(4).calibration_set(30)
    spectra[0] = replace(spectra[0], resolution=8.0)
    notes = "\n".join(gather([*spectra[:3], *spectra[6:], spectra[9]], standards[:2] + standards[3:]).left_out)
    for words in ("measured at 8", "cal02: it has no spectrum", "CAL03: it has no reference row", "a copy"):
        assert words in notes
