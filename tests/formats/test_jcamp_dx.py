from pathlib import Path

import pytest

from qcdaemon.formats.spectra import read_spectra, read_text
from qcdaemon.records.errors import Refusal

HEADER = "##TITLE=a\n##JCAMP-DX=4.24 $$ OPUS\n##YUNITS=ABSORBANCE\n##FIRSTX=1200\n##LASTX=1100\n##YFACTOR=0.001\n"
PLAIN = "1200 50 50 52\n1140 54 56 -5"


def file(lines, form="(X++(Y..Y))", count=6):
    return f"{HEADER}##NPOINTS={count}\n##XYDATA={form}\n{lines}\n##END=\n"


def read(text):
    return read_text(text.encode(), Path("a.0.dx"))[0]


@pytest.mark.parametrize(
    "text",
    [
        file(PLAIN),
        file(PLAIN).replace("\n", "\r"),
        file("1200 50\n1180 50\n1160 52\n1140 54\n1120 56\n1100 -5"),
        file("1200 5.0E+01 50 52 $$ a note\n1140 54 56 -5e+00"),
        file("60+50+50+52\n57+54+56-5").replace("##NP", "##XFACTOR=20\n##NP"),
        file("1200E0TE2\n1140E4E6e"),
        file("1200E0%KU\n1120E6o1\n1100e"),
        file("1200E0T\n1160E2KTo1"),
        file("1200,50; 1180,50; 1160,52\n1140,54; 1120,56; 1100,-5", "(XY..XY)"),
    ],
)
def test_each_way_to_write_the_points(text):
    spectrum = read(text)
    assert (spectrum.sample_id, list(spectrum.x)) == ("a", [1200, 1180, 1160, 1140, 1120, 1100])
    assert list(spectrum.y) == pytest.approx([0.05, 0.05, 0.052, 0.054, 0.056, -0.005])


def test_a_repeat_count_of_two_digits():
    assert list(read(file("1200@J0S2", count=13)).y) == pytest.approx([n / 100 for n in range(13)])


def test_transmittance_in_a_folder(tmp_path):
    (tmp_path / "a.jdx").write_text(file("1200 1000 100 10", count=3).replace("ABSORBANCE", "TRANSMITTANCE"))
    assert list(read_spectra(tmp_path)[0].y) == pytest.approx([0, 1, 2])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (file(PLAIN).removesuffix("##END=\n"), "cut short"),
        (file(PLAIN, count=7), "6 points, but its NPOINTS is 7"),
        (file(PLAIN).replace("LASTX=1100", "LASTX=1000"), "FIRSTX and LASTX"),
        (file("1200,1 1180,2 1160,3", "(XY..XY)", 3), "FIRSTX and LASTX"),
        (file(PLAIN).replace("##YFACTOR=0.001", "##FIRSTY=0.05"), "FIRSTY is 0.05"),
        (file(PLAIN).replace("0.001", "0.0O1"), "YFACTOR"),
        (file("1200E0%KU\n1120E7o1"), "last value of the line above"),
        (file("1200E0%KE4E6e"), "uncompressed"),
        (file(PLAIN.replace("52", "?")), "cannot be read as points"),
        (file("1200@s99999999"), "more points"),
        (file(PLAIN) + file(PLAIN.replace("52", "53")), "its own file"),
        (file(PLAIN).replace("XYDATA", "PEAK TABLE"), "holds no spectrum"),
    ],
)
def test_a_damaged_file_is_refused(text, cause):
    with pytest.raises(Refusal, match=cause):
        read(text)
