import io
import random

import numpy as np
import pytest
import xlsxwriter

from qcdaemon.formats.names import read_name
from qcdaemon.formats.numbers import Numbers
from qcdaemon.formats.spectra import read_file, read_spectra
from qcdaemon.formats.standards import read_standards
from qcdaemon.records.batches import SampleName
from qcdaemon.records.errors import Refusal
from tests.site import records


def workbook(*sheets):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"in_memory": True}) as book:
        for rows in sheets:
            sheet = book.add_worksheet()
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return buffer.getvalue()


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


def test_a_number_is_read_rightly_or_refused_whatever_its_style():
    rng, read = random.Random(0), 0
    for _ in range(1000):
        point, thousands = rng.choice([(".", ""), (",", ""), (".", ","), (",", "."), (",", " ")])
        values = [round(10 ** rng.uniform(-1, 7), rng.randrange(4)) for _ in range(4)] + [0.5]
        cells = [f"{v:_}".removesuffix(".0").replace(".", point).replace("_", thousands) for v in values]
        numbers = Numbers(cells, ";")
        for cell, value in zip(cells, values, strict=True):
            try:
                found = numbers.read(cell)
            except Refusal:
                continue
            assert found == value
            read += 1
    assert read > 4700


@pytest.mark.parametrize(
    "text",
    [
        "4000.5,0.1\n3999,0.2\n3997.5,0.3",
        "cm-1;A\n4000,5;0,1\n3999;0,2\n3997,5;0,3\n",
        " 4000.5  0.1\n3999 .2\n3997.5 3e-1",
    ],
)
def test_two_columns(tmp_path, text):
    (path := tmp_path / "A_1.0.dpt").write_text(text)
    (spectrum,) = read_file(path)
    assert (spectrum.sample_id, list(spectrum.x), list(spectrum.y)) == ("A_1", [4000.5, 3999, 3997.5], [0.1, 0.2, 0.3])


def test_a_wide_table_with_a_short_row_is_refused(tmp_path):
    (path := tmp_path / "wide.csv").write_text("sample_id,1,2,3\nA,1,2,3\nB,1,2\n")
    with pytest.raises(Refusal, match="line 3 has 2 values where 3 belong"):
        read_file(path)


def test_an_export_equals_its_opus_file_and_is_not_a_replicate_of_it(data, tmp_path):
    for source in (data / "exports" / "peach_juice.dpt", data / "opus" / "orange-spectroscopy" / "peach_juice.0"):
        (tmp_path / source.name).write_bytes(source.read_bytes())
    (tmp_path / "notes.txt").write_text("not a spectrum")
    (spectrum,) = read_spectra(tmp_path)
    assert np.allclose(read_file(tmp_path / "peach_juice.dpt")[0].y, spectrum.y, atol=1e-5)


def test_inspect_names_each_bad_file_and_goes_on(tmp_path):
    (tmp_path / "empty.0").touch()
    (tmp_path / "good.dpt").write_text("1,1\n2,2\n3,4")
    found = records("inspect", *(tmp_path / name for name in ("empty.0", "absent.0", "good.dpt")), code=1)
    assert "empty" in found[0]["error"] and "absent.0" in found[1]["error"] and found[2]["y"] == [1, 2, 4]


def test_one_far_cell_does_not_exhaust_memory():
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "sample_id")
        sheet.write("XFD1048576", 1)
    with pytest.raises(Refusal, match="far outside"):
        read_standards(buffer.getvalue())


@pytest.mark.parametrize(
    ("sample_id", "name"),
    [
        ("DROPS_B_24_7_02", SampleName("DROPS", "B_24_7", 2)),
        (" drops _ b1 _1", SampleName("drops", "b1", 1)),
        ("DROPS_B1", None),
        ("DROPS_B1_a", None),
        ("DROPS_ _1", None),
    ],
)
def test_only_the_batch_may_hold_underscores(sample_id, name):
    assert read_name(sample_id, "{product}_{batch}_{sample}") == name


def test_utf_8_with_one_rare_letter_is_not_taken_for_windows_text():
    assert read_standards("sample_id,value\nμ1,−0.5".encode())[0][0].sample_id == "μ1"


@pytest.mark.parametrize("text", ["1,002;0.1\n1,004;0.2\n1,006;0.3", "n/a,0.1\n2,0.2\n3,0.3\n4,0.4"])
def test_thousands_separators_and_a_damaged_first_point_are_not_misread(tmp_path, text):
    (path := tmp_path / "a.dpt").write_text(text)
    with pytest.raises(Refusal):
        read_file(path)
