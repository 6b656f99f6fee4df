"""The default recipe against the plain PLS printed beside it: python -m benchmarks.default_recipe [SEEDS [FIRST]]

Each seed is a whole calibration on simulated standards. The ratio is of the two nested cross-validated errors.
"""

import sys
from statistics import mean

from qcdaemon.calibration.building import build
from qcdaemon.calibration.library import gather
from qcdaemon.calibration.recipe import load_recipe
from qcdaemon.demo.simulator import Simulator


def validation(seed, products):
    spectra, standards = Simulator(seed).calibration_set()
    library = gather(spectra, [standard for standard in standards if standard.product in products])
    return build(library, load_recipe("iron-atr"), "mg/mL").validation


def main(seeds=40, first=9100):
    for products in (["DROPS"], ["DROPS", "SYRUP"]):
        found = [validation(seed, products) for seed in range(first, first + seeds)]
        ratios = [v.cross_validation.rmse / v.plain_cross_validation.rmse for v in found]
        print(
            f"{' and '.join(products)}: mean {mean(ratios):.3f}, best {min(ratios):.3f}, worst {max(ratios):.3f};",
            f"another recipe advised for {sum(bool(v.advice) for v in found)} of {seeds}",
            flush=True,
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
