import io
import zipfile

import pytest
import xlsxwriter
import xlwt

from qcdaemon.formats.references import read_references
from qcdaemon.formats.workbooks import read_sheets
from qcdaemon.records.references import Fate, Skip


def rows_after(edit, name="Results"):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"in_memory": True}) as book:
        sheet = book.add_worksheet(name)
        sheet.write_row("B2", ["product", "batch", "value", "unit", "dilution", "uncertainty"])
        sheet.write_row("B3", ["DROPS", "B1", 5.014, "mg/L", 4000])
        sheet.write_row("B4", ["DROPS", "B2", 5, "mg/L"])
        edit(sheet, lambda pattern: book.add_format({"num_format": pattern}))
    return read_references(buffer.getvalue(), "a.xlsx").rows


def test_an_error_is_not_an_empty_cell():
    row = rows_after(lambda sheet, _: sheet.write_formula("F3", "=NA()", None, "#N/A"))[0]
    assert row.fate is Fate.REFUSED and '"#N/A" is not a number' in row.note


@pytest.mark.parametrize(
    ("pattern", "batch"), [("000000", "024011"), ('"B"000000', "B024011"), ("000-000", "024-011"), ("00", "24011")]
)
def test_an_id_is_read_as_excel_shows_it(pattern, batch):
    assert rows_after(lambda sheet, shown: sheet.write("C3", 24011, shown(pattern)))[0].assay.batch == batch


@pytest.mark.parametrize("pattern", ["0%", "0.0%", 10])
def test_a_percentage_is_not_a_concentration(pattern):
    row = rows_after(lambda sheet, shown: sheet.write("G3", 0.02, shown(pattern)))[0]
    assert row.fate is Fate.REFUSED and '"2%"' in row.note


@pytest.mark.parametrize("pattern", ["00", "0.0", '0.00"%"'])
def test_a_format_never_rounds_a_value(pattern):
    assert rows_after(lambda sheet, shown: sheet.write("D3", 5.014, shown(pattern)))[0].assay.value == 5.014


def test_a_merged_cell_is_in_each_of_its_rows():
    rows = rows_after(lambda sheet, _: sheet.merge_range("F3:F4", 4000))
    assert [row.assay.dilution for row in rows] == [4000, 4000]


def test_a_sheet_named_for_another_element_is_not_iron():
    assert {row.skip for row in rows_after(lambda *_: None, "Zn")} == {Skip.OTHER_ELEMENT}


@pytest.mark.parametrize("member", ["content.xml", "xl/workbook.bin"])
def test_a_workbook_whose_formats_cannot_be_read_is_refused(member):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr(member, "")
    with pytest.raises(ValueError, match=r"\.ods and \.xlsb are not read"):
        cells_of(buffer.getvalue())


def test_an_xls_workbook_is_read_as_it_is_shown():
    book = xlwt.Workbook()
    sheet = book.add_sheet("Results")
    for column, (value, pattern) in enumerate([(24011, "000000"), (5.014, "0.0"), (0.02, "0%")]):
        sheet.write(1, column, value, xlwt.easyxf(num_format_str=pattern))
    book.save(buffer := io.BytesIO())
    assert cells_of(buffer.getvalue()) == ["024011", "5.014", "2%"]


def cells_of(data):
    return [cell for _, rows in read_sheets(data) for _, cells in rows for cell in cells]
