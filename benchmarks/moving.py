"""Moving a calibration with ten new samples: python -m benchmarks.moving [FIRST_SEED [SEEDS]]"""

import sys
from dataclasses import replace

import numpy as np

from qcdaemon.calibration.building import build
from qcdaemon.calibration.library import gather
from qcdaemon.calibration.recipe import Choices, Recipe
from qcdaemon.demo.simulator import Simulator
from qcdaemon.formats.standards import read_standards
from tests.support import sets
from tests.support.guards import calibrated, error_and_flags, fit_a_new_crystal, moved, new_samples

REAL = (("tablets", "spectra_2.csv", [(600, 1638)]), ("corn", "spectra_mp5.csv", []), ("corn", "spectra_mp6.csv", []))


def simulated(seeds):
    found = []
    for seed in seeds:
        simulator = Simulator(seed)
        old = calibrated(simulator)
        fit_a_new_crystal(simulator)
        found.append(error_and_flags(moved(old, *new_samples(simulator)), simulator, 500))
    errors, flagged = np.transpose(found)
    print(f"a new crystal: error {errors.mean():.2f}% of label (at worst {errors.max():.2f}%);", end=" ")
    print(f"flagged {flagged.mean():.1f}% (at worst {flagged.max():.1f}%)", flush=True)


def real(name, file, regions, seeds):
    """Each draw holds out a random third of the groups. Ten of them move the calibration, and the rest test it.

    The full calibration has the same standards as the old one, measured on the second instrument.
    """
    recipe = Recipe(name=name, pipeline=[Choices(regions=regions)])
    standards, _ = read_standards((sets.DATA / "sets" / name / "reference.csv").read_bytes())
    standards = [replace(standard, split="train") for standard in standards]
    first, second = sets.spectra(sets.DATA, name), sets.spectra(sets.DATA, name, file)
    by_id = {spectrum.sample_id: spectrum for spectrum in second}
    errors = {"full": [], "moved": [], "not moved": []}
    flagged = []
    for seed in seeds:
        groups = np.random.default_rng(seed).permutation(sorted({standard.group for standard in standards}))
        known = min(2 * len(groups) // 3, 155)
        old, new, tested = (
            [standard for standard in standards if standard.group in part]
            for part in np.split(groups, [known, known + 10])
        )
        models = {
            "not moved": build(gather(first, old), recipe, "unit"),
            "full": build(gather(second, old), recipe, "unit"),
        }
        models["moved"] = moved(models["not moved"], second, new)
        for kind, model in models.items():
            predictions = model.predict([by_id[standard.sample_id] for standard in tested])
            errors[kind] += [p.value - standard.value for p, standard in zip(predictions, tested, strict=True)]
        flagged += [bool(prediction.flags) for prediction in predictions]
    full, after, before = (np.sqrt(np.mean(np.square(found))) for found in errors.values())
    print(
        f"{name}, {file}: {after / full:.2f} of a full calibration's error ({before / full:.1f} if not moved);", end=" "
    )
    print(f"flagged {np.mean(flagged):.1%}", flush=True)


def main(first=4000, count=10):
    seeds = range(first, first + count)
    simulated(seeds)
    for name, file, regions in REAL:
        real(name, file, regions, seeds)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
