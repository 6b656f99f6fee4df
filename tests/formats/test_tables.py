import io

import pytest
import xlsxwriter

from qcdaemon.formats.standards import read_standards
from qcdaemon.formats.tables import rough_lines
from qcdaemon.records.errors import Refusal
from tests.support.workbooks import workbook


@pytest.mark.parametrize(
    "saved",
    [
        b"sample_id,value\n1001,12.5\nB,1.234\n",
        "Eisen µg/g\r\n\r\nSample ID;Value\r\n1001;12,5\r\n;\r\nB;1,234\r\n".encode("cp1252"),
        "SAMPLE_ID\tVALUE\n 1001 \t12.5\nB\t1.234\n".encode("utf-16"),
        b'\xef\xbb\xbfvalue,sample_id,\n"12,5",1001,\n"1,234",B,\n',
        workbook([["notes"]], [["Iron"], [], ["sample_id", "value"], [1001, 12.5], ["B", 1.234]]),
    ],
    ids=["clean", "german", "utf-16", "quoted", "excel"],
)
def test_a_reference_table_reads_the_same_however_it_was_saved(saved):
    assert [(s.sample_id, s.value) for s in read_standards(saved)[0]] == [("1001", 12.5), ("B", 1.234)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('sample_id,value\nA,"1,234"\nB,7', "line 2.*decimal or thousands"),
        ("sample_id;value\nA;1.234\nB;7,5", "line 2.*decimal or thousands"),
        ("sample_id,value\nA,12,5", "line 2.*more cells"),
        ("sample_id,value\nA,OVER", 'line 2: "OVER" is not a number'),
        ("sample_id,value\nA,nan", "not a number"),
        ("sample_id,value\nA,1\na ,2", "listed twice"),
        ("id,iron\nA,1", "sample_id, value"),
    ],
)
def test_an_ambiguous_or_wrong_table_is_refused_with_its_line(text, cause):
    with pytest.raises(Refusal, match=cause):
        read_standards(text.encode())


@pytest.mark.parametrize("far", ["XFD5000", "XFD1048576", "ZZ8000"])
def test_one_far_cell_is_refused_and_the_rows_still_name_their_batches(far):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        sheet.write_row("A1", ["DROPS_B1_1", 4.2])
        sheet.write(far, 1)
    with pytest.raises(Refusal, match="far outside"):
        read_standards(buffer.getvalue())
    if far == "XFD5000":
        assert rough_lines(buffer.getvalue()) == ["DROPS_B1_1;4.2"]


def test_rows_past_the_limit_are_not_read():
    with pytest.raises(Refusal, match="limit of 20,000 rows"):
        read_standards(b"sample_id,value\n" + b"a,1\n" * 20_001 + b'"' + b"a" * 2**20)


def test_utf_8_with_one_rare_letter_is_not_taken_for_windows_text():
    assert read_standards("sample_id,value\nμ1,−0.5".encode())[0][0].sample_id == "μ1"
