import pytest

from qcdaemon.formats.layouts import Layout
from qcdaemon.formats.references import read_references
from qcdaemon.records.references import Fate, Skip
from tests.support.workbooks import workbook

PLAIN = "sample_id,value,unit,dilution"
FLAME = Layout(name="flame", columns={"sample_id": "Sample Key", "value": "Conc."}, unit="mg/L")
WIDE = Layout(name="wide", columns={"sample_id": "Sample Id", "value": "Fe 238.204 (mg/L)"}, unit="mg/L")


def read(*lines, layout=FLAME):
    return read_references("\n".join(lines).encode(), "a.csv", [layout]).rows


def fates(rows):
    """Of the rows that name a batch."""
    return [row.skip or row.fate for row in rows if row.name.startswith("D_")]


def test_over_never_becomes_a_number(data):
    as_iron = (data / "aas" / "agilent_flame_OVER.prn").read_bytes().replace(b": Au ", b": Fe ")
    rows = read_references(as_iron, "a.prn").rows
    assert [(row.name, row.assay.value) for row in rows if row.assay] == [("DU-0002", 1.5), ("DU-0001", 2)]
    assert sum('"OVER" is not a number' in row.note for row in rows) == 6


def test_real_iron_rows_give_their_values_unless_flagged(data):
    rows = read_references((data / "aas" / "varian_vistapro_icp.csv").read_bytes(), "a.csv").rows
    first = next(row.assay for row in rows if row.fate is Fate.ACCEPTED)
    assert (first.sample_id, first.value, first.unit, first.dilution) == ("A00035524001*Bank2", 0.0259328, "mg/L", 1)
    assert any('flagged it "uv"' in row.note for row in rows)


@pytest.mark.parametrize("name", ["Dilution factor", "DF", "Total Dil."])
def test_a_dilution_under_another_heading_is_read(name):
    (row,) = read(f"Sample ID,Value,Units,{name}", "D_B1_1,4.98,mg/L,4500")
    assert (row.fate, row.assay.dilution) == (Fate.ACCEPTED, 4500)


@pytest.mark.parametrize(
    ("name", "cell"),
    [("Faktor", "4500"), ("Verdünnung", "hoch"), ("Comment", "diluted twice"), ("Prep", "1:4000"), ("X", "#N/A")],
)
def test_an_unread_cell_that_may_be_a_dilution_stops_the_default(name, cell):
    layout = FLAME.model_copy(update={"dilution": 5000})
    (row,) = read(f"Sample Key,Conc.,{name}", f"D_B1_1,4.98,{cell}", layout=layout)
    assert (row.fate, row.assay.value, row.assay.dilution) == (Fate.REFUSED, 4.98, None) and name in row.note
    (row,) = read(
        f"Sample Key,Conc.,{name}", f"D_B1_1,4.98,{cell}", layout=layout.model_copy(update={"ignore": [name]})
    )
    assert (row.fate, row.assay.dilution) == (Fate.ACCEPTED, 5000)


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["Dilution: 4000", "Sample Key,Conc.", "D_B1_1,5"], "may give a dilution"),
        (["Results in µg/L", "Sample Key,Conc.", "D_B1_1,5"], "µg/L"),
        (["Sample Key,Conc.,Einh.", "D_B1_1,5,µg/L"], "Einh."),
        ([f"{PLAIN},Extra dilution", "D_B1_1,5,mg/L,5000,2"], "Extra dilution"),
        (["Iron and zinc", PLAIN, "D_B1_1,5,mg/L,5000"], "another element"),
        (["Element: Xx", PLAIN, "D_B1_1,5,mg/L,5000"], "not known"),
        ([f"{PLAIN},Lamp", "D_B1_1,5,mg/L,5000,Co"], "Lamp"),
        ([f"{PLAIN},Method", "D_B1_1,5,mg/L,5000,Zn_flame"], "Method"),
        ([f"{PLAIN},element", "D_B1_1,5,mg/L,5000,ox"], "not known"),
        ([f"{PLAIN},element", "D_B1_1,5,mg/L,5000,Zn", "D_B2_1,5,mg/L,5000,"], "element is missing"),
        ([PLAIN, "D_B1_1,5,mg/L,5000", "Sample ID,Zn,Unit,Dilution", "D_B2_1,5,mg/L,5000"], "header on line 3"),
        ([f"{PLAIN},value", "D_B1_1,5,mg/L,5000,4"], "two columns"),
        (["sample_id,standard,absorbance,unit", "S1,2,0.1,mg/L", "D_B1_1,,0.1,"], "3 or more"),
    ],
)
def test_a_row_in_doubt_is_refused_by_name(lines, cause):
    row = read(*lines)[-1]
    assert fates([row]) == [Fate.REFUSED] and cause in row.note


