"""A reference table, and its pairing with text spectra."""

import numpy as np
import pytest

from qcdaemon.calibration.library import gather, with_listed_names
from qcdaemon.formats.spectra import read_spectra
from qcdaemon.formats.standards import read_standards
from qcdaemon.quality.units import conversion
from qcdaemon.records.errors import Refusal
from qcdaemon.records.spectra import Spectrum

VALUES = [n / 2 for n in range(8, 32)]


def in_mg_per_ml(rows):
    table = f"sample_id,value,unit\n{rows}".encode()
    return [standard.value for standard in read_standards(table, (), lambda unit: conversion(unit, "mg/mL"))[0]]


def test_a_unit_column_is_converted():
    assert in_mg_per_ml("A,0.8784,g/100 mL\nB,9,mg/mL") == [8.784, 9]


@pytest.mark.parametrize(("unit", "cause"), [("mg/kg", "does not convert"), ("", "unit is missing")])
def test_a_unit_that_cannot_be_converted_is_refused(unit, cause):
    with pytest.raises(Refusal, match=f"line 3.*{cause}"):
        in_mg_per_ml(f"A,1,g/L\nB,9,{unit}")


def paired(folder, ending, listed):
    for value in VALUES:
        (folder / f"Fe_{value:g}{ending}").write_text(f"1,0\n2,{value}\n3,0\n")
    table = "sample_id,value\n" + "".join(f"Fe_{value:g},{value}\n" for value in listed)
    return gather(read_spectra(folder), *read_standards(table.encode()))


@pytest.mark.parametrize("ending", [".csv", ".0.dpt"])
def test_a_decimal_in_a_name_is_not_a_counter(tmp_path, ending):
    library = paired(tmp_path, ending, VALUES)
    assert np.array_equal(library.raw[:, 1], [standard.value for standard in library.standards])
    assert len(library.standards) == len(VALUES)


def test_a_name_that_could_be_either_is_refused(tmp_path):
    with pytest.raises(Refusal, match="could be the sample"):
        paired(tmp_path, ".csv", VALUES[::2])


@pytest.mark.parametrize(
    ("own", "listed", "named"),
    [
        (["01", "2", "10"], {"1", "002", "10"}, ["1", "002", "10"]),
        (["01", "1"], {"1"}, ["01", "1"]),
        (["001"], {"1", "01"}, ["001"]),
    ],
)
def test_ids_pair_without_their_leading_zeros_unless_those_tell_them_apart(own, listed, named):
    spectra = [Spectrum("wide.csv line 2", name, np.arange(3.0), np.arange(3.0)) for name in own]
    assert [spectrum.sample_id for spectrum in with_listed_names(spectra, listed)] == named
