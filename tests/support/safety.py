"""Simulated good and faulty batches, and their verdicts."""

from collections import Counter
from dataclasses import replace

from qcdaemon.demo.substances import FOREIGN
from qcdaemon.quality.verdicts import Evidence, judge
from qcdaemon.records.batches import Reading, Specification

PRODUCTS = (
    Specification("DROPS", "Drops", "iron", "25 mg/mL", "Fe", 2, ("94.0 %", "106.0 %")),
    Specification("SYRUP", "Syrup", "iron", "200 mg/5 mL", "FeSO4.7H2O", 1, ("3.75 g/100 mL", "4.25 g/100 mL")),
)


def faulty(simulator, product):
    """Half of the graded faults lie close to their mildest end, where a false PASS is likeliest."""
    rng, lot = simulator.rng, simulator.lot(product)

    def between(mildest, worst):
        return mildest + (worst - mildest) * rng.uniform() ** rng.choice([1, 6])

    def foreign():
        return rng.choice(list(FOREIGN)), 10 ** rng.uniform(-4, -1.5)

    faults = (
        lambda: simulator.lot(product, between(92, 0)),
        lambda: simulator.lot(product, between(108, 1000)),
        lambda: lot.diluted(between(0.9, 0.05)),
        lambda: lot.diluted(between(1.1, 2)),
        lambda: lot.diluted(0),
        lambda: replace(lot, contact=0),
        lambda: replace(simulator.lot(product, between(92, 70)), foreign=foreign()),
        lambda: replace(simulator.lot(product, between(108, 130)), foreign=foreign()),
    )
    return faults[rng.choice(8, p=[0.16, 0.16, 0.12, 0.12, 0.02, 0.02, 0.25, 0.15])]()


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
