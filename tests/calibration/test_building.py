import random
from dataclasses import replace

import numpy as np

from qcdaemon.calibration.building import build
from qcdaemon.calibration.library import gather
from qcdaemon.calibration.qcal import lock
from qcdaemon.calibration.recipe import load_recipe
from qcdaemon.demo.simulator import Simulator


def test_kennard_stone_sets_a_fifth_of_the_groups_aside(calibration):
    groups = {
        split: {s.group for s in calibration.library.standards if s.split == split} for split in ("train", "test")
    }
    assert (len(groups["train"]), len(groups["test"])) == (53, 13)


def test_the_same_input_in_any_order_gives_the_same_file(qcal):
    spectra, standards = Simulator(11).calibration_set()
    random.Random(0).shuffle(spectra)
    assert lock(build(gather(spectra, standards[::-1]), load_recipe("iron-atr"), "mg/mL")) == qcal


def test_test_and_challenge_rows_never_influence_the_model(calibration, good):
    library, unseen = calibration.library, ~calibration.library.rows("train")
    standards = tuple(s if s.split == "train" else replace(s, value=3 * s.value) for s in library.standards)
    changed = replace(library, standards=standards, raw=library.raw * (1 + unseen[:, None]))
    assert build(changed, load_recipe("iron-atr"), "mg/mL").predict([good]) == calibration.predict([good])


def test_triplicates_with_no_signal_fail_the_permutation_gate():
    spectra, standards = Simulator(4).calibration_set(40)
    rng = np.random.default_rng(0)
    unrelated = [replace(standard, value=rng.uniform(8, 16)) for standard in standards]
    validation = build(gather(spectra, unrelated), load_recipe("iron-atr"), "mg/mL").validation
    assert validation.permutations.p > 0.01 and validation.cross_validation.r2 < 0.2
