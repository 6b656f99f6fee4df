"""A whole `calibrate`, from OPUS files to report: python -m benchmarks.calibrate [RECIPE [FILES...]]"""

import sys
import tempfile
from pathlib import Path

from qcdaemon.demo.simulator import Simulator
from qcdaemon.demo.story import write_spectra, write_standards
from tests.support.processes import measured


def main(recipe="iron-atr", *counts):
    for count in map(int, counts or (198, 1980)):
        with tempfile.TemporaryDirectory() as name:
            folder, (spectra, standards) = Path(name), Simulator(600).calibration_set(count // 3 - 12)
            write_spectra(folder / "spectra", spectra)
            write_standards(folder / "reference.csv", standards)
            inputs = (folder / "spectra", folder / "reference.csv")
            seconds, megabytes = measured(
                "calibrate", *inputs, "--unit", "mg/mL", "--out", folder / "a.qcal", "--recipe", recipe
            )
            print(f"{recipe} on {len(spectra)} files: {seconds:.1f} s, {megabytes:.0f} MB", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
