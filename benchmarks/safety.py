"""False and true PASS rates on simulated batches: python -m benchmarks.safety [FIRST_SEED [SEEDS]]"""

import sys
from collections import Counter
from dataclasses import replace

from qcdaemon.calibration.building import build
from qcdaemon.calibration.library import gather
from qcdaemon.calibration.recipe import load_recipe
from qcdaemon.demo.simulator import Simulator
from qcdaemon.quality.gates import failed, product_gates
from qcdaemon.quality.verdicts import Evidence, judge
from qcdaemon.records.batches import Reading, Specification, Verdict

PRODUCTS = (
    Specification("DROPS", "Drops", "iron", "25 mg/mL", "Fe", 2, ("94.0 %", "106.0 %")),
    Specification("SYRUP", "Syrup", "iron", "200 mg/5 mL", "FeSO4.7H2O", 1, ("3.75 g/100 mL", "4.25 g/100 mL")),
)


def faulty(simulator, product):
    """Half of the graded faults lie close to their mildest end, where a false PASS is likeliest."""
    rng, lot = simulator.rng, simulator.lot(product)

    def between(mildest, worst):
        return mildest + (worst - mildest) * rng.uniform() ** rng.choice([1, 6])

    faults = (
        lambda: simulator.lot(product, between(92, 0)),
        lambda: simulator.lot(product, between(108, 1000)),
        lambda: lot.diluted(between(0.9, 0.05)),
        lambda: lot.diluted(between(1.1, 2)),
        lambda: lot.diluted(0),
        lambda: replace(lot, contact=0),
    )
    return faults[rng.choice(6, p=[0.27, 0.27, 0.2, 0.2, 0.03, 0.03])]()


def good(simulator, product):
    return simulator.lot(product, simulator.rng.uniform(97, 103))


def verdicts(calibration, simulator, make, count):
    """Three spectra a batch, and no second try after a flag."""
    found = Counter()
    for number in range(count):
        product = PRODUCTS[number % 2]
        spectra = simulator.measure("batch", make(simulator, product.code))
        pairs = enumerate(zip(spectra, calibration.predict(spectra), strict=True))
        readings = [Reading(n, 1, spectrum.acquired, prediction) for n, (spectrum, prediction) in pairs]
        found[judge(Evidence(product, calibration.unit, readings)).verdict] += 1
    return found


def refused_by(calibration):
    return sorted({gate.name for p in PRODUCTS for gate in failed(product_gates(calibration.validation, p), False)})


def main(first=1000, seeds=10):
    for seed in range(first, first + seeds):
        simulator, recipe = Simulator(seed), load_recipe("iron-atr")
        calibration = build(gather(*simulator.calibration_set()), recipe, "mg/mL")
        dilutions = build(gather(*simulator.calibration_set(dilutions_only=True)), recipe, "mg/mL")
        print(
            f"seed {seed}: faulty batches passed {verdicts(calibration, simulator, faulty, 2000)[Verdict.PASS]}/2000,",
            f"good {verdicts(calibration, simulator, good, 1000)[Verdict.PASS]}/1000;",
            f"gates failed {refused_by(calibration)}, by dilutions {refused_by(dilutions)}",
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
