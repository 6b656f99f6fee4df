"""How often the check suspends, on simulated pairs and on real instruments: python -m benchmarks.checks"""

from tests.support import sets
from tests.support.checks import REAL, real_drift, suspended


def main():
    for scatter, validated in ((0.7, 0.7), (1.5, 1.5), (1.5, 0.7)):
        stable, biased = (suspended(bias, scatter, validated, seed=100) for bias in (0, 3))
        print(f"scatter {scatter}%, validated {validated}%: suspended {stable:.1%} if stable, {biased:.1%} at 3% bias")
    for name in REAL:
        for instrument, flagged, outcomes in real_drift(sets.DATA, name):
            print(f"{name} {instrument}: {flagged:.1%} flagged; checks {dict(outcomes)}")


if __name__ == "__main__":
    main()