@pytest.mark.parametrize(
    ("name", "cell"),
    [("Analyst", "Al"), ("Analyst", "MG"), ("Comment", "NA"), ("Comment", "after the zinc run"), ("Flask", "17")],
)
def test_an_ordinary_extra_column_changes_nothing(name, cell):
    assert fates(read("Iron by AAS", f"{PLAIN},{name}", f"D_B1_1,5,mg/L,5000,{cell}")) == [Fate.ACCEPTED]


@pytest.mark.parametrize("name", ["Analyte", "Line", "type", ""])
@pytest.mark.parametrize(("iron", "other"), [("Fe", "Zn"), ("Fe 248.33", "K 766.49"), ("iron", "zinc")])
def test_a_column_of_elements_is_the_element_whatever_its_heading(name, iron, other):
    rows = read(f"{name},{PLAIN}", f"{iron},D_B1_1,5.01,mg/L,5000", f"{other},D_B1_1,3.52,mg/L,5000")
    assert fates(rows) == [Fate.ACCEPTED, Skip.OTHER_ELEMENT]


@pytest.mark.parametrize("title", ['Analysis,,\nElement,"{}, ",', "{}", "Analyte: {} 248.3"])
@pytest.mark.parametrize("header", ["Sample Key,Conc.,%RSD", ""])
def test_a_title_gives_its_block_the_element(title, header):
    first = (title.format("Fe"), "Sample Key,Conc.,%RSD", "D_B1_1,5.01,0.8")
    rows = read(*first, title.format("Zn"), header, "D_B2_1,4.40,1.1", title.format("Fe"), header, "D_B3_1,5,1")
    assert fates(rows) == [Fate.ACCEPTED, Skip.OTHER_ELEMENT, Fate.ACCEPTED]


def test_each_header_places_its_own_columns():
    iron = "Fe 238.204\n(mg/L)"
    sheet = [
        [" ", "Sample Id", "Acquisition Time", "Ca 315.887\n(mg/L)", iron],
        [1, "D_B1_1", "2027/01/02 10:00:00", 0.1, 5.01],
        [" ", "Sample Id", "Acquisition Time", iron, "Zn 206.200\n(mg/L)"],
        [2, "D_B2_1", "2027/01/02 10:05:00", 4.45, 4.99],
    ]
    rows = read_references(workbook(sheet), "a.xlsx", [WIDE]).rows
    assert [(row.fate, row.assay.value) for row in rows] == [(Fate.ACCEPTED, 5.01), (Fate.ACCEPTED, 4.45)]


def test_a_row_with_no_result_above_a_header_is_not_lost():
    assert fates(read(PLAIN, "D_B1_1,OVER,mg/L,5000", "D_B2_1", PLAIN)) == [Fate.REFUSED, Skip.NOT_A_SAMPLE]


def test_rows_of_rival_sheets_are_refused_by_name():
    sheet = [PLAIN.split(","), ["D_B1_1", 5, "mg/L", 5000]]
    assert fates(read_references(workbook(sheet, sheet), "a.xlsx").rows) == [Fate.REFUSED] * 2


@pytest.mark.parametrize(
    ("name", "cell", "fate"),
    [("type", "QC", Skip.NOT_A_SAMPLE), *((name, "?", Fate.REFUSED) for name in ("date", "flag", "uncertainty"))],
)
def test_a_row_that_is_not_accepted_keeps_its_value(name, cell, fate):
    (row,) = read(f"{PLAIN},{name}", f"D_B1_1,4.25,mg/L,5000,{cell}")
    assert (fates([row]), row.assay.value, row.assay.dilution) == ([fate], 4.25, 5000)


