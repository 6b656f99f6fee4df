"""The public data sets, which are not part of the repository."""

import csv
import json
import os
from pathlib import Path

import numpy as np

from qcdaemon.calibration.building import build
from qcdaemon.calibration.library import gather
from qcdaemon.calibration.recipe import Choices, Recipe
from qcdaemon.formats.spectra import read_spectra
from qcdaemon.formats.standards import read_standards

DATA = Path(os.environ.get("QCDAEMON_TEST_DATA", Path(__file__).parents[3] / "shared" / "data"))
SPECTRA = {"soil_iron": "spectra", "tablets": "spectra_1.csv", "corn": "spectra_m5.csv"}


def are_present():
    """Part of the data counts, so that a set that has gone missing fails its tests."""
    return any(DATA.glob("*"))


def spectra(data, name, file=None):
    return read_spectra(data / "sets" / name / (file or SPECTRA.get(name, "spectra.csv")))


def reference(data, name):
    with (data / "sets" / name / "reference.csv").open() as file:
        return {row["sample_id"]: row for row in csv.DictReader(file)}


def matrix(data, name):
    rows, known = spectra(data, name), reference(data, name)
    return rows[0].x, np.array([s.y for s in rows]), np.array([float(known[s.sample_id]["value"]) for s in rows])


def library(data, name):
    return gather(spectra(data, name), *read_standards((data / "sets" / name / "reference.csv").read_bytes()))


def calibrated(data, name, *regions, unit="mg/mL"):
    """The default recipe, on the set's own region."""
    return build(library(data, name), Recipe(name=name, pipeline=[Choices(regions=regions)]), unit)


def oracle(data, name):
    return json.loads((data / "oracles" / f"{name}.json").read_text())
