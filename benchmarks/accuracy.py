"""`auto` against tuned PLS on six public sets: python -m benchmarks.accuracy [SET...]"""

import sys
import time
from statistics import geometric_mean

from qcdaemon.calibration.building import build
from qcdaemon.calibration.recipe import load_recipe
from tests.support import sets

# Test RMSEP of scikit-learn's PLS after the best of six preprocessings, by grouped ten-fold cross-validation.
TUNED_PLS = {"soil_iron": 1.99, "tablets": 4.59, "tecator": 2.09, "corn": 0.044, "gasoline": 0.310, "octane": 0.261}


def main(names):
    ratios = []
    for name in names:
        started = time.perf_counter()
        found = build(sets.library(sets.DATA, name), load_recipe("auto"), "unit").validation
        tests = [estimate for estimate in found.estimates if estimate.standard.split == "test"]
        covered = sum(abs(e.value - e.standard.value) <= found.uncertainty.at(e.value) for e in tests) / len(tests)
        ratios.append(found.test.rmse / TUNED_PLS[name])
        print(
            f"{name:10} RMSEP {found.test.rmse:.4f}, {ratios[-1]:.3f} of tuned PLS's; nested RMSECV",
            f"{found.cross_validation.rmse:.4f}; U covers {covered:.1%};",
            f"flagged {sum(bool(e.flags) for e in tests)}/{len(tests)}; {time.perf_counter() - started:.0f} s",
            flush=True,
        )
    print(f"geometric mean of the ratios: {geometric_mean(ratios):.3f}")


if __name__ == "__main__":
    main(sys.argv[1:] or TUNED_PLS)
