import numpy as np
import pytest

from qcdaemon.formats.spectra import read_file, read_spectra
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


def test_scaled_jcamp_points_are_not_taken_for_two_columns(tmp_path):
    text = "##TITLE=a\n##JCAMP-DX=4.24\n##YFACTOR=0.0001\n##XYDATA=(X++(Y..Y))\n1200 100\n1180 140\n1160 220\n##END="
    (path := tmp_path / "a.dx").write_text(text)
    with pytest.raises(Refusal, match="JCAMP-DX"):
        read_file(path)
