"""The header of a table with one spectrum in each row: which columns hold points, and which the sample's id."""

import re
from dataclasses import dataclass

import numpy as np

from qcdaemon.formats.numbers import is_number
from qcdaemon.formats.points import MIN_POINTS, checked_axis, rises_or_falls
from qcdaemon.formats.tables import Row, heading
from qcdaemon.records.errors import Refusal
from qcdaemon.records.spectra import Array

_ID_HEADINGS = ("sampleid", "sample", "id", "samplename", "sampleno", "name", "filename", "file")  # the best first
_LEAST_X = 150  # nm or cm⁻¹. No absorbance or %T is so high, so such numbers are not a row of values.
# 1200, X1200 as R writes it, nm_900, NIR.900 nm or 1200 cm-1
_X = re.compile(
    r"(?:(?:x|w|wl|wn|nm|nir|mir|spc|spectra|abs|wavelength|wavenumber)[ ._]?)?"
    r"([+−-]?\d+(?:[.,]\d*)?(?:e[+-]?\d+)?)[ ._]?(?:nm|cm-1|cm\.1|cm⁻¹|1/cm)?",
    re.IGNORECASE | re.ASCII,
)
_DAMAGED_X = re.compile(r"([\d#].*|nan|n/?a|inf(inity)?)?", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class WideHeader:
    x: Array
    points: slice  # the columns that hold them
    x_texts: list[str]
    id_column: int | None
    names_its_ids: bool  # by a heading such as sample_id


def is_wide_header(row: Row) -> bool:
    texts = list(_x_texts(row).values())
    if len(texts) < MIN_POINTS:
        return False
    return _named_id_column(row) is not None or looks_like_axis(texts)


def looks_like_axis(texts: list[str]) -> bool:
    if len(texts) < MIN_POINTS or not all(map(is_number, texts)):
        return False
    x = _floats(texts)
    return bool(x.min() > _LEAST_X) and rises_or_falls(x)


def read_wide_header(header: Row, first_row: Row) -> WideHeader:
    texts = _x_texts(header)
    points = slice(min(texts), max(texts) + 1)
    for position, cell in enumerate(header.cells):
        is_among_x = points.start < position < points.stop
        is_beside_x = position in (points.start - 1, points.stop) and bool(position or cell)
        if position not in texts and (is_among_x or (is_beside_x and _DAMAGED_X.fullmatch(cell))):
            raise Refusal(f'line {header.line}: "{cell[:40]}" is not a number. Fix it or export the file again.')
    if len(texts) == len(header.cells) and all(map(is_number, header.cells)):
        raise Refusal(
            f"line {header.line} holds only numbers, so the spectra could be its rows or its columns. "
            "Add a first column headed sample_id, or a header that begins with wavenumber."
        )
    named = _named_id_column(header)
    # A first column of numbers under another heading may be a concentration.
    first_is_id = points.start > 0 and (not header.cells[0] or not is_number(first_row.cells[0]))
    id_column = 0 if named is None and first_is_id else named
    x_texts = list(texts.values())
    return WideHeader(checked_axis(_floats(x_texts)), points, x_texts, id_column, named is not None)


def _x_texts(row: Row) -> dict[int, str]:
    return {position: found[1] for position, cell in enumerate(row.cells) if (found := _X.fullmatch(cell))}


def _named_id_column(row: Row) -> int | None:
    headings = [heading(cell) for cell in row.cells]
    return next((headings.index(name) for name in _ID_HEADINGS if name in headings), None)


def _floats(texts: list[str]) -> Array:
    return np.array([float(text.replace(",", ".").replace("−", "-")) for text in texts])
