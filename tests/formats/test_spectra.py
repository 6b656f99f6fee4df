import tracemalloc

import numpy as np
import pytest

from qcdaemon.formats import spectrum_tables
from qcdaemon.formats.spectra import read_file, read_sources, read_spectra
from qcdaemon.records.errors import Refusal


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


@pytest.mark.parametrize("text", ["1,002;0.1\n1,004;0.2\n1,006;0.3", "n/a,0.1\n2,0.2\n3,0.3\n4,0.4"])
def test_thousands_separators_and_a_damaged_first_point_are_not_misread(tmp_path, text):
    (path := tmp_path / "a.dpt").write_text(text)
    with pytest.raises(Refusal):
        read_file(path)


def read(tmp_path, text, name="a.csv"):
    (path := tmp_path / name).write_text(text.replace(" / ", "\n"), "utf-8")
    return read_file(path)


@pytest.mark.parametrize(
    "text",
    [
        "Sample name,1200,1150,1100 / A1,1,2,3 / B1,4,5,6",
        "Probe;1200,0;1150,0;1100,0 / A1;1,0;2;3 / B1;4;5;6",
        '"","1200","1150","1100" / "A1",1,2,3 / "B1",4,5,6',
        "sample_id,X1200,X1150,X1100 / A1,1,2,3 / B1,4,5,6",
        ",Fe,sample_id,1200 cm-1,1150 cm-1,1100 cm-1,note / 1,8.7,A1,1,2,3,old / 2,9.1,B1,4,5,6,",
        "wavenumber,1200,1150,1100 / A1,1,2,3 / B1,4,5,6",
        "sample_id,1200,1150,1100 / string,c,c,c / meta,,, / A1,1,2,3 / B1,4,5,6",
        "Iron / Wavenumber (cm-1),A1,B1 / 1200,1,4 / 1150,2,5 / 1100,3,6 / End",
        ",A1,B1 / 1200,1,4 / 1150,2,5 / 1100,3,6",
    ],
)
def test_the_forms_of_a_table_of_spectra(tmp_path, text):
    found = [(s.sample_id, list(s.x), list(s.y)) for s in read(tmp_path, text)]
    assert found == [("A1", [1200, 1150, 1100], [1, 2, 3]), ("B1", [1200, 1150, 1100], [4, 5, 6])]
    assert list(read_sources(tmp_path)) == [tmp_path / "a.csv"]


def test_a_concentration_is_not_taken_for_an_id(tmp_path):
    assert [s.sample_id for s in read(tmp_path, "octane,900,902,904 / 85,1,2,3 / 85,4,5,6")] == ["line 2", "line 3"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (",1001,1002,1003 / 1200,1,2,3 / 1150,1,2,3 / 1100,1,2,3", "could be x"),
        ("wavenumber,1001,1002,1003 / 1200,1,2,3 / 1150,1,2,3 / 1100,1,2,3", "could be x"),
        ("1200,1150,1100 / 1,2,3", "only numbers"),
        ("A,0.1,0.2,0.3 / B,0.2,0.3,0.4", "found no spectrum"),
        ("sample_id,12O0,1150,1100,1050 / A,1,2,3,4", '"12O0" is not a number'),
        ("sample_id,,1150,1100,1050 / A,1,2,3,4", '"" is not a number'),
        ("cm-1,A1,B1 / ,1,4 / 1150,2,5 / 1100,3,6 / 1050,3,6", "line 2"),
        ("sample_id,1200,1150,1100,Fe / A,1,2,3", "line 2 has 2 values"),
        ("cm-1,Absorbance,Background / 1200,1,4 / 1150,2,5 / 1100,3,6", "sample's id"),
        ("1200,1 / lost / 1150,2 / 1100,3", 'line 2: "lost"'),
        ("cm-1,%T / 1200,0.1 / 1150,0.2 / 1100,0.3", "do not look like %T"),
    ],
)
def test_an_ambiguous_table_of_spectra_is_refused(tmp_path, text, cause):
    with pytest.raises(Refusal, match=cause):
        read(tmp_path, text)


@pytest.mark.parametrize(
    "text",
    [
        "cm-1,%T / 1200,100 / 1150,10 / 1100,1",
        "cm-1,Transmittance / 1200,1 / 1150,0.1 / 1100,0.01",
        "YUNITS,TRANSMITTANCE / XYDATA / 1200,100 / 1150,10 / 1100,1",
        "PE IR / %T / #DATA / 1200\t100 / 1150\t10 / 1100\t1",
        "Mode,Transmission / cm-1,y / 1200,0 / 1150,1 / 1100,2",
    ],
)
def test_transmittance_becomes_absorbance(tmp_path, text):
    assert list(read(tmp_path, text)[0].y) == pytest.approx([0, 1, 2])


def test_a_folder_gives_each_export_once(tmp_path):
    for name in ("a.asc", "a.csv", "b.asc"):
        read(tmp_path, "PE IR SPECTRUM ASCII / #DATA / 1200\t1 / 1150\t2 / 1100\t3", name)
    assert [(s.sample_id, list(s.y)) for s in read_spectra(tmp_path)] == [("a", [1, 2, 3]), ("b", [1, 2, 3])]


def test_a_table_takes_little_more_memory_than_its_numbers(tmp_path):
    text = "id," + ",".join(map(str, range(500))) + ("\nA" + ",0.25" * 500) * 200
    read(tmp_path, text)
    tracemalloc.start()
    read_file(tmp_path / "a.csv")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40 * 500 * 200  # a cell kept as text takes 60 bytes


@pytest.mark.parametrize(("limit", "separator"), [("MAX_VALUES", ","), ("MAX_VALUES", " "), ("MAX_SPECTRA", ",")])
def test_a_table_over_the_limits_is_refused(tmp_path, monkeypatch, limit, separator):
    monkeypatch.setattr(spectrum_tables, limit, 4)
    with pytest.raises(Refusal, match="over the limit"):
        read(tmp_path, ("id,1,2,3" + "\nA,1,2,3" * 5).replace(",", separator))
