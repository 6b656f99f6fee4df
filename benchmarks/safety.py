"""False and true PASS rates on simulated batches: python -m benchmarks.safety [FIRST_SEED [SEEDS]]"""

import sys

from qcdaemon.calibration.building import build
from qcdaemon.calibration.library import gather
from qcdaemon.calibration.recipe import load_recipe
from qcdaemon.demo.simulator import Simulator
from qcdaemon.quality.gates import failed, product_gates
from qcdaemon.records.batches import Verdict
from tests.support.safety import PRODUCTS, faulty, good, verdicts


def refused_by(calibration):
    return sorted({gate.name for p in PRODUCTS for gate in failed(product_gates(calibration.validation, p), False)})


def main(first=1000, seeds=10):
    for seed in range(first, first + seeds):
        simulator, recipe = Simulator(seed), load_recipe("iron-atr")
        calibration = build(gather(*simulator.calibration_set()), recipe, "mg/mL")
        dilutions = build(gather(*simulator.calibration_set(dilutions_only=True)), recipe, "mg/mL")
        passed = verdicts(calibration, simulator, faulty, 10000)[Verdict.PASS]
        print(
            f"seed {seed}: faulty batches passed {passed}/10000,",
            f"good {verdicts(calibration, simulator, good, 1000)[Verdict.PASS]}/1000;",
            f"gates failed {refused_by(calibration)}, by dilutions {refused_by(dilutions)}",
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
