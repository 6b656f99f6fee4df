"""How many good simulated batches get a doubt: python -m benchmarks.ordinary_days [BATCHES [SEED]]"""

import sys
import tempfile
from pathlib import Path

from tests.support.ordinary_days import ordinary_days
from tests.support.site import Site
from tests.support.sites import qcal


def main(count=2000, seed=8000):
    with tempfile.TemporaryDirectory() as folder:
        site = Site(Path(folder) / "site", seed)
        site.activate(qcal(), waive=())
        with site.lab:
            verdicts, doubts = ordinary_days(site, count)
    print(f"of {count} good batches, {len({doubt.test for doubt in doubts})} had a doubt; verdicts: {dict(verdicts)}")
    for doubt in doubts:
        print(f"  {doubt.ground.cause}: {doubt.ground.text}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