@pytest.mark.parametrize("written", ["1:5000", "1/5000", "1 in 5000", "5000x", "x5000", "5000 ×", "5000-fold"])
def test_the_ways_to_write_a_dilution(written):
    (row,) = read(PLAIN, f"D_B1_1,5.01,mg/L,{written}")
    assert (row.fate, row.assay.dilution) == (Fate.ACCEPTED, 5000)


@pytest.mark.parametrize("written", ["2:5000", "1:50:100", "1:0.5", "50x100", '"1:5,000"', "1/2/2027"])
def test_an_unclear_dilution_is_refused(written):
    assert fates(read(PLAIN, f"D_B1_1,5.01,mg/L,{written}")) == [Fate.REFUSED]


def test_the_solutions_of_a_run_are_not_samples():
    others = ["QC 5 ppm", "CCV", "Sample Blank", "Reslope", "Calib Std 1", "CAL ZERO", "check10", "Std 1000"]
    samples = ["PLAN1-07", "QC_24011_1", "CAL_B1_1", "QC B24011", "CONTROL_7"]
    rows = read(PLAIN, *(f"{name},5,mg/L,1" for name in others + samples))
    assert [row.name for row in rows if row.skip is Skip.NOT_A_SAMPLE] == others
    assert [row.name for row in rows if row.fate is Fate.ACCEPTED] == samples


@pytest.mark.parametrize(
    ("header", "cells", "unit", "dilution"),
    [
        ("Elem,Reported Conc (Calib)", "Fe,5.01", "mg/L", None),
        ("Analyte Name,Reported Conc (Calib),Units (Samp)", "Fe 248.33,5.01,mg/kg", "mg/L", None),
        ("Elem,Conc (Calib),Calib Units,Conc (Samp),Samp Units", "Fe,5.01,ug/L,5.01,ug/L", "ug/L", None),
        ("Elem,Conc (Calib),Calib Units,Conc (Samp),Samp Units", "Fe,5.01,mg/L,20040,mg/L", "mg/L", 4000),
    ],
)
def test_winlab_columns(header, cells, unit, dilution):
    (row,) = read(f"Sample ID,{header}", f"D_B1_1,{cells}")
    assert (row.fate, row.assay.value, row.assay.unit, row.assay.dilution) == (Fate.ACCEPTED, 5.01, unit, dilution)


def test_a_dilution_that_only_the_instrument_knows_is_not_replaced_by_the_default():
    (row,) = read("Sample ID,Elem,Conc (Calib),Conc (Samp),Samp Units", "D_B1_1,Fe,5.01,20.04,mg/g")
    assert row.fate is Fate.REFUSED and "dilution is not known" in row.note


def test_a_layout_reads_the_sheet_that_it_names():
    data = workbook(*([["Sample Id", "Fe 238.204\n(mg/L)"], ["D_B1_1", value]] for value in (25050, 5.01)))
    (row,) = read_references(data, "a.xlsx", [WIDE.model_copy(update={"sheet": "sheet 2"})]).rows
    assert (row.fate, row.assay.value) == (Fate.ACCEPTED, 5.01)
    with pytest.raises(ValueError, match='sheet named "Calib"'):
        read_references(data, "a.xlsx", [WIDE.model_copy(update={"sheet": "Calib"})])


def test_results_that_each_begin_with_their_method():
    layout = Layout(name="ICPE", columns={"sample_id": 2, "value": 4, "unit": 6}, section="(Iron) method")
    lines = [f"Iron method\tD_B{n}_1\t1/2/2027 10:00:00\t5.0{n}\t{factor}\tmg/L" for n, factor in enumerate([1, 1, 50])]
    rows = read(*lines, layout=layout)
    assert [row.assay.value for row in rows] == [5, 5.01, 5.02]
    assert fates(rows) == [Fate.ACCEPTED, Fate.ACCEPTED, Fate.REFUSED]
