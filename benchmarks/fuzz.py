"""Mutated files through each reader, under a 2 GB cap: python -m benchmarks.fuzz [SECONDS [READER...]]

A reader must return, or refuse with a message. Anything else ends the run, with the seed that repeats it.
"""

import itertools
import sys
import tempfile
import time
from pathlib import Path

from tests.support.fuzzing import fuzz, readers


def main(seconds=600, *names):
    import resource

    resource.setrlimit(resource.RLIMIT_AS, (2 * 2**30, 2 * 2**30))
    with tempfile.TemporaryDirectory() as scratch:
        for name, (read, inputs) in readers(Path(scratch)).items():
            if name in names or not names:
                deadline = time.monotonic() + float(seconds)
                seeds = itertools.takewhile(lambda _, deadline=deadline: time.monotonic() < deadline, itertools.count())
                print(name, "read {} and refused {}".format(*fuzz(name, read, inputs, seeds)), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
