"""A method validation, for tests that need one to exist."""

from dataclasses import replace
from pathlib import Path

from qcdaemon.demo.opus_writer import write_opus
from qcdaemon.lab.calibrations.method_validations import add_validation
from qcdaemon.lab.calibrations.validating import Inputs
from qcdaemon.records.method_validations import Criteria


def add_small_validation(site, calibration, name="A"):
    spectrum = replace(site.spectra("A", replicates=1)[0], operator=name)
    table = f"sample_id,value,product,level\nA,12.5,{name},{name}".encode()
    inputs = Inputs(Path(f"{name}.csv"), table, {Path("A.0"): write_opus(spectrum)})
    add_validation(site.lab, calibration.digest, inputs, Criteria(), site.signature(reason=name))
