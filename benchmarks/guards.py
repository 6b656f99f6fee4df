"""The guards under ageing and foreign substances: python -m benchmarks.guards [FIRST_SEED [SEEDS]]

Where the public data is present, each seed also runs with real noise, vapour, carbon dioxide and dirty blanks.
"""

import sys
from collections import defaultdict
from functools import partial

from qcdaemon.demo.simulator import Condition, Simulator
from qcdaemon.records.batches import Verdict
from tests.support import real_air, sets
from tests.support.guards import AGEING, calibrated, clean, unflagged_moves, with_a_blank, with_dirt
from tests.support.safety import good, verdicts

BATCHES = 200


def trial(title, simulator_for, standards, seeds):
    passed = defaultdict(list)
    moves = defaultdict(list)
    for seed in seeds:
        for name, make in standards.items():
            simulator = simulator_for(seed)
            calibration = calibrated(simulator, make)
            moves[name] += [(move, substance) for substance, move in unflagged_moves(calibration, simulator).items()]
            if make is clean:
                for change, simulator.condition in {"no change": Condition(), **AGEING}.items():
                    passed[change].append(verdicts(calibration, simulator, good, BATCHES)[Verdict.PASS] / BATCHES)
    print(title)
    for change, shares in passed.items():
        print(f"  {change}: {sum(shares) / len(shares):.1%} of good batches PASS; {min(shares):.1%} on the worst seed")
    for name, found in moves.items():
        worst = {substance: move for move, substance in sorted(found)}
        listed = ", ".join(f"{substance} {worst[substance]:.2f}%" for substance in sorted(worst, key=worst.get)[:-4:-1])
        print(f"  the largest unflagged moves, with {name}: {listed}", flush=True)


def main(first=3000, count=10):
    seeds = range(first, first + count)
    standards = {"clean standards": clean, "a water blank": with_a_blank, "5% dirty spectra": with_dirt}
    trial("simulated air and noise", Simulator, standards, seeds)
    if sets.are_present():
        standards = {"clean standards": clean, "5% real blanks": partial(with_dirt, dirt=real_air.blanks(sets.DATA))}
        trial("real air and noise", partial(real_air.RealAir, sets.DATA), standards, seeds)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
